package schema

import (
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A form is a list of schemas that a value must all fit. Only their own
// keywords count: references and combinations have been spelled out.
type form []*jsonschema.Schema

// A place is the forms of which one part of a value must fit at least one.
//
// The library says only whether a whole value is valid. Places serve what needs
// to look at its parts: repairs, defaults, the wording of errors, and the
// comparison with a Go type. They leave out rare keywords such as "if" and
// "not", so a place may allow more than its schema does, but never less.
type place []form

// anywhere allows every value.
var anywhere = place{nil}

// maxForms bounds a place. Choices that would take it further are left out.
const maxForms = 64

// top returns the place of the whole value.
func (s *Schema) top() place { return s.placeOf(s.resolved.Schema(), nil) }

// placeOf spells out a schema. Within holds the schemas that led to it.
func (s *Schema) placeOf(sub *jsonschema.Schema, within []*jsonschema.Schema) place {
	if sub == nil || slices.Contains(within, sub) {
		return anywhere
	}
	within = append(within, sub)
	p := s.placeOf(s.target(sub.Ref), within)
	if sub.Ref != "" && s.resolved.Schema().Schema == draft7 {
		return p // that draft ignores the keywords beside a reference
	}
	p = place{{sub}}.and(p)
	for _, part := range sub.AllOf {
		p = p.and(s.placeOf(part, within))
	}
	for _, choices := range [][]*jsonschema.Schema{sub.AnyOf, sub.OneOf} {
		var either place
		for _, choice := range choices {
			either = append(either, s.placeOf(choice, within)...)
		}
		p = p.and(either)
	}
	return p
}

// and returns the place of the values that fit both p and q.
func (p place) and(q place) (both place) {
	if len(q) == 0 || len(p)*len(q) > maxForms {
		return p
	}
	for _, f := range p {
		for _, g := range q {
			both = append(both, slices.Concat(f, g))
		}
	}
	return both
}

// target returns the schema that a reference names, or nil unless it is a
// pointer through definitions, properties and items.
func (s *Schema) target(ref string) *jsonschema.Schema {
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return nil
	}
	at := s.resolved.Schema()
	for steps = steps[1:]; at != nil && len(steps) > 0; steps = steps[1:] {
		if steps[0] == "items" {
			at = at.Items
			continue
		}
		named := map[string]map[string]*jsonschema.Schema{"$defs": at.Defs, "definitions": at.Definitions, "properties": at.Properties}[steps[0]]
		if steps = steps[1:]; len(steps) == 0 {
			return nil
		}
		at = named[pointerEscapes.Replace(steps[0])]
	}
	return at
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// inside returns the place of a part of the values at p. Pick says which
// schema, if any, each of p's schemas has for that part.
func (s *Schema) inside(p place, pick func(*jsonschema.Schema) *jsonschema.Schema) (part place) {
	for _, f := range p {
		all := anywhere
		for _, sub := range f {
			all = all.and(s.placeOf(pick(sub), nil))
		}
		part = append(part, all...)
	}
	if len(part) == 0 || len(part) > maxForms {
		return anywhere
	}
	return part
}

// member returns the place of an object's member.
func (s *Schema) member(p place, name string) place {
	return s.inside(p, func(sub *jsonschema.Schema) *jsonschema.Schema {
		if property, ok := sub.Properties[name]; ok {
			return property
		}
		for _, pattern := range slices.Sorted(maps.Keys(sub.PatternProperties)) {
			if matched, _ := regexp.MatchString(pattern, name); matched {
				return sub.PatternProperties[pattern]
			}
		}
		return sub.AdditionalProperties
	})
}

// item returns the place of an array's item.
func (s *Schema) item(p place, index int) place {
	return s.inside(p, func(sub *jsonschema.Schema) *jsonschema.Schema {
		if tuple := slices.Concat(sub.PrefixItems, sub.ItemsArray); index < len(tuple) {
			return tuple[index]
		}
		return sub.Items
	})
}

// matching returns the forms that value could be meant for: those of its type
// that list it, if they list values. Among several forms of an object, it
// prefers those whose required members are there and whose tags agree.
func (s *Schema) matching(p place, value any) place {
	p = p.where(func(f form) bool { return f.allows(value) })
	object, ok := value.(map[string]any)
	if !ok || len(p) < 2 {
		return p
	}
	tagsAgree := func(f form) bool {
		return !slices.ContainsFunc(f.properties(), func(name string) bool {
			tag, isText := object[name].(string)
			return isText && len(s.member(place{f}, name).where(func(g form) bool { return g.lists(tag) })) == 0
		})
	}
	for _, likely := range []func(form) bool{tagsAgree, func(f form) bool { return len(f.missing(object)) == 0 }} {
		fewer := p.where(likely)
		if len(fewer) == 0 {
			break
		}
		p = fewer
	}
	return p
}

func (p place) where(keep func(form) bool) place {
	return slices.DeleteFunc(slices.Clone(p), func(f form) bool { return !keep(f) })
}

// allows looks at the type of value, and at the values that f lists.
func (f form) allows(value any) bool { return f.kinds()&kindOf(value) != 0 && f.lists(value) }

// lists reports whether a scalar is in each "enum" and "const" that f has.
func (f form) lists(value any) bool {
	if kindOf(value)&(kindArray|kindObject) != 0 {
		return true
	}
	if n, ok := value.(json.Number); ok {
		value, _ = n.Float64() // as the library holds a schema's numbers
	}
	return !slices.ContainsFunc(f, func(sub *jsonschema.Schema) bool {
		return choicesOf(sub) != nil && !slices.Contains(choicesOf(sub), value)
	})
}

func choicesOf(sub *jsonschema.Schema) []any {
	if sub.Const != nil {
		return []any{*sub.Const}
	}
	return sub.Enum
}

// kinds returns the types that f's values can have.
func (f form) kinds() kinds {
	all := kindAny
	for _, sub := range f {
		all &= kindsOf(sub)
		if choices := choicesOf(sub); choices != nil {
			var listed kinds
			for _, choice := range choices {
				listed |= kindOf(choice)
			}
			all &= listed
		}
	}
	return all
}

// properties returns the names that f declares, in order.
func (f form) properties() (names []string) {
	for _, sub := range f {
		names = slices.AppendSeq(names, maps.Keys(sub.Properties))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// missing returns the names that f requires and object lacks.
func (f form) missing(object map[string]any) (names []string) {
	for _, sub := range f {
		for _, name := range sub.Required {
			if _, ok := object[name]; !ok && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
