package schema

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// kinds is a set of JSON types.
type kinds uint8

const (
	kindBool kinds = 1 << iota
	kindInteger
	kindNumber // with a fraction
	kindString
	kindArray
	kindObject
	kindNull
	kindAny = kindNull<<1 - 1
)

var kindsByName = map[string]kinds{
	"null": kindNull, "boolean": kindBool, "integer": kindInteger, "number": kindInteger | kindNumber,
	"string": kindString, "array": kindArray, "object": kindObject,
}

// String words the set for an error, as in "a string or null".
func (k kinds) String() string {
	if k&kindNumber != 0 {
		k &^= kindInteger
	}
	var words []string
	for i, word := range []string{"a boolean", "an integer", "a number", "a string", "an array", "an object", "null"} {
		if k&(1<<i) != 0 {
			words = append(words, word)
		}
	}
	return strings.Join(words, " or ")
}

// kindsOf returns the types that a schema's "type" allows, and none for the schema false.
func kindsOf(s *jsonschema.Schema) kinds {
	switch {
	case s.Not != nil && reflect.ValueOf(s.Not).Elem().IsZero():
		return 0
	case s.Type == "" && s.Types == nil:
		return kindAny
	}
	k := kindsByName[s.Type]
	for _, name := range s.Types {
		k |= kindsByName[name]
	}
	return k
}

// kindOf returns the type of a decoded JSON value.
func kindOf(value any) kinds {
	switch v := value.(type) {
	case bool:
		return kindBool
	case string:
		return kindString
	case []any:
		return kindArray
	case map[string]any:
		return kindObject
	case json.Number:
		f, _ := v.Float64() // infinite if it is out of range
		return kindOf(f)
	case float64:
		if v == math.Trunc(v) {
			return kindInteger
		}
		return kindNumber
	}
	return kindNull
}
