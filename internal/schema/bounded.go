package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// The limits of [ParseBounded].
const (
	maxBoundedBytes = 64 << 10
	maxBoundedDepth = 100
	maxBoundedParts = 100_000 // once each reference, and each repetition in a pattern, is written out
)

// ParseBounded is [Parse] for a schema from someone who is not trusted. A few lines of
// references can make the library overflow the stack or work for years. So it refuses
// a schema that refers to itself, or that would be large if it were written out.
func ParseBounded(text string) (*Schema, error) {
	if len(text) > maxBoundedBytes {
		return nil, fmt.Errorf("the schema has %d bytes; the limit is %d", len(text), maxBoundedBytes)
	}
	var w expansion
	if err := json.Unmarshal([]byte(text), &w.root); err != nil {
		return nil, fmt.Errorf("the schema is not a JSON object: %w", err)
	}
	if err := w.walk(w.root, 0); err != nil {
		return nil, err
	}
	// The library also takes keywords in another case, and merges those that are repeated.
	var read jsonschema.Schema
	err := json.Unmarshal([]byte(text), &read)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // whose own words are about Go's types
		return nil, fmt.Errorf("the schema has a misplaced %s under %q", wrong.Value, wrong.Field[strings.LastIndex(wrong.Field, ".")+1:])
	} else if err != nil {
		return nil, fmt.Errorf("the schema is not a JSON Schema: %w", err)
	}
	w = expansion{}
	canonical, err := json.Marshal(read)
	if err == nil {
		err = json.Unmarshal(canonical, &w.root)
	}
	if err == nil {
		err = cmp.Or(w.walk(w.root, 0), checkTypes(&read))
	}
	if err != nil {
		return nil, err
	}
	return Parse(text)
}

// checkTypes finds a misspelt type, which the library would take and then fit no value to.
func checkTypes(s *jsonschema.Schema) error {
	if s == nil {
		return nil
	}
	for _, name := range append([]string{s.Type}, s.Types...) {
		if name != "" && kindsByName[name] == 0 {
			return fmt.Errorf("the schema has the unknown type %.60q; use %s", name, strings.Join(slices.Sorted(maps.Keys(kindsByName)), ", "))
		}
	}
	parts := slices.Concat([]*jsonschema.Schema{s.Items, s.AdditionalProperties}, s.PrefixItems, s.ItemsArray, s.AllOf, s.AnyOf, s.OneOf)
	for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.PatternProperties, s.Defs, s.Definitions} {
		parts = slices.AppendSeq(parts, maps.Values(named))
	}
	for _, part := range parts {
		if err := checkTypes(part); err != nil {
			return err
		}
	}
	return nil
}

// An expansion counts the parts of a schema, as if its references were written out.
type expansion struct {
	root            map[string]any
	parts           int
	refers, rebases bool
}

var errReference = errors.New(`the schema may only have references such as "$ref": "#/$defs/name", and then no "$id" but its own`)

func (w *expansion) walk(value any, depth int) error {
	switch w.parts++; {
	case depth > maxBoundedDepth:
		return fmt.Errorf("the schema refers to itself, or is more than %d levels deep", maxBoundedDepth)
	case w.parts > maxBoundedParts:
		return fmt.Errorf("the schema refers to itself, or has more than %d parts once its references and patterns are written out", maxBoundedParts)
	case w.refers && w.rebases:
		return errReference
	}
	items, _ := value.([]any)
	object, _ := value.(map[string]any)
	for name, member := range object {
		text, isText := member.(string)
		switch {
		case isText && name == "$ref":
			if member, w.refers = w.target(text), true; member == nil {
				return fmt.Errorf("%.100q is no part of the schema: %w", text, errReference)
			}
		case isText && name == "$dynamicRef":
			return errReference
		case isText && name == "$id":
			w.rebases = w.rebases || depth > 0
		case isText && name == "pattern":
			w.parts += patternSize(text)
		case name == "patternProperties":
			properties, _ := member.(map[string]any)
			for pattern := range properties {
				w.parts += patternSize(pattern)
			}
		}
		items = append(items, member)
	}
	for _, item := range items {
		if err := w.walk(item, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// target returns the part of the schema that a reference points to, or nil.
func (w *expansion) target(ref string) any {
	ref, _ = url.PathUnescape(ref) // with an error it is empty
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return nil
	}
	var at any = w.root
	for _, step := range steps[1:] {
		items, _ := at.([]any)
		object, _ := at.(map[string]any)
		at = object[pointerEscapes.Replace(step)]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			at = items[i]
		}
	}
	return at
}

// patternSize estimates the size of a regular expression once it is compiled.
func patternSize(pattern string) int {
	var size func(*syntax.Regexp) int
	size = func(re *syntax.Regexp) int {
		n := 1
		if re.Op == syntax.OpLiteral {
			n = len(re.Rune)
		}
		for _, sub := range re.Sub {
			n += size(sub) * max(re.Min, re.Max, 1)
		}
		return n
	}
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0 // Parse reports it
	}
	return size(re)
}
