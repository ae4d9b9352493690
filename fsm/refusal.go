package fsm

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/snapshot"
)

const filteredNote = "[Left out: the provider's content filter refused it.]"

// failureHistory marks in Work.Mended each trial of a request without earlier turns.
const failureHistory snapshot.FailureKind = "history"

// refused deals with a request that a content filter refused. It tries, in turn:
// the request without earlier turns that may be the cause, and the next model.
// Then it ends the run with the provider's explanation.
func (d *draft) refused(explanation string) {
	switch work := &d.run.Work; {
	case !d.rules.unifiesRefusals():
		d.settleRefused("")
	case d.suspectsHistory():
		work.Mended = work.Mended.Append(failureHistory)
		d.resume()
	case d.fallBack():
		work.Mended = snapshot.ListOf(snapshot.FailureContent)
		d.advance()
	default:
		d.settleRefused(explanation)
	}
}

// refusedReply handles a refusal that came as a reply, as modelFailed handles
// one that came as an error. The reply's calls are dropped. The rest stays on
// record, since it may explain the refusal.
func (d *draft) refusedReply(end *snapshot.Completion, blocks []snapshot.Block) {
	word := clip.Head(end.ProviderFinish, maxIDBytes)
	if d.hasFallback() || d.suspectsHistory() {
		why := cmp.Or(snapshot.Turn{Blocks: own(blocks)}.Text(), word, "the model refused")
		d.modelFailed(snapshot.Failure{Kind: snapshot.FailureContent, Message: clip.Middle(why, maxNoteBytes)})
		return
	}
	d.run.Steps++
	if blocks = slices.DeleteFunc(blocks, isCall); len(blocks) > 0 {
		d.run.Reply = d.addTurn(snapshot.Turn{
			Role: snapshot.RoleAssistant, Blocks: snapshot.ListOf(blocks...), Status: snapshot.TurnRefused, Model: d.model().Name,
		})
	}
	if word == string(snapshot.ReasonContentFilter) {
		word = "" // the reason says as much
	}
	d.settleRefused(word)
}

// settleRefused ends a run that a content filter stopped. What was refused
// leaves the context, or every later request would be refused too.
func (d *draft) settleRefused(detail string) {
	d.mend(snapshot.FailureContent)
	d.settle(snapshot.ReasonContentFilter, detail)
}

// suspectsHistory reports whether to try a refused request with fewer turns.
//
// A filter may refuse what it once accepted. That is suspected when an earlier
// run was refused too, and leaving out its input has not helped.
func (d *draft) suspectsHistory() bool {
	context, trials := d.s.Context(), d.mended(failureHistory)
	for turn := range context.Backward() {
		if turn.Role == snapshot.RoleAssistant {
			break
		}
		if turn.Depth <= d.run.Base && turn.Blocks.Len() > 0 && turn.Blocks.At(0).Text == filteredNote {
			return context.Last().Depth > d.run.Base && len(d.suspects(trials+1)) > len(d.suspects(trials))
		}
	}
	return false
}

// suspects returns a stub with no blocks for each turn that a trial leaves out.
// The first trial goes back to the start of the last exchange, and the second
// leaves out all that came before the run.
func (d *draft) suspects(trial int) (stubs []snapshot.Turn) {
	answered := false
	for turn := range d.s.Context().Backward() {
		if turn.Depth > d.run.Base {
			continue
		}
		if turn.Status == snapshot.TurnSummary {
			turn.ID, answered = d.s.Checkpoint().Boundary, true
		}
		stubs = append(stubs, snapshot.Turn{ID: turn.ID, Depth: turn.Depth})
		if answered = answered || turn.Role == snapshot.RoleAssistant; answered && turn.Role == snapshot.RoleUser && trial == 1 {
			break
		}
	}
	if !answered || trial == 0 {
		return nil
	}
	return stubs
}

// trial returns the checkpoint under which the request is on trial, if it is.
// That is put in force only by a reply, so a trial that fails loses no turn.
func (d *draft) trial() (c snapshot.Checkpoint, ok bool) {
	n := d.mended(failureHistory)
	if n == 0 {
		return c, false
	}
	c = d.s.Checkpoint()
	c.ID += "/trial" + strconv.Itoa(n)
	c.Stubs, c.Reason = c.Stubs.Append(d.suspects(n)...), snapshot.TriggerRefused
	return c, true
}

func filtered(b snapshot.Block) snapshot.Block {
	if b.Type == snapshot.BlockToolResult {
		return resultBlock(&b, result(b.Outcome, filteredNote))
	}
	return snapshot.Text(filteredNote)
}

// lastReplyDepth returns how far the provider has already accepted the context.
func lastReplyDepth(context snapshot.History) int {
	for turn := range context.Backward() {
		if turn.Role == snapshot.RoleAssistant {
			return turn.Depth
		}
	}
	return 0
}
