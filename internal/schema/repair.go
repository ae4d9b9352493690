package schema

import (
	"slices"
	"strings"
)

// Repair returns the one valid reading of text that nearly fits the schema. It
// reports false if text is valid as it is, or has no such reading.
//
// A reading undoes two habits of models, and only where the schema has no room
// for what they wrote. A string that holds JSON, such as "5" or "[1]", is that
// JSON; and null for an optional property is its absence. Nothing is guessed:
// "a" is not ["a"], and 5 is not "5".
func (s *Schema) Repair(text string) (repaired string, ok bool) {
	if s.accepts(text) {
		return "", false
	}
	value, err := parse(text)
	if err != nil {
		return "", false
	}
	if repaired = encode(s.reread(s.top(), value, 0)); !s.accepts(repaired) {
		return "", false
	}
	return repaired, true
}

// reread returns the reading of a value, whose parts it changes in place.
func (s *Schema) reread(p place, value any, depth int) any {
	if text, ok := value.(string); ok && len(s.matching(p, text)) == 0 {
		if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
			text = strings.ToLower(text) // Python capitalises them
		}
		if inner, err := parse(text); err == nil && kindOf(inner) != kindString {
			value = inner
		}
	}
	if p = s.matching(p, value); len(p) == 0 || depth > maxDepth {
		return value
	}
	switch v := value.(type) {
	case []any:
		for i, item := range v {
			v[i] = s.reread(s.item(p, i), item, depth+1)
		}
	case map[string]any:
		for name, member := range v {
			at := s.member(p, name)
			if v[name] = s.reread(at, member, depth+1); v[name] == nil && len(s.matching(at, nil)) == 0 && p.declares(name) {
				delete(v, name) // if it is required, the reading is not valid
			}
		}
	}
	return value
}

func (p place) declares(name string) bool {
	return slices.ContainsFunc(p, func(f form) bool { return slices.Contains(f.properties(), name) })
}
