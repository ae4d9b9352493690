package durabilitytest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/examples/workflow/order"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// A story is one call with steps, c1 of the session "chat". Each step that runs code or
// asks a model notes "ran" and its id.
type story struct {
	options func(note func(string)) (driver.Model, pawl.Option)

	// begin returns the run that tells how the call ended. It can be called again.
	begin func(context.Context, *pawl.Session) (*pawl.Run, error)

	writes   int      // a few more than it makes
	steps    []string // that leave a note
	result   string   // of the call, unless a step stays in doubt
	detached bool
}

var stories = map[string]story{
	"order": {
		options: orderOptions,
		begin: func(ctx context.Context, s *pawl.Session) (*pawl.Run, error) {
			return s.Invoke(ctx, "fulfil", order.Order{Customer: "Ada", Text: "A kettle."}, pawl.Input{Key: "order"})
		},
		writes: 48,
		steps:  []string{"c1:classify", "c1:stock", "c1:fraud", "c1:customs", "c1:charge", "c1:ship", "c1:mail"},
		result: "Your kettle is in parcel P7. Your receipt is R1.",
	},
	"parcel": {
		options: parcelOptions,
		begin: func(ctx context.Context, s *pawl.Session) (*pawl.Run, error) {
			for _, text := range []string{"Send it.", "Thanks."} {
				run, err := s.Submit(ctx, pawl.Input{Text: text, Key: text})
				if err == nil {
					_, err = run.Wait(ctx)
				}
				if err != nil {
					return nil, err
				}
			}
			return s.Outcome("c1"), nil
		},
		writes:   26,
		steps:    []string{"c1:book", "c1:signed", "c1:bill"},
		result:   "Ada signed for P7.",
		detached: true,
	},
}

// ran notes the step that is running, by the end of its key.
func ran(ctx context.Context, note func(string)) {
	key := tool.Request(ctx).Key()
	note("ran " + key[strings.LastIndex(key, "/")+1:])
	note("key " + key)
}

// orderOptions is the workflow of examples/workflow.
func orderOptions(note func(string)) (driver.Model, pawl.Option) {
	experts := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		step := map[string]string{"Say what was ordered.": "classify", "Is it in stock?": "stock", "Is it a fraud?": "fraud", "Is duty due?": "customs"}[req.System]
		if note("ran c1:" + step); step == "classify" {
			return script.Say(`{"name": "kettle", "cents": 4200}`), nil
		}
		return script.Say("Fine."), nil
	}}
	return nil, order.Workflow(order.Shop{
		Charge: func(ctx context.Context, _ string, _ int) (string, error) { ran(ctx, note); return "R1", nil },
		Ship:   func(ctx context.Context, _ string, _ order.Item) (string, error) { ran(ctx, note); return "P7", nil },
		Mail:   func(ctx context.Context, _, _ string) error { ran(ctx, note); return nil },
	}, experts)
}

// parcelOptions is a chat with a detached call, which waits for approval, a webhook and a time.
func parcelOptions(note func(string)) (driver.Model, pawl.Option) {
	model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		if req.Turns.Last().Text() == "Send it." {
			return script.Use("send", "{}"), nil
		}
		return script.Say("Noted."), nil
	}}
	work := func(ctx context.Context) (string, error) { ran(ctx, note); return "P7", nil } //nolint:unparam // as a step wants it
	send := tool.New("send", "", func(ctx context.Context, _ struct{}) (string, error) {
		parcel, err := tool.Step(ctx, "book", work, tool.Idempotent())
		if err != nil {
			return "", err
		}
		by, err := tool.Await[string](ctx, "signed", func(ctx context.Context, token string) error {
			ran(ctx, note)
			note("token " + token)
			return nil
		})
		if err == nil {
			err = tool.Sleep(ctx, "rest", 50*time.Millisecond)
		}
		if err == nil {
			_, err = tool.Step(ctx, "bill", work)
		}
		return by + " signed for " + parcel + ".", err
	}, tool.Steps(), tool.Class(snapshot.ClassAct))
	return model, pawl.Bundle(pawl.Tools(send), pawl.Detach("send"))
}

// A telling is a story under a policy, with one crash. The process that dies has the
// first diary, and the one that goes on has the second.
type telling struct {
	story
	policy        snapshot.Indeterminate
	first, second diary
	atCrash       []snapshot.CallStep
}

func (s story) agent(backend store.Backend, policy snapshot.Indeterminate, note func(string), opts ...pawl.Option) *pawl.Agent {
	model, own := s.options(note)
	return pawl.New(model, append(opts, own, pawl.Store(backend), quiet, pawl.Indeterminate(policy))...)
}

// noteCrash reads how far the call had come. No process may be driving it.
func (w *telling) noteCrash(ctx context.Context, backend store.Backend) {
	record, err := pawl.New(nil, pawl.Store(backend)).Session("chat").Call(ctx, "c1")
	if !errors.Is(err, pawl.ErrNotFound) {
		check(err)
	}
	w.atCrash = record.Steps
}

