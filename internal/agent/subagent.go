package agent

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

func now() snapshot.Time { return snapshot.TimeOf(time.Now()) }

// taskTool returns the tool that describes a sub-agent, and reads the task out of a call.
func taskTool(member Member) tool.Tool {
	type arguments struct {
		Task string `json:"task" jsonschema:"The whole task. The agent sees nothing else of this conversation."`
	}
	task := func(_ context.Context, in arguments) (string, error) { return in.Task, nil }
	return tool.New(member.Name, member.Description, task, tool.Idempotent())
}

// A parentCall is the running call that a sub-agent works for.
type parentCall struct {
	binding   *binding
	session   *driver.Session
	ref       store.Ref
	run, call string
	ticket    snapshot.Ticket
	child     string // the id of the sub-agent's session
	limited   bool   // this run, or one above it, has a limit on tokens or cost
}

func (p *parentCall) progress(usage snapshot.Usage) signal.ChildProgress {
	return signal.ChildProgress{At: now(), Ticket: p.ticket, Session: p.child, Usage: usage}
}

// spent returns the name of a limit that a run above the sub-agent has reached,
// given what the sub-agent has used, or "" if there is none.
func (p *parentCall) spent(ctx context.Context, usage snapshot.Usage) string {
	for ; p != nil && p.limited; p = p.binding.parent {
		s, err := p.session.Snapshot(ctx)
		if err != nil {
			return "" // the parent has stopped, which stops the sub-agent too
		}
		s, _ = fsm.Step(s, p.progress(usage)) // that report may not be stored yet
		var limit string
		if limit, usage = fsm.LimitReached(s, p.ticket); limit != "" {
			return limit
		}
	}
	return ""
}

// runChild starts a sub-agent or goes on with it, until it is over or waits for a person.
func (b *binding) runChild(ctx context.Context, d *Definition, req *dispatch.Request, task string) (dispatch.Response, error) {
	h, ref := b.host, sessionOf(req)
	parent := &parentCall{
		binding: b, session: h.Loop.Session(ref), ref: ref,
		run: req.Call.Run, call: req.Call.ID, ticket: req.Call.Ticket, child: fsm.ChildID(ref.Name, req.Call),
	}
	ref.Name = parent.child
	child := h.Loop.Session(ref)
	above, err := parent.session.Snapshot(ctx)
	if err != nil {
		return dispatch.Response{}, stopped(ctx, err)
	}
	snap, err := child.Snapshot(ctx)
	if err != nil {
		return dispatch.Response{}, stopped(ctx, err)
	}
	if d.Model == nil && snap.Session().Run == "" {
		return dispatch.Response{}, errors.New("the agent has no model, so it cannot take input")
	}
	submit := signal.Submit{At: now(), Blocks: snapshot.ListOf(snapshot.Text(task)), Config: d.Config}
	if caller := req.Caller; snap.Session().Run == "" {
		caller.Session, caller.Run, caller.Nesting = ref.Name, "", caller.Nesting+1
		m := Message{Namespace: ref.Namespace, Caller: caller, Role: snapshot.RoleUser, Kind: KindMessage}
		if submit.Blocks, err = d.screen(ctx, m, submit.Blocks); err != nil {
			return dispatch.Response{}, err
		}
	}
	commands, err := fsm.ChildCommands(above, parent.ticket, snap, submit)
	if err != nil {
		return dispatch.Response{}, err
	}

	limits := owner.InputOf(above, req.Call.ID).Config.Limits
	parent.limited = limits.Tokens > 0 || limits.Cost > 0 || b.parent != nil && b.parent.limited
	if snap.Session().Run == "" {
		if limit := parent.spent(ctx, snapshot.Usage{}); limit != "" {
			return respond(snapshot.OutcomeNotRun, "Not run: the run has reached its limit ("+limit+")."), nil
		}
	}
	bound := h.bind(d, parent)
	bound.agent.BaseContext = ctx
	h.children.Store(ref, bound)
	defer h.children.CompareAndDelete(ref, bound)
	defer child.Subscribe(parent.reporter(ctx, req.Progress, snap.Run().Usage))()

	err = parent.session.Send(ctx, parent.progress(snap.Run().Usage))
	for _, sig := range commands {
		if err == nil {
			err = d.sendToChild(ctx, child, ref, sig)
		}
	}
	if err == nil || ctx.Err() != nil { // Drive then stops what the commands have set going
		_, err = child.Drive(ctx)
	}
	if err == nil {
		snap, err = child.Snapshot(ctx)
	}
	if err == nil {
		snap, err = child.Wait(ctx, snap.Session().Run) // for its last events
	}
	if err != nil {
		return dispatch.Response{}, stopped(ctx, err)
	}
	var res dispatch.Response
	res.Result, res.Child = fsm.ChildResult(snap)
	return res, nil
}

