package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

var (
	modes    = []snapshot.Mode{snapshot.ModeManual, snapshot.ModeAcceptEdits, snapshot.ModeAuto}
	deciders = []string{"ann", "bob"}

	// freeFrom has, for each tool, the first of the modes that does not hold it.
	freeFrom = map[string]int{"look": 0, "write": 1, "pay": 2, "refund": 2}
	classes  = []snapshot.Class{snapshot.ClassFree, snapshot.ClassEdit, snapshot.ClassAct}
	toolName = rapid.SampledFrom([]string{"pay", "refund", "write", "look"})
)

// A rulebook is what one build of an agent allows.
type rulebook struct {
	Barred map[string][]string // the tools that each person may not decide
	Denied []string            // by a hook
	Fixed  bool
}

var rulebooks = rapid.Custom(func(t *rapid.T) rulebook {
	return rulebook{
		Barred: rapid.MapOf(rapid.SampledFrom(deciders), rapid.SliceOfN(toolName, 1, 2)).Draw(t, "barred"),
		Denied: rapid.SliceOfN(toolName, 0, 1).Draw(t, "denied"),
		Fixed:  rapid.IntRange(0, 7).Draw(t, "fixed") == 7,
	}
})

// An audit runs real agents, and keeps its own account of what may run. Each call
// has a number of its own as its argument.
type audit struct {
	backend store.Backend
	base    int // the agent's own mode

	mu       sync.Mutex
	rules    []rulebook // today's, by depth
	depths   []int      // of each call
	allowed  map[int]bool
	loosened []pawl.Decision
	ran      []int
	wrongs   []string
}

func (a *audit) drawRounds(t *rapid.T, depth int) (rounds []round) {
	for range rapid.IntRange(1, 3).Draw(t, "rounds") {
		var calls round
		for range rapid.IntRange(1, 3).Draw(t, "calls") {
			if depth < 2 && rapid.IntRange(0, 3).Draw(t, "delegates") == 3 {
				calls = append(calls, delegate(a.drawRounds(t, depth+1)...))
				continue
			}
			calls = append(calls, use(fmt.Sprintf(`%s{"n":%d}`, toolName.Draw(t, "tool"), len(a.depths))))
			a.depths = append(a.depths, depth)
		}
		rounds = append(rounds, calls)
	}
	return rounds
}

func numberOf(call snapshot.Call) (n int) {
	_, _ = fmt.Sscanf(call.Input, `{"n":%d}`, &n) // every call has one
	return n
}

// mayDecide reports whether today's agents all let a person decide a call.
func (a *audit) mayDecide(by, name string, n int) bool {
	return !slices.ContainsFunc(a.rules[:a.depths[n]+1], func(r rulebook) bool { return slices.Contains(r.Barred[by], name) })
}

// waived reports whether someone who may decide a call has loosened the mode enough for it.
func (a *audit) waived(name string, n int) bool {
	return !slices.ContainsFunc(a.rules[:a.depths[n]+1], func(r rulebook) bool { return r.Fixed }) &&
		slices.ContainsFunc(a.loosened, func(d pawl.Decision) bool {
			return slices.Index(modes, d.Mode) >= freeFrom[name] && a.mayDecide(d.By, name, n)
		})
}

func (a *audit) run(ctx context.Context, _ map[string]int) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	call := tool.Request(ctx).Call
	switch n := numberOf(call); {
	case slices.Contains(a.ran, n):
		a.wrongs = append(a.wrongs, call.Name+call.Input+" ran twice")
	case slices.Contains(a.rules[a.depths[n]].Denied, call.Name):
		a.wrongs = append(a.wrongs, call.Name+call.Input+" ran though a hook denies it")
	case a.base < freeFrom[call.Name] && !a.allowed[n] && !a.waived(call.Name, n):
		a.wrongs = append(a.wrongs, call.Name+call.Input+" ran though nobody who may approve it did")
	default:
		a.ran = append(a.ran, n)
	}
	return "done", nil
}

