package script_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
)

func TestParse(t *testing.T) {
	reported := func(n int64) snapshot.Figure { return snapshot.Figure{Value: n, Provenance: snapshot.Reported} }
	want := []script.Reply{script.Use("look", `{"at":1}`), {Text: "Done.", Finish: snapshot.FinishLength, Usage: snapshot.Usage{
		Input: reported(1200), Output: reported(0), CacheRead: reported(3), Cost: snapshot.Figure{Value: 7, Provenance: snapshot.Estimated}, Currency: "USD",
	}}}
	const first = `{"calls": [{"name": "look", "input": {"at":1}}]}`
	const second = `{"text": "Done.", "finish": "length", "usage": {"input": 1200, "output": 0.0, "reasoning": null,
		"cache_read": {"value": 3}, "cost": {"value": 7, "provenance": "estimated"}, "currency": "USD"}}`
	marshalled, _ := json.Marshal(want)
	for _, text := range []string{first + "\n\n" + second, " [" + first + ",\n" + second + "]\n", string(marshalled)} {
		got, err := script.Parse([]byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(text, err, diff)
		}
	}
}

func TestParseNamesThePlace(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                            "there are no replies",
		"[]":                             "there are no replies",
		"[{}]\n{}":                       "more after the array that ends on line 1",
		"{}\n{},\n{}":                    "line 2 is not valid JSON",
		"[\n{},\n]":                      "line 3 is not valid JSON",
		"{}\n{}\n{\"text\": \"a\nb\"}":   "line 3 is not valid JSON",
		"{}\n\n{\"text\":\n\"a\"":        "starts on line 3 is not closed",
		"[{},\n\n\"Hello\"]":             "line 3, reply 2: it is not a JSON object",
		"{}\nnull":                       "line 2, reply 2: it is not a JSON object",
		"{}\n{\"content\": \"a\"}":       `line 2, reply 2: unknown field "content" (a reply has text,`,
		`{"calls": [{"arguments": {}}]}`: `unknown field "arguments"`,
		`{"calls": {"name": "a"}}`:       "calls has a JSON object where an array belongs",
		`{"text": 42}`:                   "text has a JSON number where a string belongs",
		`{"usage": 5}`:                   "usage has a JSON number where an object belongs",
		`{"usage": {"input_tokens": 1}}`: `unknown field "input_tokens"`,
		`{"usage": {"input": "1,200"}}`:  `usage.input must be a whole number of tokens, such as 1200, not "1,200"`,
		`{"usage": {"output": -1}}`:      "usage.output must be a whole number",
		`{"usage": {"cost": 0.02}}`:      "usage.cost must be a whole number of billionths",
	} {
		if _, err := script.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
