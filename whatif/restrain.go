package whatif

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

var silent = slog.New(slog.DiscardHandler)

// adjust makes one of the host's agents into that of the trial.
func (t *trial) adjust(s *agent.Spec) {
	was, asRecorded := t.part.Snapshot.Input().Config, t.eval.Agent == nil
	if asRecorded {
		s.Config.Limits = was.Limits
	}
	if s.Apply(agent.Options(t.eval.Options)); t.eval.Model != nil {
		s.Model = t.eval.Model
		s.Alternatives = slices.DeleteFunc(slices.Clone(s.Alternatives), func(m driver.Model) bool { return m != nil && m.Describe().Name == s.Model.Describe().Name })
	}
	if asRecorded {
		t.borrow(s)
	}
	for described := range was.Tools.All() {
		// An input's own tools belong to no agent.
		if described.Client && !slices.Contains(s.Detachable(), described.Name) {
			s.Tools = append(s.Tools, standIn{described: described})
		}
	}
	if t.c.Prompt == nil {
		s.Notes = func(context.Context, store.Ref, string) (string, error) {
			return t.part.Snapshot.Checkpoint().Notes, nil
		}
	}
	t.restrain(s)
}

// borrow gives an agent the recorded prompt, tools and added context, where it has none.
func (t *trial) borrow(s *agent.Spec) {
	if s.Config.System == "" && len(s.Instructions) == 0 {
		s.Config.System = t.part.Snapshot.Input().Config.System
	}
	if len(s.Detachable()) == 0 {
		for _, described := range t.part.Tools {
			if !s.IsBuiltIn(described.Name) {
				s.Tools = append(s.Tools, standIn{described: described})
			}
		}
	}
	if len(s.BeforeModel) == 0 {
		s.BeforeModel = append(s.BeforeModel, func(_ context.Context, call *agent.ModelCall) error {
			call.Context = append(call.Context, t.part.Added[call.Snapshot.Run().Steps])
			return nil
		})
	}
}

// restrain keeps an agent and its sub-agents from running tools, from waiting for
// anyone, and from being taken for production by observers.
func (t *trial) restrain(s *agent.Spec) {
	s.Observer, s.Logger, s.Refuses, s.Concurrency = nil, silent, nil, 1
	s.Config.Approval.Mode, s.Config.Detach = snapshot.ModeAuto, snapshot.List[string]{}
	s.Config.Indeterminate = snapshot.IndeterminateTell // of an outcome that is unknown on record
	s.Tools, s.Deferred = replaced(s.Tools, withoutClient), replaced(s.Deferred, withoutClient)
	s.BeforeTool = replaced(s.BeforeTool, t.withoutHolds)
	if len(s.BeforeModel) == 0 {
		s.Alternatives = nil // no hook can pick one
	}
	s.BeforeModel = slices.Insert(replaced(s.BeforeModel, withoutWaits), 0, t.beforeModel)
	s.SubAgents = replaced(s.SubAgents, func(m agent.Member) agent.Member {
		m.Options = append(slices.Clip(m.Options), agent.NewOption(t.restrain))
		return m
	})

	spec := *s
	s.StandIn = func(req dispatch.Request) (snapshot.Result, bool) {
		t.mu.Lock()
		defer t.mu.Unlock()
		id := callID{req.Caller.Session, req.Call.ID}
		if t.seen[id] = true; spec.IsBuiltIn(req.Tool.Name) {
			return snapshot.Result{}, false
		}
		if result, ok := t.results.next(&req); ok {
			return result, true
		}
		if t.mayRun(&req.Tool) && !t.held[id] && !t.strayed && !slices.ContainsFunc(slices.Concat(spec.Tools, spec.Deferred), standsIn(req.Tool.Name)) {
			return snapshot.Result{}, false
		}
		t.strayed = true
		return snapshot.Result{Outcome: snapshot.OutcomeNotRun, Text: "Not run: the recording has no result for this call."}, true
	}
}

