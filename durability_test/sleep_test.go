//go:build unix

package durabilitytest

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// nap returns the tool "nap", which sleeps and then does some work.
func nap(d time.Duration, work func()) pawl.Option {
	return pawl.Tools(tool.New("nap", "", func(ctx context.Context, _ struct{}) (string, error) {
		if err := tool.Sleep(ctx, "sleep", d); err != nil {
			return "", err
		}
		return tool.Step(ctx, "work", func(context.Context) (string, error) { work(); return "rested", nil })
	}, tool.Steps()))
}

func TestTimersThatFallDueTogetherObeyMaxRuns(t *testing.T) {
	const sessions, maxRuns = 40, 3
	ctx := context.Background()
	for name, c := range map[string]struct {
		detach []string
		begin  func(*pawl.Session) *pawl.Run
	}{
		"sleeps": {nil, func(s *pawl.Session) *pawl.Run { return must(s.Invoke(ctx, "nap", nil, pawl.Input{})) }},
		"detached sleeps": {[]string{"nap"}, func(s *pawl.Session) *pawl.Run {
			say(s, "nap")
			return s.Outcome("c1")
		}},
		"detached approvals": {[]string{"pay"}, func(s *pawl.Session) *pawl.Run {
			say(s, "pay")
			return s.Outcome("c1")
		}},
		"start times": {nil, func(s *pawl.Session) *pawl.Run {
			return must(s.Submit(ctx, pawl.Input{Text: "work", NotBefore: time.Now().Add(time.Minute)}))
		}},
	} {
		for _, keeper := range []string{"Serve", "Wait", "Drive"} {
			t.Run(name+"/"+keeper, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var mu sync.Mutex
					var now, most int
					count := func(change int) {
						mu.Lock()
						defer mu.Unlock()
						now += change
						most = max(most, now)
					}
					work := func() { count(1); time.Sleep(time.Second); count(-1) }
					model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
						switch last := req.Turns.Last(); {
						case last.Text() == "nap" || last.Text() == "pay":
							return script.Use(last.Text(), "{}"), nil
						case last.Role != snapshot.RoleTool:
							work()
						}
						return script.Say("Done."), nil
					}}
					pay := tool.New("pay", "", func(context.Context, struct{}) (string, error) { return "Paid.", nil }, tool.Class(snapshot.ClassAct))
					agent := newAgent(t, &mortal{Backend: inmem.New()}, model, nap(time.Minute, work), pawl.Tools(pay), pawl.Detach(c.detach...),
						pawl.Approval(snapshot.Approval{Expiry: time.Minute}), pawl.MaxRuns(maxRuns))
					runs := make([]*pawl.Run, sessions)
					for i := range runs {
						runs[i] = c.begin(agent.Session(strconv.Itoa(i)))
					}
					if keeper == "Serve" {
						serve(t, agent)
					}
					time.Sleep(time.Minute + time.Millisecond)
					for i, run := range runs {
						switch s := agent.Session(strconv.Itoa(i)); {
						case keeper == "Wait" && name == "detached approvals": // Wait would return at once, as held
							must(s.Resume(ctx))
						case keeper == "Wait":
							go run.Wait(ctx) //nolint:errcheck // its result is read below
						case keeper == "Drive":
							go func() { must(s.Drive(ctx)) }()
						}
					}
					time.Sleep(time.Minute)
					for _, run := range runs {
						equal(t, "the phase", must(run.Result(ctx)).Run.Phase, snapshot.Settled)
					}
					equal(t, "the most at work at once", most, maxRuns)
				})
			})
		}
	}
}

// A callCounter counts what an idle server asks of its store.
type callCounter struct {
	store.Backend
	calls, rows atomic.Int64
}

func (c *callCounter) List(ctx context.Context, req store.ListRequest) ([]store.Listing, error) {
	page, err := c.Backend.List(ctx, req)
	c.calls.Add(1)
	c.rows.Add(int64(len(page)))
	return page, err
}

func (c *callCounter) Inboxes(ctx context.Context) ([]store.Ref, error) {
	c.calls.Add(1)
	return c.Backend.Inboxes(ctx)
}

