package schema

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func mustParse(t testing.TB, text string) *Schema {
	t.Helper()
	s, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// order has the keywords that the schemas of pydantic and zod use.
const order = `{"type":"object","additionalProperties":false,"required":["id"],"properties":{
	"id":    {"type":"integer","minimum":1},
	"note":  {"type":"string","maxLength":4},
	"code":  {"pattern":"^[a-z]+$"},
	"gift":  {"type":"boolean"},
	"size":  {"enum":[1,2]},
	"tags":  {"type":"array","items":{"type":"string"},"uniqueItems":true,"maxItems":2},
	"limit": {"anyOf":[{"type":"number","exclusiveMinimum":0},{"type":"null"}]},
	"any":   {"type":["string","integer"]},
	"stock": {"type":"object","additionalProperties":{"type":"integer"}},
	"pair":  {"prefixItems":[{"type":"string"},{"type":"integer"}]},
	"twin":  {"$ref":"#/properties/id"},
	"odd":   {"not":{"const":null}},
	"lines": {"type":"array","items":{"allOf":[{"$ref":"#/$defs/line"}]}},
	"pay":   {"oneOf":[
		{"properties":{"by":{"const":"card"},"ref":{"type":"integer"}},"required":["by","ref"]},
		{"properties":{"by":{"const":"bank"},"ref":{"type":"string"}},"required":["by"]}]}},
	"$defs":{"line":{"type":"object","required":["n"],"properties":{"n":{"type":"integer"},"sub":{"$ref":"#/$defs/line"}}}}}`

func TestRepair(t *testing.T) {
	s := mustParse(t, order)
	for input, want := range map[string]string{
		`{"id":"5"}`: `{"id":5}`,
		`{"id":" 9007199254740993 ","note":"<&>"}`:      `{"id":9007199254740993,"note":"<&>"}`,
		`{"id":1,"tags":"[\"x\"]"}`:                     `{"id":1,"tags":["x"]}`,
		`{"id":1,"gift":"True","size":"2","twin":"3"}`:  `{"gift":true,"id":1,"size":2,"twin":3}`,
		`{"id":1,"note":null,"size":null,"limit":null}`: `{"id":1,"limit":null}`,
		`{"id":1,"gift":"null","limit":"1.50"}`:         `{"id":1,"limit":1.50}`,
		`{"id":"1","any":"7","note":"null"}`:            `{"any":"7","id":1,"note":"null"}`,
		`{"id":1,"stock":{"a":"2"},"pair":["1","1"]}`:   `{"id":1,"pair":["1",1],"stock":{"a":2}}`,
		`{"id":1,"pay":{"by":"card","ref":"12"}}`:       `{"id":1,"pay":{"by":"card","ref":12}}`,
		`{"id":"1","pay":{"by":"bank","ref":"12"}}`:     `{"id":1,"pay":{"by":"bank","ref":"12"}}`,
		`"{\"id\":\"1\"}"`:                              `{"id":1}`,

		`{"id":1,"lines":"[{\"n\":\"1\",\"sub\":{\"n\":2,\"sub\":null}}]"}`: `{"id":1,"lines":[{"n":1,"sub":{"n":2}}]}`,

		`{"id":1}`: "", `{"id":1,"any":"7"}`: "", // valid
		`{"id":null}`: "", `{"id":"0"}`: "", `{"id":"1.5"}`: "", `{"id":"007"}`: "", `{"id":"1,000"}`: "", `{"id":""}`: "", `{"id":"1 2"}`: "",
		`{"id":1,"note":5}`: "", `{"id":1,"tags":"x"}`: "", `{"id":1,"tags":[null]}`: "", `{"id":1,"gift":"yes"}`: "", `{"id":1,"gift":1}`: "",
		`{"id":1,"code":"5"}`: "", `{"id":1,"stock":{"a":null}}`: "", `{"id":1,"other":null}`: "", `{"id":`: "", `null`: "",
	} {
		if got, ok := s.Repair(input); got != want || ok != (want != "") {
			t.Errorf("%s gave %s, %v; want %s", input, got, ok, want)
		}
	}
}

func TestAValueWithQuotedPartsIsReadAsItself(t *testing.T) {
	s := mustFor[nested](t)
	rapid.Check(t, func(t *rapid.T) {
		one := rapid.Make[scalars]().Draw(t, "scalars")
		value, _ := parse(encode(nested{One: &one, List: []scalars{one}, Any: "5"}))
		want := encode(value)
		var spoil func(value any) any
		spoil = func(value any) any {
			switch v := value.(type) {
			case string:
				return v
			case []any:
				for i := range v {
					v[i] = spoil(v[i])
				}
			case map[string]any:
				for _, key := range []string{"one", "list", "pair", "i", "u", "f", "b"} {
					if part, ok := v[key]; ok {
						v[key] = spoil(part)
					}
				}
			}
			if rapid.Bool().Draw(t, "quote") {
				return encode(value)
			}
			return value
		}
		value.(map[string]any)["map"], want = map[string]any{}, strings.Replace(want, `"map":null`, `"map":{}`, 1)
		input := encode(spoil(value))
		if got, ok := s.Repair(input); ok != (input != want) || ok && got != want {
			t.Fatalf("%s gave %s, %v; want %s", input, got, ok, want)
		}
	})
}

func TestErrorsNameTheField(t *testing.T) {
	s := mustParse(t, order)
	for input, want := range map[string]string{
		`null`:                            `the value must be an object, not null`,
		`{"note":null}`:                   `"id" is required; "note" must be a string, not null`,
		`{"id":0,"size":3}`:               `"id" must be at least 1, not 0; "size" must be 1 or 2, not 3`,
		`{"id":1.5,"limit":"x"}`:          `"id" must be an integer, not 1.5; "limit" must be a number or null, not the string "x"`,
		`{"id":1,"limit":0}`:              `"limit" must be more than 0, not 0`,
		`{"id":1,"note":"héllo"}`:         `"note" must have at most 4 characters, not 5`,
		`{"id":1,"code":"A"}`:             `"code" must match the pattern ^[a-z]+$, which the string "A" does not`,
		`{"id":1,"tags":["a",{},"c"]}`:    `"tags" must have at most 2 items, not 3; "tags[1]" must be a string, not an object`,
		`{"id":1,"lines":[{"sub":[]}]}`:   `"lines[0].n" is required; "lines[0].sub" must be an object, not an array`,
		`{"id":1,"pay":{"by":"card"}}`:    `"pay.ref" is required`,
		`{"id":1,"pay":{"by":"cash"}}`:    `"pay.by" must be "card" or "bank", not the string "cash"`,
		`{"id":1,"tags":["a","a"]}`:       `"tags" breaks the schema's rule uniqueItems: array items 1 and 0 are equal`,
		`{"id":1,"odd":null}`:             `"odd" breaks the schema's rule not: validated against <anonymous schema>`,
		`{"id":1,"stock":{"a b":[true]}}`: `"stock.a b" must be an integer, not an array`,
	} {
		if err := s.Validate(input); err == nil || err.Error() != want {
			t.Errorf("%s gave\n%v, want\n%s", input, err, want)
		}
	}
	type event struct {
		N    int       `json:"n,omitzero"`
		When time.Time `json:"when,omitzero"`
	}
	for input, want := range map[string]string{
		`{"m":1}`:                   `"m" is not a known field (known: n, when)`,
		`{"n":1e30}`:                `"n" cannot hold the number 1e30: its type is int`,
		`{"n":1,"when":"tomorrow"}`: `"when" is not valid: parsing time "tomorrow"`,
	} {
		if err := mustFor[event](t).Decode(input, new(event)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", input, err, want)
		}
	}
	huge := `{"id":"` + strings.Repeat("x", 1<<16) + `","tags":[` + strings.Repeat("1,", 1<<12) + `1]}`
	if err := s.Validate(huge); err == nil || len(err.Error()) > 500 {
		t.Errorf("a huge value gave %.600v", err)
	}
}

func FuzzReadings(f *testing.F) {
	s := mustParse(f, order)
	f.Add(`{"id":"1","tags":"[\"x\"]","note":null,"pay":{"by":"card","ref":"1"},"lines":[{"n":1,"sub":{"n":1e2}}],"size":1.0}`)
	f.Fuzz(func(t *testing.T, text string) {
		err := s.Validate(text)
		if repaired, ok := s.Repair(text); ok && (err == nil || s.Validate(repaired) != nil) {
			t.Fatalf("%q was read as %q", text, repaired)
		}
		if value, _ := parse(text); err == nil && len(s.problems(s.top(), value, "", 0)) > 0 {
			t.Fatalf("%q is valid, but: %v", text, s.problems(s.top(), value, "", 0))
		}
	})
}

func TestDefaults(t *testing.T) {
	s := mustParse(t, `{"type":"object","properties":{
		"limit": {"type":"integer","default":20},
		"id":    {"default":9007199254740993},
		"sort":  {"enum":["up","down"],"default":""},
		"page":  {"anyOf":[{"$ref":"#/$defs/page"},{"type":"null"}],"default":null},
		"pages": {"items":{"$ref":"#/$defs/page"}}},
		"$defs":{"page":{"type":"object","properties":{"size":{"$ref":"#/$defs/size"}}},"size":{"default":10}}}`)
	for input, want := range map[string]string{
		`{}`:                    `{"id":9007199254740993,"limit":20}`,
		`{"limit":0,"id":null}`: `{"id":null,"limit":0}`,
		`{"Limit":1,"id":1,"page":{},"pages":[{},{"size":2}]}`: `{"Limit":1,"id":1,"page":{"size":10},"pages":[{"size":10},{"size":2}]}`,
	} {
		var got map[string]any
		var raw json.RawMessage
		if err := s.Decode(input, &got); err != nil || encode(got) != want {
			t.Errorf("%s gave %s, %v; want %s", input, encode(got), err, want)
		}
		if err := s.Decode(input, &raw); err != nil || string(raw) != input {
			t.Errorf("%s was passed on as %s, %v", input, raw, err)
		}
	}
	var tree map[string]any
	recursive := mustParse(t, `{"properties":{"size":{"default":1},"next":{"$ref":"#","default":{}}}}`)
	if err := recursive.Decode(`{}`, &tree); err != nil || encode(tree) != `{"next":{"next":{},"size":1},"size":1}` {
		t.Errorf("a default that lacks defaults gave %s, %v", encode(tree), err)
	}
	var got struct{ Since time.Time }
	if err := mustParse(t, `{"properties":{"since":{"default":"now"}}}`).Decode(`{}`, &got); err != nil || !got.Since.IsZero() {
		t.Errorf("a default that is only a remark gave %v, %v", got, err)
	}
}

func TestTags(t *testing.T) {
	type search struct {
		Unit  string   `json:"unit"          jsonschema:"Of heat." pawl:"enum=c|f,default=c"`
		Days  uint8    `json:"days"          pawl:"minimum=1, maximum=14"`
		ID    int64    `json:"id"            pawl:"default=9007199254740993"`
		Level *int     `json:"level"         pawl:"enum=1|2,default=2"`
		Tags  []string `json:"tags"          pawl:"maxItems=2,pattern=^a{1,3}$,default=[\"a\",\"aa\"]"`
		Other int      `json:"other,omitzero" default:"5" enum:"1,2" minimum:"1"`
	}
	s := mustFor[search](t)
	want := `{"type":"object","properties":{"unit":{"type":"string","description":"Of heat.","default":"c","enum":["c","f"]},` +
		`"days":{"type":"integer","minimum":1,"maximum":14},"id":{"type":"integer","default":9007199254740993},` +
		`"level":{"type":["null","integer"],"default":2,"enum":[1,2,null]},` +
		`"tags":{"type":["null","array"],"items":{"type":"string","pattern":"^a{1,3}$"},"default":["a","aa"],"maxItems":2},` +
		`"other":{"type":"integer"}},"required":["days"],"additionalProperties":false}`
	if diff := cmp.Diff(want, s.String()); diff != "" {
		t.Error(diff)
	}
	var got search
	err := s.Decode(`{"days":3}`, &got)
	if diff := cmp.Diff(search{"c", 3, 1<<53 + 1, new(2), []string{"a", "aa"}, 0}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestMistakenTags(t *testing.T) {
	for _, c := range []struct {
		field     any
		tag, want string
	}{
		{0, "min=1", "the keywords are"},
		{0, "required", "keyword=value"},
		{0, "minimum=x", `"x" is not an integer`},
		{0, "minimum=0.5", "cannot hold"},
		{uint8(0), "maximum=300", "cannot hold"},
		{0, "maximum=9007199254740993", "too large"},
		{0, "minimum=2,maximum=1", "lower bound"},
		{0, "maximum=5,default=6", "at most 5"},
		{0, "default=many", "not an integer"},
		{0, "default=", "not an integer"},
		{0, "maxLength=1", "not a string"},
		{"", "minimum=1", "not a number"},
		{"", "maxItems=1", "not an array"},
		{"", "maxLength=-1", "not a count"},
		{"", "enum=a,b", "put |"},
		{"", "enum=a,enum=b", "twice"},
		{"", "enum=a|b,default=c", `must be "a" or "b"`},
		{"", "pattern=(", "missing closing"},
		{time.Time{}, "default=now", "parsing time"},
	} {
		field := reflect.StructField{Name: "F", Type: reflect.TypeOf(c.field), Tag: reflect.StructTag(`pawl:"` + c.tag + `"`)}
		if _, err := infer(reflect.StructOf([]reflect.StructField{field})); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s on %T gave %v, want %s", c.tag, c.field, err, c.want)
		}
	}
}

func TestFits(t *testing.T) {
	type base struct {
		ID int `json:"base_id"`
	}
	type node struct {
		base
		ID     int64 `json:"id,string"`
		Count  int
		Kids   []*node        `json:"kids"`
		Stock  map[string]int `json:"stock"`
		Addr   netip.Addr     `json:"addr"`
		Data   []byte         `json:"data"`
		Raw    json.RawMessage
		Hidden string `json:"-"`
	}
	for properties, want := range map[string]string{
		`"base_id":{"type":"integer"},"id":{"type":"string"},"count":{"type":["number","null"]}`: "",
		`"kids":{"type":"array","items":{"$ref":"#"}},"stock":{},"addr":{"type":"string"}`:       "",
		`"data":{"type":"string"},"raw":{"properties":{"a":{}}},"v":{"const":1},"never":false`:   "",

		`"cuont":{"type":"integer"}`:                               `"cuont" would be lost`,
		`"kids":{"items":{"required":["name"]}}`:                   `"kids[].name" would be lost`,
		`"Hidden":{}`:                                              `"Hidden" would be lost`,
		`"kids":{"items":{"properties":{"name":{}}}}`:              `"kids[].name" would be lost`,
		`"count":{"type":"string"}`:                                `"count" may be a string, which cannot be decoded into int`,
		`"count":{"enum":[1,"all"]}`:                               `"count" may be a string`,
		`"count":{"anyOf":[{"type":"integer"},{"type":"object"}]}`: `"count" may be an object`,
		`"id":{"type":"integer"}`:                                  `"id" may be an integer`,
		`"addr":{"type":"object"}`:                                 `"addr" may be an object`,
		`"stock":{"additionalProperties":{"type":"boolean"}}`:      `"stock.*" may be a boolean`,
	} {
		s := mustParse(t, `{"type":"object","properties":{`+properties+`}}`)
		if err := s.Fits(reflect.TypeFor[*node]()); (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", properties, err, want)
		}
		for _, loose := range []any{struct{}{}, map[string]any{}, json.RawMessage{}} {
			if err := s.Fits(reflect.TypeOf(loose)); err != nil {
				t.Errorf("%s does not fit %T: %v", properties, loose, err)
			}
		}
	}
	if err := mustFor[nested](t).Fits(reflect.TypeFor[nested]()); err != nil {
		t.Errorf("a type does not fit its own schema: %v", err)
	}
}
