// Package changes derives durable events from the facts in a session's commits,
// and keeps the cursors of those who read them. Nothing here calls Step.
package changes

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Change is what one commit did to a session.
type Change struct {
	Seq     int64
	Digest  string // of all steps so far
	Session snapshot.Session
	Turns   []snapshot.Turn
	Events  []effect.Event
}

// Empty reports whether the commit has nothing to tell, as when it only saves
// part of a reply.
func (c *Change) Empty() bool { return len(c.Turns)+len(c.Events) == 0 }

// Changes iterates once over a session's commits after a Seq and through
// another. After zero it starts at the floor. Otherwise, if a commit is gone,
// it fails as effect.Expired.
func Changes(ctx context.Context, j journal.Journal, after, through int64) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		if after >= through {
			return
		}
		d := j.Decoder()
		for commit, err := range j.Commits(ctx, after) {
			var change Change
			if err == nil && after != 0 && commit.Seq != after+1 {
				err = expired(j.Ref, "retention has dropped what followed it")
			}
			if err == nil {
				change, err = derive(ctx, j, d, commit)
			}
			if after = commit.Seq; !yield(change, err) || err != nil || after >= through {
				return
			}
		}
	}
}

func expired(ref store.Ref, why string) error {
	return effect.Reject{Code: effect.Expired, Message: "the cursor of session " + ref.Name + " has expired: " + why + "; read the session again"}
}

func derive(ctx context.Context, j journal.Journal, d *journal.Decoder, commit store.Commit) (Change, error) {
	c := Change{Seq: commit.Seq}
	var ended []snapshot.Run
	for _, r := range commit.Records {
		if r.Seq = commit.Seq; r.Value == nil {
			continue
		}
		var err error
		switch r.Key[:strings.IndexByte(r.Key, '/')+1] {
		case journal.KeyTurn:
			err = with(ctx, d, r, func(turn snapshot.Turn) { c.Turns = append(c.Turns, turn) })
		case journal.KeyInput:
			err = with(ctx, d, r, c.input)
		case journal.KeyCall:
			err = with(ctx, d, r, c.call)
		case journal.KeyDetached, journal.KeyStep:
			err = with(ctx, d, r, c.outer)
		case journal.KeyCheckpoint:
			err = with(ctx, d, r, c.checkpoint)
		case journal.KeyRun:
			err = with(ctx, d, r, func(run snapshot.Run) {
				if !run.Phase.Active() {
					ended = append(ended, run)
				}
			})
		default:
			if r.Key == journal.KeyHead {
				err = with(ctx, d, r, func(head journal.Head) { c.Session, c.Digest = head.Session, head.Digest })
			}
		}
		if err != nil {
			return Change{}, err
		}
	}
	slices.SortFunc(ended, func(a, b snapshot.Run) int { return cmp.Compare(a.Number, b.Number) })
	for _, run := range ended {
		if err := c.ending(ctx, j, run); err != nil {
			return Change{}, err
		}
	}
	return c, nil
}

func with[T any](ctx context.Context, d *journal.Decoder, r store.Record, use func(T)) error {
	var v T
	err := d.Record(ctx, r, &v)
	if err == nil {
		use(v)
	}
	return err
}

func (c *Change) add(e effect.Event) { c.Events = append(c.Events, e) }

// input reads no more of an input's record than it needs, and so not its config.
func (c *Change) input(in struct {
	Run   string              `json:"run"`
	State snapshot.InputState `json:"state"`
	Into  string              `json:"into"`
},
) {
	if in.State == snapshot.InputAbsorbed || in.State == snapshot.InputWithdrawn {
		c.add(effect.InputEnded{Run: in.Run, State: in.State, Into: in.Into})
	}
}

func (c *Change) call(call snapshot.Call) {
	switch {
	case onlyProgress(&call):
	case call.Stage == snapshot.StageRunning:
		c.add(effect.ToolStarted{Call: call})
	case call.Stage == snapshot.StageDone:
		c.add(effect.ToolFinished{Call: call})
	default:
		c.held(&call)
	}
}

// outer reads only the call of a detached call's record, or of a step's.
func (c *Change) outer(record struct {
	Call snapshot.Call `json:"call"`
},
) {
	if !onlyProgress(&record.Call) {
		c.add(effect.CallChanged{Call: record.Call})
		c.held(&record.Call)
	}
}

// onlyProgress reports whether a call started in an earlier commit, and this one has its
// sub-agent's progress.
func onlyProgress(call *snapshot.Call) bool {
	return call.Stage == snapshot.StageRunning && call.Child.Reported == call.Ticket && call.Ticket != 0
}

// held tells of a call, or of those of its sub-agent, that a person has to decide.
func (c *Change) held(call *snapshot.Call) {
	if call.Stage != snapshot.StageHeld {
		return
	}
	for _, held := range append(call.Child.Held.Slice(), *call) {
		if held.Hold.State == snapshot.HoldPending && held.Hold.Kind.ForPerson() {
			c.add(effect.Held{Call: held})
		}
	}
}

func (c *Change) checkpoint(checkpoint snapshot.Checkpoint) {
	if checkpoint.Reason != snapshot.TriggerStart && checkpoint.Reason != snapshot.TriggerTools {
		c.add(effect.Compacted{Checkpoint: checkpoint})
	}
}

func (c *Change) ending(ctx context.Context, j journal.Journal, run snapshot.Run) (err error) {
	e := effect.Settled{Run: run}
	if i := slices.IndexFunc(c.Turns, func(t snapshot.Turn) bool { return t.ID == run.Reply }); i >= 0 {
		e.Reply = c.Turns[i]
	} else if run.Reply != "" {
		_, err = j.Read(ctx, journal.Key(journal.KeyTurn, run.Reply), &e.Reply)
	}
	if run.Phase == snapshot.Faulted {
		c.add(effect.Faulted(e))
	} else {
		c.add(e)
	}
	return err
}
