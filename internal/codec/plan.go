// Package codec turns Pawl's values into bytes, in two forms that share one
// view of a struct: its fields, named by their json tags.
//
// The JSON form is for storing and reading. It is ordinary JSON, except that a
// byte that is not part of valid UTF-8 is written as the lone surrogate
// \udc80 to \udcff, so that every Go string survives.
//
// The canonical form is for hashing; see [Hash].
//
// Two codec tags exist. "wrapped", on a struct's only field, makes the struct
// stand for the one field of that field. "blob" marks a large value that a
// store may keep once, by hash.
package codec

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A plan is what the codec has worked out about a type.
type plan struct {
	kind    reflect.Kind
	wrapped bool
	json    bool // it has its own JSON methods
	text    bool // it has its own text methods
	elem    *plan
	union   *union
	fields  []field // as declared
	sorted  []field // by name

	comparable bool
}

type field struct {
	name     string
	index    int
	omitZero bool
	blob     bool
	plan     *plan
}

var plans sync.Map // of reflect.Type to *plan

func planOf(t reflect.Type) *plan {
	if p, ok := plans.Load(t); ok {
		return p.(*plan) //nolint:forcetypeassert // nothing else is stored
	}
	p := build(t, map[reflect.Type]*plan{})
	plans.Store(t, p)
	return p
}

func build(t reflect.Type, seen map[reflect.Type]*plan) *plan {
	if p := seen[t]; p != nil {
		return p
	}
	p := &plan{kind: t.Kind(), comparable: t.Comparable()}
	seen[t] = p
	if p.kind == reflect.Struct && t.NumField() == 1 && t.Field(0).Tag.Get("codec") == "wrapped" {
		p.wrapped, p.elem = true, build(t.Field(0).Type.Field(0).Type, seen)
		return p
	}
	if p.kind != reflect.Pointer {
		p.json = t.Implements(reflect.TypeFor[json.Marshaler]())
		p.text = t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
	}
	switch p.kind {
	case reflect.Slice, reflect.Map, reflect.Pointer:
		p.elem = build(t.Elem(), seen)
	case reflect.Interface:
		p.union = unions[t]
	case reflect.Struct:
		for f := range t.Fields() {
			if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
				blob := f.Tag.Get("codec") == "blob"
				p.fields = append(p.fields, field{name, f.Index[0], options == "omitzero", blob, build(f.Type, seen)})
			}
		}
		p.sorted = slices.SortedFunc(slices.Values(p.fields), func(a, b field) int { return strings.Compare(a.name, b.name) })
	default:
	}
	return p
}

func unwrap(v reflect.Value) reflect.Value { return v.Field(0).Field(0) }

// isZero is like reflect's, except that empty slices and maps are zero.
func (p *plan) isZero(v reflect.Value) bool {
	switch {
	case p.wrapped:
		return p.elem.isZero(unwrap(v))
	case p.kind == reflect.String || p.kind == reflect.Slice || p.kind == reflect.Map:
		return v.Len() == 0
	case len(p.fields) == 0:
		return v.IsZero()
	case p.comparable && v.IsZero(): // in one comparison
		return true
	}
	for i := range p.fields {
		if f := &p.fields[i]; !f.plan.isZero(v.Field(f.index)) {
			return false
		}
	}
	return true
}

func sortedKeys(m reflect.Value) []reflect.Value {
	keys := m.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	return keys
}
