package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// Fits returns an error if the schema declares or requires a property that t has no field
// for, or a type that its field cannot decode.
//
// A schema may say less than t does, and t may have more fields. The range of
// a number is not compared, since decoding reports a value beyond it. A struct
// with no fields at all is taken to ignore its value on purpose.
func (s *Schema) Fits(t reflect.Type) error {
	return (&fitter{Schema: s, seen: map[pairing]bool{}}).fit(s.top(), t, "")
}

type pairing struct {
	schema *jsonschema.Schema
	goType reflect.Type
}

type fitter struct {
	*Schema
	seen map[pairing]bool // which ends the walk over recursive types
}

func (w *fitter) fit(p place, t reflect.Type, path string) error {
	t = indirect(t)
	takes, opaque := decodable(t)
	for _, f := range p {
		if k := f.kinds(); k != kindAny && k&^(takes|kindNull) != 0 {
			return fmt.Errorf("%s may be %v, which cannot be decoded into %v", subject(path), k&^(takes|kindNull), t)
		}
		if opaque || !w.visit(f, t) {
			continue
		}
		if err := w.fitParts(f, t, path); err != nil {
			return err
		}
	}
	return nil
}

// visit reports whether some of f is yet to be compared with t.
func (w *fitter) visit(f form, t reflect.Type) (fresh bool) {
	for _, sub := range f {
		fresh = fresh || !w.seen[pairing{sub, t}]
		w.seen[pairing{sub, t}] = true
	}
	return fresh
}

func (w *fitter) fitParts(f form, t reflect.Type, path string) error {
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		return w.fit(slices.Concat(w.item(place{f}, 0), w.item(place{f}, math.MaxInt)), t.Elem(), path+"[]")
	case reflect.Map:
		for _, name := range append(f.properties(), "*") { // the last stands for all other keys
			if err := w.fit(w.member(place{f}, name), t.Elem(), join(path, name)); err != nil {
				return err
			}
		}
	case reflect.Struct:
		for _, name := range append(f.properties(), f.missing(nil)...) {
			if err := w.fitField(w.member(place{f}, name), t, name, join(path, name)); err != nil {
				return err
			}
		}
	default:
	}
	return nil
}

func (w *fitter) fitField(p place, t reflect.Type, name, path string) error {
	field, ok := fieldFor(t, name)
	if !ok {
		isConstant := len(p) == 1 && slices.ContainsFunc(p[0], func(sub *jsonschema.Schema) bool { return len(choicesOf(sub)) == 1 })
		if isConstant || p.kinds() == 0 || t.NumField() == 0 {
			return nil
		}
		return fmt.Errorf("%s would be lost, since %v has no exported field with that name in JSON", subject(path), t)
	}
	if _, quoted := jsonName(field); quoted && isScalar(indirect(field.Type)) {
		return w.fit(p, reflect.TypeFor[string](), path)
	}
	return w.fit(p, field.Type, path)
}

// decodable returns the types that encoding/json decodes into a t, and whether
// t decides for itself what to make of their parts.
func decodable(t reflect.Type) (takes kinds, opaque bool) {
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[time.Time]():
		return kindString, true
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()), t.Kind() == reflect.Interface && t.NumMethod() == 0:
		return kindAny, true
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return kindString, true
	case t == reflect.TypeFor[json.Number]():
		return kindInteger | kindNumber | kindString, true
	case t.Kind() == reflect.String:
		return kindString, true
	case t.Kind() == reflect.Bool:
		return kindBool, true
	case isScalar(t):
		return kindInteger | kindNumber, true
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return kindArray | kindString, false
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return kindArray, false
	case t.Kind() == reflect.Map, t.Kind() == reflect.Struct:
		return kindObject, false
	}
	return 0, true
}

// fieldFor returns the field in which encoding/json stores a key: the
// shallowest with that name, or else with that name in another case.
func fieldFor(t reflect.Type, key string) (found reflect.StructField, ok bool) {
	structs := []reflect.Type{t} // and then those embedded in it
	for i := 0; i < len(structs); i++ {
		for field := range structs[i].Fields() {
			name, _ := jsonName(field)
			inner := indirect(field.Type)
			switch untagged := !strings.HasPrefix(field.Tag.Get("json"), name); {
			case name == "":
			case field.Anonymous && untagged && inner.Kind() == reflect.Struct:
				if !slices.Contains(structs, inner) {
					structs = append(structs, inner)
				}
			case name == key:
				return field, true
			case !ok && strings.EqualFold(name, key):
				found, ok = field, true
			}
		}
	}
	return found, ok
}
