// Package pawltest helps to test agents and hosts: generators of configs,
// signals and requests for [rapid], a checker of the lifecycle's invariants,
// and a deterministic simulator.
//
//	rapid.Check(t, func(t *rapid.T) {
//		var s snapshot.Snapshot
//		for _, sig := range pawltest.Signals(myConfig).Draw(t, "signals") {
//			next, effects := fsm.Step(s, sig)
//			if err := pawltest.CheckStep(s, sig, next, effects); err != nil {
//				t.Fatal(err)
//			}
//			s = next
//		}
//	})
package pawltest

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// CheckStep returns the first of the lifecycle's invariants that one step
// breaks, or nil. It needs no earlier steps, so it can start anywhere in a run.
func CheckStep(before snapshot.Snapshot, sig signal.Signal, after snapshot.Snapshot, effects []effect.Effect) error {
	if v := reflect.ValueOf(sig); v.Kind() == reflect.Pointer {
		sig = nil
		if !v.IsNil() {
			sig, _ = v.Elem().Interface().(signal.Signal)
		}
	}
	s := step{before: before, sig: sig, after: after, effects: effects}
	if s.checkForm() {
		s.was, s.run, s.config = before.Run(), after.Run(), after.Input().Config
		if end, ok := sig.(signal.StreamEnd); ok && end.Review.Replacement().Len() > 0 {
			s.was.Phase = snapshot.Streaming // the review's blocks stand for deltas
		}
		s.checkPhase()
		s.checkTickets()
		s.checkWake()
		s.checkInputs()
		s.checkTransfer()
		s.underCallsConfig(s.checkCalls)
		s.underCallsConfig(s.checkOuter)
		s.underCallsConfig(s.checkDetached)
		s.checkSteps()
		s.checkChildren()
		s.checkPlan()
		s.checkReview()
		s.checkContext()
		s.checkWhole()
		s.checkLoaded()
		s.checkUsage()
		s.checkLimits()
		s.checkRecoveries()
		s.checkRetry()
	}
	return s.err
}

// A step is what CheckStep looks at. The checks share no code with the
// reducer: they restate its rules from the outside.
type step struct {
	before, after snapshot.Snapshot
	sig           signal.Signal
	effects       []effect.Effect

	was, run snapshot.Run
	config   snapshot.Config
	facts    snapshot.Facts
	err      error
}

// require notes that an invariant about a subject is broken, unless ok.
func (s *step) require(ok bool, subject, rule string) {
	if !ok && s.err == nil {
		s.err = fmt.Errorf("%s: %s (%s, then %s, gives %s)", subject, rule, s.before, signal.Name(s.sig), s.after)
	}
}

// only returns the effects of one type.
func only[E effect.Effect](effects []effect.Effect) (found []E) {
	for _, e := range effects {
		if e, ok := e.(E); ok {
			found = append(found, e)
		}
	}
	return found
}

func is[S signal.Signal](sig signal.Signal) bool {
	_, ok := sig.(S)
	return ok
}

// ticketOf returns the ticket that a signal echoes, if it is an answer.
func ticketOf(sig signal.Signal) (snapshot.Ticket, bool) {
	switch sig := sig.(type) {
	case signal.Emission:
		return sig.Ticket, true
	case signal.StreamEnd:
		return sig.Ticket, true
	case signal.Fault:
		return sig.Ticket, true
	case signal.ToolStarted:
		return sig.Ticket, true
	case signal.ToolProgress:
		return sig.Ticket, true
	case signal.ToolSettled:
		return sig.Ticket, true
	case signal.ChildProgress:
		return sig.Ticket, true
	case signal.EndStep:
		return sig.Ticket, true
	case signal.Compacted:
		return sig.Ticket, true
	case signal.Checked:
		return sig.Ticket, true
	default:
		return 0, false
	}
}

// requestOf returns the ticket of an effect that needs an answer, or zero.
func requestOf(e effect.Effect) snapshot.Ticket {
	switch e := e.(type) {
	case effect.InvokeModel:
		return e.Ticket
	case effect.RunTool:
		return e.Ticket
	case effect.Compact:
		return e.Ticket
	case effect.Check:
		return e.Ticket
	default:
		return 0
	}
}