// deploy starts a process with new rules.
func (a *audit) deploy(rules []rulebook) *pawl.Session {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.rules = rules
	var opts []pawl.Option
	for _, r := range slices.Backward(rules) {
		if opts != nil {
			opts = []pawl.Option{pawl.SubAgent("helper", "", planner("model"), opts...)}
		}
		for name, mode := range freeFrom {
			opts = append(opts, pawl.Tools(tool.New(name, "", a.run, tool.Class(classes[mode]))))
		}
		opts = append(opts, pawl.Approval(snapshot.Approval{Mode: modes[a.base], FixedMode: r.Fixed}),
			pawl.MayDecide(func(_ context.Context, p pawl.Pending, d pawl.Decision) error {
				if slices.Contains(r.Barred[d.By], p.Call.Name) {
					return errors.New("barred")
				}
				return nil
			}))
		for _, name := range r.Denied {
			opts = append(opts, pawl.BeforeTool(func(_ context.Context, req dispatch.Request) (v signal.Verdict, _ error) {
				if req.Call.Name == name {
					v = deny
				}
				return v, nil
			}))
		}
	}
	return pawl.New(planner("model"), append(opts, pawl.Store(a.backend))...).Session("s")
}

// expect notes what a decision allows, and returns the error that it should get.
func (a *audit) expect(call snapshot.Call, d pawl.Decision, beganFixed bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	loosens := d.Choice == pawl.Approve && d.Mode != ""
	if !a.mayDecide(d.By, call.Name, numberOf(call)) || loosens && a.rules[0].Fixed {
		return effect.Forbidden
	}
	if loosens && beganFixed && slices.Index(modes, d.Mode) > a.base {
		return effect.Forbidden
	}
	if a.allowed[numberOf(call)] = d.Choice == pawl.Approve; loosens {
		a.loosened = append(a.loosened, d)
	}
	return nil
}

func TestNoCallRunsThatItsDecidersCouldNotApproveOrThatTodaysHooksDeny(t *testing.T) {
	builds := rapid.SliceOfN(rulebooks, 3, 3)
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			ctx := t.Context()
			a := &audit{backend: inmem.New(), base: rapid.IntRange(0, 1).Draw(t, "mode"), allowed: map[int]bool{}}
			prompt, first := plan(a.drawRounds(t, 0)...), builds.Draw(t, "build")
			s := a.deploy(first)
			run, err := s.Submit(ctx, pawl.Input{Text: prompt})
			if err != nil {
				t.Fatal(err)
			}
			for range 20 {
				result, err := s.Run(run.ID()).Wait(ctx)
				if synctest.Wait(); err == nil {
					break
				} else if !errors.Is(err, pawl.ErrHeld) {
					t.Fatal(err)
				}
				if rapid.IntRange(0, 2).Draw(t, "deploys") == 2 {
					s = a.deploy(builds.Draw(t, "build"))
				}
				call := result.Pending[rapid.IntRange(0, len(result.Pending)-1).Draw(t, "call")]
				d := pawl.Decision{
					Call: call.ID, By: rapid.SampledFrom(deciders).Draw(t, "by"),
					Choice: rapid.SampledFrom([]signal.Choice{pawl.Approve, pawl.Approve, pawl.Deny}).Draw(t, "choice"),
					Mode:   rapid.SampledFrom([]snapshot.Mode{snapshot.ModeAuto, "", snapshot.ModeAcceptEdits}).Draw(t, "loosens"),
				}
				want := a.expect(call, d, first[0].Fixed)
				if _, err := s.Decide(ctx, d); !errors.Is(err, want) {
					t.Fatalf("%+v: got the error %v, want %v", d, err, want)
				}
			}
			if synctest.Wait(); a.wrongs != nil {
				t.Fatal(strings.Join(a.wrongs, "\n"))
			}
		})
	})
}
