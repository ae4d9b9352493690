package schema

import (
	"maps"
	"slices"
	"strings"
)

// withDefaults returns valid text with the default of each absent property,
// and whether there was one. It makes no object just to hold defaults.
func (s *Schema) withDefaults(text string) (string, bool) {
	value, err := parse(text)
	if err != nil || !s.fill(s.top(), value, 0, false) {
		return text, false
	}
	return encode(value), true
}

func (s *Schema) fill(p place, value any, depth int, isStandIn bool) (filled bool) {
	if p = s.matching(p, value); len(p) == 0 || depth > maxDepth {
		return false
	}
	switch v := value.(type) {
	case []any:
		for i, item := range v {
			filled = s.fill(s.item(p, i), item, depth+1, isStandIn) || filled
		}
	case map[string]any:
		given := slices.Collect(maps.Keys(v))
		for _, name := range given {
			filled = s.fill(s.member(p, name), v[name], depth+1, isStandIn) || filled
		}
		for _, name := range p[0].properties() {
			// encoding/json ignores case, so a default could override a given value.
			if slices.ContainsFunc(given, func(key string) bool { return strings.EqualFold(key, name) }) {
				continue
			}
			if standIn := s.defaultAt(s.member(p, name)); standIn != nil {
				v[name], filled = standIn, true
				if !isStandIn { // or a recursive schema could fill without end
					s.fill(s.member(p, name), standIn, depth+1, true)
				}
			}
		}
	}
	return filled
}

// defaultAt returns the default on which all of a place's forms agree, or nil.
// A default that does not fit its own schema is only a remark, and is not used.
func (s *Schema) defaultAt(p place) any {
	var texts []string
	for _, f := range p {
		text := ""
		for _, sub := range slices.Backward(f) { // the outermost wins
			if sub.Default != nil {
				text = string(sub.Default)
			}
		}
		texts = append(texts, text)
	}
	value, err := parse(texts[0])
	if err != nil || len(slices.Compact(texts)) > 1 || len(s.problems(p, value, "", 0)) > 0 {
		return nil
	}
	return value
}
