package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

type runner func(context.Context, dispatch.Request) (dispatch.Response, error)

func (r runner) Run(ctx context.Context, req dispatch.Request) (dispatch.Response, error) {
	return r(ctx, req)
}

// A rig is a scheduler whose tools run until they are let go, whatever their
// context says. Its log has one line for each report.
type rig struct {
	*dispatch.Scheduler
	refuse []snapshot.Ticket

	mu      sync.Mutex
	log     []string
	running map[snapshot.Ticket]chan struct{}
}

func newRig(limit int) *rig {
	r := &rig{running: map[snapshot.Ticket]chan struct{}{}}
	r.Scheduler = dispatch.NewScheduler(runner(r.run), limit, r.report)
	return r
}

func (r *rig) run(_ context.Context, req dispatch.Request) (dispatch.Response, error) {
	done := make(chan struct{})
	r.mu.Lock()
	r.running[req.Call.Ticket] = done
	r.mu.Unlock()
	<-done
	return dispatch.Response{}, nil
}

func (r *rig) report(signals []signal.Signal) []snapshot.Ticket {
	var words []string
	for _, sig := range signals {
		switch sig := sig.(type) {
		case signal.ToolStarted:
			words = append(words, fmt.Sprint("+", sig.Ticket))
		case signal.ToolSettled:
			words = append(words, fmt.Sprint("-", sig.Ticket))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, strings.Join(words, " "))
	return r.refuse
}

func (r *rig) active() (tickets []snapshot.Ticket) {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	for ticket := range r.running {
		tickets = append(tickets, ticket)
	}
	slices.Sort(tickets)
	return tickets
}

func (r *rig) finish(tickets ...snapshot.Ticket) {
	for _, ticket := range tickets {
		synctest.Wait()
		r.mu.Lock()
		close(r.running[ticket])
		delete(r.running, ticket)
		r.mu.Unlock()
	}
	synctest.Wait()
}

func (r *rig) check(t *testing.T, want ...string) {
	t.Helper()
	if left := r.active(); len(left) > 0 {
		t.Errorf("still running: %v", left)
	}
	if diff := cmp.Diff(want, r.log); diff != "" {
		t.Error(diff)
	}
}

// calls makes one call for each letter, with tickets from 1. An X is exclusive.
func calls(kinds string) (calls []effect.RunTool) {
	for i, kind := range kinds {
		ticket := snapshot.Ticket(i + 1)
		calls = append(calls, effect.RunTool{Ticket: ticket, Call: snapshot.Call{Ticket: ticket}, Tool: snapshot.Tool{Exclusive: kind == 'X'}})
	}
	return calls
}

func TestCallsStartInRequestOrderAndReportInCompletionOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(2)
		r.Run(t.Context(), calls("oooo")...)
		r.finish(2, 3, 4, 1)
		r.check(t, "+1 +2", "-2 +3", "-3 +4", "-4", "-1")
	})
}

func TestARefusedCallNeverRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(1)
		r.refuse = []snapshot.Ticket{1}
		r.Run(t.Context(), calls("oo")...)
		r.finish(2)
		r.check(t, "+1", "+2", "-2")
	})
}

func TestACancelledCallFreesItsSlotUnlessItIsExclusive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(1)
		r.Run(t.Context(), calls("oXoo")...)
		r.Cancel(1, 3)
		synctest.Wait()
		r.Cancel(2)
		r.finish(1, 2, 4)
		r.check(t, "+1", "+2", "-1", "-2 +4", "-4")
	})
}

func TestEndingARoundOrEverythingStartsNoQueuedCall(t *testing.T) {
	for name, all := range map[string]bool{"round": false, "everything": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				r := newRig(1)
				if r.Run(ctx, calls("ooo")...); all {
					r.CancelAll()
				} else {
					cancel()
				}
				r.finish(1)
				r.check(t, "+1", "-1")
			})
		})
	}
}

func TestTheLimitAndExclusivenessAlwaysHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			kinds, limit := rapid.StringMatching(`[oooX]{1,30}`).Draw(t, "kinds"), rapid.IntRange(0, 4).Draw(t, "limit")
			r := newRig(limit)
			r.Run(context.Background(), calls(kinds)...)
			if limit == 0 {
				limit = 8
			}
			for finished := range len(kinds) {
				active := r.active()
				exclusive := slices.ContainsFunc(active, func(k snapshot.Ticket) bool { return kinds[k-1] == 'X' })
				started := finished + len(active)
				idle := len(active) < limit && !exclusive && started < len(kinds) && kinds[started] != 'X'
				if len(active) == 0 || len(active) > limit || exclusive && len(active) > 1 || int(slices.Max(active)) > started || idle {
					t.Fatalf("running %v after %d finished", active, finished)
				}
				r.finish(rapid.SampledFrom(active).Draw(t, "finish"))
			}
		})
	})
}

