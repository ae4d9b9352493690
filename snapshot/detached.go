package snapshot

import (
	"iter"
	"slices"
	"strings"
)

// Detached is the record of a call that has left its round. The model was given a
// receipt as the call's result, and is told the outcome in a later input.
type Detached struct {
	// Call is the call as it goes on outside its round. Its Index is -1.
	Call Call `json:"call,omitzero"`

	// Tool is the tool as the model was shown it.
	Tool Tool `json:"tool,omitzero"`

	// Depth is the depth of the reply that made the call.
	Depth int `json:"depth,omitzero"`

	// Origin keeps the config and the caller from the input of the call's run, since they
	// still govern the call and its outcome.
	Origin Input `json:"origin,omitzero"`

	// Usage is what the call's sub-agents have spent. No run's usage includes it.
	Usage Usage `json:"usage,omitzero"`

	// Outcome is the run id of the input that tells the model the outcome, once there is
	// one.
	Outcome string `json:"outcome,omitzero"`

	Delivery Delivery `json:"delivery,omitzero"`

	// Error is the error with which the outcome's run faults. Like Recoveries and
	// Remembered, it is Step's own note, which hosts have no need to read.
	Error Error `json:"error,omitzero"`

	// Recoveries counts the call's recoveries in a row, with no progress between them.
	Recoveries int `json:"recoveries,omitzero"`

	// Remembered says that the call was denied, and that no person has said anything since.
	Remembered bool `json:"remembered,omitzero"`
}

// Delivery says what became of a detached call's outcome. It is empty until that is known.
type Delivery string

// The deliveries.
const (
	// Delivered means that the outcome is in a turn.
	Delivered Delivery = "delivered"

	// Dropped means that the model will never be told the outcome, as after a revision.
	Dropped Delivery = "dropped"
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

// DetachedCall finds a call among [Snapshot.Detached] by its own id, or by the id of
// one of its steps or of its sub-agent's calls.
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
