// Package runview is a session as every front end shows it, and what every front end does
// to it. A [View] turns a feed into events that each come once and in order, whether they are
// live or history. An adapter only renames them for its protocol.
package runview

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/feed"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// A View follows one run, or all of a session's. It is not safe for concurrent use.
type View struct {
	only string // the run, unless it follows all
	emit func(run string, e Event)
	done bool

	had   string // the client has all up to the turn with this call
	calls map[string]*call
	held  bool // Held has been said, and nothing has happened since

	latest *view.Session
}

// A call is what the client has been told of one.
type call struct {
	Call
	asked             view.Call
	responded         bool // the client thinks that it has answered that
	started, finished bool
}

// Had is a call that a client has from an earlier stream of the same run.
type Had struct {
	Call      string
	Asked     string // the id that it was last asked to decide
	Responded bool
	Finished  bool
}

// All returns a view of all the runs that a feed brings.
func All(emit func(run string, e Event)) *View { return &View{emit: emit, calls: map[string]*call{}} }

// Of returns a view of one run, which is done once that is over, gone or held. It leaves
// out all that came up to the last of the calls that the client has had.
func Of(run string, had []Had, emit func(Event)) *View {
	v := All(func(_ string, e Event) { emit(e) })
	v.only = run
	for _, h := range had {
		v.had, v.calls[h.Call] = h.Call, &call{Call: Call{ID: h.Call}, asked: view.Call{ID: h.Asked}, responded: h.Responded, finished: h.Finished}
	}
	return v
}

// Done reports whether a view of one run has nothing more to say.
func (v *View) Done() bool { return v.done }

func (v *View) follows(run string) bool { return v.only == "" || v.only == run }

func (v *View) say(run string, e Event) {
	v.emit(run, e)
	switch e.(type) {
	case Held, End, Gone:
		v.done = v.only != ""
	}
	_, v.held = e.(Held)
}

// Take emits what one of a feed's events calls for.
func (v *View) Take(event feed.Event) {
	if v.done {
		return
	}
	switch e := event.Data.(type) {
	case feed.Delta:
		if v.follows(e.Run) && v.had == "" {
			v.say(e.Run, Delta{e.Type, e.Text})
		}
	case feed.Discard:
		v.say(v.only, Discard{})
	case feed.Progress:
		if id := rootOf(e.Call); v.calls[id] != nil && !v.calls[id].finished {
			v.emit(v.only, Progress{id, e.Text})
		}
	case feed.Stranded:
		v.say(e.Run, Gone{Stranded})
	case feed.Reset:
		clear(v.calls)
		v.say(v.only, Gone{Revised})
	case view.Turn:
		if v.follows(e.Run) {
			v.turn(&e)
		}
	case view.Run:
		if v.follows(e.ID) {
			v.say(e.ID, End{e})
		}
	case view.Session:
		v.latest = &e
		v.state(&e)
	}
}

// rootOf returns the id of the call that a step or a sub-agent's call is part of.
func rootOf(id string) string { return snapshot.Call{ID: id}.RootID() }

func (v *View) turn(turn *view.Turn) {
	if v.had != "" {
		for _, block := range turn.Blocks {
			if c := v.calls[block.ID]; c != nil && block.Type == snapshot.BlockToolCall {
				if c.Call = (Call{block.ID, block.Name, *block.Arguments}); block.ID == v.had {
					v.had = ""
				}
			}
		}
		return
	}
	for _, block := range turn.Blocks {
		switch {
		case block.Type == snapshot.BlockToolCall:
			v.calls[block.ID] = &call{Call: Call{block.ID, block.Name, *block.Arguments}}
			v.say(turn.Run, v.calls[block.ID].Call)
		case block.Type == snapshot.BlockToolResult:
			v.result(turn.Run, block.ID, block.Outcome, *block.Text)
		case turn.Status == snapshot.TurnRuntime && block.ID != "" && block.Text != nil:
			_, text, _ := strings.Cut(*block.Text, "\n") // the first line only names the call
			v.say(turn.Run, Outcome{block.ID, block.Name, cmp.Or(block.Outcome, snapshot.OutcomeSuccess), text})
			return
		}
	}
	switch turn.Role {
	case snapshot.RoleUser:
		v.say(turn.Run, Input{*turn})
	case snapshot.RoleAssistant:
		v.say(turn.Run, Reply{*turn})
	default:
	}
}

