package schema

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func mustFor[T any](t testing.TB) *Schema {
	t.Helper()
	s, err := For[T]()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestFor(t *testing.T) {
	type base struct {
		ID int64 `json:"id,string"`
	}
	type all struct {
		Z string `json:"z" jsonschema:"The last letter."`
		base
		Data   []byte           `json:"data,omitzero"`
		Raw    json.RawMessage  `json:"raw,omitempty"`
		Maybe  *json.RawMessage `json:"maybe,omitempty"`
		Any    any              `json:"any,omitempty"`
		When   *time.Time       `json:"when,omitempty"`
		Addr   netip.Addr       `json:"addr,omitzero"`
		Big    *big.Int         `json:"big,omitzero"`
		Number json.Number      `json:"number,omitzero"`
		Skip   func()           `json:"-"`
	}
	s := mustFor[*all](t)
	want := `{"type":"object","properties":{"z":{"type":"string","description":"The last letter."},"id":{"type":"string"},` +
		`"data":{"type":"string","contentEncoding":"base64"},"raw":{"description":"Any JSON value."},` +
		`"maybe":{"description":"Any JSON value."},"any":{"description":"Any JSON value."},` +
		`"when":{"type":["null","string"],"format":"date-time"},"addr":{"type":"string"},"big":{"type":["null","integer"]},` +
		`"number":{"type":"number"}},"required":["z","id"],"additionalProperties":false}`
	if diff := cmp.Diff(want, s.String()); diff != "" {
		t.Error(diff)
	}
	text := `{"z":"","id":"7","data":"aGk=","raw":[1],"maybe":{},"any":9007199254740993,"when":"2026-01-02T03:04:05Z",` +
		`"addr":"127.0.0.1","big":123456789012345678901234567890,"number":1.50}`
	var value all
	if err := s.Decode(text, &value); err != nil {
		t.Fatal(err)
	}
	if again, _ := json.Marshal(value); string(again) != text {
		t.Errorf("decoded as %s", again)
	}
	if got := mustFor[struct{}](t).String(); got != `{"type":"object","properties":{},"additionalProperties":false}` {
		t.Errorf("an empty struct has the schema %s", got)
	}
}

func TestForRefuses(t *testing.T) {
	type node struct{ Next *node }
	type Inner struct{ A int }
	type tagged struct {
		Inner `json:"inner"`
	}
	for want, infer := range map[string]func() (*Schema, error){
		"cycle":       For[node],
		"unsupported": For[struct{ C chan int }],
		"interface":   For[struct{ E error }],
		"named field": For[tagged],
	} {
		if _, err := infer(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestParse(t *testing.T) {
	for _, text := range []string{``, `{`, `3`, `{"type":7}`, `{"pattern":"("}`, `{"$ref":"other.json"}`} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was taken for a schema", text)
		}
	}
	for _, c := range []struct{ schema, good, bad string }{
		{`{"$schema":"http://json-schema.org/draft-04/schema#","enum":["a"]}`, `"a"`, `"b"`},
		{`{"maximum":9007199254740992}`, `9007199254740992`, `9007199254740993`},
		{`{"type":"integer"}`, `2.0`, `2.5`},
		{`{"maximum":1e308}`, `-1e999`, `1e999`},
		{`{"type":"string"}`, `"1e999"`, `1e999`},
		{`true`, `{} `, `{} {}`},
	} {
		s, err := Parse(c.schema)
		if err != nil {
			t.Fatal(err)
		}
		if good, bad := s.Validate(c.good), s.Validate(c.bad); good != nil || bad == nil {
			t.Errorf("%s: %s gave %v, and %s gave %v", c.schema, c.good, good, c.bad, bad)
		}
	}
}

func TestWholeNumbersFitIntegers(t *testing.T) {
	type numbers struct {
		A, B int64
		C    uint64
	}
	var got numbers
	err := mustFor[numbers](t).Decode(`{"A":3.0,"B":9007199254740993,"C":1.8446744073709551615e19}`, &got)
	if want := (numbers{3, 1<<53 + 1, 1<<64 - 1}); err != nil || got != want {
		t.Errorf("got %v, %v", got, err)
	}
	if err := mustFor[numbers](t).Decode(`{"A":9223372036854775808,"B":0,"C":0}`, &got); err == nil {
		t.Error("an overflow was accepted")
	}
}

type scalars struct {
	S string  `json:"s"`
	I int8    `json:"i"`
	U uint64  `json:"u"`
	F float32 `json:"f,omitzero"`
	B bool    `json:"b,omitzero"`
}

type nested struct {
	One  *scalars         `json:"one"`
	List []scalars        `json:"list"`
	Pair [2]int32         `json:"pair"`
	Map  map[string]uint8 `json:"map"`
	Any  any              `json:"any"`
}

// nearly draws the JSON of a T, with a few pieces replaced, added or removed.
func nearly[T any](t *rapid.T, value T) string {
	data, _ := json.Marshal(value)
	text := string(data)
	pieces := rapid.SampledFrom([]string{"", " ", "\n", ",", ":", `"`, `\`, `\u00`, `\u0073`, "{", "}", "[", "]", "-", "+", "0", "99", ".", ".0", ".5",
		"e", "e2", "e999", "null", "true", `"s":1,`, `"s":"x",`, `"\u0073":1,`, `"S":"x",`, `"b":true,`, "\xff", "\x01"})
	for range rapid.IntRange(0, 2).Draw(t, "changes") {
		from := int(rapid.Uint32().Draw(t, "at") * 2654435761 % uint32(len(text)+1))
		to := min(len(text), from+rapid.IntRange(0, 4).Draw(t, "cut"))
		text = text[:from] + pieces.Draw(t, "piece") + text[to:]
	}
	return text
}

// agrees checks both short cuts against the libraries that they stand in for.
func agrees[T any](t interface{ Fatalf(string, ...any) }, s *Schema, text string) {
	if err := s.judge(text); s.plain.accepts(text, nil) && err != nil {
		t.Fatalf("the scan accepts %q, but: %v", text, err)
	}
	var fast, slow T
	fastErr, slowErr := s.Decode(text, &fast), (&Schema{resolved: s.resolved}).Decode(text, &slow)
	if (fastErr == nil) != (slowErr == nil) || fastErr == nil && !reflect.DeepEqual(fast, slow) {
		t.Fatalf("%q gave %+v, %v; want %+v, %v", text, fast, fastErr, slow, slowErr)
	}
}

func TestShortCutsAgreeWithTheLibrary(t *testing.T) {
	flatSchema, nestedSchema := mustFor[scalars](t), mustFor[nested](t)
	rapid.Check(t, func(t *rapid.T) {
		one := rapid.Make[scalars]().Draw(t, "scalars")
		all := nested{List: []scalars{one}, Map: rapid.Make[map[string]uint8]().Draw(t, "map"), Any: []any{nil, one}}
		for range 10 {
			agrees[scalars](t, flatSchema, nearly(t, one))
			agrees[nested](t, nestedSchema, nearly(t, all))
		}
		if text, _ := json.Marshal(one); !flatSchema.plain.accepts(string(text), nil) {
			t.Fatalf("%s misses the short cut", text)
		}
	})
}

func FuzzShortCuts(f *testing.F) {
	flatSchema, nestedSchema := mustFor[scalars](f), mustFor[nested](f)
	f.Add(`{"s":"a\n","i":-128,"u":1,"f":1.5e3,"b":true}`)
	f.Add(`{"one":null,"list":[{"s":"","i":0,"u":0}],"pair":[1,2],"map":{"a":255},"any":[{}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		agrees[scalars](t, flatSchema, text)
		agrees[nested](t, nestedSchema, text)
	})
}

func TestPlainValuesAllocateNothing(t *testing.T) {
	flatSchema, nestedSchema, into := mustFor[scalars](t), mustFor[nested](t), new(scalars)
	allocations := testing.AllocsPerRun(10, func() {
		if flatSchema.Decode(`{"s":"Oslo", "i":1, "u":2}`, into) != nil ||
			nestedSchema.Validate(`{"one":null,"list":[],"pair":[1,2],"map":{"a":1},"any":[1.5]}`) != nil {
			t.Error("a valid value was refused")
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// BenchmarkShortCuts decodes a call's arguments, which an agent does twice for
// each call, with both short cuts, with the scan alone, and with neither.
func BenchmarkShortCuts(b *testing.B) {
	type query struct {
		Key string `json:"key"`
	}
	s := mustFor[query](b)
	for _, c := range []struct {
		name   string
		schema *Schema
	}{{"flat", s}, {"scan", &Schema{resolved: s.resolved, plain: s.plain}}, {"library", &Schema{resolved: s.resolved}}} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for into := new(query); b.Loop(); {
				if err := c.schema.Decode(`{"key":"k"}`, into); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
