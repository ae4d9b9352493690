package pawltest

import (
	"encoding/json"
	"maps"
	"slices"
)

// A shape is as much of a JSON Schema as it takes to make up a value that usually fits.
type shape struct {
	Type       any // a name, or a list of them
	Enum       []any
	Minimum    *float64
	Maximum    *float64
	Items      *shape
	Properties map[string]shape
}

// arguments makes up arguments for a tool, so that its calls get past their checks.
func (d dice) arguments(schema string) string {
	var s shape
	_ = json.Unmarshal([]byte(schema), &s) // what cannot be read is left out
	data, _ := json.Marshal(d.value(&s))
	return string(data)
}

func (d dice) value(s *shape) any {
	kind := s.Type
	if kinds, ok := kind.([]any); ok && len(kinds) > 0 {
		kind = pick(d, kinds...)
	}
	switch {
	case len(s.Enum) > 0:
		return pick(d, s.Enum...)
	case kind == "string":
		return pick(d, "a", "b", "Oslo")
	case kind == "boolean":
		return d.chance(50)
	case kind == "integer" || kind == "number":
		if bound := pick(d, s.Minimum, s.Maximum); bound != nil {
			return *bound
		}
		return pick(d, 0, 1, 20, 5000)
	case kind == "array" && s.Items != nil:
		return []any{d.value(s.Items)}
	case kind == "object":
		object := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			object[name] = d.value(new(s.Properties[name]))
		}
		return object
	default:
		return nil
	}
}