// play is the people and the webhook who see the story through. It returns how the last
// run ended, and can be called again after any other error.
func (w *telling) play(ctx context.Context, agent *pawl.Agent) error {
	s := agent.Session("chat")
	run, err := w.begin(ctx, s)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	called := make(chan struct{})
	defer func() { stop(nil); <-called }()
	go func() {
		defer close(called)
		if err := w.webhook(ctx, agent); err != nil {
			stop(err)
		}
	}()
	for {
		result, err := run.Wait(ctx)
		if errors.Is(err, pawl.ErrHeld) {
			d := pawl.Decision{Call: result.Pending[0].ID, Choice: pawl.Approve}
			if result.Pending[0].Hold.Kind == snapshot.HoldIndeterminate {
				d.Choice = pawl.Rerun
				w.second.note("rerun " + d.Call)
			}
			if _, err = s.Decide(ctx, d); err == nil {
				continue
			}
		}
		return errors.Join(err, context.Cause(ctx))
	}
}

// webhook completes the step that waits for it, twice, by the oldest token that got out.
func (w *telling) webhook(ctx context.Context, agent *pawl.Agent) error {
	for w.detached && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
		tokens := append(w.first.all("token"), w.second.all("token")...)
		if len(tokens) == 0 {
			continue
		}
		record, err := agent.Session("chat").Call(ctx, "c1")
		if err != nil {
			return err
		}
		if slices.ContainsFunc(record.Steps, func(s snapshot.CallStep) bool { return s.Call.Hold.Kind == snapshot.HoldOutside }) {
			c := pawl.Completion{Token: tokens[0], Result: "Ada"}
			return errors.Join(agent.Complete(ctx, c), agent.Complete(ctx, c))
		}
	}
	return nil
}

// audit holds the store against the diaries, and reports whether the crash left a step in doubt.
func (w *telling) audit(t *testing.T, backend store.Backend, ending error) bool {
	t.Helper()
	ctx, s := t.Context(), newAgent(t, backend, nil).Session("chat")
	replays(t, backend)
	doubtful := w.auditSteps(t)
	keys := slices.Compact(slices.Sorted(slices.Values(append(w.first.all("key"), w.second.all("key")...))))
	for i, key := range keys {
		if i > 0 && key[:strings.LastIndex(key, ":")] != keys[0][:strings.LastIndex(keys[0], ":")] {
			t.Fatalf("a crash changed the steps' keys: %q", keys)
		}
	}

	var wantEnding error
	var reruns []string
	outcome, call := snapshot.OutcomeSuccess, must(s.Call(ctx, "c1")).Call
	switch {
	case doubtful == "":
	case w.policy == snapshot.IndeterminateHold:
		reruns = []string{doubtful}
	case w.policy == snapshot.IndeterminateFault:
		outcome, wantEnding = snapshot.OutcomeUnknown, snapshot.ToolIndeterminate
	case w.detached: // the tool is told, and returns that error
		outcome = snapshot.OutcomeUnknown
	default:
		outcome, wantEnding = snapshot.OutcomeUnknown, snapshot.ToolFailed
	}
	wantErr(t, ending, wantEnding)
	equal(t, "what a person was asked about", w.second.all("rerun"), reruns)
	if equal(t, "the outcome", call.Result.Outcome, outcome); outcome == snapshot.OutcomeSuccess {
		equal(t, "the result", call.Result.Text, w.result)
	}

	var told, want []string
	for _, turn := range must(collect(s.Transcript(ctx, 0))) {
		if b := turn.Blocks.At(0); turn.Status == snapshot.TurnRuntime && b.ID != "" {
			told = append(told, fmt.Sprint(b.ID, " ", b.Outcome))
		}
	}
	runs := 1
	if w.detached {
		want, runs = []string{fmt.Sprint("c1 ", outcome)}, 3
	}
	equal(t, "the outcomes in the transcript", told, want)
	snap := must(s.Snapshot(ctx))
	equal(t, "the runs, and what is left to do",
		[]int{len(must(collect(s.Runs(ctx, 0)))), len(slices.Collect(snap.UnfinishedCalls())), int(snap.Session().WakeAt)}, []int{runs, 0, 0})
	return doubtful != ""
}

// auditSteps checks how often each step ran before and after the crash, given how it stood
// then. It returns the one that was cut short and is not idempotent, if there is one.
func (w *telling) auditSteps(t *testing.T) (doubtful string) {
	t.Helper()
	times := func(d *diary, id string) int {
		return len(slices.DeleteFunc(d.all("ran"), func(other string) bool { return other != id }))
	}
	for _, id := range w.steps {
		var step snapshot.CallStep
		if i := slices.IndexFunc(w.atCrash, func(s snapshot.CallStep) bool { return s.Call.ID == id }); i >= 0 {
			step = w.atCrash[i]
		}
		got := [2]int{times(&w.first, id), times(&w.second, id)}
		want := [2]int{min(got[0], 1), 1}
		switch {
		case step.Kind == "":
			want[0] = 0 // it is written before it runs
		case step.Call.Stage == snapshot.StageDone || step.Call.Hold.Kind == snapshot.HoldOutside:
			want = [2]int{1, 0}
		case step.Kind == snapshot.StepAgent && got == [2]int{1, 0}:
			want = got // the sub-agent had committed its reply
		case step.Kind != snapshot.StepAgent && !step.Idempotent:
			doubtful = id
		}
		if doubtful != "" && w.policy != snapshot.IndeterminateHold {
			want[1] = 0
		}
		equal(t, fmt.Sprintf("the runs of %s, which was %q, before and after the crash", id, step.Call.Stage), got, want)
	}
	return doubtful
}
