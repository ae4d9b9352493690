// Package recorded reads what an agent did out of a recording: its replies, its
// calls with their results, and how its runs ended.
package recorded

import (
	"context"
	"fmt"
	"slices"

	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
)

// A Session is a recording, from one of its model calls on.
type Session struct {
	Parts []*Part
	Calls []*Call // all that the session made, also before that
}

// A Part is what one agent did by itself: from a model call until its run ended, was
// joined by another input, or moved to another agent.
type Part struct {
	Run      string
	Request  int               // the number of its first model call in the run
	Snapshot snapshot.Snapshot // at that call
	Asked    snapshot.Request  // by that call

	Added   map[int]string  // the context that hooks added, by the number of replies before
	Tools   []snapshot.Tool // that any of its requests offered
	Replies int
	Models  []string // that wrote them
	Text    string   // of the last reply
	Calls   []*Call
	Usage   snapshot.Usage // of its own model calls, and not of sub-agents

	Ending string
	Cut    bool   // something else than the agent ended it, or nothing has yet
	To     string // the agent that its run moved to, if any
}

// Identity returns what the part's agent is found by.
func (p *Part) Identity(namespace string) agent.Identity {
	in := p.Snapshot.Input()
	return agent.Identity{Namespace: namespace, Agent: in.Config.Agent, Principal: in.Principal, Attributes: in.Attributes}
}

// A Call is one that a model made.
type Call struct {
	ID, Name string
	Reply    int // counts the part's replies, from 1

	// Inputs has the arguments as the model wrote them, and then as hooks and approvers left them.
	Inputs []string

	Result snapshot.Result // its Outcome is empty if the call has not ended
	Whole  string          // the result's text, if the model was shown only a part
}

// A Query says where to read from. With neither a run nor a request, a recording in which
// no model has replied has no parts.
type Query struct {
	Run     string // an id or a number, or empty for the first of the live branch
	Request int    // a model call of that run, from 1

	// WithoutHooks is for an agent that lacks the recorded one's hooks. A part is then
	// cut where one of those stopped the run or sent a reply back.
	WithoutHooks bool
}

// Read returns a recording from a model call on, and then the later runs of its live branch.
func Read(ctx context.Context, recording replay.Recording, q Query) (Session, error) {
	r := reader{start: q.Run, request: max(q.Request, 1), withoutHooks: q.WithoutHooks, calls: map[string]*Call{}, parents: map[string]string{}}
	for step, err := range recording.Steps(ctx) {
		if err != nil {
			return Session{}, err
		}
		r.take(&step)
	}
	r.finish()

	run, n, live := r.start, q.Request, r.liveTurns()
	worthTrying := func(p *Part) bool { return live[p.Snapshot.Session().Head] && (p.Replies > 0 || !p.Cut) }
	first := slices.IndexFunc(r.Parts, func(p *Part) bool {
		return run == "" && worthTrying(p) || run == p.Run && p.Request == r.request
	})
	switch {
	case run == "" && first >= 0 && n > 1:
		q.Run = r.Parts[first].Run
		return Read(ctx, recording, q)
	case first >= 0:
		start, later := r.Parts[first], r.Parts[first+1:]
		later = slices.DeleteFunc(later, func(p *Part) bool {
			return (p.Run != start.Run || p.Replies == 0) && (!worthTrying(p) || !live[start.Snapshot.Session().Head])
		})
		return Session{append([]*Part{start}, later...), r.Calls}, nil
	case run == "" && n == 0:
		return Session{}, nil
	case run == "":
		return Session{}, fmt.Errorf("%w: request %d; no model has replied in the session", replay.ErrNotFound, n)
	default:
		_, err := recording.Request(ctx, run, r.request) // for its words on what there is
		return Session{}, err
	}
}

// Since returns what has been used since an earlier total.
func Since(total, earlier snapshot.Usage) snapshot.Usage {
	if total == earlier {
		return snapshot.Usage{}
	}
	gain, _ := journal.Gained(earlier, total)
	return gain
}