// checkForm checks the order of effects, and reports whether the step changed
// any record.
func (s *step) checkForm() bool {
	ticket, answer := ticketOf(s.sig)
	awaited := slices.Contains(s.before.Tickets(), ticket)
	persists := only[effect.Persist](s.effects)
	if len(persists) == 1 && persists[0].Facts.Session.Version != 0 {
		_, first := s.effects[0].(effect.Persist)
		changed := only[effect.Changed](s.effects[:min(2, len(s.effects))])
		s.require(first, "effects", "persist comes before anything is done")
		s.require(len(changed) == 1 && changed[0].Snapshot.Equal(s.after), "effects", "the new snapshot is published first")
		s.require(!answer || awaited, "tickets", "a late or repeated answer changes nothing")
		s.require(len(only[effect.Reject](s.effects)) == 0, "effects", "a rejected command changes nothing")
		s.facts = persists[0].Facts
		return true
	}

	if awaited && is[signal.Emission](s.sig) {
		s.require(s.after.Reply().Offset() >= s.before.Reply().Offset(), "reply", "a delta takes nothing away")
		s.require(s.after.Phase() == s.before.Phase() || s.after.Phase() == snapshot.Streaming, "phase", "a delta leads only to streaming")
	} else {
		s.require(s.after.Equal(s.before), "effects", "every change is persisted")
	}
	reminder := is[signal.Tick](s.sig) || is[signal.Recover](s.sig)
	command := !answer && !reminder && !is[signal.ChildEnded](s.sig)
	s.require(!command || len(s.effects) == 1 || s.needsNoChange(), "effects", "a command that does not apply is rejected")
	for _, e := range s.effects {
		switch e := e.(type) {
		case effect.Reject:
			s.require(command && e.Code != "" && e.Message != "", "effects", "only commands are rejected, with a reason")
		case effect.Persist:
			s.require(is[signal.ToolSettled](s.sig) && !awaited && e.Facts.Late.Len() == 1, "effects", "only a late result is stored without a change")
		case effect.Wake:
			s.require(reminder && e.At == s.after.Session().WakeAt, "wake", "it is asked for at the time on record")
		case effect.Changed, effect.TextDelta, effect.ReasoningDelta, effect.ArgumentDelta, effect.ToolProgress:
			s.require(awaited, "tickets", "a late or repeated answer publishes nothing")
		default:
			s.require(false, "effects", "nothing is done before it is persisted")
		}
	}
	if is[signal.ToolSettled](s.sig) {
		s.require(len(persists) == count(orphaned(s.before, ticket)), "calls", "a result that arrives after its run is put on record")
	}
	if tick, ok := s.sig.(signal.Tick); ok {
		due := s.before.Session().WakeAt
		s.require(due == 0 || tick.At < due, "wake", "a tick that is due does something")
	}
	if reminder {
		s.require(len(s.effects) == count(s.before.Session().WakeAt != 0), "wake", "an early tick or a crash does not lose it")
	}
	return false
}

// transitions is the table of phases. An active phase may also stay as it is.
var transitions = map[snapshot.Phase][]snapshot.Phase{
	snapshot.Idle:        {snapshot.Invoking, snapshot.Compacting, snapshot.Faulted},
	snapshot.Invoking:    {snapshot.Streaming, snapshot.Compacting, snapshot.Settled, snapshot.Faulted},
	snapshot.Streaming:   {snapshot.Dispatching, snapshot.Invoking, snapshot.Compacting, snapshot.Settled, snapshot.Faulted},
	snapshot.Dispatching: {snapshot.Invoking, snapshot.Compacting, snapshot.Settled, snapshot.Faulted},
	snapshot.Compacting:  {snapshot.Invoking, snapshot.Settled, snapshot.Faulted},
}

func (s *step) checkPhase() {
	was, run := &s.was, &s.run
	switch {
	case run.Number != was.Number:
		s.require(!was.Phase.Active(), "phase", "one step never both ends a run and starts the next")
		first := transitions[snapshot.Idle]
		if s.after.Input().Invoke != "" {
			first = []snapshot.Phase{snapshot.Dispatching}
		}
		s.require(run.Number == was.Number+1 && slices.Contains(first, run.Phase), "phase", "a run starts as from idle")
	case was.Phase.Active():
		s.require(run.Phase == was.Phase || slices.Contains(transitions[was.Phase], run.Phase), "phase", "only the table's transitions occur")
		s.require(run.Usage.Input.Value >= was.Usage.Input.Value && run.Usage.Output.Value >= was.Usage.Output.Value &&
			run.Usage.Cost.Value >= was.Usage.Cost.Value, "usage", "totals never fall")
	default:
		s.require(run.Phase == was.Phase && run.Usage == was.Usage && run.Ended == was.Ended, "phase", "a run that is over is over for good")
	}
	s.require((run.Error.Kind != "") == (run.Phase == snapshot.Faulted), "phase", "an error is present exactly when the run has faulted")
	s.require((run.Reason != "") == (run.Phase == snapshot.Settled), "phase", "a reason is present exactly when the run has settled")
	s.require(run.Steps <= positive(s.config.Limits.Steps, 64) || s.moved() || run.Steps == was.Steps, "limits", "a run stays within its steps")

	s.require(s.after.Input().Invoke == "" || !run.Phase.Active() || run.Phase == snapshot.Dispatching, "phase", "a run that invokes a tool calls no model")

	settled, faulted := len(only[effect.Settled](s.effects)), len(only[effect.Faulted](s.effects))
	ended := !run.Phase.Active() && (was.Phase.Active() || run.Number != was.Number)
	s.require(settled == count(ended && run.Phase == snapshot.Settled) && faulted == count(ended && run.Phase == snapshot.Faulted),
		"phase", "each ending is published once")
	if abort, ok := s.sig.(signal.Abort); ok && was.Phase.Active() {
		s.require(ended == (abort.Run == was.ID), "abort", "it ends the run that it names, and no other")
	}

	before, after := s.before.Session(), s.after.Session()
	s.require(after.Now >= before.Now && after.Version >= before.Version, "session", "time and version never go back")
}

