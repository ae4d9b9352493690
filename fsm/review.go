package fsm

import (
	"fmt"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// turnedDown deals with a reply that the host has refused or sent back, and reports
// whether it has. Such a reply is in no turn, and none of its calls is taken up.
func (d *draft) turnedDown(review *signal.Review) bool {
	if review.Problem == "" && review.Feedback == "" {
		return false
	}
	work, feedback := &d.run.Work, clip.Middle(review.Feedback, maxNoteBytes)
	d.discard(snapshot.Failure{Kind: snapshot.FailurePermanent, Message: "a hook did not accept the reply"})
	d.run.Steps++
	switch limit := or(d.input.Config.Limits.SendBacks, defaultSendBacks); {
	case review.Problem != "":
		d.refuse(review.Problem)
	case work.SentBack >= limit:
		d.refuse(fmt.Sprintf("%d replies in a row were not accepted, the last because: %s", limit+1, feedback))
	default:
		*work = snapshot.Work{Model: work.Model, Repairs: work.Repairs, SentBack: work.SentBack + 1}
		text := "Your last reply was not accepted, and none of its calls was made. " + feedback
		if draft := d.s.Reply().Text(); !blank(draft) { // a withheld one was never emitted
			text += "\n\nYou had written:\n\n" + clip.Middle(draft, maxNoteBytes)
		}
		if d.spent() == "" {
			d.tell(text)
		}
		d.proceed(false)
	}
	return true
}

// publishInstead has subscribers forget the deltas of a reply, and gives them its rewritten text.
func (d *draft) publishInstead(blocks []snapshot.Block) {
	d.discard(snapshot.Failure{Kind: snapshot.FailurePermanent, Message: "a hook rewrote the reply"})
	d.run.Work.Ticket = d.ticket()
	offset := 0
	for i := range blocks {
		if offset += 1 + len(blocks[i].Text); blocks[i].Type == snapshot.BlockText && blocks[i].Text != "" {
			d.do(effect.TextDelta{Run: d.run.ID, Ticket: d.run.Work.Ticket, Index: i, Offset: offset, Text: blocks[i].Text})
		}
	}
}

// ApplyReview is for a host that has withheld a reply until its review. It returns the
// blocks to emit now, and the review to send after them. Neither contains anything that
// the review removed.
func ApplyReview(reply snapshot.Reply, review signal.Review) ([]snapshot.Block, signal.Review) {
	blocks := review.Replacement().Slice()
	switch review.Blocks = nil; {
	case review.Problem != "" || review.Feedback != "":
		return nil, review
	case len(blocks) > 0:
		return blocks, review
	default:
		return reply.Blocks(), review
	}
}
