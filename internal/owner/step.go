package owner

import (
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Command steps a request. The machine must be owning. The request is
// acknowledged once all that has been stepped so far is durable, even if it is
// rejected, since it may be the duplicate of an input that is not stored yet.
func (m *Machine) Command(req *Request) {
	if t := m.tenure.append; m.failingFor(t) >= patience {
		// Commands would pile up in memory, and take effect long after they failed.
		req.Err = t.retry.err
		m.ready.Acks = append(m.ready.Acks, req)
		return
	}
	if req.Signal != nil {
		if reject := m.stepCommand(req.Signal); reject.Code != "" {
			req.Err = reject
		}
	}
	m.tenure.waiting = append(m.tenure.waiting, waiter{request: req})
}

// stepCommand steps a signal from outside. A submit learns here of a key that was
// accepted in this tenure, which the store may not have had when it was asked.
func (m *Machine) stepCommand(sig signal.Signal) effect.Reject {
	if len(m.tenure.priors) > 0 {
		if submit, ok := SubmitOf(sig); ok && m.tenure.priors[submit.Key].Run != "" {
			submit.Prior = m.tenure.priors[submit.Key]
			sig = WithSubmit(sig, submit)
		}
	}
	return m.tryStep(sig)
}

// step steps a signal that nobody waits to hear the rejection of.
func (m *Machine) step(sig signal.Signal) { _ = m.tryStep(sig) }

// tryStep steps a signal, records it for the next commit, and puts its effects
// behind the barrier.
func (m *Machine) tryStep(sig signal.Signal) (reject effect.Reject) {
	tn, before := m.tenure, m.Latest
	sig = m.clock.correct(sig)
	next, effects := fsm.Step(before, sig)
	if m.Observe != nil {
		m.Observe(before, sig, next, slices.Clone(effects))
	}
	m.Writer.Record(before, sig, next, effects)
	if m.Latest = next; before.Reply().Offset() > 0 {
		tn.streamed = before
	}
	for _, e := range effects {
		switch v := e.(type) {
		case effect.Reject:
			reject = v
		case effect.Persist:
			tn.rememberKeys(v.Facts.Inputs)
		case effect.RunTool:
			// It is the call's start that waits for the commit, so that both share one.
			t := &Task{Kind: Tool, Effect: e, Ticket: v.Ticket, tenure: tn}
			if !v.Call.Detached || !m.leaveToClaim(t, v.Call.ID) {
				m.slots.Add(t, v.Tool.Exclusive)
			}
		case effect.Check:
			if v.Subject == snapshot.CheckAgent {
				tn.run = "" // the run has moved, so findAgent looks for the agent that is to answer
			}
			tn.waiting = append(tn.waiting, waiter{task: m.newWork(e)})
		case effect.InvokeModel, effect.Compact:
			tn.waiting = append(tn.waiting, waiter{task: m.newWork(e)})
		case effect.Wake:
			// setAlarm reads the time from the snapshot.
		default:
			tn.waiting = append(tn.waiting, waiter{effect: e})
		}
	}
	return reject
}

// leaveToClaim has a tool wait for the agent of its detached call, if it has one.
func (m *Machine) leaveToClaim(t *Task, call string) bool {
	x, detached := m.Latest.DetachedCall(call)
	if detached {
		t.claim = m.tenure.claimOf(x.Call.ID)
		t.claim.asked = append(t.claim.asked, t)
	}
	return detached
}

func (tn *tenure) rememberKeys(inputs snapshot.List[snapshot.Input]) {
	for i := range inputs.Len() {
		if input := inputs.At(i); input.Key != "" {
			if tn.priors == nil {
				tn.priors = map[string]signal.Prior{}
			}
			tn.priors[input.Key] = signal.Prior{Run: input.Run, Digest: input.Digest}
		}
	}
}

// Delta steps one piece of a model's reply. Deltas do not wait for the disk, so
// it appends their events to the given ones at once, and needs no clock. Only the
// first delta after a commit makes anything ready, which it reports.
func (m *Machine) Delta(t *Task, sig *signal.Emission, events []effect.Event) (_ []effect.Event, ready bool) {
	if !m.current(t) || t.stage != started {
		return events, false
	}
	tn, before := m.tenure, m.Latest
	next, effects := fsm.Step(before, sig)
	if m.Latest = next; m.Observe != nil {
		m.Observe(before, *sig, next, slices.Clone(effects))
	}
	for _, e := range effects {
		if _, changed := e.(effect.Changed); changed && m.uncommitted() {
			tn.waiting = append(tn.waiting, waiter{effect: e}) // a snapshot must not show what is not yet durable
		} else if event, ok := e.(effect.Event); ok {
			events = append(events, event)
		}
	}
	if !m.Durable || tn.saving {
		return events, false
	}
	tn.saving, m.ready.SetSave = true, true
	return events, true
}

// Save has the partial reply stored with the next commit, and makes one if need be.
func (m *Machine) Save() {
	if m.state == Owning {
		m.tenure.saving, m.tenure.saveDue = false, true
	}
}

// SubmitOf returns the submit that a signal is, or holds.
func SubmitOf(sig signal.Signal) (signal.Submit, bool) {
	switch sig := sig.(type) {
	case signal.Submit:
		return sig, true
	case signal.Rebase:
		return sig.Revision.Replacement, sig.Revision.Turn != ""
	default:
		return signal.Submit{}, false
	}
}

// WithSubmit returns a signal with the submit of [SubmitOf] replaced.
func WithSubmit(sig signal.Signal, submit signal.Submit) signal.Signal {
	if rebase, ok := sig.(signal.Rebase); ok {
		rebase.Revision.Replacement = submit
		return rebase
	}
	return submit
}

// WithNotes returns a command with the host's notes added, if it is a submit that
// a session wants notes from. A revision may move to a branch that has none.
func WithNotes(sig signal.Signal, s snapshot.Snapshot, read func(principal string) (string, error)) (_ signal.Signal, err error) {
	submit, ok := SubmitOf(sig)
	if _, revision := sig.(signal.Rebase); !ok || !revision && !fsm.WantsNotes(s) {
		return sig, nil
	}
	submit.NotesRead = true
	submit.Notes, err = read(submit.Principal)
	return WithSubmit(sig, submit), err
}