func TestHowAToolEndsBecomesItsResult(t *testing.T) {
	failed := func(text string, cut bool) []signal.Signal {
		return []signal.Signal{signal.ToolSettled{Cut: cut, Result: snapshot.Result{Outcome: snapshot.OutcomeError, Text: text}}}
	}
	for name, c := range map[string]struct {
		tool func(context.Context, dispatch.Request) error
		want []signal.Signal
	}{
		"error":  {func(context.Context, dispatch.Request) error { return errors.New("no") }, failed("no", false)},
		"panic":  {func(context.Context, dispatch.Request) error { panic("oops") }, failed("The tool panicked: oops", true)},
		"goexit": {func(context.Context, dispatch.Request) error { runtime.Goexit(); return nil }, failed("The tool panicked: <nil>", true)},
		"timeout": {func(ctx context.Context, _ dispatch.Request) error {
			<-ctx.Done()
			return ctx.Err()
		}, failed("The tool timed out after 1s.", true)},
		"timeout ignored": {func(_ context.Context, req dispatch.Request) error {
			elapse(time.Minute)
			req.Progress("too late")
			return nil
		}, failed("The tool timed out after 1s.", true)},
		"progress": {func(_ context.Context, req dispatch.Request) error {
			req.Progress("half")
			return nil
		}, []signal.Signal{signal.ToolProgress{Text: "half"}, signal.ToolSettled{}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got := runOne(t, effect.RunTool{Tool: snapshot.Tool{Timeout: time.Second}}, func(ctx context.Context, req dispatch.Request) (dispatch.Response, error) {
					return dispatch.Response{}, c.tool(ctx, req)
				})
				if diff := cmp.Diff(c.want, got, cmp.Comparer(func(snapshot.Time, snapshot.Time) bool { return true })); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestResultsAreCappedOnCharacterBoundaries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := runOne(t, effect.RunTool{ResultBytes: 101}, func(context.Context, dispatch.Request) (dispatch.Response, error) {
			return dispatch.Response{Result: snapshot.Result{Text: "head" + strings.Repeat("ø", 1000) + "tail"}}, nil
		})
		text := got[0].(signal.ToolSettled).Result.Text
		if len(text) > 101 || !utf8.ValidString(text) || !strings.HasPrefix(text, "head") || !strings.HasSuffix(text, "tail") {
			t.Errorf("got %q", text)
		}
	})
}

// runOne returns what is reported of a call after its start, within an hour.
func runOne(t *testing.T, call effect.RunTool, tool runner) []signal.Signal {
	reported := make(chan signal.Signal, 10)
	dispatch.NewScheduler(tool, 0, func(signals []signal.Signal) []snapshot.Ticket {
		for _, sig := range signals {
			reported <- sig
		}
		return nil
	}).Run(t.Context(), call)
	elapse(time.Hour)
	var got []signal.Signal
	for len(reported) > 0 {
		got = append(got, <-reported)
	}
	return got[1:]
}

func ExampleScheduler() {
	shout := runner(func(_ context.Context, req dispatch.Request) (dispatch.Response, error) {
		return dispatch.Response{Result: snapshot.Result{Text: strings.ToUpper(req.Call.Input)}}, nil
	})
	results := make(chan string)
	s := dispatch.NewScheduler(shout, 1, func(signals []signal.Signal) []snapshot.Ticket {
		for _, sig := range signals {
			if settled, ok := sig.(signal.ToolSettled); ok {
				results <- settled.Result.Text
			}
		}
		return nil
	})
	go s.Run(context.Background(),
		effect.RunTool{Ticket: 1, Call: snapshot.Call{Input: `"one"`}},
		effect.RunTool{Ticket: 2, Call: snapshot.Call{Input: `"two"`}})
	fmt.Println(<-results, <-results)
	// Output: "ONE" "TWO"
}

// elapse lets time pass on the bubble's fake clock, which takes none.
func elapse(d time.Duration) { <-time.After(d) }
