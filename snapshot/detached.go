package snapshot

import (
	"iter"
	"slices"
	"strings"
)

// Detached is the record of a call that has left its round. The model was given a
// receipt as the call's result, and is told the outcome in a later input.
type Detached struct {
	Call  Call `json:"call,omitzero"`  // as it really goes on; its Index is -1
	Tool  Tool `json:"tool,omitzero"`  // as the model was shown it
	Depth int  `json:"depth,omitzero"` // of the reply that made the call

	// Origin is as much of the input of the call's run as still governs the call and
	// its outcome: the config and the caller.
	Origin Input `json:"origin,omitzero"`

	Usage Usage `json:"usage,omitzero"` // of its sub-agents, which is in no run's

	Outcome  string   `json:"outcome,omitzero"` // the run id of the input that tells the outcome, once there is one
	Delivery Delivery `json:"delivery,omitzero"`

	// These are Step's own notes.
	Error      Error `json:"error,omitzero"` // with which the outcome's run faults
	Recoveries int   `json:"recoveries,omitzero"`
	Remembered bool  `json:"remembered,omitzero"` // it was denied, and no person has said anything since
}

// Delivery says what became of a detached call's outcome. It is empty until that is known.
type Delivery string

// The deliveries.
const (
	Delivered Delivery = "delivered" // it is in a turn
	Dropped   Delivery = "dropped"   // the model will never be told, as after a revision
)

// later is what a session has beyond its run. Most steps leave it alone.
type later struct {
	waiting, scheduled *queue

	detached []*Detached // oldest first
	steps    []*CallStep // of the calls that are unfinished; see Steps
}

// Detached iterates over the detached calls that still count, oldest first: those that
// are unfinished, whose outcome waits, or that were denied since a person's last input.
func (s Snapshot) Detached() iter.Seq[Detached] { return values(s.read().later.detached) }

// DetachedCall returns the one of [Snapshot.Detached] that has an id, or that has a
// step or a sub-agent's call with that id.
func (s Snapshot) DetachedCall(id string) (Detached, bool) {
	if found := s.read().later.find(id); found != nil {
		return *found, true
	}
	return Detached{}, false
}

func (l *later) find(id string) *Detached {
	for _, detached := range l.detached {
		if detached.Call.ID == rootOf(id) {
			return detached
		}
	}
	return nil
}

// rootOf returns "c1" for "c1", for its step "c1:charge" and for its sub-agent's "c1.c3".
func rootOf(id string) string {
	if i := strings.IndexAny(id, ":."); i >= 0 {
		return id[:i]
	}
	return id
}

// applyLater takes in detached calls and steps, and lets go of those that count no more.
func (r *records) applyLater(f *Facts) {
	if f.Detached.Len()+f.Steps.Len()+len(r.later.steps) == 0 {
		return
	}
	l := *r.later
	l.detached = merged(l.detached, f.Detached.values(), func(d *Detached) string { return d.Call.ID })
	l.detached = slices.DeleteFunc(l.detached, func(d *Detached) bool { return d.Delivery != "" && !d.Remembered })

	unfinished := map[string]bool{}
	for call := range r.calls.each {
		unfinished[call.ID] = call.Stage != StageDone
	}
	for _, detached := range l.detached {
		unfinished[detached.Call.ID] = detached.Call.Stage != StageDone
	}
	l.steps = merged(l.steps, f.Steps.values(), func(s *CallStep) string { return s.Call.ID })
	l.steps = slices.DeleteFunc(l.steps, func(s *CallStep) bool { return !unfinished[rootOf(s.Call.ID)] })
	slices.SortStableFunc(l.steps, func(a, b *CallStep) int { return strings.Compare(rootOf(a.Call.ID), rootOf(b.Call.ID)) })
	r.later = &l
}

// merged returns a copy of records in which each changed one has replaced the one
// with its id, or else comes last.
func merged[T any](records []*T, changed []T, id func(*T) string) []*T {
	records = slices.Clone(records)
	for i := range changed {
		record := &changed[i]
		if at := slices.IndexFunc(records, func(old *T) bool { return id(old) == id(record) }); at >= 0 {
			records[at] = record
		} else {
			records = append(records, record)
		}
	}
	return records
}
