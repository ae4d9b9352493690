// The browser is slow, and the page has no goroutines.

//go:build !race

package whatif_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/browsertest"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/whatif"
)

func pageOf(t *testing.T, report whatif.Report) string {
	var page strings.Builder
	must(0, report.HTML(&page))(t)
	path := filepath.Join(t.TempDir(), "report.html")
	must(0, os.WriteFile(path, []byte(page.String()), 0o600))(t)
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String()
}

func TestThePageInABrowser(t *testing.T) {
	browsertest.Need(t)
	var s shop
	agent := pawl.New(s.says(lookup, refund, script.Say("I have refunded order 7.")), s.tools(), auto)
	cases := []whatif.Case{{Name: "absent", Recording: caseOf(agent.Session("absent")).Recording}}
	for n := range 210 {
		session := agent.Session(fmt.Sprint("ticket-", n))
		say(t, session, fmt.Sprintf("Order 7 came broken, as I said on day %d.", n))
		cases = append(cases, caseOf(session))
	}
	model := s.model(func(req snapshot.Request) script.Reply {
		replies := []script.Reply{lookup, refund, script.Say("Sorry about that. Your money is on its way.")}
		if strings.HasSuffix(req.Turns.Prefix(1).Last().Text(), "00.") {
			replies[1] = script.Use("refund", `{"order": 70}`)
		}
		return replies[req.Turns.Len()/2]
	})
	judge := whatif.Judge("manners", "It is polite.", script.New(priced(script.Say(`{"reason": "It is brief and kind.", "score": 0.8}`))))
	eval := whatif.Eval{Model: model, Options: []pawl.Option{pawl.System("Be kind.")}, Scorers: []whatif.Scorer{judge}}

	const markup = `</script><img src=x onerror=alert(1)><b>`
	side := whatif.Side{
		Model: markup, Text: markup, Ending: markup, Scores: map[string]whatif.Score{markup: {Reason: markup}},
		Calls: []whatif.Call{{Name: markup, Input: `{"a":"` + markup + `"}`, Outcome: markup, Result: markup, Differs: true}},
	}
	marked := whatif.Result{Case: markup, Status: whatif.Failed, Error: markup, Comparisons: []whatif.Comparison{
		{Run: markup, Agent: markup, Prompt: markup, SetupChanges: []string{markup}, Differences: []string{markup}, Recorded: &side, Trial: side},
	}}
	browsertest.Run(t, "testdata/page.mjs", map[string]string{
		"many":   pageOf(t, must(eval.Run(t.Context(), cases...))(t)),
		"none":   pageOf(t, must(eval.Run(t.Context()))(t)),
		"marked": pageOf(t, whatif.Report{Failed: 2, Scores: []whatif.Mean{{Name: markup}}, Results: []whatif.Result{marked, marked}}),
		"markup": markup,
	})
}
