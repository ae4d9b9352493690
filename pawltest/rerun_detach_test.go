package pawltest_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

func TestARerunFollowsDetachedCallsAndStepsAndRunsNone(t *testing.T) {
	var ran atomic.Int32
	var token string
	ship := tool.New("ship", "", func(ctx context.Context, _ struct{}) (string, error) {
		ran.Add(1)
		_, err1 := tool.Step(ctx, "quote", func(context.Context) (int, error) { return 5, nil })
		_, err2 := tool.Delegate[string](ctx, "price", "clerk", "The price?")
		_, err3 := tool.Await[string](ctx, "paid", func(_ context.Context, secret string) error { token = secret; return nil })
		return "shipped", errors.Join(err1, err2, err3, tool.Sleep(ctx, "cool", time.Second))
	}, tool.Steps())
	options := func(s shop, extra ...pawl.Option) []pawl.Option {
		return append(append(s.options(&ran), pawl.Tools(ship)), extra...)
	}
	detach := pawl.Detach("pay", "ship")

	path := filepath.Join(t.TempDir(), "later.jsonl")
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
			if name, arguments, _ := strings.Cut(req.Turns.Last().Text(), " "); name == "pay" || name == "ship" {
				return script.Use(name, arguments), nil
			}
			return script.Say("Noted."), nil
		}}
		err := pawltest.Record(ctx, path, func(s *pawl.Session) error {
			var errs []error
			finish := func(run *pawl.Run, err error) {
				if synctest.Wait(); err == nil {
					_, err = run.Wait(ctx)
				}
				errs = append(errs, err)
			}
			complete := func() error {
				synctest.Wait()
				return s.Agent().Complete(ctx, pawl.Completion{Token: token, Result: "paid"})
			}
			finish(s.Submit(ctx, pawl.Input{Text: `pay {"cents":500}`}))
			finish(s.Submit(ctx, pawl.Input{Text: "ship {}", ClientTools: []snapshot.Tool{{Name: "locate"}}}))
			finish(s.Decide(ctx, pawl.Decision{Call: "c1", Choice: pawl.Approve, Input: `{"cents":400}`}))
			finish(s.Outcome("c2"), complete())
			finish(s.Submit(ctx, pawl.Input{Text: "Remind me.", NotBefore: time.Now().Add(time.Second)}))
			invoked, err := s.Invoke(ctx, "ship", nil, pawl.Input{})
			finish(invoked, errors.Join(err, complete()))
			finish(s.Submit(ctx, pawl.Input{Text: `pay {"cents":1}`})) // it still waits at the end
			return errors.Join(errs...)
		}, model, options(recordedShop, detach)...)
		if err != nil {
			t.Fatal(err)
		}
	})

	ran.Store(0)
	otherClerk := recordedShop
	otherClerk.clerkSystem = "Guess."
	deny := func(arguments string) pawl.Option {
		return pawl.BeforeTool(func(_ context.Context, c pawl.ToolCall) (pawl.Verdict, error) {
			if strings.Contains(c.Call.Input, arguments) {
				return pawl.DenyCall("not that"), nil
			}
			return pawl.Verdict{}, nil
		})
	}
	stop := pawl.StopWhen("never", func(snapshot.Snapshot) bool { return false })
	for name, c := range map[string]struct {
		opts []pawl.Option
		want string
	}{
		"unchanged":         {options(recordedShop, detach), ""},
		"idle hooks":        {options(recordedShop, detach, deny("nothing"), stop), ""},
		"attached":          {options(recordedShop), "- end c1 as success: This is only a receipt"},
		"another sub-agent": {options(otherClerk, detach), "sub-agent clerk, in call c2:price"},
		"an edit is denied": {options(recordedShop, detach, deny("400")), "not that"},
	} {
		if err := pawltest.Rerun(t.Context(), path, c.opts...); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
	if ran.Load() != 0 {
		t.Errorf("tools ran %d times", ran.Load())
	}
}
