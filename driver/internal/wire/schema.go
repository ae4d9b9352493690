package wire

import (
	"slices"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
)

// Describe moves the keywords that a provider refuses into the schema's
// description, where the model can still read them.
func Describe(schema Object, refused func(key string, value any) bool) Object {
	var kept, moved Object
	for key, value := range schema.All() {
		if refused(key, value) {
			moved = append(moved, key, value)
		} else {
			kept = append(kept, key, value)
		}
	}
	if moved == nil {
		return schema
	}
	return kept.With("description", strings.TrimSpace(schema.String("description")+" "+jsontree.Text(moved)))
}

// Rewrite applies f to a schema and to each schema within it. It reports
// whether f accepted them all.
func Rewrite(value any, f func(schema Object) (Object, bool)) (Object, bool) {
	schema, ok := value.(Object)
	if !ok {
		return nil, false
	}
	if schema, ok = f(schema); !ok {
		return nil, false
	}
	rewrite := func(child any) any {
		rewritten, accepted := Rewrite(child, f)
		ok = ok && accepted
		return rewritten
	}
	var out Object
	for key, value := range schema.All() {
		switch key {
		case "items":
			value = rewrite(value)
		case "properties", "$defs", "definitions":
			var children Object
			for name, child := range schema.Object(key).All() {
				children = append(children, name, rewrite(child))
			}
			value = children
		case "anyOf", "oneOf", "allOf":
			var children []any
			for _, child := range schema.Array(key) {
				children = append(children, rewrite(child))
			}
			value = children
		}
		out = append(out, key, value)
	}
	return out, ok
}

// HasType reports whether a schema names t as its type, or as one of them.
func HasType(schema Object, t string) bool {
	return schema.String("type") == t || slices.Contains(schema.Array("type"), any(t))
}

// Typed reports whether a schema limits what type a value has.
func Typed(schema Object) bool {
	return slices.ContainsFunc([]string{"type", "$ref", "anyOf", "allOf", "enum", "const"}, func(key string) bool {
		return schema.Get(key) != nil
	})
}
