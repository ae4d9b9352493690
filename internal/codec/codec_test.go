package codec

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

type sample struct {
	Text   string            `json:"text,omitzero"`
	Number int64             `json:"number"`
	Flag   bool              `json:"flag,omitzero"`
	List   []sample          `json:"list,omitzero"`
	Map    map[string]string `json:"map,omitzero"`
	Next   *sample           `json:"next,omitzero"`
	Big    string            `json:"big,omitzero" codec:"blob"`
	Shape  shape             `json:"shape,omitzero"`
}

type shape interface{ shape() }

type (
	circle struct {
		Size int `json:"size,omitzero"`
	}
	square circle
	stray  circle
)

func (circle) shape() {}
func (square) shape() {}
func (stray) shape()  {}

var shapeName = Union(map[string]shape{"circle": circle{}, "square": square{}})

var anyText = rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }))

func samples(text *rapid.Generator[string], depth int) *rapid.Generator[sample] {
	return rapid.Custom(func(t *rapid.T) sample {
		s := sample{
			Text: text.Draw(t, "text"), Number: rapid.Int64().Draw(t, "number"), Flag: rapid.Bool().Draw(t, "flag"),
			Map: rapid.MapOfN(text, text, 0, 3).Draw(t, "map"), Big: text.Draw(t, "big"),
			Shape: rapid.SampledFrom([]shape{nil, circle{}, circle{1}, square{1}}).Draw(t, "shape"),
		}
		if depth > 0 {
			s.List, s.Next = rapid.SliceOfN(samples(text, depth-1), 0, 2).Draw(t, "list"), rapid.Ptr(samples(text, depth-1), true).Draw(t, "next")
		}
		return s
	})
}

func TestAnyValueSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := samples(anyText, 2).Draw(t, "value")
		blobs := map[string]string{}
		plain, err1 := Marshal(&want)
		apart, err2 := Append(nil, &want, func(hash string, value any) { blobs[hash] = value.(string) })
		if err := errors.Join(err1, err2); err != nil || want.Big != "" && len(blobs) == 0 {
			t.Fatalf("%d blobs: %v", len(blobs), err)
		}
		for _, data := range [][]byte{plain, apart} {
			var got sample
			err := Decode(data, &got, func(hash string, into any) error { *into.(*string) = blobs[hash]; return nil })
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" || !json.Valid(data) || !utf8.Valid(data) {
				t.Fatalf("%s: %v\n%s", data, err, diff)
			}
			if Hash("x", &got) != Hash("x", &want) || !Equal(got, want) {
				t.Fatal("a decoded value has another hash")
			}
		}
	})
}

func TestStringsAgreeWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.String().Draw(t, "text")
		theirs, _ := json.Marshal(want)
		var a, b string
		if err := errors.Join(Unmarshal(theirs, &a), json.Unmarshal(AppendString(nil, want), &b)); err != nil || a != want || b != want {
			t.Fatalf("got %q and %q: %v", a, b, err)
		}
	})
}

func TestReadsWhatOthersWrite(t *testing.T) {
	var got sample
	err := Unmarshal([]byte(` { "later": [1.5e3, {"a": null}, true], "text": "\ud83d\udc80\/\ud83d", "list": null, "shape": {"size": 2, "type": "square"} } `), &got)
	if diff := cmp.Diff(sample{Text: "💀/\ufffd", Shape: square{2}}, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

var malformed = []string{
	``, `{`, `[]`, `{"text":1}`, `{"text":"a`, `{"text":"\q"}`, `{"text":"\u12"}`, `{"number":1.5}`, `{"number":99999999999999999999}`,
	`{"flag":0}`, `{"flag":true,}`, `{"list":[{},]}`, `{} {}`, "{}\x00", `{"shape":{}}`, `{"shape":{"type":"star"}}`, `{"big":{"blob":"h"}}`,
	`{"later":` + strings.Repeat("[", 100_000),
}

func TestRefusesMalformedJSON(t *testing.T) {
	for _, text := range malformed {
		if err := Unmarshal([]byte(text), new(sample)); err == nil {
			t.Errorf("%.40q was accepted", text)
		}
	}
	lost := errors.New("lost")
	if err := Decode([]byte(`{"big":{"blob":"h"}}`), new(sample), func(string, any) error { return lost }); !errors.Is(err, lost) {
		t.Errorf("a missing blob gives %v", err)
	}
}

func TestUnionIsSealed(t *testing.T) {
	if _, err := Marshal(sample{Shape: stray{}}); err == nil || shapeName(stray{}) != "" || shapeName(circle{}) != "circle" {
		t.Errorf("a stray member was encoded or named: %v", err)
	}
}

func TestCanonicalForm(t *testing.T) {
	got := appendCanonical(nil, sample{
		Text: "é", Number: -2, Flag: true, List: []sample{{}}, Map: map[string]string{"b": "", "a": "1"}, Shape: circle{64},
	})
	want := "\x04flag\x01" + "\x04list\x01\x00" + "\x03map\x02\x01a\x011\x01b\x00" + "\x06number\x03" +
		"\x05shape\x06circle\x04size\x80\x01\x00" + "\x04text\x02é" + "\x00"
	if string(got) != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	// A struct with fewer fields, in another order, stands for an older release's.
	if Hash("x", sample{}) != Hash("x", circle{}) || Hash("x", sample{}) == Hash("y", sample{}) {
		t.Error("a hash must depend on the domain, and not on fields that are zero")
	}
}

func TestOnlyEqualValuesHashAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := samples(rapid.SampledFrom([]string{"", "a", "\x00", "\x01a"}), 1).Draw(t, "a")
		b := a
		switch rapid.IntRange(0, 2).Draw(t, "change") {
		case 0:
			b.Text, b.Big = a.Big, a.Text
		case 1:
			b.Text, b.Big = a.Text+a.Big, ""
		default:
			b.Shape = square{1}
		}
		if equal := cmp.Equal(a, b); equal != Equal(a, b) || equal != (Hash("x", a) == Hash("x", b)) {
			t.Fatalf("%+v and %+v", a, b)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"text":"a\udcff","number":-1,"flag":true,"list":[{"map":{"k":"v"}}],"next":{"shape":{"type":"circle","size":1}}}`))
	for _, text := range malformed[:len(malformed)-1] {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second sample
		if Unmarshal(data, &first) != nil {
			return
		}
		again, err := Marshal(&first)
		if err := errors.Join(err, Unmarshal(again, &second)); err != nil || !json.Valid(again) || !Equal(first, second) {
			t.Fatalf("%q became %q: %v", data, again, err)
		}
	})
}

func TestALongStringIsNotCopiedAsItIsWritten(t *testing.T) {
	text := strings.Repeat("A line of \"ordinary\" text, with a few escapes.\n", 20_000)
	if n := testing.AllocsPerRun(30, func() { AppendString(nil, text) }); n > 2 {
		t.Errorf("it took %v allocations", n)
	}
}
