// Package follow keeps up with a session that another process owns. A follower
// steps the signals in the journal, and Step is pure, so its subscribers get the
// same events as the owner's. It has no goroutine, lock or I/O.
package follow

import (
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A View is what one process knows of a session. While the process owns the
// session, its owner.Machine keeps the view instead.
type View struct {
	Committed snapshot.Snapshot // as of commit Seq
	Seq       int64

	// Latest is ahead of Committed by what is not stored yet: for a follower, the
	// deltas that it has heard of.
	Latest snapshot.Snapshot
}

// Commit steps the next commit, under the rules that it names, and returns its
// events. It reports false if it cannot, because commits before it are gone or its
// rules are too new. The session must then be opened from its records.
func (v *View) Commit(seq int64, body journal.Body) (events []effect.Event, ok bool) {
	if seq != v.Seq+1 || body.Rules < 1 || body.Rules > fsm.Rules {
		return nil, false
	}
	v.Seq = seq
	for _, step := range body.Steps {
		next, effects := fsm.StepUnder(body.Rules, v.Committed, step.Signal)
		v.Committed = next
		if _, delta := step.Signal.(signal.Emission); delta {
			events = v.show(events, next.Reply())
		} else {
			events, v.Latest = appendEvents(events, effects), WithReply(next, v.Latest)
		}
	}
	return events, true
}

// Agrees reports whether the view is past a stored head, or is as the head says.
// It is not if the session was restored from another copy.
func (v *View) Agrees(head journal.Head) bool {
	ours, stored := v.Committed.Session(), &head.Session
	return v.Seq > head.Seq || ours.Now == stored.Now && ours.Version == stored.Version && ours.Head == stored.Head && ours.Run == stored.Run
}

// A Notice is how an owner tells followers what the journal does not have yet.
// Losing one does no harm, except to progress, which is never stored.
type Notice struct {
	Mail   bool             `json:"mail,omitzero"` // this one is for the owner: there is mail
	Seq    int64            `json:"seq,omitzero"`
	Ticket snapshot.Ticket  `json:"ticket,omitzero"`
	From   int              `json:"from,omitzero"` // the reply's offset before Deltas
	Deltas []snapshot.Delta `json:"deltas,omitzero"`

	Progress []effect.ToolProgress `json:"progress,omitzero"`
}

// Sent is how much of a reply an owner's notices have covered.
type Sent struct {
	seq    int64
	offset int
}

// Notice returns what an owner's view has gained since the last notice. After
// each commit it starts again from there, so a follower that missed one can join in.
func (v *View) Notice(sent *Sent) Notice {
	n := Notice{Seq: v.Seq, Ticket: receiving(v.Committed), From: v.Committed.Reply().Offset()}
	if n.Ticket != 0 && n.Ticket == receiving(v.Latest) {
		if sent.seq == v.Seq {
			n.From = max(n.From, sent.offset)
		}
		n.Deltas, *sent = v.Latest.Reply().Since(n.From), Sent{v.Seq, v.Latest.Reply().Offset()}
	}
	return n
}

// Hear takes in a notice, once the view has its commit, and returns the events.
func (v *View) Hear(n Notice) (events []effect.Event) {
	for _, progress := range n.Progress {
		for call := range v.Committed.Calls() {
			if call.ID == progress.Call && call.Stage == snapshot.StageRunning {
				events = append(events, progress)
			}
		}
	}
	for _, base := range [...]snapshot.Snapshot{v.Latest, v.Committed} {
		if n.Ticket != 0 && receiving(base) == n.Ticket && base.Reply().Offset() == n.From {
			return v.show(events, fold(base, n.Deltas).Reply())
		}
	}
	return events
}

// show adds the events for the part of a reply that subscribers have not seen.
func (v *View) show(events []effect.Event, reply snapshot.Reply) []effect.Event {
	for _, delta := range reply.Since(v.Latest.Reply().Offset()) {
		next, effects := fsm.Step(v.Latest, signal.Emission{Ticket: receiving(v.Latest), Delta: delta})
		events, v.Latest = appendEvents(events, effects), next
	}
	return events
}

// WithReply returns s with as much of its partial reply as streamed has, if both
// are receiving the same reply.
func WithReply(s, streamed snapshot.Snapshot) snapshot.Snapshot {
	if receiving(s) != receiving(streamed) {
		return s
	}
	return fold(s, streamed.Reply().Since(s.Reply().Offset()))
}

func fold(s snapshot.Snapshot, deltas []snapshot.Delta) snapshot.Snapshot {
	for _, delta := range deltas {
		s = s.Fold(delta)
	}
	return s
}

func receiving(s snapshot.Snapshot) snapshot.Ticket {
	_, ticket := s.Receiving()
	return ticket
}

func appendEvents(events []effect.Event, effects []effect.Effect) []effect.Event {
	for _, e := range effects {
		if event, ok := e.(effect.Event); ok {
			events = append(events, event)
		}
	}
	return events
}