func (c *callCounter) Get(ctx context.Context, req store.GetRequest) ([]store.Record, error) {
	c.calls.Add(1)
	return c.Backend.Get(ctx, req)
}

func (c *callCounter) Acquire(ctx context.Context, req store.AcquireRequest) (store.Lease, error) {
	c.calls.Add(1)
	return c.Backend.Acquire(ctx, req)
}

// lull puts sessions to sleep for a week, and returns once the agent has let go of them.
func lull(t testing.TB, agent *pawl.Agent, sessions int) {
	const users = 8
	var all sync.WaitGroup
	for first := range users {
		all.Go(func() {
			for i := first; i < sessions; i += users {
				s := agent.Session(strconv.Itoa(i) + "s")
				must(s.Invoke(t.Context(), "nap", nil, pawl.Input{}))
				if wake := must(s.Drive(t.Context())); time.Until(wake) < 6*24*time.Hour {
					t.Errorf("session %d wakes at %v", i, wake)
				}
			}
		})
	}
	all.Wait()
}

var longNap = nap(7*24*time.Hour, func() { panic("a session woke early") })

func TestSleepingSessionsCostAnIdleServerNothing(t *testing.T) {
	// The bubble cannot end while a goroutine of a session's is left, and nothing closes the first agent.
	synctest.Test(t, func(t *testing.T) {
		idle := func(sessions int) []int64 {
			backend := &callCounter{Backend: inmem.New()}
			lull(t, pawl.New(nil, pawl.Store(backend), longNap), sessions)
			time.Sleep(time.Second)
			backend.calls.Store(0)
			ctx, cancel := context.WithTimeout(t.Context(), 9500*time.Millisecond)
			defer cancel()
			wantErr(t, newAgent(t, backend, nil, longNap).Serve(ctx), context.DeadlineExceeded)
			return []int64{backend.calls.Load(), backend.rows.Load()}
		}
		equal(t, "calls and rows in ten sweeps, with no session and with 200", [][]int64{idle(0), idle(200)}, [][]int64{{20, 0}, {20, 10}})
	})
}

// BenchmarkSleepingSessions compares an idle server before and after its agent has put
// 100,000 sessions to sleep. On SQLite all but 1,000 are copies of the rows of one.
func BenchmarkSleepingSessions(b *testing.B) {
	const sessions, window = 100_000, 30 * time.Second
	for kind, copies := range map[string]int{"inmem": 0, "sqlite": 99_000} {
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				w := town{Store: teststore.New(b, kind)}
				backend := &callCounter{Backend: w.Open(b)}
				agent := newAgent(b, backend, okay, longNap)
				say(agent.Session("awake"), "Hello.") // so that the store has its tables
				measure := func(suffix string) {
					var memory runtime.MemStats
					for range 3 { // handles are let go of by cleanups, between collections
						time.Sleep(time.Second)
						runtime.GC()
					}
					runtime.ReadMemStats(&memory)
					b.ReportMetric(float64(memory.HeapAlloc+memory.StackInuse)/1e3, "kB-"+suffix)
					b.ReportMetric(float64(runtime.NumGoroutine()), "goroutines-"+suffix)

					backend.calls.Store(0)
					backend.rows.Store(0)
					ctx, cancel := context.WithTimeout(b.Context(), window-time.Second/2)
					defer cancel()
					var cpu cpuTimer
					cpu.of(func() { wantErr(b, agent.Serve(ctx), context.DeadlineExceeded) })()
					b.ReportMetric(cpu.used.Seconds()*1e6/window.Seconds(), "cpu-µs/s-"+suffix)
					b.ReportMetric(float64(backend.calls.Load())/window.Seconds(), "calls/s-"+suffix)
					b.ReportMetric(float64(backend.rows.Load())/window.Seconds(), "rows/s-"+suffix)
				}
				measure("none")
				lull(b, agent, sessions-copies)
				w.copy(b, "0s", copies)
				measure("asleep")
				timers := must(journal.Due(b.Context(), backend, snapshot.TimeOf(time.Now().AddDate(0, 0, 8))))
				equal(b, "the sessions that will wake", len(timers), sessions)
			}
		})
	}
}
