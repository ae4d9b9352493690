package pawltest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// TestEveryOrder tries every order of the signals of one small run: two calls,
// of which one needs approval, and at most one retry, compaction, abort and
// crash. Work that was cancelled or cut off may still answer at any time.
func TestEveryOrder(t *testing.T) {
	for _, policy := range []snapshot.Indeterminate{snapshot.IndeterminateFault, snapshot.IndeterminateHold, snapshot.IndeterminateTell} {
		t.Run(string(policy), func(t *testing.T) {
			x := search{t: t, orders: map[string]int64{}, opened: map[string]snapshot.Snapshot{}, endings: map[string]bool{}}
			orders := x.step(place{}, signal.Submit{At: 1, Run: "r1", Blocks: snapshot.ListOf(snapshot.Text("Go.")), Config: snapshot.Config{
				Tools: snapshot.ListOf(snapshot.Tool{Name: "read", Idempotent: true}, snapshot.Tool{Name: "pay", Class: snapshot.ClassAct}),
				Retry: snapshot.Retry{Max: 1}, Compaction: snapshot.Compaction{Enabled: true}, Approval: snapshot.Approval{Expiry: time.Hour},
				Indeterminate: policy,
			}})
			t.Logf("%d states, %d orders", len(x.orders), orders)
			if !x.endings["stop"] || !x.endings["aborted"] || x.endings["tool_indeterminate"] != (policy == snapshot.IndeterminateFault) {
				t.Errorf("the run ended as %v", x.endings)
			}
		})
	}
}

type search struct {
	t       *testing.T
	orders  map[string]int64 // from each place that has been searched
	opened  map[string]snapshot.Snapshot
	endings map[string]bool
}

// A place is a session and all that can still happen to it.
type place struct {
	path []entry
	s    snapshot.Snapshot
	hash string // of s
	outlook
}

type outlook struct {
	tasks                                []task
	wake                                 snapshot.Time
	failed, overflowed, aborted, crashed bool
	approvals, payments                  int

	// These are for a detached call.
	cancelled, revised, compacted bool
	completions, ended, told      int
}

// A task is a request, and how many of its answers have been sent.
type task struct {
	ticket snapshot.Ticket
	kind   string
	sent   int
}

// step returns the number of orders in which the run can go on after sig.
func (x *search) step(p place, sig signal.Signal) int64 {
	next, effects := fsm.Step(p.s, sig)
	p.path = append(slices.Clip(p.path), entry{sig: sig, after: next, effects: effects})
	x.must(p, CheckStep(p.s, sig, next, effects))
	p.s, p.tasks = next, slices.Clip(p.tasks)
	for _, e := range effects {
		switch e := e.(type) {
		case effect.InvokeModel:
			p.tasks = append(p.tasks, task{ticket: e.Ticket, kind: []string{"calls", "answer"}[next.Run().Steps]})
		case effect.RunTool, effect.Compact:
			p.tasks = append(p.tasks, task{ticket: requestOf(e), kind: effect.Name(e)})
		case effect.Wake:
			p.wake = e.At
		case effect.ToolStarted:
			p.payments += count(e.Call.Name == "pay")
		}
	}
	if p.payments > p.approvals {
		x.must(p, fmt.Errorf("%d payments on %d approvals", p.payments, p.approvals))
	}
	if len(effects) > 0 || is[signal.Emission](sig) && next.Reply().Offset() > 0 {
		p.hash = codec.Hash("place", next)
	}
	key := p.hash + fmt.Sprint(p.outlook)
	if _, ok := x.orders[key]; !ok {
		x.orders[key] = x.branch(p)
	}
	return x.orders[key]
}

