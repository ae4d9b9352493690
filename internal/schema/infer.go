package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// anyValue describes a property without a type. With no keyword at all it
// would be written as true, which some providers refuse.
const anyValue = "Any JSON value."

// For infers the schema of what encoding/json decodes into a T. Fields are
// required unless they are omitempty or omitzero, a jsonschema tag is a
// field's description, and a pawl tag holds further keywords.
func For[T any]() (*Schema, error) {
	t := indirect(reflect.TypeFor[T]())
	root, err := infer(t)
	if err != nil {
		return nil, fmt.Errorf("cannot infer a schema for %v: %w", t, err)
	}
	text, err := json.Marshal(root)
	if err != nil {
		return nil, fmt.Errorf("cannot write the schema of %v: %w", t, err)
	}
	s, err := Parse(string(text))
	if err == nil && s.plain != nil && !s.hasDefaults {
		s.flat = flatOf(t, s.plain)
	}
	return s, err
}

func infer(t reflect.Type) (*jsonschema.Schema, error) {
	overrides := map[reflect.Type]*jsonschema.Schema{}
	if err := survey(t, overrides); err != nil {
		return nil, err
	}
	root, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: overrides})
	if err != nil {
		return nil, err
	}
	return root, mend(t, root)
}

// survey records what override says of every type within t.
func survey(t reflect.Type, overrides map[reflect.Type]*jsonschema.Schema) error {
	t = indirect(t)
	if _, seen := overrides[t]; seen {
		return nil
	}
	if overrides[t] = override(t); overrides[t] != nil {
		return nil
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Array, reflect.Map:
		return survey(t.Elem(), overrides)
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return fmt.Errorf("JSON cannot be decoded into the interface %v", t)
		}
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			name, _ := jsonName(field)
			if field.Anonymous && (name != field.Name || indirect(field.Type).Kind() != reflect.Struct) {
				return fmt.Errorf("the embedded %v is not merged into %v in JSON; make it a named field", field.Type, t)
			}
			if name == "" || field.Anonymous {
				continue
			}
			if err := survey(field.Type, overrides); err != nil {
				return err
			}
		}
	default:
	}
	return nil
}

// override returns the schema of a type whose JSON does not follow from its
// kind, which is all that the library looks at, and otherwise nil.
func override(t reflect.Type) *jsonschema.Schema {
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number"}
	case t == reflect.TypeFor[big.Int]():
		return &jsonschema.Schema{Type: "integer"}
	case t.PkgPath() == "time" && t.Name() == "Time":
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return &jsonschema.Schema{Type: "string"}
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		return &jsonschema.Schema{Description: anyValue}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && override(t.Elem()) == nil:
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
	}
	return nil
}

// mend corrects what an override cannot: untyped values, ",string" fields and
// the keywords of pawl tags.
func mend(t reflect.Type, s *jsonschema.Schema) error {
	if slices.Equal(s.Types, []string{"null"}) { // a pointer to an untyped value
		s.Types = nil
	}
	if t = indirect(t); override(t) != nil {
		return nil
	}
	switch t.Kind() {
	case reflect.Interface:
		if s.Description == "" {
			s.Description = anyValue
		}
	case reflect.Slice, reflect.Array:
		return mend(t.Elem(), s.Items)
	case reflect.Map:
		return mend(t.Elem(), s.AdditionalProperties)
	case reflect.Struct:
		if s.Properties == nil { // OpenAI refuses an object without the keyword
			s.Properties = map[string]*jsonschema.Schema{}
		}
		for name, field := range fieldsOf(t) {
			property := s.Properties[name]
			if _, quoted := jsonName(field); quoted && isScalar(indirect(field.Type)) {
				*property = jsonschema.Schema{Type: "string", Description: property.Description}
			} else if err := mend(field.Type, property); err != nil {
				return err
			}
			if err := applyTag(field, property); err != nil {
				return fmt.Errorf("the pawl tag of the field %s: %w", field.Name, err)
			}
			if property.Default != nil {
				s.Required = slices.DeleteFunc(s.Required, func(required string) bool { return required == name })
			}
		}
	default:
	}
	return nil
}

// fieldsOf returns the field from which the library takes each property.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _ := jsonName(field); name != "" && !field.Anonymous {
			fields[name] = field
		}
	}
	return fields
}

// jsonName returns the field's key, or "" if it has none, and whether its tag
// has the option "string".
func jsonName(field reflect.StructField) (name string, quoted bool) {
	tag := field.Tag.Get("json")
	if tag == "-" || !field.IsExported() && !field.Anonymous {
		return "", false
	}
	name, options, _ := strings.Cut(tag, ",")
	if name == "" {
		name = field.Name
	}
	return name, slices.Contains(strings.Split(options, ","), "string")
}

func isScalar(t reflect.Type) bool {
	return t.Kind() == reflect.String || reflect.Bool <= t.Kind() && t.Kind() <= reflect.Float64
}

func indirect(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}
