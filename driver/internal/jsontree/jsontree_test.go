package jsontree

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

var texts = map[string]string{
	` {"z": 1.50, "a": [true, null, {}, []]} `: `{"z":1.50,"a":[true,null,{},[]]}`,
	`{"a":1,"b":2,"a":3}`:                      `{"a":3,"b":2}`,
	`"\ud83d\ude00 \ud83d \u0000"`:             "\"😀 \uFFFD \\u0000\"",
	"{\"\xff\":\"\xfe\"}":                      "{\"\uFFFD\":\"\uFFFD\"}",
	`{} x`:                                     "",
	`{"a":}`:                                   "",
	`[1,]`:                                     "",
	`01`:                                       "",
	``:                                         "",
}

func TestParseThenWrite(t *testing.T) {
	for text, want := range texts {
		got := ""
		if value, err := Parse([]byte(text)); err == nil {
			got = Text(value)
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestDepthIsLimited(t *testing.T) {
	for depth, want := range map[int]error{maxDepth: nil, maxDepth + 2: ErrLimit} {
		if _, err := Parse([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth))); !errors.Is(err, want) {
			t.Errorf("depth %d: got %v, want %v", depth, err, want)
		}
	}
}

func TestWrongTypesReadAsZero(t *testing.T) {
	var r Reader
	r.Reset([]byte(`{"string":[1],"int":"1","unread":{"a":[1]},"array":{},"last":"x"}`))
	var got []any
	for key := range r.Members {
		switch string(key) {
		case "string", "last":
			got = append(got, r.String())
		case "int":
			_, ok := r.Int()
			got = append(got, ok)
		case "array":
			for range r.Elements {
				got = append(got, "element")
			}
		}
	}
	if diff := cmp.Diff([]any{"", false, "x"}, got); diff != "" || r.End() != nil {
		t.Error(r.End(), diff)
	}
}

func TestMergeLeavesItsReceiverAlone(t *testing.T) {
	const text = `{"a":{"b":1,"c":2},"d":3}`
	original := ParseObject(text)
	got := Text(original.Merge(ParseObject(`{"a":{"b":null,"e":4},"d":[5],"f":{"g":null}}`)))
	if want := `{"a":{"c":2,"e":4},"d":[5],"f":{}}`; got != want || Text(original) != text {
		t.Errorf("got %s from %s, want %s", got, Text(original), want)
	}
}

func FuzzParse(f *testing.F) {
	for text := range texts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := Parse([]byte(text))
		if (err == nil) != json.Valid([]byte(text)) && !errors.Is(err, ErrLimit) {
			t.Fatalf("encoding/json disagrees: %v", err)
		}
		for _, written := range []string{Text(value), Text(text)} {
			if !json.Valid([]byte(written)) || !utf8.ValidString(written) {
				t.Fatalf("wrote %q", written)
			}
		}
	})
}
