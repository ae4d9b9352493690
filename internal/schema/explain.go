package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/pawl/pawl/internal/clip"
)

const (
	maxProblems = 5   // in one error
	maxQuote    = 60  // bytes of a value or name that came from outside
	maxList     = 600 // bytes of a list of choices, or of the library's own words
)

// explain words the library's refusal of a value for the model that wrote it.
func (s *Schema) explain(value any, refusal error) error {
	if found := s.problems(s.top(), value, "", 0); len(found) > 0 {
		return errors.New(strings.Join(found[:min(len(found), maxProblems)], "; "))
	}
	// A rarer keyword is at fault, and the library names the way to it in the schema.
	path, rest := "", strings.ReplaceAll(refusal.Error(), "<invalid reflect.Value>", "null")
	for strings.HasPrefix(rest, "validating ") {
		var pointer string
		pointer, rest, _ = strings.Cut(rest, ": ")
		if steps := strings.Split(pointer, "/"); len(steps) > 2 && steps[len(steps)-2] == "properties" {
			path = join(path, steps[len(steps)-1])
		}
	}
	return fmt.Errorf("%s breaks the schema's rule %s", subject(path), shorten(rest, maxList))
}

// problems returns what the common keywords find wrong with the value at path.
func (s *Schema) problems(p place, value any, path string, depth int) (found []string) {
	forms := s.matching(p, value)
	if len(forms) == 0 {
		return []string{fmt.Sprintf("%s must be %s, not %s", subject(path), p.expected(), quote(value))}
	}
	for i, f := range forms { // the nearest form speaks
		if unmet := f.unmet(value, path); i == 0 || len(unmet) < len(found) {
			found = unmet
		}
	}
	if depth > maxDepth {
		return found
	}
	switch v := value.(type) {
	case []any:
		for i := 0; i < len(v) && len(found) < maxProblems; i++ {
			found = append(found, s.problems(s.item(forms, i), v[i], fmt.Sprintf("%s[%d]", path, i), depth+1)...)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			switch at := s.member(forms, name); {
			case len(found) >= maxProblems:
			case at.kinds() == 0:
				known := shorten(strings.Join(forms[0].properties(), ", "), maxList)
				found = append(found, fmt.Sprintf("%s is not a known field (known: %s)", subject(join(path, name)), cmp.Or(known, "none")))
			default:
				found = append(found, s.problems(at, v[name], join(path, name), depth+1)...)
			}
		}
	}
	return found
}

func (p place) kinds() (k kinds) {
	for _, f := range p {
		k |= f.kinds()
	}
	return k
}

// expected words the values that p lists, and the types of its other forms.
func (p place) expected() string {
	var words []string
	var unlisted kinds
	for _, f := range p {
		i := slices.IndexFunc(f, func(sub *jsonschema.Schema) bool { return choicesOf(sub) != nil })
		if i < 0 {
			unlisted |= f.kinds()
			continue
		}
		for _, choice := range choicesOf(f[i]) {
			words = append(words, encode(choice))
		}
	}
	if unlisted != 0 {
		words = append(words, unlisted.String())
	}
	return cmp.Or(shorten(strings.Join(words, " or "), maxList), "absent")
}

// unmet returns the demands of f that a value of the right type does not meet,
// apart from those on its parts.
func (f form) unmet(value any, path string) (found []string) {
	for _, sub := range f {
		if demand := brokenLimit(sub, value); demand != "" {
			found = append(found, subject(path)+" must "+demand)
		}
	}
	if object, ok := value.(map[string]any); ok {
		for _, name := range f.missing(object) {
			found = append(found, subject(join(path, name))+" is required")
		}
	}
	return found
}

// brokenLimit words the first bound or pattern that value breaks, if any.
func brokenLimit(sub *jsonschema.Schema, value any) string {
	switch v := value.(type) {
	case json.Number:
		return brokenBound(sub, v)
	case []any:
		return brokenCount(len(v), sub.MinItems, sub.MaxItems, "item")
	case string:
		if matched, _ := regexp.MatchString(sub.Pattern, v); !matched { // it compiled when the schema was parsed
			return fmt.Sprintf("match the pattern %s, which %s does not", sub.Pattern, quote(v))
		}
		return brokenCount(utf8.RuneCountInString(v), sub.MinLength, sub.MaxLength, "character")
	}
	return ""
}

func brokenBound(sub *jsonschema.Schema, value json.Number) string {
	demand := func(words string, limit float64) string {
		return fmt.Sprintf("be %s %s, not %s", words, encode(limit), quote(value))
	}
	switch n, _ := value.Float64(); { // infinite if it is out of range
	case sub.Minimum != nil && n < *sub.Minimum:
		return demand("at least", *sub.Minimum)
	case sub.Maximum != nil && n > *sub.Maximum:
		return demand("at most", *sub.Maximum)
	case sub.ExclusiveMinimum != nil && n <= *sub.ExclusiveMinimum:
		return demand("more than", *sub.ExclusiveMinimum)
	case sub.ExclusiveMaximum != nil && n >= *sub.ExclusiveMaximum:
		return demand("less than", *sub.ExclusiveMaximum)
	}
	return ""
}

func brokenCount(n int, least, most *int, unit string) string {
	demand := func(words string, limit int) string {
		if limit != 1 {
			unit += "s"
		}
		return fmt.Sprintf("have %s %d %s, not %d", words, limit, unit, n)
	}
	switch {
	case least != nil && n < *least:
		return demand("at least", *least)
	case most != nil && n > *most:
		return demand("at most", *most)
	}
	return ""
}

// explainDecoding names the field of a valid value that a t cannot hold.
func explainDecoding(value any, t reflect.Type, failure error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](failure); ok {
		return fmt.Errorf("%s cannot hold the %s: its type is %v", subject(mismatch.Field), shorten(mismatch.Value, maxQuote), mismatch.Type.Kind())
	}
	// A type's own decoder, such as time.Time's, does not know where it is.
	object, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		err := unmarshal(encode(map[string]any{name: object[name]}), reflect.New(t).Interface())
		if err != nil && err.Error() == failure.Error() && override(indirect(t)) == nil {
			return fmt.Errorf("%s is not valid: %w", subject(name), failure)
		}
	}
	return failure
}

func join(path, name string) string {
	if name = shorten(name, maxQuote); path == "" {
		return name
	}
	return path + "." + name
}

func subject(path string) string {
	if path == "" {
		return "the value"
	}
	return `"` + path + `"`
}

func quote(value any) string {
	switch k := kindOf(value); k {
	case kindArray, kindObject:
		return k.String()
	case kindString:
		return "the string " + shorten(encode(value), maxQuote)
	default:
		return shorten(encode(value), maxQuote)
	}
}

func shorten(text string, limit int) string {
	if len(text) > limit {
		return clip.Head(text, limit) + "…"
	}
	return text
}