func (v *View) result(run, id string, outcome snapshot.Outcome, text string) {
	if c := v.calls[id]; c != nil && !c.finished {
		c.finished = true
		v.say(run, Result{c.Call, c.asked.ID, outcome, text})
	}
}

func (v *View) state(s *view.Session) {
	if !v.follows(s.Run) {
		if !isToCome(s, v.only) {
			v.say(v.only, Gone{Withdrawn})
		}
		return
	}
	for _, now := range s.Calls {
		switch c := v.calls[now.ID]; {
		case now.Stage == snapshot.StageDone:
			v.result(s.Run, now.ID, now.Outcome, now.Result)
		case now.Stage == snapshot.StageRunning && c != nil && !c.started:
			c.started = true
			v.say(s.Run, Started{now.ID})
		}
	}
	shown, waits := map[string]bool{}, false
	for _, pending := range s.Pending {
		id := rootOf(pending.ID)
		c := v.calls[id]
		if c == nil && v.only == "" { // a detached call from before the view began
			c = &call{Call: Call{ID: id}, finished: true}
			v.calls[id] = c
		}
		if c == nil || shown[id] {
			continue
		}
		if shown[id], waits = true, waits || !c.finished; !c.shows(&pending) {
			c.asked, c.responded = pending, false
			v.say(s.Run, Ask{id, pending, c.finished})
		}
	}
	if s.Held && (waits || v.only != "") && !v.held {
		v.say(s.Run, Held{})
	}
}

// isToCome reports whether a run waits for its turn, its time or the end of its call.
func isToCome(s *view.Session, run string) bool {
	return slices.Contains(s.Waiting, run) ||
		slices.ContainsFunc(s.Scheduled, func(input view.Scheduled) bool { return input.Run == run }) ||
		slices.ContainsFunc(s.Detached, func(call view.Call) bool { return fsm.OutcomePrefix+call.ID == run })
}

// shows reports whether the client shows this very hold, and has not answered it.
func (c *call) shows(pending *view.Call) bool {
	was := &c.asked
	return was.ID == pending.ID && !c.responded && (was.Kind == "" || was.Kind == pending.Kind && was.Expires.Equal(pending.Expires))
}

// Start returns the cursor from which a feed has all of a run, which need not have begun.
// One that a revision has dropped is stale.
func Start(ctx context.Context, session *pawl.Session, run string) (feed.Cursor, error) {
	base, err := baseOf(ctx, session, run)
	if err != nil {
		return feed.Cursor{}, err
	}
	return feed.After(ctx, session, base)
}

// LastInput is [Start] for only the part of a run from the last turn that a user wrote.
func LastInput(ctx context.Context, session *pawl.Session, run string) (feed.Cursor, error) {
	base, err := baseOf(ctx, session, run)
	if err != nil {
		return feed.Cursor{}, err
	}
	for turn, err := range session.Transcript(ctx, base) {
		if err != nil {
			return feed.Cursor{}, err
		}
		if turn.Run != run {
			break
		}
		if turn.Role == snapshot.RoleUser && turn.Status != snapshot.TurnRuntime {
			base = turn.Depth - 1
		}
	}
	return feed.After(ctx, session, base)
}

// baseOf returns the depth after which a run's turns come.
func baseOf(ctx context.Context, session *pawl.Session, run string) (int, error) {
	snap, err := session.Snapshot(ctx)
	if err != nil {
		return 0, err
	}
	result := pawl.Result{Run: snap.Run()}
	if result.Run.ID != run {
		if result, err = session.Run(run).Result(ctx); err != nil {
			return 0, err
		}
	}
	if result.Run.Invalidated != 0 {
		return 0, effect.Reject{Code: effect.Stale, Message: "a revision has replaced this part of the conversation; read it again"}
	}
	if result.Run.Phase == snapshot.Idle { // it will start after all that the snapshot has
		return snap.Session().Depth, nil
	}
	return result.Run.Base, nil
}

// History emits all that a session's live branch holds now.
func History(ctx context.Context, session *pawl.Session, emit func(run string, e Event)) error {
	_, err := All(emit).CatchUp(ctx, session)
	return err
}
