package redact

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/jsonvalue"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

var texts = rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{
	"{", "}", "[", "]", ":", ",", `"`, `"k":`, `"\u00e9\n"`, `\`, `\ud83d`, `\ude00`, `\u0022`, "0", "-1.5e+3", "10", "true", "null", " ", "\n", "\u00a0", "é", "世", "😀", "\xff", "\x80", "\xe4\xb8", "a",
})), func(parts []string) string { return strings.Join(parts, "") }),
	rapid.SampledFrom([]string{`{"a":[1,0.5,-20e5,"x\"y",{"":null}], "é":false}`, " null ", "\u00a0{}", `"\\"`}))

func TestStandInHasTheShapeOfItsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, s := New(), texts.Draw(t, "text")
		got := r.Text(s)
		trimmed := func(s string) []byte { return []byte(strings.TrimSpace(s)) }
		if len(got) != len(s) || len(trimmed(got)) != len(trimmed(s)) || json.Valid(trimmed(got)) != json.Valid(trimmed(s)) ||
			utf8.ValidString(got) != utf8.ValidString(s) || r.Text(s) != got {
			t.Fatalf("%q became %q", s, got)
		}
		for i := range len(s) {
			if utf8.RuneStart(s[i]) != utf8.RuneStart(got[i]) {
				t.Fatalf("%q became %q, which is cut differently at %d", s, got, i)
			}
		}
	})
}

func TestEqualValuesStayEqualHoweverTheyAreSpelt(t *testing.T) {
	r := New()
	value := func(text string) (v any) {
		if err := json.Unmarshal([]byte(r.Text(text)), &v); err != nil {
			t.Fatal(err)
		}
		return v
	}
	plain := value(`{"to":"é <😀>\n\\u0041","n":1}`)
	if escaped := value(`{ "\u006e": 1, "to": "\u00E9 \u003c\ud83d\ude00\u003e\n\\u0041" }`); !reflect.DeepEqual(plain, escaped) {
		t.Errorf("one value became %v and %v", plain, escaped)
	}
	if other := value(`{"to":"é <😀>\n\\u0042","n":1}`); reflect.DeepEqual(plain, other) {
		t.Errorf("two values became %v", other)
	}
}

func TestNumbersStayEqualOrApartWhateverZerosEndThem(t *testing.T) {
	r, was := New(), map[string]string{}
	for n := range 40 {
		whole, tenths := strconv.Itoa(n), strconv.Itoa(n)+".5"
		for _, spellings := range [][]string{{whole, whole + ".0", whole + ".00"}, {tenths, tenths + "0"}} {
			value := jsonvalue.Canonical(r.Text(spellings[0]))
			if other, taken := was[value]; taken {
				t.Errorf("%s and %s both became %s", other, spellings[0], value)
			}
			was[value] = spellings[0]
			for _, number := range spellings {
				if got := r.Text(number); len(got) != len(number) || !jsonvalue.Equal(got, value) {
					t.Errorf("%s became %s, but %s became %s", spellings[0], value, number, got)
				}
			}
		}
	}
}

func TestShortTextsStayApart(t *testing.T) {
	r, seen := New(), map[string]rune{}
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJ0123456789" {
		got := r.Text(string(c))
		if other, ok := seen[got]; ok {
			t.Fatalf("%c and %c both became %s", other, c, got)
		}
		seen[got] = c
	}
}

// fill sets each string in v to the name of its field, after a mark.
func fill(v reflect.Value, field string, depth int) {
	switch {
	case v.Type() == reflect.TypeFor[snapshot.Metadata]():
		v.Set(reflect.ValueOf(snapshot.MetadataOf(map[string]string{"@key@": "@value@"})))
	case v.Type() == reflect.TypeFor[string](), v.Type() == reflect.TypeFor[snapshot.Bytes]():
		v.SetString("@" + field + "@")
	case v.Kind() == reflect.Slice && depth < 3:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), field, depth+1)
	case v.Kind() == reflect.Struct:
		for f, value := range v.Fields() {
			name := field
			if f.Tag.Get("json") != "" {
				name = v.Type().Name() + "." + f.Name
			}
			fill(value, name, depth)
		}
	}
}

func TestOnlyNamesAndIDsSurvive(t *testing.T) {
	const public = `Session.ID Submit.Session Configure.Session Rebase.Session Parent.Session Child.Session
		Run.ID Session.Run Submit.Run Abort.Run Withdraw.Run Prior.Run Input.Run Input.Into Turn.Run Call.Run Checkpoint.Run
		Call.ID Parent.Call Decide.Call Verdict.Call LateResult.Call Tool.Name Block.MediaType
		ChildProgress.Session ChildEnded.Session AddChecks.Run Checked.Withheld Decide.Withheld
		Model.Name Turn.Model Checkpoint.Model ProviderData.Origin Limits.StopOnTools Plan.Tools Transfer.Tool Checked.Stop Run.Detail
		WholeResult.Call LargeResults.Reader Deferred.Search
		Config.Detach Cancel.Call Recover.Only Input.Call Detached.Outcome Input.Root Submit.Root FormerTool.Name FormerTool.Today
		BeginStep.Name BeginStep.Position EndStep.Name Complete.Step CallStep.Position
		Settings.Temperature Settings.ReasoningEffort Settings.ToolChoice Prices.Currency Usage.Currency Completion.ProviderFinish`
	for _, zero := range []any{
		signal.Submit{}, signal.Abort{}, signal.Withdraw{}, signal.Decide{}, signal.Configure{}, signal.Rebase{}, signal.Emission{},
		signal.StreamEnd{}, signal.Fault{}, signal.ToolSettled{}, signal.Compacted{}, signal.Checked{}, snapshot.Facts{},
		signal.Cancel{}, signal.Recover{}, signal.BeginStep{}, signal.EndStep{}, signal.Complete{},
	} {
		v := reflect.New(reflect.TypeOf(zero)).Elem()
		fill(v, "", 0)
		before, _ := codec.Marshal(v.Interface())
		data, _ := codec.Marshal(Value(New(), v.Interface()))
		if after, _ := codec.Marshal(v.Interface()); string(after) != string(before) {
			t.Errorf("the %T itself was changed", zero)
		}
		text := string(data)
		for field := range strings.FieldsSeq(public) {
			text = strings.ReplaceAll(text, "@"+field+"@", "")
		}
		// The marks are all that is left of a name in which only letters are replaced.
		for _, part := range strings.Split(text, "@")[1:] {
			if part != "" && strings.Contains(string(before), "@"+part+"@") && !strings.Contains(part, `"`) {
				t.Errorf("%T shows %s", zero, part)
			}
		}
		if strings.Contains(text, base64.StdEncoding.EncodeToString([]byte("@Block.Data@"))) {
			t.Errorf("%T shows a file", zero)
		}
	}
}

func TestFieldsThatNoRuleKnowsAreHidden(t *testing.T) {
	type Future struct {
		Text    string            `json:"text"`
		Pointer *string           `json:"pointer"`
		Map     map[string]string `json:"map"`
		Raw     json.RawMessage   `json:"raw"`
		Nested  []signal.Signal   `json:"nested"`
	}
	const secret = "a secret that is long enough"
	v := Future{secret, new(secret), map[string]string{secret: secret}, []byte(`{"a":"` + secret + `"}`), []signal.Signal{nil, &signal.Decide{Text: secret}}}
	before, _ := json.Marshal(v)
	hidden, err := json.Marshal(Value(New(), v))
	if err != nil || len(hidden) != len(before) || strings.Contains(string(hidden), "secret") {
		t.Errorf("%s became %s; error %v", before, hidden, err)
	}
	if after, _ := json.Marshal(v); string(after) != string(before) {
		t.Errorf("the value itself became %s", after)
	}
}
