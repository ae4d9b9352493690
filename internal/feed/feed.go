// Package feed turns a session into events that a reader can resume anywhere.
//
// A feed queues nothing. It compares the session as it is now with the reader's
// [Cursor], and sends the difference. So a slow reader costs no more memory
// than a quick one, and catching up is the same code as following live.
package feed

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// An Event is a step from one cursor to the next. Data is a [view.Turn], a
// [view.Run] that has ended, a [view.Session], a [view.Call] that has changed, or one of
// the types below.
type Event struct {
	Name   string
	Data   any
	Cursor Cursor
}

// A Delta is a piece of the next assistant turn's text or reasoning.
type Delta struct {
	Run  string             `json:"run"`
	Type snapshot.BlockType `json:"type"`
	Text string             `json:"text"`
}

// Discard says that the deltas since the last turn came to nothing.
type Discard struct{}

// Reset says that the turns deeper than Depth have left the live branch.
type Reset struct {
	Depth int `json:"depth"`
}

// Progress is the latest word from a running call. It is not stored.
type Progress struct {
	Call string `json:"call"`
	Text string `json:"text"`
}

// A Feed follows one session for one reader, in one goroutine.
type Feed struct {
	session     *pawl.Session
	inbox       inbox
	unsubscribe func()

	at      Cursor
	send    func(Event)
	recheck bool
	running []string // the calls that the reader last saw running
	told    int64    // the session's version when the reader last heard that its run is stranded
}

// Open starts to follow a session from a cursor.
func Open(session *pawl.Session, at Cursor) *Feed {
	f := &Feed{session: session, at: at, inbox: inbox{ready: make(chan struct{}, 1), news: news{changed: true, stopped: true}}}
	f.unsubscribe = session.Subscribe(f.inbox.add)
	return f
}

// Close stops following. It does not affect the session.
func (f *Feed) Close() { f.unsubscribe() }

// Ready receives when [Feed.Next] may have something to send.
func (f *Feed) Ready() <-chan struct{} { return f.inbox.ready }

// Recheck has the next call of [Feed.Next] look at the session afresh, and stop
// waiting for it to catch up with a cursor that is ahead.
func (f *Feed) Recheck() { f.recheck = true }

// Next sends all that is new, and does not wait for more.
func (f *Feed) Next(ctx context.Context, send func(Event)) error {
	f.send = send
	news := f.inbox.take()
	for _, call := range news.calls { // first, so that the state which follows is no older
		f.emit("call_changed", view.CallOf(call))
	}
	if news.changed || f.recheck || !f.extend(news.tail) {
		snap, err := f.session.Snapshot(ctx)
		if err == nil {
			err = f.reach(ctx, snap)
		}
		if f.recheck = false; err != nil {
			return err
		}
		f.checkStranding(ctx, snap, &news)
		f.running = f.running[:0]
		for call := range snap.UnfinishedCalls() {
			if call.Stage == snapshot.StageRunning {
				f.running = append(f.running, call.ID)
			}
		}
	}
	// A snapshot can be ahead of the events, and no progress may follow a result.
	for _, progress := range news.progress {
		if slices.Contains(f.running, progress.Call) {
			f.emit("progress", progress)
		}
	}
	return nil
}

func (f *Feed) emit(name string, data any) { f.send(Event{name, data, f.at}) }

// reach brings the reader to a snapshot.
func (f *Feed) reach(ctx context.Context, snap snapshot.Snapshot) error {
	session := snap.Session()
	created := int64(session.Created)
	ahead := f.at.version > session.Version || f.at.reply.ticket > int64(session.Counters.Tickets)
	switch {
	case f.at.created != 0 && f.at.created != created || ahead && f.recheck:
		f.at = Cursor{created: created}
		f.emit("reset", Reset{})
	case ahead:
		return nil // the reader comes from a process that heard of a commit first
	}
	f.at.created, f.at.version = created, session.Version

	if arrived, err := f.history(ctx, snap); !arrived {
		return err
	}
	run, ticket := snap.Receiving()
	if ticket == 0 || int64(ticket) != f.at.reply.ticket {
		f.discard()
	}
	state := view.SessionOf(snap)
	text, err := json.Marshal(state)
	if sum := digest(text); err == nil && sum != f.at.state {
		f.at.state = sum
		f.emit("state", state)
	}
	f.follow(run, ticket, snap.Reply())
	return err
}