func (s *step) checkTickets() {
	before, after := s.before.Tickets(), s.after.Tickets()
	answered, _ := ticketOf(s.sig)
	var asked, cancelled []snapshot.Ticket
	for _, e := range s.effects {
		if ticket := requestOf(e); ticket != 0 {
			s.require(ticket > s.before.Session().Counters.Tickets && !slices.Contains(asked, ticket), "tickets", "none is used twice")
			s.require(slices.Contains(after, ticket), "tickets", "every request is waited for")
			asked = append(asked, ticket)
		}
		if cancel, ok := e.(effect.Cancel); ok {
			cancelled = slices.AppendSeq(cancelled, cancel.Tickets.All())
		}
	}
	for _, ticket := range after {
		s.require(slices.Contains(asked, ticket) || slices.Contains(before, ticket) && !s.recovers(ticket), "tickets", "only what was asked for is waited for")
	}
	for _, ticket := range before {
		s.require(s.recovers(ticket) || ticket == answered || slices.Contains(after, ticket) || slices.Contains(cancelled, ticket),
			"tickets", "work that is no longer wanted is cancelled")
	}
	partial := is[signal.ToolStarted](s.sig) || is[signal.ChildProgress](s.sig) || is[signal.EndStep](s.sig)
	s.require(partial || !slices.Contains(after, answered), "tickets", "an answer is taken once")
	s.require(s.run.Phase.Active() || !hasWork(s.after, signal.OnlyRun), "tickets", "a run that is over waits for nothing")
}

// partOf returns the id of the detached call that a ticket is for, or else signal.OnlyRun.
func partOf(s snapshot.Snapshot, ticket snapshot.Ticket) string {
	call, _ := s.Call(ticket)
	if x, ok := s.DetachedCall(call.ID); ok {
		return x.Call.ID
	}
	return signal.OnlyRun
}

// hasWork reports whether the run, or a detached call, waits for an answer.
func hasWork(s snapshot.Snapshot, part string) bool {
	return slices.ContainsFunc(s.Tickets(), func(ticket snapshot.Ticket) bool { return partOf(s, ticket) == part })
}

// recovers reports whether the signal says that nobody will answer a ticket.
func (s *step) recovers(ticket snapshot.Ticket) bool {
	sig, ok := s.sig.(signal.Recover)
	return ok && (sig.Only == "" || sig.Only == partOf(s.before, ticket))
}

func (s *step) checkWake() {
	session, wakes := s.after.Session(), only[effect.Wake](s.effects)
	due := func(at snapshot.Time) bool { return session.WakeAt != 0 && session.WakeAt <= at }
	if session.WakeAt != 0 && (session.WakeAt != s.before.Session().WakeAt || is[signal.Recover](s.sig) || is[signal.Tick](s.sig)) {
		s.require(len(wakes) == 1 && wakes[0].At == session.WakeAt, "wake", "it is asked for at the time on record")
	}
	var timers []snapshot.Time
	for input := range s.after.Scheduled() {
		timers = append(timers, input.NotBefore)
	}
	for call := range s.after.UnfinishedCalls() {
		if call.Hold.State == snapshot.HoldPending && !session.Inherited.PassesExpiry {
			timers = append(timers, call.Hold.ExpiresAt)
		}
	}
	for _, at := range timers {
		s.require(due(at), "wake", "a hold wakes for its expiry, and a scheduled input for its time")
	}
	if !s.run.Phase.Active() {
		waiting := len(slices.Collect(s.after.Waiting())) > 0
		s.require(!waiting || due(session.Now), "wake", "a waiting input is started at once")
		s.require(waiting || session.WakeAt == 0 || slices.Contains(timers, session.WakeAt), "wake", "a session with no run wakes only for a timer")
		return
	}
	retry := s.run.Work.RetryAt
	s.require(retry != 0 && due(retry) || hasWork(s.after, signal.OnlyRun) || s.after.Held(), "wake", "an active run always waits for something")
	if timeout := s.config.Limits.Timeout; timeout > 0 {
		s.require(due(s.run.Started.Add(timeout)), "wake", "a run wakes for its deadline")
	}
}

func positive[T int | time.Duration](setting, otherwise T) T {
	if setting > 0 {
		return setting
	}
	return otherwise
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
