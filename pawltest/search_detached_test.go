package pawltest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

var detaching = signal.Submit{At: 1, Run: "r1", Blocks: snapshot.ListOf(snapshot.Text("Go.")), Config: snapshot.Config{
	Tools:  snapshot.ListOf(snapshot.Tool{Name: "order", Steps: true, Idempotent: true}),
	Detach: snapshot.ListOf("order"), Approval: snapshot.Approval{Expiry: time.Hour}, Indeterminate: snapshot.IndeterminateHold,
}}

// TestEveryOrderOfADetachedCall tries every order of what can befall a detached call
// that hands a token out: its completion, its expiry, and at most one cancellation,
// revision, compaction and crash.
func TestEveryOrderOfADetachedCall(t *testing.T) {
	x := search{t: t, orders: map[string]int64{}, opened: map[string]snapshot.Snapshot{}, endings: map[string]bool{}}
	call := snapshot.Delta{Block: snapshot.Block{Type: snapshot.BlockToolCall, Name: "order"}}
	orders := x.stepDetached(place{}, detaching, signal.Emission{Ticket: 1, Delta: call}, signal.StreamEnd{Ticket: 1})
	t.Logf("%d states, %d orders", len(x.orders), orders)
	for _, ending := range []string{"success delivered", "error delivered", "not_run delivered", "unknown delivered", "success dropped", "unknown dropped", "rerun", "summary"} {
		if !x.endings[ending] {
			t.Errorf("it never came to %q, but to %v", ending, x.endings)
		}
	}
}

// stepDetached returns the number of orders in which the session can go on after some signals.
func (x *search) stepDetached(p place, signals ...signal.Signal) int64 {
	for _, sig := range signals {
		was, _ := p.s.DetachedCall("c1")
		next, effects := fsm.Step(p.s, sig)
		p.path = append(slices.Clip(p.path), entry{sig: sig, after: next, effects: effects})
		x.must(p, CheckStep(p.s, sig, next, effects))
		p.s = next
		for _, e := range only[effect.CallChanged](effects) {
			p.ended += count(e.Call.ID == "c1" && e.Call.Stage == snapshot.StageDone)
			p.payments += count(e.Call.ID == "c1:paid" && e.Call.Stage == snapshot.StageRunning)
		}
		for _, persist := range only[effect.Persist](effects) {
			for now := range persist.Facts.Detached.All() {
				if now.Delivery != was.Delivery {
					p.told++
					x.endings[fmt.Sprintf("%s %s", now.Call.Result.Outcome, now.Delivery)] = true
				}
			}
		}
	}
	if p.ended > 1 || p.told > 1 || p.payments > 1+p.approvals || p.completions > 1 {
		x.must(p, fmt.Errorf("something happened twice: %+v", p.outlook))
	}
	x.endings["rerun"] = x.endings["rerun"] || p.payments > 1
	x.endings["summary"] = x.endings["summary"] || p.s.Checkpoint().Summary != ""
	p.hash = codec.Hash("place", p.s)
	key := p.hash + fmt.Sprint(p.outlook)
	if _, ok := x.orders[key]; !ok {
		x.orders[key] = x.branchDetached(p)
	}
	return x.orders[key]
}

func (x *search) branchDetached(p place) (orders int64) {
	try := func(change func(*place), signals ...signal.Signal) {
		q := p
		if change != nil {
			change(&q)
		}
		orders += x.stepDetached(q, signals...)
	}
	s := p.s
	call, step := outerCall(s, "c1"), outerCall(s, "c1:paid")
	switch ticket := s.Run().Work.Ticket; s.Phase() {
	case snapshot.Compacting:
		try(nil, signal.Compacted{Ticket: ticket, Summary: "They said go."})
	case snapshot.Invoking:
		try(nil, signal.Emission{Ticket: ticket, Delta: snapshot.Delta{Block: snapshot.Text("Done.")}}, signal.StreamEnd{Ticket: ticket})
	}
	if call.Ticket != 0 {
		try(nil, nextOfOrder(call, step))
	}
	if at := s.Session().WakeAt; at != 0 {
		try(nil, signal.Tick{At: at})
	}
	if orders == 0 { // nothing more is bound to happen
		if p.ended != 1 || p.told != 1 {
			x.must(p, fmt.Errorf("the call is stuck: %s", s))
		}
		return 1
	}

	if step.Hold.State == snapshot.HoldPending && step.Hold.Kind == snapshot.HoldIndeterminate {
		try(func(q *place) { q.approvals++ }, signal.Decide{Call: step.ID, Choice: signal.Rerun})
	}
	completion := signal.Complete{Step: "c1:paid", Token: "hash", Text: "Paid."}
	if next, _ := fsm.Step(s, completion); next != s {
		try(func(q *place) { q.completions++ }, completion)
	}
	if p.told > 0 {
		return orders // the rest no longer bears on the call
	}
	if !p.cancelled && p.ended == 0 {
		try(func(q *place) { q.cancelled = true }, signal.Cancel{Call: "c1"})
	}
	again := detaching
	if again.Run = "r2"; !p.revised {
		try(func(q *place) { q.revised = true }, signal.Rebase{Revision: signal.Revision{Turn: "first", Replacement: again}})
	}
	if again.Run, again.Blocks, again.Compact = "r3", (snapshot.List[snapshot.Block]{}), true; !p.compacted && !s.Phase().Active() {
		try(func(q *place) { q.compacted = true }, again)
	}
	if !p.crashed {
		try(func(q *place) { q.crashed, q.s = true, x.reopen(p) }, signal.Recover{})
	}
	return orders
}

// nextOfOrder returns what the tool does next, given how its one step stands.
func nextOfOrder(call, step *snapshot.Call) signal.Signal {
	switch {
	case call.Stage == snapshot.StageQueued:
		return signal.ToolStarted{Ticket: call.Ticket}
	case step.ID == "" || step.Stage == snapshot.StageQueued:
		return signal.BeginStep{Ticket: call.Ticket, Name: "paid", Kind: snapshot.StepOutside, Token: "hash"}
	case step.Stage == snapshot.StageRunning:
		return signal.EndStep{Ticket: call.Ticket, Name: "paid"}
	default:
		return signal.ToolSettled{Ticket: call.Ticket, Result: step.Result, Waiting: step.Stage == snapshot.StageHeld}
	}
}