// history sends the turns and endings that the reader lacks, in the order that
// they came about. It reports false if the store has moved to another branch
// since the snapshot, of which the feed is about to hear.
func (f *Feed) history(ctx context.Context, snap snapshot.Snapshot) (bool, error) {
	session := snap.Session()
	next, stop := f.endings(ctx, snap)
	defer stop()
	run, err, more := next()
	sendEndings := func(due func() bool) {
		for ; more && err == nil && due(); run, err, more = next() {
			if run.ID == session.Run {
				f.discard()
			}
			f.at.runs = int64(run.Number)
			f.emit("run", view.RunOf(run))
		}
	}
	for fresh := f.at.depth == 0; ; fresh = true {
		for turn, failure := range turns(ctx, f.session, snap, int(f.at.depth)) {
			if failure != nil {
				return false, failure
			}
			if digest(turn.Parent) != f.at.head {
				break
			}
			if sendEndings(func() bool { return run.ID != turn.Run && run.Ended <= turn.At }); err != nil {
				return false, err
			}
			f.finish(turn)
			f.at.depth, f.at.head, f.at.reply = int64(turn.Depth), digest(turn.ID), position{}
			f.emit("turn", view.TurnOf(turn))
		}
		if f.at.depth == int64(session.Depth) && f.at.head == digest(session.Head) {
			sendEndings(func() bool { return true })
			return err == nil, err
		}
		if fresh {
			return false, nil
		}
		f.at.depth, f.at.head, f.at.reply = 0, 0, position{}
		f.emit("reset", Reset{})
	}
}

// endings pulls the runs that ended after the cursor, as far as the snapshot's.
func (f *Feed) endings(ctx context.Context, snap snapshot.Snapshot) (next func() (snapshot.Run, error, bool), stop func()) {
	latest, after := snap.Run(), int(f.at.runs)
	due := latest.Number > after && !latest.Phase.Active()
	last := func() (snapshot.Run, error, bool) { //nolint:unparam // it has the shape of iter.Pull2's
		ok := due
		due = false
		return latest, nil, ok
	}
	if latest.Number-1 <= after {
		return last, func() {}
	}
	stored, stop := iter.Pull2(f.session.Runs(ctx, after))
	return func() (snapshot.Run, error, bool) {
		if run, err, ok := stored(); ok && (err != nil || run.Number < latest.Number) {
			return run, err, true
		}
		stop()
		return last()
	}, stop
}

// turns iterates over a snapshot's transcript after a depth. It reads the store
// only for turns that the context lacks, or may hold as stubs.
func turns(ctx context.Context, session *pawl.Session, snap snapshot.Snapshot, after int) iter.Seq2[snapshot.Turn, error] {
	return func(yield func(snapshot.Turn, error) bool) {
		depth := snap.Session().Depth
		var recent []snapshot.Turn
		for turn := range snap.Context().Backward() {
			if turn.Depth != depth-len(recent) || turn.Depth <= max(after, snap.Checkpoint().HeadDepth) {
				break
			}
			recent = append(recent, turn)
		}
		if stored := depth - len(recent); after < stored {
			for turn, err := range session.Transcript(ctx, after) {
				if !yield(turn, err) {
					return
				}
				if turn.Depth == stored {
					break
				}
			}
		}
		for _, turn := range slices.Backward(recent) {
			if !yield(turn, nil) {
				return
			}
		}
	}
}

// After returns the cursor of a reader who has the turns up to a depth, and the
// endings of the runs before the next turn's.
func After(ctx context.Context, session *pawl.Session, depth int) (Cursor, error) {
	snap, err := session.Snapshot(ctx)
	if err != nil || depth == 0 {
		return Cursor{}, err
	}
	record, run := snap.Session(), snap.Run()
	at := Cursor{created: int64(record.Created), depth: int64(record.Depth), head: digest(record.Head)}
	for turn, err := range turns(ctx, session, snap, depth) {
		if err != nil {
			return at, err
		}
		at.depth, at.head = int64(depth), digest(turn.Parent)
		if turn.Run != run.ID {
			// A turn that was seeded or forked has no run here, and comes before all that do.
			result, err := session.Run(turn.Run).Result(ctx)
			if errors.Is(err, store.ErrUnavailable) {
				return at, err
			}
			run = result.Run
		}
		break
	}
	at.runs = int64(max(run.Number-1, 0))
	return at, nil
}
