package fsm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/frozen"
	"github.com/pawl/pawl/snapshot"
)

// A draft is one step in the making. The rules change its records and add
// effects; finish turns the changes into facts, and the facts into the next
// snapshot.
type draft struct {
	rules rules

	// s is the snapshot before the step, except that its context already has
	// the step's turns and checkpoints.
	s snapshot.Snapshot

	session snapshot.Session
	run     snapshot.Run
	input   snapshot.Input // of run
	open    int            // calls of the round that have no result yet

	changed     bool // there is something to persist
	runChanged  bool
	ended       bool           // this step ended a run, so it starts none
	runs        []snapshot.Run // other than run
	inputs      []snapshot.Input
	turns       []snapshot.Turn
	calls       []snapshot.Call
	checkpoints []snapshot.Checkpoint
	whole       []snapshot.WholeResult
	detached    []snapshot.Detached
	steps       []snapshot.CallStep

	effects   []effect.Effect
	checking  bool // this step asks for a check
	rejection effect.Reject
}

func (d *draft) begin(r rules, s snapshot.Snapshot) {
	// In one assignment, each of these would be copied twice.
	d.rules = r
	d.s = s
	d.session = s.Session()
	d.run = s.Run()
	d.input = s.Input()
	if d.run.Phase == snapshot.Streaming && d.run.Work.Check == "" {
		d.run.Phase = snapshot.Invoking // as on record: the snapshot derives Streaming from the reply
	}
	if d.run.Phase == snapshot.Dispatching {
		d.open = s.Count() - s.Count(snapshot.StageDone)
	}
}

// accept commits the draft to a signal that happened at a time.
func (d *draft) accept(at snapshot.Time) {
	if !d.changed {
		d.changed = true
		d.effects = make([]effect.Effect, 2, 4) // finish fills in Persist and Changed
	}
	d.session.Now = max(d.session.Now, at, 1)
	d.session.Created = cmp.Or(d.session.Created, d.session.Now)
}

// advanceRun is accept for a signal that changes the run's record.
func (d *draft) advanceRun(at snapshot.Time) {
	d.accept(at)
	d.runChanged = true
}

// reject refuses a command. The draft is thrown away, whatever it holds.
func (d *draft) reject(code effect.Code, format string, args ...any) {
	d.rejection = effect.Reject{Code: code, Message: fmt.Sprintf(format, args...)}
}

// own makes a list, without a copy, of values that the step is done with.
func own[T any](values []T) snapshot.List[T] { return snapshot.List[T](frozen.Of(values)) }

func (d *draft) do(e effect.Effect) { d.effects = append(d.effects, e) }

func (d *draft) ticket() snapshot.Ticket {
	d.session.Counters.Tickets++
	return d.session.Counters.Tickets
}

// awaits reports whether ticket is that of the run's model call or compaction.
func (d *draft) awaits(ticket snapshot.Ticket, phase snapshot.Phase) bool {
	return ticket != 0 && ticket == d.run.Work.Ticket && d.run.Phase == phase && d.run.Work.Check == ""
}

// Caller returns the caller on whose behalf the tools and hooks of a session's run
// work.
func Caller(s snapshot.Snapshot) snapshot.Caller {
	var d draft
	d.begin(Rules, s)
	return d.caller()
}

func (d *draft) caller() snapshot.Caller {
	return snapshot.Caller{
		Session: d.session.ID, Run: d.run.ID, Principal: d.input.Principal, Attributes: d.input.Attributes,
		Mode: d.mode(), Nesting: d.session.Parent.Nesting, Root: d.input.Root,
	}
}

// addTurn puts a turn of this run at the head of the branch.
func (d *draft) addTurn(turn snapshot.Turn) string {
	turn.At, turn.Run = d.session.Now, d.run.ID
	return d.link(turn)
}

// tell adds a turn in which the runtime speaks to the model.
func (d *draft) tell(text string) {
	d.addTurn(snapshot.Turn{Role: snapshot.RoleUser, Status: snapshot.TurnRuntime, Blocks: snapshot.ListOf(snapshot.Text(text))})
}

// link gives a turn its place at the head of the branch, and returns its id.
func (d *draft) link(turn snapshot.Turn) string {
	turn.Parent, turn.Depth = d.session.Head, d.session.Depth+1
	turn.ID = turn.Hash()
	d.session.Head, d.session.Depth = turn.ID, turn.Depth
	d.session.Version++
	d.turns = append(d.turns, turn)
	d.s = d.s.Apply(snapshot.Facts{Turns: own(d.turns[len(d.turns)-1:])})
	return turn.ID
}

// putCall records a call's new state.
func (d *draft) putCall(call *snapshot.Call) {
	if call.Index == outer {
		d.putOuter(call)
		return
	}
	if i := call.Index; i >= 0 && i < len(d.calls) && call == &d.calls[i] {
		return // it was changed in place
	}
	for i := range d.calls {
		if d.calls[i].Index == call.Index {
			d.calls[i] = *call
			return
		}
	}
	d.calls = append(d.calls, *call)
}

// round returns the calls of the round as they stand in the draft.
func (d *draft) round() []snapshot.Call {
	if d.s.Run().Work.Round != d.run.Work.Round {
		return slices.Clone(d.calls) // the round began in this step
	}
	calls := slices.AppendSeq(make([]snapshot.Call, 0, d.s.Count()), d.s.Calls())
	for i := range d.calls {
		if at := d.calls[i].Index; at >= 0 && at < len(calls) {
			calls[at] = d.calls[i]
		}
	}
	return calls
}

func (d *draft) finish() (snapshot.Snapshot, []effect.Effect) {
	if !d.changed {
		return d.s, d.effects
	}
	if d.hasOuter() {
		d.wakeCalls()
		d.publishOuter()
	}
	wakeAt := d.nextWake()
	wake := wakeAt != 0 && (wakeAt != d.session.WakeAt || wakeAt <= d.session.Now)
	d.session.WakeAt = wakeAt

	if d.runChanged {
		d.runs = append(d.runs, d.run)
	}
	facts := snapshot.Facts{Session: d.session, Runs: own(d.runs), Inputs: own(d.inputs), Calls: own(d.calls)}
	facts.Detached, facts.Steps = own(d.detached), own(d.steps)
	next := d.s.Apply(facts)
	facts.Turns, facts.Checkpoints, facts.Whole = own(d.turns), own(d.checkpoints), own(d.whole)

	d.effects[0] = effect.Persist{Facts: facts}
	d.effects[1] = effect.Changed{Snapshot: next}
	if d.checking {
		d.do(effect.Check{Ticket: d.run.Work.Ticket, Caller: d.caller(), Subject: d.run.Work.Check, Snapshot: next})
	}
	if wake {
		d.do(effect.Wake{At: wakeAt})
	}
	return next, d.effects
}