func (x *search) branch(p place) (orders int64) {
	try := func(sig signal.Signal, change func(*place)) {
		q := p
		change(&q)
		orders += x.step(q, sig)
	}
	for i, t := range p.tasks {
		drop := func(q *place) { q.tasks = slices.Delete(slices.Clone(q.tasks), i, i+1) }
		answers := t.answers()
		try(answers[t.sent], func(q *place) {
			if drop(q); t.sent+1 < len(answers) {
				q.tasks = slices.Insert(q.tasks, i, task{t.ticket, t.kind, t.sent + 1})
			}
		})
		if !p.failed && t.kind != "run_tool" {
			try(signal.Fault{Ticket: t.ticket, Failure: snapshot.Failure{Kind: snapshot.FailureTransient}}, func(q *place) { drop(q); q.failed = true })
		}
		if !p.overflowed && t.kind == "answer" && t.sent == 0 {
			try(signal.Fault{Ticket: t.ticket, Failure: snapshot.Failure{Kind: snapshot.FailureOverflow}}, func(q *place) { drop(q); q.overflowed = true })
		}
	}
	for call := range p.s.Pending() {
		consent := signal.Approve
		if call.Hold.Kind == snapshot.HoldIndeterminate {
			consent = signal.Rerun
		}
		try(signal.Decide{Call: call.ID, Choice: consent}, func(q *place) { q.approvals++ })
		try(signal.Decide{Call: call.ID, Choice: signal.Deny}, func(*place) {})
	}
	if p.wake != 0 {
		try(signal.Tick{At: p.wake}, func(q *place) { q.wake = 0 })
	}
	if run := p.s.Run(); !run.Phase.Active() {
		x.endings[string(run.Reason)+string(run.Error.Kind)] = true
		return max(orders, 1)
	}
	if orders == 0 {
		x.must(p, fmt.Errorf("the run is stuck: %s", p.s))
	}
	if !p.aborted {
		try(signal.Abort{Run: "r1"}, func(q *place) { q.aborted = true })
	}
	if !p.crashed {
		try(signal.Recover{}, func(q *place) { q.crashed, q.wake, q.s = true, 0, x.reopen(p) })
	}
	return orders
}

func (t task) answers() []signal.Signal {
	call := func(index int, name string) signal.Signal {
		return signal.Emission{Ticket: t.ticket, Delta: snapshot.Delta{Index: index, Block: snapshot.Block{Type: snapshot.BlockToolCall, Name: name}}}
	}
	switch t.kind {
	case "calls":
		return []signal.Signal{call(0, "read"), call(1, "pay"), signal.StreamEnd{Ticket: t.ticket}}
	case "answer":
		return []signal.Signal{signal.Emission{Ticket: t.ticket, Delta: snapshot.Delta{Block: snapshot.Text("Done.")}}, signal.StreamEnd{Ticket: t.ticket}}
	case "run_tool":
		return []signal.Signal{signal.ToolStarted{Ticket: t.ticket}, signal.ToolSettled{Ticket: t.ticket, Result: snapshot.Result{Text: "ok"}}}
	default:
		return []signal.Signal{signal.Compacted{Ticket: t.ticket, Summary: "They said go."}}
	}
}

// reopen stores the steps so far, and opens the session from the store.
func (x *search) reopen(p place) snapshot.Snapshot {
	if s, ok := x.opened[p.hash]; ok {
		return s
	}
	ctx, j := x.t.Context(), journal.Journal{Backend: inmem.New(), Ref: store.Ref{Name: "search"}}
	defer j.Backend.Close()
	lease, err := j.Backend.Acquire(ctx, store.AcquireRequest{Ref: j.Ref})
	x.must(p, err)
	var before snapshot.Snapshot
	writer := journal.NewWriter(journal.State{}, fsm.Rules)
	for _, e := range p.path {
		writer.Record(before, e.sig, e.after, e.effects)
		before = e.after
	}
	x.must(p, writer.Take(p.s).Append(ctx, j.Backend, lease))
	state, err := j.Open(ctx)
	x.must(p, err)
	if !state.Snapshot.Equal(p.s) {
		x.must(p, fmt.Errorf("reopened as %s", state.Snapshot))
	}
	x.opened[p.hash] = state.Snapshot
	return state.Snapshot
}

func (x *search) must(p place, err error) {
	if err != nil {
		for _, e := range p.path {
			x.t.Logf("%s: %s", signal.Name(e.sig), e.after)
		}
		x.t.Fatal(err)
	}
}
