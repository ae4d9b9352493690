// Package snapshot holds the state of a session, and the vocabulary that all
// of Pawl uses: turns, calls, usage, config and facts.
//
// Every value here is immutable once shared. There are no exported slices,
// maps or pointers, so any of them can be kept and read from any goroutine:
//
//	for turn := range s.Context().All() {
//		fmt.Println(turn.Role, turn.Text())
//	}
package snapshot

import (
	"iter"
	"slices"
)

// A Snapshot is one session as of now. It holds what the next decision needs;
// older turns and runs are in the store. The zero Snapshot is a new session.
type Snapshot struct {
	// These are four words, which is the most that the compiler keeps in registers.
	records *records
	context History
	reply   Reply
}

// records is the part of a snapshot that a delta leaves alone.
type records struct {
	session    *Session // but for its Now, which is all that most steps change of it
	now        Time
	run        *Run
	input      *Input // of run
	checkpoint *Checkpoint
	calls      round
	later      *later
}

var none = records{session: &Session{}, run: &Run{Phase: Idle}, input: &Input{}, checkpoint: &Checkpoint{}, later: &later{waiting: &queue{}, scheduled: &queue{}}}

func (s Snapshot) read() *records {
	if s.records == nil {
		return &none
	}
	return s.records
}

// Session returns the session's record.
func (s Snapshot) Session() Session {
	r := s.read()
	session := *r.session
	session.Now = r.now
	return session
}

// Phase returns the phase of the current or latest run.
func (s Snapshot) Phase() Phase {
	phase := s.read().run.Phase
	if s.reply != (Reply{}) && phase == Invoking {
		return Streaming
	}
	return phase
}

// Run returns the record of the current or latest run.
func (s Snapshot) Run() Run {
	run := *s.read().run
	run.Phase = s.Phase()
	return run
}

// Err returns an [Error] if the phase is Faulted, and otherwise nil.
func (s Snapshot) Err() error { return s.read().run.Err() }

// Input returns the input of the current or latest run, with its config.
func (s Snapshot) Input() Input { return *s.read().input }

// Model returns the model that the run uses now: the config's, a fallback, or
// the one that the host picked for the latest call.
func (s Snapshot) Model() Model {
	r := s.read()
	if plan := r.run.Work.Plan.values(); len(plan) > 0 && plan[0].Model.Name != "" {
		return plan[0].Model
	}
	if n := r.run.Work.Model; n > 0 && n <= r.input.Config.Fallbacks.Len() {
		return r.input.Config.Fallbacks.At(n - 1)
	}
	return r.input.Config.Model
}

// Context returns the turns that the model sees: the latest summary, if there
// is one, and the turns after it.
func (s Snapshot) Context() History { return s.context }

// Checkpoint returns the context checkpoint in force, or the zero Checkpoint.
func (s Snapshot) Checkpoint() Checkpoint { return *s.read().checkpoint }

// Reply returns the reply that is being streamed.
func (s Snapshot) Reply() Reply { return s.reply }

// Receiving returns the run and ticket of the model call whose reply the
// snapshot takes. The ticket is zero if there is none.
func (s Snapshot) Receiving() (run string, ticket Ticket) {
	r := s.read().run
	if r.Phase != Invoking || r.Work.Check != "" {
		return r.ID, 0
	}
	return r.ID, r.Work.Ticket
}

// Calls iterates over the calls of the round in progress, in request order.
func (s Snapshot) Calls() iter.Seq[Call] {
	calls := &s.read().calls
	return func(yield func(Call) bool) {
		for i := 0; i < calls.len() && yield(**calls.at(i)); {
			i++
		}
	}
}

// each iterates over the calls of the round, the detached calls and the steps.
func (r *records) each(yield func(*Call) bool) {
	for call := range r.calls.each {
		if !yield(call) {
			return
		}
	}
	for _, detached := range r.later.detached {
		if !yield(&detached.Call) {
			return
		}
	}
	for _, step := range r.later.steps {
		if !yield(&step.Call) {
			return
		}
	}
}

// UnfinishedCalls iterates over the calls that have no result yet: those of the round,
// the detached calls and the steps.
func (s Snapshot) UnfinishedCalls() iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for call := range s.read().each {
			if call.Stage != StageDone && !yield(*call) {
				return
			}
		}
	}
}

// Call returns the one of [Snapshot.UnfinishedCalls] that has the given ticket.
func (s Snapshot) Call(ticket Ticket) (Call, bool) {
	if call := s.read().find(ticket); call != nil {
		return *call, true
	}
	return Call{}, false
}

// find runs several times for each call of a round, so it looks through the round in a plain loop.
func (r *records) find(ticket Ticket) *Call {
	if ticket == 0 {
		return nil
	}
	if call := r.calls.first.find(ticket); call != nil {
		return call
	}
	for _, p := range r.calls.rest {
		if call := p.find(ticket); call != nil {
			return call
		}
	}
	for _, detached := range r.later.detached {
		if detached.Call.Ticket == ticket {
			return &detached.Call
		}
	}
	for _, step := range r.later.steps {
		if step.Call.Ticket == ticket {
			return &step.Call
		}
	}
	return nil
}

// Count returns how many calls of the round in progress are at one of the
// stages, or how many there are if no stage is given.
func (s Snapshot) Count(stages ...Stage) (n int) {
	calls := &s.read().calls
	switch {
	case len(stages) == 0:
		return calls.len()
	case len(stages) == 1 && stages[0] == StageHeld:
		return int(calls.held)
	case len(stages) == 1 && stages[0] == StageDone:
		return int(calls.done)
	}
	for call := range calls.each {
		if slices.Contains(stages, call.Stage) {
			n++
		}
	}
	return n
}

// Pending iterates over the calls that a person can decide now, with detached calls,
// steps and the calls of sub-agents.
func (s Snapshot) Pending() iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for call := range s.read().each {
			if call.Hold.State == HoldPending && call.Hold.Kind.ForPerson() && !yield(*call) {
				return
			}
			for nested := range call.Child.Held.All() {
				if nested.Hold.State == HoldPending && nested.Hold.Kind.ForPerson() && !yield(nested) {
					return
				}
			}
		}
	}
}

// Held reports whether the run can only wait: for a person, or for the time or the
// completion that a step waits for. Such a run needs no goroutine and no lease.
func (s Snapshot) Held() bool {
	r := s.read()
	return r.calls.held > 0 && int(r.calls.held+r.calls.done) == r.calls.len() &&
		!slices.ContainsFunc(r.later.steps, func(step *CallStep) bool { return step.Call.Ticket != 0 && !step.Call.Detached })
}

// Tickets returns the tickets that still need an answer, lowest first.
func (s Snapshot) Tickets() []Ticket {
	var tickets []Ticket
	r := s.read()
	if r.run.Work.Ticket != 0 {
		tickets = append(tickets, r.run.Work.Ticket)
	}
	for call := range r.each {
		if call.Ticket != 0 {
			tickets = append(tickets, call.Ticket)
		}
	}
	slices.Sort(tickets)
	return tickets
}

// ChildrenToAbort returns the sub-agents' sessions that an ended run has left
// behind. Each stays on the list until a signal.ChildEnded names it.
func (s Snapshot) ChildrenToAbort() (sessions []string) {
	orphans := s.read().session.Counters.Orphans.values()
	for i := range orphans {
		if id := orphans[i].Child.Session; id != "" {
			sessions = append(sessions, id)
		}
	}
	return sessions
}

func values[T any](pointers []*T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, p := range pointers {
			if !yield(*p) {
				return
			}
		}
	}
}
