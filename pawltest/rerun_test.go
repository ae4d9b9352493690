package pawltest_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

type payment struct {
	Cents int `json:"cents"`
}

// shop is an agent whose every part a test can change.
type shop struct {
	system, description, clerkSystem string
	class                            snapshot.Class
	extra                            []pawl.Option
}

var recordedShop = shop{system: "Be brief.\nBe kind.", description: "Pays", clerkSystem: "Look things up.", class: snapshot.ClassAct}

func (s shop) options(ran *atomic.Int32) []pawl.Option {
	pay := tool.New("pay", s.description, func(context.Context, payment) (string, error) {
		ran.Add(1)
		return "paid", nil
	}, tool.Class(s.class))
	return append([]pawl.Option{
		pawl.System(s.system), pawl.Tools(pay), pawl.Retry(snapshot.Retry{Max: 1, Delay: time.Millisecond}),
		pawl.SubAgent("clerk", "Knows prices", script.New(script.Say("500 cents")), pawl.System(s.clerkSystem)),
	}, s.extra...)
}

// shopping asks a sub-agent, fails once, makes an approved payment and answers.
func shopping(t *testing.T, s shop) string {
	model := script.New(script.Use("clerk", `{"task":"The price?"}`), script.Use("pay", `{"cents":500}`), script.Say("Done."))
	answer, failed := model.Answer, false
	model.Answer = func(ctx context.Context, req snapshot.Request) (script.Reply, error) {
		if req.Turns.Len() == 3 && !failed {
			failed = true
			return script.Say("Half a"), snapshot.Failure{Kind: snapshot.FailureTransient, Message: "overloaded"}
		}
		return answer(ctx, req)
	}
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "testdata", "shopping.jsonl")
	err := pawltest.Record(ctx, path, func(session *pawl.Session) error {
		run, err := session.Submit(ctx, pawl.Input{Text: "Buy it."})
		if err != nil {
			return err
		}
		if _, err := run.Wait(ctx); !errors.Is(err, pawl.ErrHeld) {
			return errors.Join(errors.New("the payment was not held"), err)
		}
		if _, err = session.Decide(ctx, pawl.Decision{Call: "c2", Choice: pawl.Approve}); err == nil {
			_, err = run.Wait(ctx)
		}
		return err
	}, model, s.options(new(atomic.Int32))...)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func onPay(v signal.Verdict) pawl.Option {
	return pawl.BeforeTool(func(_ context.Context, req dispatch.Request) (signal.Verdict, error) {
		if req.Call.Name != "pay" {
			return signal.Verdict{}, nil
		}
		return v, nil
	})
}

var idleHooks = []pawl.Option{onPay(signal.Verdict{}), pawl.StopWhen("never", func(snapshot.Snapshot) bool { return false })}

func TestRerunFindsTheFirstDifference(t *testing.T) {
	path := shopping(t, recordedShop)
	with := func(opts ...pawl.Option) func(*shop) { return func(s *shop) { s.extra = opts } }
	for name, c := range map[string]struct {
		change func(*shop)
		says   []string
	}{
		"nothing":                 {with(), nil},
		"hooks that do nothing":   {with(idleHooks...), nil},
		"a limit that is not met": {with(pawl.Limits(snapshot.Limits{Steps: 9})), nil},
		"the prompt":              {func(s *shop) { s.system = "Be brief.\nBe rude." }, []string{"step 1 (submit)", "-     Be kind.\n+     Be rude."}},
		"a description":           {func(s *shop) { s.description = "Spends" }, []string{"-   tool pay: Pays\n+   tool pay: Spends"}},
		"a sub-agent's prompt":    {func(s *shop) { s.clerkSystem = "Guess." }, []string{"sub-agent clerk, in call c1", "+   system: Guess."}},
		"a tool's class":          {func(s *shop) { s.class = snapshot.ClassFree }, []string{`- hold c2 for approval: pay {"cents":500}`, "+ run c2"}},
		"a hook that denies":      {with(onPay(signal.Verdict{Action: signal.ActionDeny, Reason: "Too dear."})), []string{"+ end c2 as denied: Denied. Reason: Too dear."}},
		"a hook that rewrites":    {with(onPay(signal.Verdict{Input: `{"cents":5}`})), []string{`+ hold c2 for approval: pay {"cents":5}`}},
		"a predicate that stops":  {with(pawl.StopWhen("now", func(snapshot.Snapshot) bool { return true })), []string{"+ settle: policy now"}},
		"no retries":              {with(pawl.Retry(snapshot.Retry{})), []string{"(fault)", "+ fault: model_failed"}},
		"an invalid config":       {with(pawl.Approval(snapshot.Approval{Mode: "lax"})), []string{"+ reject: unknown mode"}},
	} {
		t.Run(name, func(t *testing.T) {
			var ran atomic.Int32
			today := recordedShop
			c.change(&today)
			err := pawltest.Rerun(t.Context(), path, today.options(&ran)...)
			if (err == nil) != (c.says == nil) || ran.Load() > 0 {
				t.Fatalf("got %v, and %d calls ran", err, ran.Load())
			}
			if i := slices.IndexFunc(c.says, func(want string) bool { return !strings.Contains(err.Error(), want) }); i >= 0 {
				t.Errorf("the error does not say %q:\n%v", c.says[i], err)
			}
		})
	}
}

func TestRerunWithoutHooksThatDidNothing(t *testing.T) {
	hooked := recordedShop
	hooked.extra = idleHooks
	path := shopping(t, hooked)
	for _, today := range []shop{hooked, recordedShop} {
		if err := pawltest.Rerun(t.Context(), path, today.options(new(atomic.Int32))...); err != nil {
			t.Error(err)
		}
	}
}

func TestRecordOnlyOnceAndOnlyASuccess(t *testing.T) {
	failure := errors.New("no")
	fail := func(*pawl.Session) error { return failure }
	if err := pawltest.Record(t.Context(), shopping(t, recordedShop), fail, nil); err != nil {
		t.Errorf("it recorded again: %v", err)
	}
	path := filepath.Join(t.TempDir(), "none.jsonl")
	if err := pawltest.Record(t.Context(), path, fail, nil); !errors.Is(err, failure) {
		t.Errorf("got %v, want the play's error", err)
	}
	if err := pawltest.Rerun(t.Context(), path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v, want no file", err)
	}
}
