package pawltest

import (
	"context"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A team is the agents of a [Simulation], which give it their configs and hooks.
type team struct {
	ctx      context.Context
	host     *agent.Host
	children map[string]*agent.Definition // by the id of their session
	fail     func(error)
}

func newTeam(ctx context.Context, a *pawl.Agent, fail func(error)) *team {
	host := agent.NewHost(agent.NewSpec(nil, agent.Options([]pawl.Option{a.Options(), pawl.Store(nil)})))
	return &team{ctx: ctx, host: host, children: map[string]*agent.Definition{}, fail: fail}
}

func (t *team) find(sig *signal.Submit) *agent.Definition {
	d, err := t.host.Recorded(t.ctx, agent.Identity{Namespace: t.host.Namespace(), Agent: sig.Config.Agent, Principal: sig.Principal, Attributes: sig.Attributes})
	if err != nil {
		t.fail(err)
		return &agent.Definition{}
	}
	return d
}

// ref returns a session as hooks know it.
func (t *team) ref(s snapshot.Snapshot) store.Ref {
	return store.Ref{Namespace: t.host.Namespace(), Name: s.Session().ID}
}

// of returns the agent of a call, or with nil the one that has a session's run.
func (t *team) of(s snapshot.Snapshot, call *snapshot.Call) *agent.Definition {
	if d := t.children[s.Session().ID]; d != nil {
		return d
	}
	in := s.Input()
	if call != nil {
		in = originOf(s, call)
	}
	return t.find(&signal.Submit{Config: in.Config, Principal: in.Principal, Attributes: in.Attributes})
}

// child returns the sub-agent that a call runs, or nil if it is an ordinary call.
func (t *team) child(s snapshot.Snapshot, call snapshot.Call) *agent.Definition {
	id := fsm.ChildID(s.Session().ID, call)
	if t.children[id] == nil {
		t.children[id] = t.of(s, &call).Children[call.Name]
	}
	return t.children[id]
}

// choose gives a submit to one of the agents.
func (t *team) choose(d dice, sig *signal.Submit) {
	sig.Config.Agent = pick(d, append(t.host.Names(), "")...)
	to := t.find(sig)
	sig.Config, sig.Follow = to.Config, to.MayTransfer() && d.chance(70)
}

// screen shows a submit to its agent's hooks, and leaves it empty if one refuses it.
func (t *team) screen(sig *signal.Submit) {
	if t.find(sig).ScreenSubmit(t.ctx, t.host.Namespace(), sig) != nil {
		sig.Blocks, sig.Turns = snapshot.List[snapshot.Block]{}, snapshot.List[snapshot.Turn]{}
	}
}

func (t *team) check(e effect.Check) signal.Checked {
	return t.of(e.Snapshot, nil).Check(t.ctx, t.ref(e.Snapshot), e)
}

// withhold returns the blocks of a reply that are to be streamed, and the review that
// has been made of them if the agent withholds its replies.
func (t *team) withhold(s snapshot.Snapshot, blocks []snapshot.Block) ([]snapshot.Block, signal.Review) {
	d := t.of(s, nil)
	if !d.Withhold {
		return blocks, signal.Review{}
	}
	for i, block := range blocks {
		s = s.Fold(snapshot.Delta{Index: i, Block: block})
	}
	return fsm.ApplyReview(s.Reply(), d.Review(t.ctx, t.ref(s), s))
}

// review returns the review of a reply that has been streamed.
func (t *team) review(s snapshot.Snapshot, withheld signal.Review) signal.Review {
	if d := t.of(s, nil); !d.Withhold {
		return d.Review(t.ctx, t.ref(s), s)
	}
	return withheld
}
