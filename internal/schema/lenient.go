package schema

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
)

// Lenient returns a schema that refuses only values of a kind which encoding/json cannot
// decode into a T. As with that package, any member may be absent, unknown or null, and
// its name may be in either case.
func Lenient[T any]() string {
	text, _ := json.Marshal(lenient(reflect.TypeFor[T](), nil)) // it is maps and strings
	return string(text)
}

// lenient returns the schema of a type that is nested in those above.
func lenient(t reflect.Type, above []reflect.Type) map[string]any {
	s := map[string]any{}
	if t = indirect(t); override(t) != nil || slices.Contains(above, t) {
		return s
	}
	above = append(above, t)
	var name string
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		name = "boolean"
	case kind == reflect.String:
		name = "string"
	case kind == reflect.Float32 || kind == reflect.Float64:
		name = "number"
	case isScalar(t):
		name = "integer"
	case kind == reflect.Slice || kind == reflect.Array:
		name, s["items"] = "array", lenient(t.Elem(), above)
	case kind == reflect.Map:
		name, s["additionalProperties"] = "object", lenient(t.Elem(), above)
	case kind == reflect.Struct:
		members := map[string]any{}
		for field := range t.Fields() {
			if key, quoted := jsonName(field); key != "" && !quoted && !field.Anonymous {
				members["(?i)^"+regexp.QuoteMeta(key)+"$"] = lenient(field.Type, above)
			}
		}
		name, s["patternProperties"] = "object", members
	default:
		return s
	}
	s["type"] = []string{name, "null"}
	return s
}
