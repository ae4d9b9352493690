package replay_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/timeline"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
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

func dataOf(t failer, page []byte) (data timeline.Data) {
	_, script, _ := bytes.Cut(page, []byte(`<script type="application/json">`))
	check(t, json.NewDecoder(bytes.NewReader(script)).Decode(&data))
	return data
}

// outline returns a line for each of a page's entries, with those of its fields that have one of the labels.
func outline(t failer, r replay.Recording, labels ...string) (lines []string) {
	data := dataOf(t, pageOf(t, r, 0))
	for _, e := range data.Entries {
		line := fmt.Sprint(e.Kind, " ", data.Texts[e.Title], " ", data.Texts[e.Call], " ", data.Texts[e.Status])
		for i, is := range []bool{e.Result == "failed", e.Revised, e.Detached, e.Session != 0} {
			if is {
				line += []string{" FAILED", " REVISED", " DETACHED", " CHILD"}[i]
			}
		}
		for _, field := range e.Fields {
			if slices.Contains(labels, data.Texts[field[0]]) {
				line += " | " + data.Texts[field[1]]
			}
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func TestPageShowsARequestAsAHookLeftIt(t *testing.T) {
	w := newScribe(t, inmem.New(), ref)
	w.submit("r1", "Hello.", snapshot.Config{Tools: snapshot.ListOf(snapshot.Tool{Name: "weather"}), Checks: snapshot.Checks{Model: true}})
	w.step(signal.Checked{At: w.after(1), Ticket: 1, Context: "Today is Friday.", Plan: snapshot.Plan{Narrow: true}})
	w.commit()

	data := dataOf(t, pageOf(t, w.recording(), 0))
	last := data.Turns[data.Nodes[data.Steps[1].Context][1]]
	if text, tools := data.Texts[last.Blocks[0].Text], data.Texts[data.Steps[1].Tools]; text != "Today is Friday." || strings.Contains(tools, "weather") {
		t.Errorf("the request ends with %q, and has the tools %s", text, tools)
	}
}

// support has an agent write a session with hooks, a retry, a sub-agent, a transfer, an edited
// approval, a detached call with steps, and a revision.
func support(t *testing.T) replay.Recording {
	type order struct {
		Order   uint64 `json:"order"`
		Dollars int    `json:"dollars,omitzero"`
	}
	const number = `{"order":12345678901234567891`
	slow := func(name string, d time.Duration, result string, err error, opts ...tool.Option) tool.Tool {
		return tool.New(name, "Takes an order's number.", func(context.Context, order) (string, error) { <-time.After(d); return result, err }, opts...)
	}
	replace := tool.New("replace", "Sends another.", func(ctx context.Context, _ order) (string, error) {
		<-time.After(100 * time.Millisecond) // so that the model is asked first
		_, err := tool.Step(ctx, "reserve", func(context.Context) (string, error) { <-time.After(time.Second); return "Shelf 12", nil })
		return "It is on its way.", errors.Join(err, tool.Sleep(ctx, "pack", 5*time.Second))
	}, tool.Steps())
	calls := func(text string, pairs ...string) script.Reply {
		reply := script.Say(text)
		for pair := range slices.Chunk(pairs, 2) {
			reply.Calls = append(reply.Calls, script.Use(pair[0], pair[1]).Calls...)
		}
		return reply
	}
	model := func(name string, replies ...script.Reply) *script.Model {
		return &script.Model{Name: name, ContextWindow: 8000, Pace: 80 * time.Millisecond, Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
			<-time.After(600 * time.Millisecond)
			reply := replies[0]
			if replies = replies[1:]; reply.Text == "529" {
				return script.Reply{}, snapshot.Failure{Kind: snapshot.FailureTransient, Message: "overloaded", Status: 529}
			}
			return reply, nil
		}}
	}
	backend, ref, first := inmem.New(), store.Ref{Name: "support"}, true
	synctest.Test(t, func(t *testing.T) {
		agent := pawl.New(
			model("small", script.Say("529"),
				calls("I will look into it.", "lookup", number+"}", "track", number+"}", "research", `{"task":"What is the policy on breakage?"}`),
				calls("", "transfer_to_billing", "{}")),
			pawl.Store(backend), pawl.Name("desk"), pawl.System("You help the customers of a tea shop."),
			pawl.Tools(slow("lookup", 900*time.Millisecond, `{"item":"Teapot","paid":80}`, nil), slow("track", 1600*time.Millisecond, "", errors.New("the carrier did not answer"))),
			pawl.SubAgent("research", "Reads the handbook.", model("small", script.Say("Refund up to $50, and replace it."))),
			pawl.TransferTo("billing", "For refunds."),
			pawl.NamedAgent("billing", model("large",
				calls("", "refund", number+`,"dollars":80}`, "close", number+"}"), calls("", "replace", number+"}"),
				script.Say("Whatever."), script.Say("I have refunded $45, and a new teapot is being packed."), script.Say("Your new teapot has left."),
				script.Say("You are welcome."), script.Say("It comes on Monday.")),
				pawl.System("You handle refunds."), pawl.Detach("replace"),
				pawl.Tools(replace, slow("refund", time.Second, "Refunded.", nil, tool.Class(snapshot.ClassAct)), slow("close", 0, "", nil)),
				pawl.BeforeModel(func(_ context.Context, c *pawl.ModelCall) error {
					if first {
						first, c.Context, c.Tools = false, []string{"This customer has been with us for six years."}, []string{"refund", "close"}
					}
					return nil
				}),
				pawl.BeforeTool(func(_ context.Context, c pawl.ToolCall) (pawl.Verdict, error) {
					if c.Call.Name == "close" {
						return pawl.DenyCall("Only a person closes a case."), nil
					}
					return pawl.Verdict{Input: strings.Replace(c.Call.Input, ":80", ":50", 1)}, nil
				}),
				pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
					r.Feedback = map[string]string{"Whatever.": "Be polite."}[r.Text]
					return nil
				})))
		defer agent.Close(ctx)
		go agent.Serve(t.Context()) //nolint:errcheck // it ends with the test
		s := agent.Session(ref.Name)
		rest := func(run *pawl.Run, err error) string {
			check(t, err)
			<-time.After(time.Minute)
			return run.ID()
		}
		rest(s.Submit(ctx, pawl.Input{Text: "My teapot came in pieces."}))
		rest(s.Decide(ctx, pawl.Decision{Call: "c5", Choice: pawl.Approve, By: "ann", Input: number + `,"dollars":45}`}))
		thanks := rest(s.Submit(ctx, pawl.Input{Text: "Thanks."}))
		rest(s.Revise(ctx, pawl.Revision{Run: thanks, Input: pawl.Input{Text: "Thanks. When will it come?"}}))
	})
	return replay.Stored(backend, ref)
}

