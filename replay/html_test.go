package replay_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

func pageOf(t failer, r replay.Recording, until int) []byte {
	var b bytes.Buffer
	_, err := r.HTML(ctx, &b, until)
	check(t, err)
	return b.Bytes()
}

func TestPageGrowsWithTheJournal(t *testing.T) {
	empty := len(pageOf(t, weather(t, inmem.New(), ref).recording(), 1))
	for _, window := range []int64{0, 8000} { // with no window, the context has every turn
		small := len(pageOf(t, long(t, inmem.New(), 30, window).recording(), 0)) - empty
		large := len(pageOf(t, long(t, inmem.New(), 300, window).recording(), 0)) - empty
		if large > 11*small {
			t.Errorf("with window %d the page has %d bytes, and %d at ten times the length", window, small, large)
		}
	}
}

func TestNoPageWithoutASession(t *testing.T) {
	var b bytes.Buffer
	if _, err := replay.Stored(inmem.New(), ref).HTML(ctx, &b, 0); !errors.Is(err, replay.ErrNotFound) || b.Len() > 0 {
		t.Errorf("got %v and %d bytes", err, b.Len())
	}
}

// trip writes a session with a retry, overlapping tools and an approval.
func trip(t failer) *scribe {
	w := newScribe(t, inmem.New(), store.Ref{Name: "trip"})
	config := snapshot.Config{
		Model:  snapshot.Model{Name: "script:planner", ContextWindow: 1000, Prices: snapshot.Prices{Currency: "USD", Input: 3e9, Output: 15e9}},
		System: "You plan trips. Ask before you spend money.", Retry: snapshot.Retry{Max: 2}, Compaction: snapshot.Compaction{Enabled: true},
		Tools: snapshot.ListOf(snapshot.Tool{Name: "weather"}, snapshot.Tool{Name: "trains"}, snapshot.Tool{Name: "hotels"}, snapshot.Tool{Name: "book", Class: snapshot.ClassAct}),
	}
	w.submit("r1", "Get me from Oslo to Bergen on Friday, with a night there.", config)
	w.step(signal.Fault{At: w.after(500), Ticket: 1, Failure: snapshot.Failure{Kind: snapshot.FailureTransient, Message: "overloaded", Status: 529}})
	w.step(signal.Tick{At: w.after(500)})
	w.reply(snapshot.Text("I will look up the weather, trains and hotels."),
		call("weather", `{"city":"Bergen"}`), call("trains", `{"from":"Oslo","to":"Bergen"}`), call("hotels", `{"city":"Bergen"}`))
	tickets := w.s.Tickets()
	w.settle(tickets[0], 500, "7°C, rain all day")
	w.settle(tickets[2], 400, "Harbour Inn, 1,290 NOK")
	w.settle(tickets[1], 700, "08:25, 849 NOK; 12:03, 1,049 NOK")
	w.reply(call("book", `{"train":"08:25","hotel":"Harbour Inn"}`))
	w.step(signal.Decide{At: w.after(40_000), Call: "c4", Choice: signal.Approve, By: "traveller"})
	w.step(signal.ToolStarted{At: w.after(1), Ticket: w.s.Tickets()[0]})
	w.settle(w.s.Tickets()[0], 900, "Booked. "+strings.Repeat("Terms apply. ", 190))
	w.reply(snapshot.Text("You are on the 08:25. Bring a raincoat."))
	return w
}

// A view is what testdata/browse.mjs saw at one step.
type view struct {
	Verdict, Error, Floor, State, Signal, Effects, Usage, Size, Context string

	Problems []string // errors, alerts and requests
	Tags     []string // of the elements in the document
	Nodes    int
	Colours  int // on the timeline
	Number   struct{ AfterKey, AfterClick int }
}

const markup = `</script><!--<script>alert(1)</script><img src=x onerror=alert(2)>{{script}}&amp;`

