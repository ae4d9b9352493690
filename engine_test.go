package pawl_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// A meddler is a store that calls a function before and after some of its work.
// An error from that function fails the call.
type meddler struct {
	store.Backend
	at func(ctx context.Context, point string) error
}

func (m meddler) around(ctx context.Context, name string, do func() error) error {
	if err := m.at(ctx, "before "+name); err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return m.at(ctx, "after "+name)
}

func (m meddler) Append(ctx context.Context, req store.AppendRequest) error {
	return m.around(ctx, "append", func() error { return m.Backend.Append(ctx, req) })
}

func (m meddler) Release(ctx context.Context, req store.ReleaseRequest) error {
	return m.around(ctx, "release", func() error { return m.Backend.Release(ctx, req) })
}

func (m meddler) Post(ctx context.Context, ref store.Ref, mail store.Mail) error {
	return m.around(ctx, "post", func() error { return m.Backend.Post(ctx, ref, mail) })
}

func slowAt(backend store.Backend, where string, delay time.Duration) store.Backend {
	return meddler{backend, func(_ context.Context, point string) error {
		if point == where {
			elapse(delay)
		}
		return nil
	}}
}

func submission(run, text string) signal.Submit {
	return signal.Submit{
		At: snapshot.TimeOf(time.Now()), Session: "s", Run: run, Blocks: snapshot.ListOf(snapshot.Text(text)),
		Config: snapshot.Config{Model: echo().Describe()},
	}
}

var discard = slog.New(slog.DiscardHandler)

func TestAProcessThatIsReleasingSeesTheNextOwnersWork(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		first := pawl.New(echo(), pawl.Store(slowAt(durable{backend}, "after release", time.Second))).Session("s")
		submit(t, first, "one")
		synctest.Wait()
		second := ask(t, pawl.New(echo(), pawl.Store(durable{backend})).Session("s"), "two")
		equal(t, must(first.Snapshot(t.Context()))(t).Run().ID, second.Run.ID)
	})
}

func TestMailThatArrivesOnceItsSenderOwnsTheSessionIsNotLost(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx := t.Context()
		lease := must(backend.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: "s"}}))(t)
		s := pawl.New(echo(), pawl.Store(slowAt(backend, "before post", 1010*time.Millisecond))).Session("s")
		mailed := make(chan error, 1)
		go func() { mailed <- s.SetMode(ctx, snapshot.ModeAuto) }()
		synctest.Wait()
		ok(t, backend.Release(ctx, store.ReleaseRequest{Lease: lease}))
		run := submit(t, s, "wait")
		err := <-mailed
		ok(t, run.Abort(ctx))
		ok(t, err)
	})
}

func TestMailFromANewerReleaseIsRefusedIfAnyOfItWouldBeDropped(t *testing.T) {
	for _, place := range []string{`"run":`, `"text":`} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			ctx := t.Context()
			body := must(signal.Marshal(submission("r1", "newer")))(t)
			body = bytes.Replace(body, []byte(place), []byte(`"only_if_approved":true,`+place), 1)
			ok(t, backend.Post(ctx, store.Ref{Name: "s"}, store.Mail{ID: "m", Body: body}))
			s := pawl.New(echo(), pawl.Store(backend)).Session("s")
			ok(t, s.SetMode(ctx, snapshot.ModeAuto))
			synctest.Wait()
			equal(t, transcript(t, s), nil)
			equal(t, len(must(backend.Inbox(ctx, store.Ref{Name: "s"}))(t)), 0)
		})
	}
}

func TestAWaitEndsWhenACommandFindsItsSessionDeleted(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		s := driver.New(driver.Options{Store: backend}).Session(store.Ref{Name: "s"})
		ok(t, s.Send(ctx, submission("r1", "hi")))
		waited := make(chan error, 1)
		go func() { waited <- errOf(s.Wait(ctx, "r1")) }()
		synctest.Wait()
		lease := must(backend.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: "s"}}))(t)
		ok(t, backend.Delete(ctx, lease))
		ok(t, s.Resume(ctx))
		ok(t, <-waited)
		ok(t, ctx.Err())
	})
}