func TestPageSaysWhatHappened(t *testing.T) {
	const order = `{"order":12345678901234567891,"dollars":`
	want := []string{
		"run My teapot came in pieces. settled",
		"model small failed FAILED | transient · overloaded (HTTP 529)",
		"model small tool_calls",
		"tool lookup c1 success",
		"tool track c2 error FAILED | the carrier did not answer",
		"tool research c3 success CHILD",
		"model small tool_calls",
		"tool transfer_to_billing c4 success",
		"transfer Transfer to billing | desk",
		"hook A hook added context | This customer has been with us for six years.",
		"hook A hook narrowed the tools | refund, close",
		"model large tool_calls",
		"tool refund c5 success | " + order + "50} | " + order + "80} | approval · approved by ann",
		"tool close c6 denied",
		"hook A hook rewrote refund (c5) | " + order + "50}",
		"hook A hook denied close (c6) | Only a person closes a case.",
		"model large tool_calls",
		"tool replace c7 success DETACHED",
		"model large sent back",
		"step reserve c7:reserve success",
		"hook A hook sent the reply back | Be polite.",
		"model large stop",
		"step pack c7:pack success | sleep · over",
		"run Tells the outcome of c7 settled",
		"model large stop",
		"run Thanks. settled REVISED",
		"model large stop",
		"revision Revision | run 3",
		"run Thanks. When will it come? settled",
		"model large stop",
	}
	got := outline(t, support(t), "Error", "From", "Context", "On offer", "Before the approver's edit", "Before a hook rewrote them", "Held", "After", "Reason", "Feedback", "Replaces")
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPageCountsOnlyModelCallsThatBegan(t *testing.T) {
	const waited, waiting = "wait Waited for a process to take the run", "wait Waiting for a process or the model"
	handOver := func(w *scribe) {
		state, err := journal.Journal{Backend: w.backend, Ref: w.ref}.Open(ctx)
		check(t, err)
		w.writer = journal.NewWriter(state, fsm.Rules)
	}
	say := func(w *scribe) {
		_, ticket := w.s.Receiving()
		w.step(signal.Emission{Ticket: ticket, Delta: snapshot.Delta{Block: snapshot.Text("Half")}})
		w.commit()
	}
	retry := func(w *scribe) {
		w.step(signal.Fault{At: w.after(1), Ticket: 1, Failure: snapshot.Failure{Kind: snapshot.FailureTransient}})
		w.step(signal.Tick{At: w.after(60_000)})
	}
	send := func(sig signal.Signal) func(*scribe) { return func(w *scribe) { w.step(sig) } }
	commit, abort := func(w *scribe) { w.commit() }, send(signal.Abort{Run: "r1"})
	for name, c := range map[string]struct {
		moves []func(*scribe)
		want  []string
	}{
		"nobody has taken the run":       {nil, []string{waiting}},
		"another process takes it":       {[]func(*scribe){handOver, send(signal.Recover{})}, []string{waited, "event Resumed", "model m"}},
		"another process aborts it":      {[]func(*scribe){handOver, abort}, []string{waited}},
		"its own process aborts it":      {[]func(*scribe){abort}, []string{"model m called off"}},
		"a crash in the reply":           {[]func(*scribe){say, handOver, abort}, []string{"model m cut short FAILED"}},
		"a crash in a retry":             {[]func(*scribe){retry, commit, handOver, abort}, []string{"model m failed FAILED", "model m cut short FAILED"}},
		"a retry is aborted at once":     {[]func(*scribe){retry, abort}, []string{"model m failed FAILED", waited}},
		"a retry has waited for a place": {[]func(*scribe){retry, commit, send(signal.Recover{Unbegun: true})}, []string{"model m failed FAILED", waited, "event Resumed", "model m"}},
	} {
		w := newScribe(t, inmem.New(), ref)
		w.submit("r1", "Hello.", snapshot.Config{Model: snapshot.Model{Name: "m"}, Retry: snapshot.Retry{Max: 1}})
		for _, move := range c.moves {
			move(w)
		}
		w.commit()
		if diff := cmp.Diff(c.want, outline(t, w.recording())[1:]); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestPageHasEveryCallOfAnySession(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		recording := generated(t).recording()
		steps, want, got := collect(t, recording), map[string]bool{}, map[string]bool{}
		for _, step := range steps {
			for _, e := range step.Effects {
				if finished, ok := e.(effect.ToolFinished); ok {
					want[finished.Call.ID] = true
				}
			}
		}
		data := dataOf(t, pageOf(t, recording, 0))
		for _, e := range data.Entries {
			if id := data.Texts[e.Call]; want[id] && (e.To >= e.From || e.Detached) {
				got[id] = true
			}
			if e.Request > 0 { // it names the request that was made in its first step
				request, err := recording.Request(ctx, data.Texts[e.Run], e.Request)
				check(t, err)
				if !slices.ContainsFunc(steps[e.From].Effects, func(e effect.Effect) bool {
					invoke, ok := e.(effect.InvokeModel)
					return ok && invoke.Request.Turns.Last().ID == request.Turns.Last().ID
				}) {
					t.Fatalf("step %d does not make request %d", e.From+1, e.Request)
				}
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}