// TestPageInABrowser keeps its screenshots if PAWL_TEST_SCREENSHOTS names a folder.
func TestPageInABrowser(t *testing.T) {
	testenv.Need(t, "PAWL_TEST_CHROMIUM")
	testenv.Need(t, "PAWL_TEST_NODE")

	marked := newScribe(t, inmem.New(), store.Ref{Name: markup})
	marked.submit(markup, markup+"\xff\x00", snapshot.Config{Model: snapshot.Model{Name: markup}, System: markup, Tools: snapshot.ListOf(snapshot.Tool{Name: markup})})
	marked.reply(snapshot.Text(markup), call(markup, "{}"))
	marked.settle(marked.s.Tickets()[0], 1, markup)

	trimmed := weather(t, inmem.New(), ref)
	trimmed.trim()
	trimmed.submit("r2", "And tomorrow?", weatherConfig)
	trimmed.reply(snapshot.Text("More rain."))
	var diverged bytes.Buffer
	_, err := replay.Stored(altered{trimmed.backend, edit(7, "", "rain", "snow")}, ref).HTML(ctx, &diverged, 0)
	if _, ok := errors.AsType[*replay.DivergenceError](err); !ok {
		t.Fatalf("got %v, want a divergence", err)
	}

	dir := t.TempDir()
	for name, page := range map[string][]byte{
		"trip#16": pageOf(t, trip(t).recording(), 0), "markup#6": pageOf(t, marked.recording(), 0),
		"diverged#2": diverged.Bytes(), "long#10000": pageOf(t, long(t, inmem.New(), 1430, 0).recording(), 0),
	} {
		check(t, os.WriteFile(filepath.Join(dir, name+".html"), page, 0o600))
	}
	cmd := exec.CommandContext(t.Context(), "node", filepath.Join("testdata", "browse.mjs"), dir)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	check(t, err)
	var views map[string]view
	check(t, json.Unmarshal(out, &views))

	for _, c := range []struct{ got, want string }{
		{views["trip"].Verdict, "verified"}, {views["trip"].State, "held"}, {views["trip"].Signal, "stream_end"},
		{views["trip"].Effects, "book · c4 · approval"}, {views["trip"].Usage, "USD"}, {views["trip"].Context, "7°C, rain all day"},
		{views["markup"].State, markup}, {views["markup"].Context, "tool_result · " + markup + " · c1 · success" + markup},
		{views["diverged"].Error, "diverged at step 3"}, {views["diverged"].Floor, "commit 5"}, {views["diverged"].Context, "streamingMore snow."},
		{views["long"].Size, "5,714 turns"}, {views["long"].Context, "Q001428"},
	} {
		if !strings.Contains(c.got, c.want) {
			t.Errorf("the page shows %.300q, without %q", c.got, c.want)
		}
	}
	for name, v := range views {
		if len(v.Problems) > 0 || slices.Contains(v.Tags, "IMG") || v.Nodes > 1000 || v.Colours < 4 || v.Number.AfterClick >= max(v.Number.AfterKey, 2) {
			t.Errorf("%s: problems %q, %d elements %v, %d colours, steps %+v", name, v.Problems, v.Nodes, v.Tags, v.Colours, v.Number)
		}
	}
	if got := views["long"].Number.AfterKey; got != 9999 {
		t.Errorf("the left arrow led from step 10000 to %d", got)
	}
}

func TestPageShowsARequestAsAHookLeftIt(t *testing.T) {
	w := newScribe(t, inmem.New(), ref)
	w.submit("r1", "Hello.", snapshot.Config{Tools: snapshot.ListOf(snapshot.Tool{Name: "weather"}), Checks: snapshot.Checks{Model: true}})
	w.step(signal.Checked{At: w.after(1), Ticket: 1, Context: "Today is Friday.", Plan: snapshot.Plan{Narrow: true}})
	w.commit()

	page := pageOf(t, w.recording(), 0)
	var data struct {
		Texts []string
		Turns []struct{ Blocks []struct{ Text int } }
		Nodes [][2]int
		Steps []struct{ Context, Tools int }
	}
	_, script, _ := bytes.Cut(page[bytes.Index(page, []byte("application/json")):], []byte(">"))
	check(t, json.NewDecoder(bytes.NewReader(script)).Decode(&data))
	last := data.Turns[data.Nodes[data.Steps[1].Context][1]]
	if text, tools := data.Texts[last.Blocks[0].Text], data.Texts[data.Steps[1].Tools]; text != "Today is Friday." || strings.Contains(tools, "weather") {
		t.Errorf("the request ends with %q, and has the tools %s", text, tools)
	}
}
