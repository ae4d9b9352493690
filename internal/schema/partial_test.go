package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestClosed(t *testing.T) {
	for text, want := range map[string]string{
		``:                         ``,
		`Here is {"a": 1}`:         ``,
		` {"na`:                    `{}`,
		`{"name":`:                 `{}`,
		`{"name": "Os`:             `{"name": "Os"}`,
		`{"a": "x\`:                `{"a": "x"}`,
		`{"a": "x\ud83d\ude`:       `{"a": "x"}`,
		`{"a": "x\ud83d", "b": "y`: `{"a": "x\ud83d", "b": "y"}`,
		"{\"a\": \"x\xc3":          `{"a": "x"}`,
		`{"a": [1, 23`:             `{"a": [1]}`,
		`{"a": [{"b": tr`:          `{"a": [{}]}`,
		`{"a": [{}, "}", "b`:       `{"a": [{}, "}", "b"]}`,
		`{"a": {}, "b`:             `{"a": {}}`,
		`{"a": 1}, ]] and more`:    `{"a": 1}`,
	} {
		if got := Closed(text); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}

func TestEachBeginningOfAnObjectClosesToJSON(t *testing.T) {
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		kinds := []*rapid.Generator[any]{rapid.StringN(0, 4, -1).AsAny(), rapid.Int().AsAny(), rapid.Bool().AsAny()}
		if depth > 0 {
			inner := value(depth - 1)
			kinds = append(kinds, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(rapid.StringN(0, 3, -1), inner, 0, 3).AsAny())
		}
		return rapid.OneOf(kinds...)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := encode(map[string]any{"a": value(3).Draw(t, "a"), "b": value(3).Draw(t, "b")})
		for n := 1; n < len(text); n++ {
			if closed := Closed(text[:n]); !json.Valid([]byte(closed)) {
				t.Fatalf("%s gave %s", text[:n], closed)
			}
		}
		if closed := Closed(text); closed != text {
			t.Fatalf("%s gave %s", text, closed)
		}
	})
}

func TestASchemaThatWouldHarmTheValidatorIsRefused(t *testing.T) {
	doubling := `"d0": {}`
	for i := range 20 {
		doubling += fmt.Sprintf(`, "d%d": {"allOf": [{"$ref": "#/$defs/d%d"}, {"$ref": "#/$defs/d%[2]d"}]}`, i+1, i)
	}
	for text, want := range map[string]string{
		`{"$ref": "#"}`: "refers to itself",
		`{"$REF": "#"}`: "refers to itself",
		`{"$defs": {"a": {"not": {"$ref": "#/$defs/a"}}}}`:                                     "refers to itself",
		`{"$defs": {` + doubling + `}}`:                                                        "written out",
		`{"pattern": "(` + strings.Repeat("a", 200) + `){1000}"}`:                              "written out",
		`{"$ref": "other.json"}`:                                                               "may only have references",
		`{"$ref": "#/$defs/gone"}`:                                                             "may only have references",
		`{"$dynamicAnchor": "a", "$dynamicRef": "#a"}`:                                         "may only have references",
		`{"$defs": {"a": {}}, "not": {"$id": "urn:x", "$defs": {"a": {"$ref": "#/$defs/a"}}}}`: "may only have references",
		`{"title": "` + strings.Repeat("x", 64<<10) + `"}`:                                     "the limit is 65536",
		strings.Repeat(`{"not":`, 5000) + `{}` + strings.Repeat(`}`, 5000):                     "levels deep",
		`"object"`:         "not a JSON object",
		`{"pattern": "("}`: "not usable",
	} {
		if _, err := ParseBounded(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s gave %v, want %q", text, err, want)
		}
	}

	s, err := ParseBounded(`{"$id": "urn:trip", "type": "object", "$defs": {"a/b": {"anyOf": [{"type": "string", "pattern": "^[A-Z]{3}$"}]}},
		"properties": {"$ref": {"$ref": "#/$defs/a~1b"}, "to": {"$ref": "#/$defs/a~1b/anyOf/0"}}}`)
	if err != nil {
		t.Fatal(err)
	}
	if s.Validate(`{"$ref": "OSL", "to": "BGO"}`) != nil || s.Validate(`{"to": "Bergen"}`) == nil {
		t.Error("the references were not followed")
	}
}

func TestASlipInASchemaIsNamed(t *testing.T) {
	for property, want := range map[string]string{
		`{"type": "str"}`: `the unknown type "str"`,
		`{"anyOf": [{"items": {"type": ["Integer", "null"]}}]}`: `the unknown type "Integer"`,
		`"string"`:                 `a misplaced string under "properties"`,
		`{"required": true}`:       `a misplaced bool under "required"`,
		`{"$ref": "#/$defs/Twon"}`: `"#/$defs/Twon" is no part of the schema`,
	} {
		if _, err := ParseBounded(`{"properties": {"a": ` + property + `}}`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", property, err, want)
		}
	}
	if _, err := ParseBounded(`{"properties": {"type": {"default": {"type": "town"}}}}`); err != nil {
		t.Error(err)
	}
}
