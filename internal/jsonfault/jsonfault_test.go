package jsonfault_test

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/internal/jsonfault"
)

func TestFindNamesThePlaceAndTheProblem(t *testing.T) {
	// Each text has ^ before the byte that is wrong.
	for marked, want := range map[string]string{
		"{\"a\":\"b^\nc\"}":  "line break",
		"{\"a\":\"b^\tc\"}":  "control character",
		`{"a":"C:^\Users"}`:  "not an escape",
		`{"a":"^\u12"}`:      "not an escape",
		`{"a":"say "^hi""}`:  "a comma or }",
		`{"a":[1 ^2]}`:       "a comma or ]",
		`{"a":1,^}`:          "a key",
		`{^'a':1}`:           "a key",
		`{"a" ^1}`:           "a colon",
		`{"a":^True}`:        "a value",
		`{"a":^01}`:          "a value",
		`{"a":["b^`:          "ends before",
		`{"a":"\u00e9"} ^{}`: "more text",
		`^[1]`:               "begin with {",
		`{"a":` + strings.Repeat("[", 9999) + "^[": "too deeply",
	} {
		at, problem := jsonfault.Find(strings.Replace(marked, "^", "", 1))
		if at != strings.Index(marked, "^") || !strings.Contains(problem, want) {
			t.Errorf("%.40q: got %q at %d, want %q", marked, problem, at, want)
		}
	}
}

func TestFindAgreesWithTheStandardLibrary(t *testing.T) {
	const valid = `{"a": [1, -2.5e+3, true, null, {}], "b\n\u00e9": {"c": "d", "e": [[], false]}}`
	pieces := rapid.SampledFrom(strings.Split("||{|}|[|]|\"|\\|,|:| |\n|0|e|.|-|u|\x00|\xff|é", "|"))
	rapid.Check(t, func(t *rapid.T) {
		text := valid
		for range 3 {
			at := rapid.IntRange(0, len(text)-1).Draw(t, "at")
			text = text[:at] + pieces.Draw(t, "piece") + text[at+rapid.IntRange(0, 1).Draw(t, "dropped"):]
			want := json.Valid([]byte(text)) && strings.TrimSpace(text)[0] == '{'
			if at, problem := jsonfault.Find(text); (problem == "") != want || at > len(text) {
				t.Fatalf("%q: got %q at %d", text, problem, at)
			}
		}
	})
}
