// The browser is slow, and html_test.go builds the same data under the race detector.

//go:build !race

package replay_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/pawl/pawl/internal/browsertest"
	"github.com/pawl/pawl/internal/web"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

const markup = `</script></title><!--<script>alert(1)</script><img src=x onerror=alert(2)>%s&amp;`

// marked writes a session that has markup wherever a text can be.
func marked(t *testing.T) *scribe {
	w := newScribe(t, inmem.New(), store.Ref{Name: markup})
	quoted, _ := json.Marshal(markup)
	object := fmt.Sprintf("{%s:%[1]s}", quoted)
	file := snapshot.Block{Type: snapshot.BlockFile, Name: markup, MediaType: markup, URL: "javascript:" + markup}
	w.step(signal.Submit{
		At: w.after(1), Session: markup, Run: markup, Principal: markup, Notes: markup, Blocks: snapshot.ListOf(snapshot.Text(markup+"\xff\x00"), file),
		Config: snapshot.Config{
			Agent: markup, Model: snapshot.Model{Name: markup, Prices: snapshot.Prices{Currency: markup, Input: 1}}, System: markup, Output: snapshot.Output{Schema: object},
			Tools: snapshot.ListOf(snapshot.Tool{Name: markup, Description: markup, Schema: object}), Checks: snapshot.Checks{Model: true, Calls: true},
		},
	})
	ticket := func() snapshot.Ticket { return w.s.Tickets()[0] }
	w.step(signal.Checked{Ticket: ticket(), Context: markup, Plan: snapshot.Plan{Narrow: true, Tools: snapshot.ListOf(markup)}})
	w.reply(snapshot.Block{Type: snapshot.BlockReasoning, Text: markup}, snapshot.Text(markup), call(markup, "{}"), call(markup+"?", markup))
	w.step(signal.Checked{Ticket: ticket(), Verdicts: snapshot.ListOf(signal.Verdict{Call: "c1", Action: signal.ActionHold, Reason: markup, Input: object})})
	w.step(signal.Decide{At: w.after(100), Call: "c1", Choice: signal.Approve, By: markup, Text: markup})
	w.step(signal.ToolStarted{Ticket: ticket()})
	w.step(signal.ChildProgress{Ticket: ticket(), Session: markup})
	w.step(signal.ToolSettled{At: w.after(100), Ticket: ticket(), Result: snapshot.Result{Text: markup, Files: snapshot.ListOf(file)}})
	w.step(signal.Checked{Ticket: ticket()})
	w.step(signal.Fault{At: w.after(100), Ticket: ticket(), Failure: snapshot.Failure{Message: markup, RequestID: markup}})
	w.commit()
	return w
}

// crowded writes a reply with twelve calls that overlap, of which the tenth fails, and two that cannot run.
func crowded(t *testing.T) *scribe {
	w := newScribe(t, inmem.New(), ref)
	w.submit("r1", "Weather everywhere?", weatherConfig)
	var calls []snapshot.Block
	for i := range 12 {
		calls = append(calls, call("weather", fmt.Sprintf(`{"city":%d}`, i+1)))
	}
	w.reply(append(calls, call("weather", `{"city":`), call("tides", `{}`))...)
	for i, ticket := range w.s.Tickets() {
		result := snapshot.Result{Text: "Rain"}
		if i == 9 {
			result = snapshot.Result{Outcome: snapshot.OutcomeError, Text: "No such city"}
		}
		w.step(signal.ToolSettled{At: w.after(400), Ticket: ticket, Result: result})
	}
	w.reply(snapshot.Text("Rain, mostly."))
	return w
}

// haystack writes 1,430 runs of 7 steps. The call of run 1,001 fails, and run 778 has a rare word.
func haystack(t *testing.T) *scribe {
	w := newScribe(t, inmem.New(), ref)
	for i := range 1430 {
		w.submit("r"+strconv.Itoa(i), "Question "+strconv.Itoa(i+1), weatherConfig)
		w.reply(call("weather", `{"city":"Oslo"}`))
		results := map[int]snapshot.Result{777: {Text: "Sleet (and Graupel)"}, 1000: {Outcome: snapshot.OutcomeError, Text: "The station is down"}}
		w.step(signal.ToolSettled{At: w.after(300), Ticket: w.s.Tickets()[0], Result: results[i]})
		w.reply(snapshot.Text("Answer " + strconv.Itoa(i+1)))
		w.kept = nil
	}
	return w
}

func TestPageInABrowser(t *testing.T) {
	browsertest.Need(t)
	trimmed := weather(t, inmem.New(), ref)
	trimmed.trim()
	pruned := pageOf(t, trimmed.recording(), 0)
	trimmed.submit("r2", "And tomorrow?", weatherConfig)
	trimmed.reply(snapshot.Text("More rain."))
	var diverged bytes.Buffer
	_, err := replay.Stored(altered{trimmed.backend, edit(7, "", "rain", "snow")}, ref).HTML(ctx, &diverged, 0)
	if _, ok := errors.AsType[*replay.DivergenceError](err); !ok {
		t.Fatalf("got %v, want a divergence", err)
	}

	recording, dir := support(t), t.TempDir()
	whole := pageOf(t, recording, 0)
	for name, page := range map[string][]byte{
		"support": whole, "until": pageOf(t, recording, 5), "pruned": pruned, "diverged": diverged.Bytes(),
		"marked": pageOf(t, marked(t).recording(), 0), "crowded": pageOf(t, crowded(t).recording(), 0), "haystack": pageOf(t, haystack(t).recording(), 0),
	} {
		check(t, os.WriteFile(filepath.Join(dir, name+".html"), page, 0o600))
	}
	modules := httptest.NewServer(http.FileServerFS(web.Files))
	defer modules.Close()
	browsertest.Run(t, "testdata/page.mjs", map[string]any{"dir": dir, "markup": markup, "modules": modules.URL, "support": dataOf(t, whole)})
}
