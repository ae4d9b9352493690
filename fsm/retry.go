package fsm

import (
	"cmp"
	"hash/fnv"
	"strconv"
	"strings"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func (d *draft) fault(sig *signal.Fault) {
	failure := sig.Failure
	failure.Message = clip.Middle(cmp.Or(failure.Message, "the model call failed"), maxNoteBytes)
	switch {
	case d.awaits(sig.Ticket, snapshot.Invoking):
		d.advanceRun(sig.At)
		d.chargeAttempt(sig.Usage)
		d.modelFailed(failure)
	case d.awaits(sig.Ticket, snapshot.Compacting):
		d.advanceRun(sig.At)
		d.charge(sig.Usage, d.summariser().Prices)
		d.summaryFailed(failure)
	}
}

// discard gives up the model call in progress, and its partial reply.
func (d *draft) discard(why snapshot.Failure) {
	d.do(effect.ReplyDiscarded{Run: d.run.ID, Ticket: d.run.Work.Ticket, Failure: why})
	d.run.Work.Ticket = 0
}

// modelFailed tries, in turn: mending what was refused, the same model again,
// and the next model.
func (d *draft) modelFailed(f snapshot.Failure) {
	d.discard(f)
	work := &d.run.Work
	fresh := d.mended(f.Kind) == 0
	switch {
	case f.Kind == snapshot.FailureOverflow && d.input.Config.Compaction.Enabled && (fresh || d.mayCompactAgain()):
		work.Mended, work.Retries = work.Mended.Append(f.Kind), 0
		d.compact(snapshot.TriggerOverflow)
	case f.Kind == snapshot.FailureContent:
		d.refused(f.Message)
	case fresh && d.mend(f.Kind):
		work.Mended = work.Mended.Append(f.Kind)
		d.resume()
	case d.backOff(f):
	case d.fallBack():
		d.advance()
	case f.Kind == snapshot.FailureOverflow:
		d.giveUp(errorOf(snapshot.ContextOverflow, f))
	default:
		d.giveUp(errorOf(snapshot.ModelFailed, f))
	}
}

// giveUp faults a run that no model has answered. What an earlier model's filter
// refused leaves the context, so that the next run does not need the fallback.
func (d *draft) giveUp(err snapshot.Error) {
	if d.mended(snapshot.FailureContent) > 0 {
		d.mend(snapshot.FailureContent)
	}
	d.unload()
	d.fail(err)
}

// mended returns how often the model call has had another try for a kind of failure.
func (d *draft) mended(kind snapshot.FailureKind) (n int) {
	for other := range d.run.Work.Mended.All() {
		if other == kind {
			n++
		}
	}
	return n
}

func (d *draft) summaryFailed(f snapshot.Failure) {
	d.run.Work.Ticket = 0
	switch {
	case d.backOff(f):
	case f.Kind == snapshot.FailureContent:
		// These turns would be refused for ever, and the session with them.
		const note = "[Later turns were left out: the provider's content filter refused to summarise them.]"
		d.useSummary(strings.TrimSpace(d.s.Checkpoint().Summary+"\n"+note), d.notes())
	case !d.input.Config.Compaction.ByHost && d.input.Config.Compaction.Model.Name == "" && d.fallBack():
		d.summarise()
	default:
		d.fail(errorOf(snapshot.CompactionFailed, f))
	}
}

func errorOf(kind snapshot.ErrorKind, f snapshot.Failure) snapshot.Error {
	return snapshot.Error{Kind: kind, Message: f.Error(), Status: f.Status, RequestID: f.RequestID}
}

// backOff schedules another try, if the failure and the config allow one.
func (d *draft) backOff(f snapshot.Failure) bool {
	work, retry := &d.run.Work, d.input.Config.Retry
	if f.Kind != snapshot.FailureTransient || work.Retries >= retry.Max || f.RetryAfter > maxRetryAfter {
		return false
	}
	ceiling := or(retry.MaxDelay, defaultMaxDelay)
	delay := min(or(retry.Delay, defaultDelay), ceiling)
	for n := 0; n < work.Retries && delay < ceiling; n++ {
		delay += min(delay, ceiling-delay)
	}
	work.Retries++
	work.RetryAt = d.session.Now.Add(max(d.jitter(delay), f.RetryAfter))
	return true
}

// jitter returns between half and all of delay. It is derived from the run and
// its latest ticket, so runs that fail together do not retry together.
func (d *draft) jitter(delay time.Duration) time.Duration {
	h := fnv.New32a()
	_, _ = h.Write([]byte(d.session.ID + "/" + d.run.ID + "/" + strconv.FormatInt(int64(d.session.Counters.Tickets), 10)))
	return delay - delay/2/1024*time.Duration(h.Sum32()%1024)
}

// fallBack moves the rest of the run to the next model, if there is one.
func (d *draft) fallBack() bool {
	if !d.hasFallback() {
		return false
	}
	work, refused := &d.run.Work, d.mended(snapshot.FailureContent) > 0
	work.Model, work.Retries, work.Mended = work.Model+1, 0, snapshot.List[snapshot.FailureKind]{}
	work.Plan = snapshot.List[snapshot.Plan]{}
	if refused {
		work.Mended = snapshot.ListOf(snapshot.FailureContent) // for giveUp
	}
	d.session.Counters.Rebound = d.session.Depth
	return true
}

func (d *draft) hasFallback() bool { return d.run.Work.Model < d.input.Config.Fallbacks.Len() }