func TestCloseOutlastsNeitherAStoreNorAHandlerThatHangs(t *testing.T) {
	for _, where := range []string{"before append", "before release", "handler"} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			var hanging atomic.Bool
			over := make(chan struct{})
			defer close(over)
			hang := func(point string) {
				if point == where && hanging.Load() {
					<-over
				}
			}
			agent := pawl.New(echo(), pawl.Logger(discard), pawl.Store(meddler{backend, func(_ context.Context, point string) error {
				hang(point)
				return nil
			}}))
			s := agent.Session("s")
			s.Subscribe(func(effect.Event) { hang("handler") })
			submit(t, s, "wait")
			synctest.Wait()
			hanging.Store(true)
			closed := make(chan error, 1)
			go func() { closed <- closeWithin(t, agent, time.Second) }()
			select {
			case err := <-closed:
				is(t, err, context.DeadlineExceeded)
			case <-time.After(time.Minute):
				t.Errorf("Close hangs with the %s", where)
			}
		})
	}
}

func TestCloseTellsSubscribersOfWhatItCutsShort(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		stuck := newProbe("stuck").gated()
		defer close(stuck.gate)
		agent := pawl.New(echo(), pawl.Store(durable{backend}), pawl.Tools(stuck))
		s := agent.Session("s")
		submit(t, s, "use stuck")
		synctest.Wait()
		s.Subscribe(func(effect.Event) { elapse(time.Millisecond) })
		events := record(t, s)
		is(t, closeWithin(t, agent, time.Second), context.DeadlineExceeded)
		equal(t, events(), []string{"stopped"})
	})
}

func TestAResolverThatGivesNoAgentStrandsTheRun(t *testing.T) {
	for _, resolve := range []func(context.Context, driver.Claim) (*driver.Agent, error){
		func(context.Context, driver.Claim) (*driver.Agent, error) { return nil, nil }, //nolint:nilnil // the mistake under test
		func(context.Context, driver.Claim) (*driver.Agent, error) { panic("no such tenant") },
	} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			s := driver.New(driver.Options{Store: backend, Resolve: resolve}).Session(store.Ref{Name: "s"})
			ok(t, s.Send(t.Context(), submission("r1", "hi")))
			is(t, errOf(s.Wait(t.Context(), "r1")), driver.ErrStranded)
		})
	}
}

func TestASlowResolverHoldsUpNeitherAnAbortNorClose(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, ref := t.Context(), store.Ref{Name: "s"}
		ok(t, driver.New(driver.Options{Store: backend}).Session(ref).Send(ctx, submission("r1", "hi")))
		synctest.Wait()
		over := make(chan struct{})
		defer close(over)
		loop := driver.New(driver.Options{Store: durable{backend}, Resolve: func(context.Context, driver.Claim) (*driver.Agent, error) {
			<-over
			return &driver.Agent{Models: []driver.Model{echo()}}, nil
		}})
		s := loop.Session(ref)
		resumed := make(chan error, 1)
		go func() { resumed <- s.Resume(ctx) }()
		synctest.Wait()
		ok(t, s.Send(ctx, signal.Abort{Run: "r1"}))
		ok(t, <-resumed)
		equal(t, must(s.Wait(ctx, "r1"))(t).Run().Error.Kind, snapshot.Aborted)

		go func() { resumed <- s.Send(ctx, submission("r2", "hi")) }()
		synctest.Wait()
		grace, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		is(t, loop.Close(grace), context.DeadlineExceeded)
		over <- struct{}{}
		over <- struct{}{}
		is(t, <-resumed, driver.ErrStopped)
	})
}

func TestAResolverIsCancelledOnceItsRunIsAborted(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, ref := t.Context(), store.Ref{Name: "s"}
		ok(t, driver.New(driver.Options{Store: backend}).Session(ref).Send(ctx, submission("r1", "hi")))
		synctest.Wait()
		var cancelled atomic.Bool
		s := driver.New(driver.Options{Store: backend, Resolve: func(ctx context.Context, _ driver.Claim) (*driver.Agent, error) {
			<-ctx.Done()
			cancelled.Store(true)
			return nil, ctx.Err()
		}}).Session(ref)
		go func() { ok(t, s.Resume(ctx)) }()
		synctest.Wait()
		ok(t, s.Send(ctx, signal.Abort{Run: "r1"}))
		synctest.Wait()
		equal(t, cancelled.Load(), true)
	})
}

func TestASubmitCanGiveUpOnASlowResolver(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := driver.New(driver.Options{Store: backend, Resolve: func(context.Context, driver.Claim) (*driver.Agent, error) {
			elapse(time.Hour)
			return &driver.Agent{Models: []driver.Model{echo()}}, nil
		}}).Session(store.Ref{Name: "s"})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		is(t, s.Send(ctx, submission("r1", "hi")), context.DeadlineExceeded)
		elapse(2 * time.Hour)
		equal(t, must(s.Wait(t.Context(), "r1"))(t).Phase(), snapshot.Settled)
	})
}

