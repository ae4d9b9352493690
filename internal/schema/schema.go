// Package schema infers JSON Schemas from Go types and checks JSON against them.
//
//	s, err := schema.For[City]()
//	...
//	var city City
//	err = s.Decode(`{"name":"Oslo"}`, &city)
//
// The work is done by google/jsonschema-go, which is slow enough to dominate
// an agent's turn. So values that plainly fit a plain schema are accepted by a
// scan that allocates nothing, and the library judges all the rest.
// BenchmarkShortCuts shows what that saves.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Schema is a JSON Schema, ready for use. It is safe for concurrent use.
type Schema struct {
	text     string
	resolved *jsonschema.Resolved
	plain    *shape // nil if the schema has keywords that the scan does not know
	flat     *flat  // nil unless the schema was inferred from a struct of scalars

	hasDefaults bool // false only if it has none
}

const draft7 = "http://json-schema.org/draft-07/schema#"

// Parse reads a schema of draft 7 or 2020-12. It never follows a remote $ref.
func Parse(text string) (*Schema, error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(text)); err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	root := new(jsonschema.Schema)
	if err := json.Unmarshal(compact.Bytes(), root); err != nil {
		return nil, fmt.Errorf("the schema is not a JSON Schema: %w", err)
	}
	// The library would refuse every value under a dialect that it does not
	// know, even one that differs by a "#". The nearest one serves better.
	if strings.Contains(root.Schema, "/draft-0") {
		root.Schema = draft7
	} else {
		root.Schema = ""
	}
	resolved, err := root.Resolve(nil)
	if err != nil {
		return nil, fmt.Errorf("the schema is not usable: %w", err)
	}
	text = compact.String()
	return &Schema{text: text, resolved: resolved, plain: shapeOf(root), hasDefaults: strings.Contains(text, `"default":`)}, nil
}

// String returns the schema as compact JSON. A type always gives the same
// text, with properties in the order of its fields.
func (s *Schema) String() string { return s.text }

// IsObject reports whether the schema has "type": "object", which providers
// require of a tool's arguments.
func (s *Schema) IsObject() bool { return s.resolved.Schema().Type == "object" }

// Validate returns an error unless text is one JSON value that fits the
// schema. The error names the fields at fault, in words that a model can act on.
func (s *Schema) Validate(text string) error {
	if s.plain != nil && s.plain.accepts(text, nil) {
		return nil
	}
	refusal := s.judge(text)
	if refusal == nil {
		return nil
	}
	value, err := parse(text)
	if err != nil {
		return err
	}
	return s.explain(value, refusal)
}

// Decode validates text and stores it in the value that into points to.
// Numbers that land in an interface are [json.Number], so no digit is lost,
// and a whole number such as 3.0 fits an integer, as JSON Schema has it.
//
// Absent properties get their defaults, unless into is a [json.RawMessage],
// which is for passing text on as it came.
func (s *Schema) Decode(text string, into any) error {
	if s.flat != nil && s.flat.decode(s.plain, text, into) {
		return nil
	}
	if err := s.Validate(text); err != nil {
		return err
	}
	if _, raw := into.(*json.RawMessage); s.hasDefaults && !raw {
		// A default that the Go type cannot hold, such as "now" for a time, must not fail the call.
		if filled, ok := s.withDefaults(text); ok && store(filled, into) == nil {
			return nil
		}
		reflect.ValueOf(into).Elem().SetZero()
	}
	return store(text, into)
}

// store decodes valid text.
func store(text string, into any) error {
	failure := unmarshal(text, into)
	if failure == nil {
		return nil
	}
	value, err := parse(text)
	if err != nil {
		return err
	}
	target := reflect.ValueOf(into).Elem()
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](failure); mismatch {
		target.SetZero()
		if failure = unmarshal(encode(withNumbers(value, plainlySpelled)), into); failure == nil {
			return nil
		}
	}
	return explainDecoding(value, target.Type(), failure)
}

// accepts is Validate without the cost of wording an error.
func (s *Schema) accepts(text string) bool {
	return s.plain != nil && s.plain.accepts(text, nil) || s.judge(text) == nil
}

// judge returns the library's verdict.
func (s *Schema) judge(text string) error {
	value, err := parse(text)
	if err != nil {
		return err
	}
	return s.resolved.Validate(withNumbers(value, number)) // it takes a json.Number for a string
}

// encode returns the JSON of a value that was decoded from JSON.
func encode(value any) string {
	var text strings.Builder
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value) // such a value always has an encoding
	return strings.TrimSuffix(text.String(), "\n")
}

func unmarshal(text string, into any) error {
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(into); err != nil {
		return err
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return errors.New("text after the value")
	}
	return nil
}

// parse decodes text, with each number as a [json.Number].
func parse(text string) (any, error) {
	var value any
	if err := unmarshal(text, &value); err != nil {
		return nil, fmt.Errorf("not valid JSON: %w", err)
	}
	return value, nil
}

// withNumbers puts each number in value through convert, in place.
func withNumbers(value any, convert func(json.Number) any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = withNumbers(item, convert)
		}
	case []any:
		for i, item := range v {
			v[i] = withNumbers(item, convert)
		}
	case json.Number:
		return convert(v)
	}
	return value
}

// number returns n exactly if it is whole and has at most 64 bits.
func number(n json.Number) any {
	f, err := strconv.ParseFloat(string(n), 64)
	switch {
	case err != nil:
		return math.Copysign(math.MaxFloat64, f) // the nearest that the library can compare
	case f > -1 && f < 1, f < -1e20, f > 1e20, len(n) > 64:
		return f // which also keeps huge exponents away from big.Rat
	}
	if exact, ok := new(big.Rat).SetString(string(n)); ok && exact.IsInt() {
		switch whole := exact.Num(); {
		case whole.IsInt64():
			return whole.Int64()
		case whole.IsUint64():
			return whole.Uint64()
		}
	}
	return f
}

// plainlySpelled turns 3.0 and 3e0 into 3, and leaves every other number alone.
func plainlySpelled(n json.Number) any {
	value := number(n)
	if f, inexact := value.(float64); inexact && f != 0 {
		return n
	}
	return value
}