func (d *Definition) sendToChild(ctx context.Context, child *driver.Session, ref store.Ref, sig signal.Signal) error {
	sig, err := d.WithNotes(ctx, child, ref, sig)
	if err == nil {
		err = child.Send(ctx, sig)
	}
	// A decision is rejected if the child has moved on, and it will report where to.
	if _, decision := sig.(signal.Decide); decision && errors.As(err, new(effect.Reject)) || errors.Is(err, effect.Duplicate) {
		return nil
	}
	return err
}

// stopped returns the error of a call whose sub-agent did not finish. If the
// sub-agent can be resumed, the parent must stay resumable too.
func stopped(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.As(err, new(effect.Reject)) {
		return errors.Join(ctx.Err(), err)
	}
	return owner.StoppedBy(err)
}

// reporter returns a handler for a sub-agent's events. It tells the parent's run of
// the usage as it grows, and the parent's subscribers of the calls, and of the text
// line by line. That text has met no hook of the parent's, so one that withholds gets none.
func (p *parentCall) reporter(ctx context.Context, report func(string), reported snapshot.Usage) func(effect.Event) {
	const longLine = 200
	withheld := false
	for above := p; above != nil; above = above.binding.parent {
		withheld = withheld || above.binding.Withhold
	}
	var line strings.Builder
	flush := func() {
		if text := strings.TrimSpace(line.String()); text != "" && !withheld {
			report(text)
		}
		line.Reset()
	}
	return func(event effect.Event) {
		switch e := event.(type) {
		case effect.Changed:
			if usage := e.Snapshot.Run().Usage; usage != reported {
				reported = usage
				_ = p.session.Send(ctx, p.progress(usage)) // each report is a total, so the next makes up for it
			}
		case effect.TextDelta:
			if line.WriteString(e.Text); line.Len() > longLine || strings.Contains(e.Text, "\n") {
				flush()
			}
		case effect.ToolStarted:
			flush()
			report(e.Call.Name + ": running")
		case effect.ToolProgress:
			report(e.Text)
		case effect.ToolFinished:
			report(e.Call.Name + ": " + string(e.Call.Result.Outcome))
		case effect.Settled, effect.Held:
			flush()
		}
	}
}

// abortUnreported aborts the sub-agent of a call that never said that it had one,
// as calls under rules 1 did not until they returned. The loop aborts all others.
func (h *Host) abortUnreported(ctx context.Context, ref store.Ref, call snapshot.Call) {
	if call.Child.Session == "" {
		h.abortChild(ctx, ref, call)
	}
}

// abortChild aborts the sub-agent of a session's call, if it has one that is not over.
func (h *Host) abortChild(ctx context.Context, ref store.Ref, call snapshot.Call) {
	ref.Name = fsm.ChildID(ref.Name, call)
	child := h.Loop.Session(ref)
	if s, err := child.Snapshot(ctx); err == nil && s.Phase().Active() {
		_ = child.Send(ctx, signal.Abort{At: now(), Run: s.Session().Run}) // it may have ended meanwhile
	}
}
