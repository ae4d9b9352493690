package fsm

import (
	"cmp"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func (d *draft) submit(sig *signal.Submit) {
	input, ok := d.admit(sig, "")
	if !ok || !d.expected(sig.Expect) || (d.session.Run != "" || d.session.Inherited.Cancelled) && d.leftToParent() {
		return
	}
	active, waiting := d.run.Phase.Active(), d.anyWaiting()
	first := sig.Busy == snapshot.BusyInterrupt || sig.Busy == snapshot.BusySupersede
	scheduled := sig.NotBefore > max(sig.At, d.session.Now)
	switch queued, _ := d.s.QueueSize(); {
	case sig.Busy == snapshot.BusyReject && (active || waiting):
		d.reject(effect.Busy, "the session is busy; wait for its run to end, or submit with another policy")
		return
	case sig.Continue && (active || waiting):
		d.reject(effect.Busy, "the session is busy, so there is nothing to continue")
		return
	case sig.Continue && (d.s.Context().Len() == 0 || d.s.Context().Last().Role == snapshot.RoleAssistant):
		d.reject(effect.Invalid, "the context leaves the model nothing to answer; give it an input")
		return
	case queued > 0 && (active || waiting || scheduled) && !d.hasRoom(&input, first):
		return
	case sig.Compact && !active && !waiting && d.cutPoint(&sig.Config, sig.Config.Model.ContextWindow, snapshot.TriggerRequest) == 0:
		d.reject(effect.Invalid, "there is nothing to compact yet")
		return
	}

	d.accept(sig.At)
	d.takeNotes(sig)
	switch {
	case scheduled:
		input.State = snapshot.InputScheduled
	case !active:
	case sig.Busy == snapshot.BusyInterrupt:
		d.fail(snapshot.Error{Kind: snapshot.Interrupted, Message: "interrupted by run " + sig.Run})
	case sig.Busy == snapshot.BusySupersede:
		d.fail(snapshot.Error{Kind: snapshot.Superseded, Message: "superseded by run " + sig.Run})
	case sig.Busy == snapshot.BusyInject && d.mayJoin(&input):
		input.Into = d.run.ID
	}
	d.enqueue(&input, first)
}

// mayJoin reports whether an input may be absorbed by the run under way.
func (d *draft) mayJoin(input *snapshot.Input) bool {
	return d.run.Phase.Active() && input.Principal == d.input.Principal && (input.Follow || input.Config.Agent == d.input.Config.Agent) &&
		!input.Compact && input.Invoke == ""
}

// admit checks a submit on its own terms, and returns its input. A revision
// names the turn that it replaces, which is part of what its key stands for.
func (d *draft) admit(sig *signal.Submit, revises string) (snapshot.Input, bool) {
	input := snapshot.Input{
		Run: sig.Run, State: snapshot.InputWaiting, Blocks: userBlocks(sig.Blocks), Compact: sig.Compact, Config: sig.Config,
		Principal: sig.Principal, Attributes: sig.Attributes, Metadata: sig.Metadata, Key: sig.Key, Trace: keptTrace(sig.Trace),
		Turns: earlierTurns(sig.Turns), Runtime: sig.Runtime, Follow: sig.Follow, NotBefore: sig.NotBefore, Invoke: sig.Invoke, Root: sig.Root,
	}
	if problem := checkSubmit(sig, input.Blocks); problem != "" {
		d.reject(effect.Invalid, "%s", problem)
		return input, false
	}
	if strings.HasPrefix(sig.Run, OutcomePrefix) && d.rules.reservesOutcomes() {
		d.reject(effect.Invalid, "a run id that begins with %s is for the outcome of a detached call; use another", OutcomePrefix)
		return input, false
	}
	if !d.fits(&input) || !d.named(sig.Session) {
		return input, false
	}
	if sig.Key != "" {
		input.Digest = codec.Hash("input", &snapshot.Input{
			Blocks: input.Blocks, Turns: input.Turns, Runtime: sig.Runtime, Compact: sig.Compact, Principal: sig.Principal, Turn: revises,
			Invoke: sig.Invoke,
		})
	}

	prior, taken := sig.Prior, false
	compare := func(known *snapshot.Input) {
		taken = taken || known.Run == sig.Run
		if known.Key == sig.Key {
			prior = signal.Prior{Run: known.Run, Digest: known.Digest}
		}
	}
	for known := range d.s.FindWaiting(sig.Run, sig.Key) {
		compare(&known)
	}
	compare(&d.input)
	switch {
	case sig.Key != "" && prior.Run != "" && prior.Digest == input.Digest:
		d.reject(effect.Duplicate, "this input was already accepted, as run %s", prior.Run)
		d.rejection.Run = prior.Run
	case sig.Key != "" && prior.Run != "":
		d.reject(effect.Conflict, "run %s used this idempotency key for another input; use a new key", prior.Run)
		d.rejection.Run = prior.Run
	case taken:
		d.reject(effect.Invalid, "the session already has a run %q; give each submit its own id", sig.Run)
	}
	return input, d.rejection.Code == ""
}

// named takes the session's id from a command, or checks it against it.
func (d *draft) named(id string) bool {
	switch {
	case len(id) > maxIDBytes:
		d.reject(effect.Invalid, "the session id is longer than %d bytes", maxIDBytes)
	case d.session.Version == 0:
		d.session.ID = cmp.Or(id, d.session.ID)
	case id != "" && id != d.session.ID:
		d.reject(effect.Invalid, "this is session %q, not %q", d.session.ID, id)
	}
	return d.rejection.Code == ""
}

func (d *draft) expected(e signal.Expect) bool {
	if e.Set && e.Version != d.session.Version {
		d.reject(effect.Stale, "the session is at version %d, not %d; read it again", d.session.Version, e.Version)
	}
	return d.rejection.Code == ""
}

// enqueue starts an accepted input if nothing is in its way, or lets it wait.
func (d *draft) enqueue(input *snapshot.Input, first bool) {
	d.session.Version++
	input.At, input.Order = d.session.Now, d.session.Version
	if first {
		input.Order = -input.Order
	}
	if input.State == snapshot.InputScheduled || d.ended || d.run.Phase.Active() || !first && d.anyWaiting() {
		d.inputs = append(d.inputs, *input)
		return
	}
	d.start(input)
}

func (d *draft) start(input *snapshot.Input) {
	if d.runChanged {
		d.runs = append(d.runs, d.run)
	}
	d.runChanged = true
	moves := d.follow(input)
	d.run = snapshot.Run{ID: input.Run, Number: d.run.Number + 1, Agent: input.Config.Agent, Base: d.session.Depth, Started: d.session.Now}
	if d.session.Run = input.Run; moves {
		d.run.Work.Next = d.run.Agent
	}
	if was, now := &d.input.Config, &input.Config; was.System != now.System || was.Model.Name != now.Model.Name ||
		!was.Tools.Equal(now.Tools) || !d.loaded(was).Equal(d.loaded(now)) {
		d.session.Counters.Rebound = d.session.Depth
	}
	input.State, input.Into = snapshot.InputStarted, ""
	if input.Invoke != "" {
		d.startInvoked(input)
		return
	}
	d.take(input)
	switch d.input = *input; {
	case input.Call != "" && d.failsFor(input):
	case input.Compact && !moves:
		d.compact(snapshot.TriggerRequest)
	default:
		d.advance()
	}
}

// take moves what an input says into turns, and records the input.
func (d *draft) take(input *snapshot.Input) {
	for turn := range input.Turns.All() {
		if turn.Role == snapshot.RoleAssistant && d.s.Context().Len() == 0 {
			d.tell(openingNote)
		}
		d.addTurn(turn)
	}
	if input.Blocks.Len() > 0 { // or it only compacts, or continues
		turn := snapshot.Turn{Role: snapshot.RoleUser, Blocks: input.Blocks, Metadata: input.Metadata}
		if input.Runtime {
			turn.Status = snapshot.TurnRuntime
		} else if d.hasOuter() {
			d.forgetDenials()
		}
		input.Turn = d.addTurn(turn)
	}
	d.noteDelivery(input, snapshot.Delivered)
	input.Blocks, input.Turns = snapshot.List[snapshot.Block]{}, snapshot.List[snapshot.Turn]{}
	d.inputs = append(d.inputs, *input)
}

// absorb lets the inputs that were injected into this run join it, and reports
// whether there were any.
func (d *draft) absorb() (joined bool) {
	for input := range d.waiting {
		// A paused reply has to go back with nothing after it.
		if input.Into == d.run.ID && d.s.Context().Last().Role != snapshot.RoleAssistant {
			input.State, joined = snapshot.InputAbsorbed, true
			d.take(&input)
			d.do(effect.InputEnded{Run: input.Run, State: input.State, Into: input.Into})
		}
	}
	return joined
}

func (d *draft) withdrawOne(at snapshot.Time, run string) {
	for input := range d.s.FindWaiting(run, "") {
		d.accept(at)
		d.withdraw(input)
		return
	}
	d.reject(effect.Unknown, "run %q is not waiting", run)
}

// withdrawAll withdraws the waiting inputs. The model still has to hear of outcomes.
func (d *draft) withdrawAll() {
	for input := range d.waiting {
		if input.Call == "" {
			d.withdraw(input)
		}
	}
}

func (d *draft) withdraw(input snapshot.Input) {
	input.State, input.Into = snapshot.InputWithdrawn, ""
	d.noteDelivery(&input, snapshot.Dropped)
	d.session.Version++
	d.inputs = append(d.inputs, input)
	d.do(effect.InputEnded{Run: input.Run, State: input.State})
}

func (d *draft) configure(sig signal.Configure) {
	if !validMode(sig.Mode) {
		d.reject(effect.Invalid, "unknown mode %q; use manual, accept-edits or auto", sig.Mode)
	}
	setsMode := sig.ClearMode || sig.Mode != ""
	if !d.named(sig.Session) || setsMode && sig.Parent.Session == "" && d.leftToParent() {
		return
	}
	d.accept(sig.At)
	d.session.Version++
	if setsMode {
		d.session.Mode = sig.Mode
	}
	if sig.ClearMetadata || !sig.Metadata.IsZero() {
		d.session.Metadata = sig.Metadata
	}
	if sig.Parent != (snapshot.Parent{}) && !d.session.Inherited.Cancelled {
		d.session.Parent, d.session.Inherited = sig.Parent, sig.Inherited
	}
}
