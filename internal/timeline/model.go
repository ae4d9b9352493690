package timeline

import (
	"cmp"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A journal records that a model call was asked for, but not that it began. A process
// that only records commands, such as pawl deny, asks for calls and leaves them to the
// next owner. So a call counts as made if any of its answer is on record, or else if the
// process that asked for it was working on the run or stayed with it.

// An ask is a model call or a summary that has been asked for.
type ask struct {
	*entry
	ticket   snapshot.Ticket
	commitID string
	answered bool // at least in part
	working  bool // it was asked for in a step that only the run's agent takes
}

func (b *Builder) beginAsk(s *Step) {
	id := s.Snapshot.Run().ID
	for _, e := range s.Effects {
		switch e := e.(type) {
		case effect.InvokeModel:
			b.asked = &ask{entry: b.begin(kindModel, id, e.Request.Model.Name), ticket: e.Ticket}
			if r := b.runs[id]; r != nil && r.whole {
				r.requests++
				b.asked.Request = r.requests
			}
		case effect.Compact:
			b.asked = &ask{entry: b.begin(kindSummary, id, e.Model.Name), ticket: e.Ticket}
		default:
			continue
		}
		b.asked.commitID = s.CommitID
		switch s.Signal.(type) {
		case signal.StreamEnd, signal.Fault, signal.ToolSettled, signal.Compacted, signal.Checked, signal.Tick, signal.Recover:
			b.asked.working = id == b.before.Run().ID // the next run may be another agent's
		}
	}
}

func (b *Builder) endAsk(s *Step, facts *snapshot.Facts) {
	a := b.asked
	if a == nil {
		return
	}
	if _, ok := s.Signal.(signal.Emission); ok {
		a.answered = true
	}
	if a.ticket == s.Snapshot.Run().Work.Ticket {
		return
	}
	b.asked = nil
	b.blocks(a.entry, "Reply", b.before.Reply().Blocks())
	recovery, recovered := s.Signal.(signal.Recover)
	left := recovered || !journal.SameWriter(a.commitID, s.CommitID)
	switch sig := s.Signal.(type) {
	case signal.StreamEnd:
		b.endReply(a, &sig, s.Effects)
		b.charge(a, sig.Completion.Usage, facts)
	case signal.Compacted:
		b.end(a.entry, succeeded, "done")
		b.field(a.entry, "Summary", sig.Summary)
		b.charge(a, sig.Usage, facts)
	case signal.Fault:
		b.fail(a, sig.Failure)
		b.charge(a, sig.Usage, facts)
	default:
		// Work begins only once the commit that asks for it is stored.
		sameCommit := s.Commit == b.data.Steps[a.From].Commit
		switch {
		case !a.answered && (sameCommit || recovery.Unbegun || left && !a.working):
			b.wait(a, b.now(), "Waited for a process to take the run")
			b.end(a.entry, succeeded, "")
		case left:
			b.end(a.entry, failed, "cut short")
			b.field(a.entry, "Error", "Its process stopped before the reply was complete.")
		default:
			b.end(a.entry, stopped, "called off")
		}
	}
}

func (b *Builder) endReply(a *ask, sig *signal.StreamEnd, effects []effect.Effect) {
	switch review := &sig.Review; {
	case review.Problem != "":
		b.end(a.entry, stopped, "refused")
	case review.Feedback != "":
		b.end(a.entry, stopped, "sent back")
	default:
		for _, e := range effects {
			// A reply that a hook has replaced is discarded too, and has not failed.
			if e, ok := e.(effect.ReplyDiscarded); ok && (e.Ticket != a.ticket || review.Replacement().Len() == 0) {
				b.fail(a, e.Failure)
			}
		}
		b.end(a.entry, succeeded, string(cmp.Or(sig.Completion.Finish, "done")))
	}
}

func (b *Builder) fail(a *ask, failure snapshot.Failure) {
	b.end(a.entry, failed, "failed")
	b.field(a.entry, "Error", joined(string(failure.Kind), failure.Error()))
}

// charge gives a call the usage that was reported for it, and what that added to its run's cost.
func (b *Builder) charge(a *ask, usage snapshot.Usage, facts *snapshot.Facts) {
	was := b.before.Run()
	for run := range facts.Runs.All() {
		if run.ID == was.ID && run.Usage.Cost.Known() && usage.Input.Known() && usage.Output.Known() && !usage.Cost.Known() {
			usage.Cost = snapshot.Figure{Value: run.Usage.Cost.Value - was.Usage.Cost.Value, Provenance: snapshot.Computed}
			usage.Currency = run.Usage.Currency
		}
	}
	a.Usage = usageOf(usage)
}

// leaveAsk deals with a call that is still open after the last step.
func (b *Builder) leaveAsk() {
	if a := b.asked; a != nil && !a.answered && !a.working {
		b.wait(a, len(b.data.Steps), "Waiting for a process or the model")
	}
}

// wait turns a call into a wait, which lasts until a step.
func (b *Builder) wait(a *ask, until int, title string) {
	a.Kind, a.Title, a.Request = kindWait, b.text(title), 0
	b.field(a.entry, "Why", "A model call was due, and nothing on record shows that it began. It is not counted.")
	for i := a.From; i < until; i++ {
		b.data.Steps[i].Phase = "waiting"
	}
}
