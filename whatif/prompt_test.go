package whatif_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/whatif"
)

func prompts(t *testing.T, text string) ([]whatif.Case, error) {
	path := filepath.Join(t.TempDir(), "prompts.jsonl")
	must(0, os.WriteFile(path, []byte(text), 0o600))(t)
	return whatif.ReadPrompts(path)
}

func TestPromptsSayWhatIsExpected(t *testing.T) {
	const call = `{"name": "refund", "input": {"order": 7}, "result": "Paid back."}`
	cases := must(prompts(t, "\ufeff"+strings.Join([]string{
		`{"name": "met", "prompt": "Refund.", "expect": "PAID back", "calls": [` + call + `]}`,
		``,
		`{"prompt": "Refund.", "expect": "sorry", "calls": [` + call + `]}`,
		`{"name": "no result", "prompt": "Refund."}`,
		`{"name": "no call", "prompt": "My pin is 1234.", "calls": [` + call + `]}`,
	}, "\r\n")))(t)
	var s shop
	model := s.model(func(req snapshot.Request) script.Reply {
		last := req.Turns.Last()
		if last.Text() == "Refund." {
			return refund
		}
		return script.Say(last.Blocks.At(0).Text)
	})
	agent := pawl.New(model, s.tools(), pawl.BeforeInput(func(_ context.Context, m *pawl.InputTurn) error {
		m.Text = strings.ReplaceAll(m.Text, "1234", "****")
		return nil
	}))
	report := must(whatif.Eval{Agent: agent}.Run(t.Context(), cases...))(t)
	got := map[string][]string{}
	for _, result := range report.Results {
		got[result.Case] = result.Comparisons[0].Differences
	}
	equal(t, got, map[string][]string{
		"met":       nil,
		"line 3":    {`the answer lacks "sorry"`},
		"no result": {`it calls refund {"order":7}, which is not expected`, "it ends as other_call"},
		"no call":   {`it does not call refund {"order":7}`},
	})
	equal(t, report.Results[3].Comparisons[0].Trial.Text, "My pin is ****.")
	equal(t, s.ran.Load(), 0)
}

func TestABadFileOfPromptsNamesTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n":                              "has no prompts",
		`{"prompt": "a"}` + "\nHello":     "line 2: it is not one whole JSON object",
		`[{"prompt": "a"}]`:               "line 1: it is not one whole JSON object",
		`{"prompt": "a"} {"prompt": "b"}`: "line 1: it is not one whole JSON object",
		`{"input": "a"}`:                  `unknown field "input" (there are name, prompt,`,
		`{"prompt": 4}`:                   "prompt cannot be a JSON number",
		`{"prompt": "a", "calls": [{"name": "f", "input": "{}"}]}`: "the input of call 1 is not a JSON object",
		`{"expect": "a"}`:                   "it has no prompt",
		`{"prompt": "a", "calls": [{}]}`:    "call 1 has no name",
		"{\"prompt\": \"caf\xe9\"}":         "save the text as UTF-8",
		strings.Repeat(" ", 1<<20) + "{}  ": "over the limit of 1 MiB",
	} {
		if _, err := prompts(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %s", text, err, want)
		}
	}
}
