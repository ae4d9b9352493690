package schema

import (
	"math"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

// maxProperties is how many properties fit the bit set of those seen.
const maxProperties = 64

// A shape is a schema that has only the keywords that inference yields.
type shape struct {
	kinds              kinds
	low, high          float64
	minItems, maxItems int
	names              []string
	properties         []*shape // by the index in names
	required           uint64   // a bit for each index in names
	items, others      *shape   // nil allows anything
}

var anything = &shape{kinds: kindAny, low: math.Inf(-1), high: math.Inf(1), maxItems: math.MaxInt}

// shapeOf returns nil if s, at any depth, says more than a shape can.
func shapeOf(s *jsonschema.Schema) *shape {
	switch {
	case s == nil:
		return anything
	case reflect.DeepEqual(s, &jsonschema.Schema{Not: &jsonschema.Schema{}}): // false
		return &shape{}
	case !isPlain(*s):
		return nil
	}
	sh := *anything
	sh.kinds = kindsOf(s)
	assign(&sh.low, s.Minimum)
	assign(&sh.high, s.Maximum)
	assign(&sh.minItems, s.MinItems)
	assign(&sh.maxItems, s.MaxItems)
	for name, property := range s.Properties {
		sh.names = append(sh.names, name)
		sh.properties = append(sh.properties, shapeOf(property))
	}
	for _, name := range s.Required {
		i := slices.Index(sh.names, name)
		if i < 0 {
			return nil
		}
		sh.required |= 1 << i
	}
	sh.items, sh.others = shapeOf(s.Items), shapeOf(s.AdditionalProperties)
	if sh.items == nil || sh.others == nil || slices.Contains(sh.properties, nil) || len(sh.names) > maxProperties {
		return nil
	}
	return &sh
}

// isPlain clears the keywords that are known and looks at what is left, so a
// keyword that the library learns later is not ignored.
func isPlain(s jsonschema.Schema) bool {
	s.Schema, s.Title, s.Description, s.Format, s.ContentEncoding, s.Default = "", "", "", "", "", nil
	s.Type, s.Types, s.Minimum, s.Maximum = "", nil, nil, nil
	s.Items, s.MinItems, s.MaxItems = nil, nil, nil
	s.Properties, s.PropertyOrder, s.Required, s.AdditionalProperties = nil, nil, nil, nil
	return reflect.ValueOf(s).IsZero()
}

func assign[T any](to, from *T) {
	if from != nil {
		*to = *from
	}
}