func (t *trial) mayRun(described *snapshot.Tool) bool {
	return t.eval.RunFree && (described.Class == snapshot.ClassFree || described.Class == "") && !described.Steps
}

// replaced returns a new slice, since a spec shares its own with the agent in production.
func replaced[T any](values []T, replace func(T) T) []T {
	out := make([]T, len(values))
	for i, v := range values {
		out[i] = replace(v)
	}
	return out
}

// beforeModel ends the trial if it has to end, and gives later hooks the recorded time.
func (t *trial) beforeModel(_ context.Context, call *agent.ModelCall) error {
	run, own := call.Snapshot.Run(), call.Caller.Nesting == 0
	var uncounted snapshot.Usage
	if own {
		t.count(run.Usage)
	} else {
		uncounted = run.Usage
	}
	switch {
	case own && t.part.Cut && t.part.Replies > 0 && run.Steps >= t.part.Replies:
		call.Stop = endOfRecording
	case t.hasStrayed(call.Snapshot):
		call.Stop = otherCall
	case t.spending.check(uncounted) != nil:
		call.Stop = outOfBudget
	case t.c.Prompt == nil:
		call.Now = t.part.Snapshot.Session().Now.Time()
	}
	return nil
}

// hasStrayed reports whether the trial has made a call that the recording lacks. Of the
// latest reply's calls, some may have been refused before they came to be run.
func (t *trial) hasStrayed(s snapshot.Snapshot) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	reply := s.Context().Prefix(max(s.Context().Len()-1, 0)).Last()
	for block := range reply.Blocks.All() {
		if reply.ID != s.Run().Reply || block.Type != snapshot.BlockToolCall || t.seen[callID{s.Session().ID, block.ID}] {
			continue
		}
		free := slices.ContainsFunc(fsm.Tools(s).Slice(), func(d snapshot.Tool) bool { return d.Name == block.Name && t.mayRun(&d) })
		t.strayed = t.strayed || !free && !t.results.has(block.Name, block.Text)
	}
	return t.strayed
}

type (
	modelHook = func(context.Context, *agent.ModelCall) error
	toolHook  = func(context.Context, dispatch.Request) (signal.Verdict, error)
)

func withoutWaits(hook modelHook) modelHook {
	return func(ctx context.Context, call *agent.ModelCall) error {
		err := hook(ctx, call)
		call.Until = time.Time{}
		return err
	}
}

// withoutHolds lets a call go on to its recorded result, which has the person's decision in it.
func (t *trial) withoutHolds(hook toolHook) toolHook {
	return func(ctx context.Context, req dispatch.Request) (signal.Verdict, error) {
		v, err := hook(ctx, req)
		if v.Detach = false; v.Action == signal.ActionHold {
			t.mu.Lock()
			defer t.mu.Unlock()
			v.Action, t.held[callID{req.Caller.Session, req.Call.ID}] = "", true
		}
		return v, err
	}
}

// A standIn describes a tool that cannot be run here: a client's, or one that is only on record.
type standIn struct {
	described snapshot.Tool
	original  tool.Tool // if there is one
}

func withoutClient(t tool.Tool) tool.Tool {
	if described := t.Describe(); described.Client {
		return standIn{described, t}
	}
	return t
}

func standsIn(name string) func(tool.Tool) bool {
	return func(t tool.Tool) bool {
		s, ok := t.(standIn)
		return ok && s.described.Name == name
	}
}

func (s standIn) Describe() snapshot.Tool {
	s.described.Client = false // or its calls would be held
	return s.described
}

func (s standIn) Validate(input string) error {
	if s.original == nil {
		return nil
	}
	return s.original.Validate(input)
}

func (s standIn) Run(context.Context, dispatch.Request) (dispatch.Response, error) {
	return dispatch.Response{Result: snapshot.Result{Outcome: snapshot.OutcomeNotRun, Text: "Not run: the tool is not here."}}, nil
}
