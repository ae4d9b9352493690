package schema

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// maxLenientBytes bounds a lenient schema, which is stored with its step.
const maxLenientBytes = 16 << 10

// Lenient returns a schema that refuses only values of a kind which encoding/json cannot
// decode into a T. As with that package, any member may be absent, unknown or null, and
// its name may be in either case. A large type is described only as deep as there is room for.
func Lenient[T any]() string {
	text := "{}"
	for depth := 1; ; depth++ {
		deeper, _ := json.Marshal(lenient(reflect.TypeFor[T](), nil, depth)) // it is maps and strings
		if len(deeper) > maxLenientBytes || string(deeper) == text {
			return text
		}
		text = string(deeper)
	}
}

// lenient returns the schema of a type that is nested in those above, down to a depth.
func lenient(t reflect.Type, above []reflect.Type, depth int) map[string]any {
	s := map[string]any{}
	if t = indirect(t); len(above) == depth || override(t) != nil || slices.Contains(above, t) {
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
	case kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8: // bytes may come as base64
		name, s["items"] = "array", lenient(t.Elem(), above, depth)
	case kind == reflect.Array: // what comes after its end is ignored, so only its start is checked
		name, s["prefixItems"] = "array", slices.Repeat([]any{lenient(t.Elem(), above, depth)}, min(t.Len(), 4))
	case kind == reflect.Map:
		name, s["additionalProperties"] = "object", lenient(t.Elem(), above, depth)
	case kind == reflect.Struct:
		patterns, all := map[string]any{}, membersOf(t, nil)
		for _, m := range all {
			rival := func(other *member) bool { return other != m && strings.EqualFold(other.key, m.key) }
			if !m.quoted && !slices.ContainsFunc(all, rival) { // or the value might be for the other field
				patterns["(?i)^"+regexp.QuoteMeta(m.key)+"$"] = lenient(m.of, above, depth)
			}
		}
		name, s["patternProperties"] = "object", patterns
	default:
		return s
	}
	s["type"] = []string{name, "null"}
	return s
}

// A member is a field that encoding/json may decode into.
type member struct {
	key    string
	quoted bool
	of     reflect.Type
}

// validKey matches the names that encoding/json takes from a tag.
var validKey = regexp.MustCompile(`^[\pL\p{Nd}!#$%&()*+\-./:;<=>?@\[\]^_{|}~ ]+$`)

// membersOf returns the members of a struct that is embedded in those around it, with the promoted ones.
func membersOf(t reflect.Type, around []reflect.Type) (members []*member) {
	if slices.Contains(around, t) {
		return nil
	}
	for field := range t.Fields() {
		key, quoted := jsonName(field)
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		named, embedded := validKey.MatchString(tag), field.Anonymous && indirect(field.Type).Kind() == reflect.Struct
		switch {
		case key == "" || !embedded && !field.IsExported():
		case named:
			members = append(members, &member{key, quoted, field.Type})
		case embedded:
			members = append(members, membersOf(indirect(field.Type), append(around, t))...)
		default:
			members = append(members, &member{field.Name, quoted, field.Type})
		}
	}
	return members
}