// Two processes send every kind of command to a few sessions at once, over a store
// that stalls and fails, and are closed in the middle of it.
func TestCommandsRaceWithEachOtherAndWithClose(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			backend := inmem.New()
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(n int) int {
				mu.Lock()
				defer mu.Unlock()
				return random.IntN(n)
			}
			pause := func() time.Duration { return time.Duration(pick(3)*pick(3)) * 10 * time.Millisecond }
			var shaky store.Backend = meddler{backend, func(_ context.Context, point string) error {
				if elapse(pause()); point != "before release" && pick(20) == 0 {
					return store.ErrUnavailable
				}
				return nil
			}}
			if seed%2 == 0 {
				shaky = durable{shaky}
			}

			var all sync.WaitGroup
			var ran sync.Map // of the keys of calls
			names := []string{"a", "b"}
			for range 2 {
				var closed atomic.Int64
				look := tool.New("look", "", func(ctx context.Context, _ struct{}) (string, error) {
					if _, again := ran.LoadOrStore(tool.Request(ctx).Key(), true); again {
						t.Errorf("seed %d: a call ran twice", seed)
					}
					if at := closed.Load(); at != 0 && time.Now().UnixNano() > at {
						t.Errorf("seed %d: a call began after Close", seed)
					}
					tool.Request(ctx).Progress("looking")
					elapse(pause())
					return "seen", nil
				})
				model := echo()
				answer := model.Answer
				model.Answer = func(ctx context.Context, req snapshot.Request) (script.Reply, error) {
					if req.Turns.Last().Text() == "use helper" {
						return script.Use("helper", `{"task":"use look"}`), nil
					}
					return answer(ctx, req)
				}
				agent := pawl.New(model, pawl.Store(shaky), pawl.Logger(discard), pawl.Tools(look),
					pawl.SubAgent("helper", "", echo(), pawl.Tools(look)))
				for _, name := range names {
					s := agent.Session(name)
					var last atomic.Pointer[pawl.Run]
					abort := func(ctx context.Context) {
						if run := last.Load(); run != nil {
							_ = run.Abort(ctx)
						}
					}
					s.Subscribe(func(event effect.Event) {
						if _, started := event.(effect.ToolStarted); started && pick(4) == 0 {
							abort(t.Context())
						}
					})
					for range 3 {
						all.Go(func() {
							for range 12 {
								ctx, cancel := context.WithTimeout(t.Context(), 10*pause())
								switch text := []string{"hi", "wait", "use look", "use helper", "", "", "", ""}[pick(8)]; {
								case text != "":
									if run, err := s.Submit(ctx, pawl.Input{Text: text, Key: fmt.Sprint(text, pick(50))}); err == nil {
										last.Store(run)
										if result, err := run.Wait(ctx); err == nil && result.Run.Phase != snapshot.Settled || errors.Is(err, pawl.ErrNotFound) {
											t.Errorf("seed %d: a wait ended early: %s, %v", seed, result.Run.Phase, err)
										}
									} else if reject, _ := errors.AsType[effect.Reject](err); reject.Code == effect.Stale {
										t.Errorf("seed %d: %v", seed, err)
									}
								case pick(2) == 0:
									abort(ctx)
								default:
									_, _ = s.Drive(ctx)
								}
								cancel()
							}
						})
					}
				}
				all.Go(func() {
					elapse(time.Duration(pick(2000)) * time.Millisecond)
					_ = closeWithin(t, agent, pause())
					closed.Store(time.Now().UnixNano())
				})
			}
			all.Wait()
			elapse(time.Minute)

			for _, o := range collect(t, pawl.New(nil, pawl.Store(backend)).Sessions(t.Context(), "")) {
				ref := store.Ref{Name: o.Session.ID}
				lease, err := backend.Acquire(t.Context(), store.AcquireRequest{Ref: ref})
				if err != nil {
					t.Fatalf("seed %d: session %s: %v", seed, ref.Name, err)
				}
				ok(t, backend.Release(t.Context(), store.ReleaseRequest{Lease: lease, Force: true}))
				ok(t, errOf(replay.Stored(backend, ref).Verify(t.Context())))
			}
		})
	}
}
