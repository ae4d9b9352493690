package pawltest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// Rerun takes an agent with these options through the session in an export,
// such as one from [Record], and returns the first difference as a diff: in
// what the model is sent, which calls are held or run and with what arguments,
// what the model is told of them, or how a run ends. Sub-agents are rerun too.
// Each run gets the [pawl.NamedAgent] of its recorded name, or what [pawl.Resolve]
// gives for that name, or else the agent itself.
//
// The prompt, the tools' descriptions and validation, the policies, and the
// [pawl.BeforeModel], [pawl.BeforeTool] and [pawl.StopWhen] hooks are today's. Inputs, decisions,
// models and their replies, notes, tool results, steps and completions come from the recording, in
// their recorded order. No model is called, no tool or step is run, and no time is waited for. Inputs, replies and
// results are as [pawl.BeforeInput], [pawl.AfterModel] and [pawl.AfterTool] hooks
// left them. So today's BeforeInput and AfterModel hooks rewrite nothing, but it is a
// difference if they refuse an input that was taken, or do not accept a reply that was.
//
// For an agent that is already built, give [pawl.Agent.Options]. A resolver and hooks then
// see its namespace.
func Rerun(ctx context.Context, path string, opts ...pawl.Option) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// The model stands in for the one that pawl.New would have, and is never called.
	backend, today := inmem.New(), agent.NewHost(agent.NewSpec(script.New(), agent.Options(opts)))
	ref, err := replay.Import(ctx, file, backend, today.Namespace())
	if err == nil {
		err = rerunSession(ctx, backend, ref, today.Recorded, (*agent.Definition).Check)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// A finder returns today's agent for a recorded input.
type finder func(context.Context, agent.Identity) (*agent.Definition, error)

// always returns a finder that has one agent.
func always(d *agent.Definition) finder {
	return func(context.Context, agent.Identity) (*agent.Definition, error) { return d, nil }
}

// A checker answers a check as an agent would.
type checker func(*agent.Definition, context.Context, store.Ref, effect.Check) signal.Checked

// A rerun steps today's agent beside a recorded session.
type rerun struct {
	backend store.Backend
	ref     store.Ref
	find    finder
	check   checker
	agents  map[string]*agent.Definition // today's, by run

	recorded, today track
	rules           int              // of the recorded step; today's agent is held to the same
	asked           snapshot.Subject // the check that the recording waits for
	question        *effect.Check    // of today's, not yet answered

	// A hook that is added or removed shifts tickets and times, and so ids.
	// These have today's for each recorded one.
	tickets     map[snapshot.Ticket]snapshot.Ticket
	turns       map[string]string
	checkpoints map[string]snapshot.Checkpoint

	children map[string]bool // already rerun
}

func rerunSession(ctx context.Context, backend store.Backend, ref store.Ref, find finder, check checker) error {
	recording := replay.Stored(backend, ref)
	report, err := recording.Verify(ctx)
	if err != nil {
		return err
	}
	if report.Floor != 0 {
		return fmt.Errorf("session %s cannot be rerun, as retention has dropped its start", ref.Name)
	}
	r := rerun{
		backend: backend, ref: ref, find: find, check: check, agents: map[string]*agent.Definition{}, tickets: map[snapshot.Ticket]snapshot.Ticket{},
		turns: map[string]string{}, checkpoints: map[string]snapshot.Checkpoint{}, children: map[string]bool{},
	}
	for step, err := range recording.Steps(ctx) {
		if err == nil {
			err = r.child(ctx, step.Signal)
		}
		if err == nil {
			err = r.follow(ctx, step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// child reruns a sub-agent the first time that its call reports on it.
func (r *rerun) child(ctx context.Context, sig signal.Signal) error {
	var ticket snapshot.Ticket
	var session string
	switch s := sig.(type) {
	case signal.ToolSettled:
		ticket, session = s.Ticket, s.Child.Session
	case signal.ChildProgress: // the only report if the run ends first
		if s.Usage != (snapshot.Usage{}) { // until then its session may not exist
			ticket, session = s.Ticket, s.Session
		}
	}
	call, ok := r.recorded.state.Call(ticket)
	if !ok || session == "" || r.children[session] {
		return nil
	}
	child, ok := r.agentOf(&call).Children[call.Name]
	if !ok {
		return nil // it is a plain tool now
	}
	r.children[session] = true
	if err := rerunSession(ctx, r.backend, store.Ref{Namespace: r.ref.Namespace, Name: session}, always(child), r.check); err != nil {
		return fmt.Errorf("sub-agent %s, in call %s: %w", call.Name, call.ID, err)
	}
	return nil
}

// follow takes today's agent through one recorded step.
func (r *rerun) follow(ctx context.Context, step replay.Step) error {
	r.rules = step.Rules
	sig, err := r.withTodaysConfig(ctx, step.Signal)
	if decision, ok := sig.(signal.Decide); ok && decision.Input != "" {
		sig, err = r.withTodaysEdit(ctx, decision)
	}
	if err == nil {
		err = r.objection(ctx, sig)
	}
	if err != nil {
		return fmt.Errorf("step %d: %w", step.Number, err)
	}
	recorded, verdict := sig.(signal.Checked)
	if !verdict {
		r.step(r.translate(sig))
	}
	r.recorded.observe(step.Snapshot, step.Effects)

	// Today's hooks answer at once, unless the recorded ones are being asked the
	// same: then whatever came before their answer must come first today too.
	asking := step.Snapshot.Run().Work.Check
	for r.question != nil && (r.question.Subject != asking || verdict) {
		if err := r.move(ctx); err != nil {
			return fmt.Errorf("step %d: %w", step.Number, err)
		}
		answer := r.check(r.agents[r.today.state.Session().Run], ctx, r.ref, *r.question)
		if verdict && r.question.Subject == r.asked {
			// Who may decide, and what a sub-agent's parents had spent, are as on record.
			if answer.Withheld = recorded.Withheld; r.asked == snapshot.CheckAgent {
				answer.Config = withRecordedModels(answer.Config, &recorded.Config)
			}
			if r.isChild() && (recorded.Stop == "max_tokens" || recorded.Stop == "max_cost") {
				answer.Stop = cmp.Or(answer.Stop, recorded.Stop)
			}
		}
		answer.At, answer.Ticket, verdict = step.Snapshot.Session().Now, r.question.Ticket, false
		r.step(answer)
	}
	r.asked = asking
	if diff := r.compare(asking != ""); diff != "" {
		return fmt.Errorf("the agent departs from the recording at step %d (%s) of run %s; - is recorded, + is today:\n%s",
			step.Number, signal.Name(step.Signal), step.Snapshot.Run().ID, diff)
	}
	if asking == "" {
		r.turns[step.Snapshot.Session().Head] = r.today.state.Session().Head
		r.checkpoints[step.Snapshot.Checkpoint().ID] = r.today.state.Checkpoint()
	}
	return nil
}

// objection says why today's hooks would not let a recorded input or reply pass, if they would not.
func (r *rerun) objection(ctx context.Context, sig signal.Signal) error {
	if submit, ok := owner.SubmitOf(sig); ok {
		submit.Session = r.ref.Name
		return r.agents[submit.Run].ScreenSubmit(ctx, r.ref.Namespace, &submit)
	}
	end, ok := r.translate(sig).(signal.StreamEnd)
	if run := r.today.state.Run(); ok && end.Ticket != 0 && end.Ticket == run.Work.Ticket && end.Review.Problem+end.Review.Feedback == "" {
		if review := r.agents[run.ID].Review(ctx, r.ref, r.today.state); review.Problem+review.Feedback != "" {
			return fmt.Errorf("a hook does not accept the recorded reply: %s", review.Problem+review.Feedback)
		}
	}
	return nil
}

// move finds today's agent for a run that a transfer has just moved.
func (r *rerun) move(ctx context.Context) (err error) {
	if in := r.today.state.Input(); r.question.Subject == snapshot.CheckAgent {
		r.agents[in.Run], err = r.find(ctx, agent.Identity{Namespace: r.ref.Namespace, Agent: in.Config.Agent, Principal: in.Principal, Attributes: in.Attributes})
	}
	return err
}

func (r *rerun) isChild() bool { return r.recorded.state.Session().Parent.Session != "" }

func (r *rerun) step(sig signal.Signal) {
	r.today.observe(fsm.StepUnder(r.rules, r.today.state, sig))
	r.question = r.today.question()
	for x := range r.today.state.Detached() {
		if r.agents[x.Outcome] == nil { // the call keeps this agent, wherever its run moves
			r.agents[x.Outcome] = r.agents[x.Call.Run]
		}
	}
}

// agentOf returns today's agent for a recorded call.
func (r *rerun) agentOf(call *snapshot.Call) *agent.Definition {
	x, _ := r.recorded.state.DetachedCall(call.ID)
	return cmp.Or(r.agents[x.Outcome], r.agents[call.Run])
}

// translate returns a recorded signal as it would come today.
func (r *rerun) translate(sig signal.Signal) signal.Signal {
	switch s := sig.(type) {
	case signal.Rebase:
		if id, ok := r.turns[s.Parent]; ok {
			s.Parent = id
		}
		if checkpoint, ok := r.checkpoints[s.Checkpoint.ID]; ok {
			s.Checkpoint = checkpoint
		}
		return s
	case signal.Tick:
		// A retry's delay derives from its ticket.
		if due := r.recorded.state.Run().Work.RetryAt; due != 0 && due <= max(s.At, r.recorded.state.Session().Now) {
			s.At = max(s.At, r.today.state.Run().Work.RetryAt)
		}
		return s
	case signal.Emission:
		s.Ticket = r.tickets[s.Ticket]
		return s
	case signal.StreamEnd:
		s.Ticket = r.tickets[s.Ticket]
		return s
	case signal.Fault:
		s.Ticket = r.tickets[s.Ticket]
		return s
	case signal.ToolStarted:
		s.Ticket = r.tickets[s.Ticket]
		return s
	case signal.ToolSettled:
		s.Ticket = r.tickets[s.Ticket]
		if s.Load.Len() > 0 && r.today.state.Input().Config.Deferred != r.recorded.state.Input().Config.Deferred {
			s.Load = r.agents[r.today.state.Session().Run].Renewed(s.Load)
		}
		return s
	case signal.ChildProgress:
		s.Ticket = r.tickets[s.Ticket]
		return s
	case signal.BeginStep:
		s.Ticket = r.tickets[s.Ticket]
		return s
	case signal.EndStep:
		s.Ticket = r.tickets[s.Ticket]
		return s
	case signal.Compacted:
		s.Ticket = r.tickets[s.Ticket]
		return s
	default:
		return sig
	}
}

// withTodaysConfig gives a submit or a revision the config of today's agent, with the
// recorded name and models, and the client's tools and shape of output that the caller gave.
func (r *rerun) withTodaysConfig(ctx context.Context, sig signal.Signal) (signal.Signal, error) {
	submit, ok := owner.SubmitOf(sig)
	if !ok {
		return sig, nil
	}
	today, err := r.find(ctx, agent.Identity{Namespace: r.ref.Namespace, Agent: submit.Config.Agent, Principal: submit.Principal, Attributes: submit.Attributes})
	if err != nil {
		return nil, err
	}
	brought := slices.DeleteFunc(submit.Config.Tools.Slice(), func(t snapshot.Tool) bool { return !t.Client || slices.Contains(today.Config.Tools.Slice(), t) })
	submit.Config, r.agents[submit.Run] = withRecordedModels(today.Config, &submit.Config), today
	if err = today.AddClientTools(&submit.Config, brought); err == nil && today.HasTool(submit.Invoke) { // Step refuses any other
		err = today.PrepareInvoke(&submit)
	}
	return owner.WithSubmit(sig, submit), err
}

// withTodaysEdit shows an approver's arguments to today's agent. Those for a sub-agent's
// call are left to the rerun of its session.
func (r *rerun) withTodaysEdit(ctx context.Context, sig signal.Decide) (_ signal.Signal, err error) {
	for call := range r.today.state.Pending() {
		if today := r.agentOf(&call); call.ID == sig.Call && call.ID == call.RootID() && today.HasTool(call.Name) {
			err = today.JudgeEdit(ctx, r.ref, r.today.state, call, &sig)
		}
	}
	return sig, err
}

func withRecordedModels(c snapshot.Config, recorded *snapshot.Config) snapshot.Config {
	c.Agent, c.Compaction.ByHost = recorded.Agent, recorded.Compaction.ByHost
	c.Model, c.Fallbacks, c.Compaction.Model, c.Output = recorded.Model, recorded.Fallbacks, recorded.Compaction.Model, recorded.Output
	return c
}
