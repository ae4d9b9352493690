package pawl_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// An office is an agent with a tool for each way to wait: pay for a person, nap for a
// minute, hook for a token, slow until it is cancelled, and survey for a sub-agent that naps.
type office struct {
	*pawl.Agent
	tokens chan string
	ended  chan string // the tools that came to their end
}

var detachAll = pawl.Detach("pay", "nap", "hook", "slow", "survey")

func newOffice(backend store.Backend, opts ...pawl.Option) *office {
	o := &office{tokens: make(chan string, 9), ended: make(chan string, 9)}
	define := func(name string, wait func(context.Context) error, opts ...tool.Option) pawl.Option {
		return pawl.Tools(tool.New(name, "", func(ctx context.Context, _ struct{}) (string, error) {
			err := wait(ctx)
			if !errors.Is(err, tool.ErrWaiting) {
				o.ended <- name
			}
			return "result of " + name, err
		}, opts...))
	}
	nap := define("nap", func(ctx context.Context) error { return tool.Sleep(ctx, "rest", time.Minute) }, tool.Steps())
	o.Agent = pawl.New(terse(), pawl.Store(backend), pawl.Bundle(opts...), nap, pawl.SubAgent("clerk", "", terse(), nap),
		define("pay", func(context.Context) error { return nil }, tool.Class(snapshot.ClassAct)),
		define("slow", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }),
		define("hook", func(ctx context.Context) error {
			return errOf(tool.Await[string](ctx, "reply", func(_ context.Context, token string) error { o.tokens <- token; return nil }))
		}, tool.Steps()),
		define("survey", func(ctx context.Context) error { return errOf(tool.Delegate[string](ctx, "ask", "clerk", "use nap")) }, tool.Steps()))
	return o
}

// terse is echo whose every reply counts as one token.
func terse() *script.Model {
	return &script.Model{Answer: func(ctx context.Context, req snapshot.Request) (script.Reply, error) {
		reply, err := echo().Answer(ctx, req)
		one := snapshot.Figure{Value: 1, Provenance: snapshot.Reported}
		reply.Usage = snapshot.Usage{Input: one, Output: one}
		return reply, err
	}}
}

// leaveAll leaves a session with four detached calls that wait, c1 to c4, and a scheduled input.
func leaveAll(t *testing.T, s *pawl.Session, principal string) {
	t.Helper()
	for _, name := range []string{"pay", "nap", "hook", "survey"} {
		must(must(s.Submit(t.Context(), pawl.Input{Text: "use " + name, Principal: principal}))(t).Wait(t.Context()))(t)
	}
	must(s.Submit(t.Context(), pawl.Input{Text: "remind", Principal: principal, NotBefore: time.Now().Add(time.Minute)}))(t)
	synctest.Wait()
}

func importInto(t *testing.T, from store.Backend, session string) store.Backend {
	t.Helper()
	var file bytes.Buffer
	to, ref := inmem.New(), store.Ref{Name: session}
	ok(t, replay.Export(t.Context(), &file, from, ref))
	must(replay.Import(t.Context(), &file, to, ""))(t)
	must(replay.Stored(to, ref).Verify(t.Context()))(t)
	return to
}

func pruneAll(t *testing.T, agent *pawl.Agent) pawl.Pruned {
	t.Helper()
	synctest.Wait()
	return must(agent.Prune(t.Context(), pawl.Retention{Before: time.Now().Add(time.Hour)}))(t)
}

func reviseAnyway(t *testing.T, s *pawl.Session, r pawl.Revision) pawl.Result {
	t.Helper()
	run, err := s.Revise(t.Context(), r)
	if refusal, _ := errors.AsType[effect.Reject](err); refusal.Code == effect.Unconfirmed {
		r.Confirm = refusal.Digest
		run, err = s.Revise(t.Context(), r)
	}
	return must(must(run, err)(t).Wait(t.Context()))(t)
}

func TestACopyFiresNothingOfItsSource(t *testing.T) {
	for _, how := range []string{"import", "import after pruning", "fork"} {
		t.Run(how, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				ctx, source := t.Context(), newOffice(backend, detachAll)
				leaveAll(t, source.Session("s"), "")
				token, to := <-source.tokens, inmem.New()
				if how == "import after pruning" {
					pruneAll(t, source.Agent)
				}
				if how == "fork" {
					ok(t, source.Session("s").Fork(ctx, "", newOffice(to).Session("s")))
				} else {
					to = importInto(t, backend, "s")
				}

				copied := newOffice(to, detachAll)
				s := serve(t, copied.Agent).Session("s")
				equal(t, len(collect(t, copied.Pending(ctx, "")))+len(collect(t, copied.Detached(ctx, ""))), 0)
				equal(t, collect(t, copied.FindSessions(ctx, pawl.SessionQuery{}))[0].Status, "")
				_, refused := errors.AsType[effect.Reject](copied.Complete(ctx, pawl.Completion{Token: token}))
				_, undecided := errors.AsType[effect.Reject](errOf(s.Decide(ctx, approveC1)))
				equal(t, []bool{refused, undecided}, []bool{true, true})
				ask(t, s, "hello")
				elapse(2 * time.Minute)
				equal(t, transcript(t, s)[len(transcript(t, source.Session("s"))):], []string{"user: hello", "assistant: re hello"})
				equal(t, len(copied.ended), 0)
				for _, found := range collect(t, copied.FindSessions(ctx, pawl.SessionQuery{})) {
					equal(t, found.Status, "")
				}

				// The source has lost nothing.
				ok(t, source.Complete(ctx, pawl.Completion{Token: token}))
				must(source.Session("s").Outcome("c4").Wait(ctx))(t)
				synctest.Wait()
				equal(t, slices.Sorted(slices.Values(told(t, source.Session("s")))), []string{"c2 success", "c3 success", "c4 success"})
			})
		})
	}
}

func TestAnImportedRunKeepsNoTimerAndNoToken(t *testing.T) {
	for _, name := range []string{"nap", "hook", "survey"} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				ctx, source := t.Context(), newOffice(backend)
				submit(t, source.Session("s"), "use "+name)
				synctest.Wait()

				copied := newOffice(importInto(t, backend, "s"))
				if name == "hook" {
					is(t, copied.Complete(ctx, pawl.Completion{Token: <-source.tokens}), effect.Decided)
				}
				s := serve(t, copied.Agent).Session("s")
				elapse(2 * time.Minute)
				equal(t, collect(t, copied.FindSessions(ctx, pawl.SessionQuery{}))[0].Status, pawl.StatusStranded)
				reply := must(must(s.Resume(ctx))(t).Wait(ctx))(t).Text()
				equal(t, strings.HasSuffix(reply, "The session was imported."), true)
				equal(t, len(copied.ended), 0)
			})
		})
	}
}

func TestPruningKeepsWhatIsStillToHappen(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, o := t.Context(), newOffice(backend, detachAll)
		leaveAll(t, o.Session("s"), "")
		for range 2 {
			reviseAnyway(t, o.Session("s"), pawl.Revision{Run: ask(t, o.Session("s"), "oops").Run.ID})
		}
		equal(t, pruneAll(t, o.Agent).Runs, 2)

		s := serve(t, newOffice(backend, detachAll).Agent).Session("s")
		must(decide(t, s, approveC1))(t)
		ok(t, o.Complete(ctx, pawl.Completion{Token: <-o.tokens}))
		elapse(2 * time.Minute)
		equal(t, slices.Sorted(slices.Values(told(t, s))), []string{"c1 success", "c2 success", "c3 success", "c4 success"})
		equal(t, slices.Contains(transcript(t, s), "assistant: re remind"), true)
	})
}

func TestPruningDropsTheDetachedCallsAndStepsOfRevisedRuns(t *testing.T) {
	for name, c := range map[string]struct {
		tools []string
		wait  time.Duration
		left  []string
	}{
		"ended":   {[]string{"pay", "nap", "survey"}, 2 * time.Minute, nil},
		"waiting": {[]string{"pay", "nap", "hook"}, 0, nil},
		"unknown": {[]string{"survey", "nap"}, 0, []string{"detached/c1", "step/c1"}},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				ctx, o := t.Context(), newOffice(backend, detachAll, pawl.Approval(snapshot.Approval{Expiry: time.Minute}))
				s := serve(t, o.Agent).Session("s")
				for _, name := range c.tools {
					ask(t, s, "use "+name)
				}
				elapse(c.wait + time.Second)
				reviseAnyway(t, s, pawl.Revision{Run: runIDs(t, s)[0], Input: pawl.Input{Text: "hello"}})
				synctest.Wait()
				spent := must(o.Usage(ctx, pawl.UsageQuery{}))(t)
				pruneAll(t, o.Agent)
				equal(t, must(o.Usage(ctx, pawl.UsageQuery{}))(t), spent)

				var left []string
				j := journal.Journal{Backend: backend, Ref: store.Ref{Name: "s"}}
				for _, prefix := range []string{journal.KeyDetached, journal.KeyStep, journal.KeyApproval, journal.KeyInput + "outcome"} {
					for _, r := range collect(t, j.Records(ctx, prefix)) {
						left = append(left, strings.TrimRight(r.Key, "/0")) // a step's number
					}
				}
				equal(t, left, c.left)
				if c.left == nil {
					equal(t, len(collect(t, o.Sessions(ctx, ""))), 1)
					is(t, errOf(s.Outcome("c1").Wait(ctx)), pawl.ErrNotFound)
				}
			})
		})
	}
}

func TestPruningDropsAnOutcomeThatWasNeverTold(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, o := t.Context(), newOffice(backend, detachAll)
		s := o.Session("s")
		first := ask(t, s, "use pay")
		submit(t, s, "wait")
		must(s.Decide(ctx, approveC1))(t)
		synctest.Wait()
		reviseAnyway(t, s, pawl.Revision{Run: first.Run.ID, Input: pawl.Input{Text: "hello"}})
		pruneAll(t, o.Agent)
		var file bytes.Buffer
		ok(t, replay.Export(ctx, &file, backend, store.Ref{Name: "s"}))
		equal(t, strings.Contains(file.String(), "result of pay"), false)
	})
}

func TestARevisionKeepsTheOutcomeOfACallThatStays(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, o := t.Context(), newOffice(backend, detachAll)
		s := o.Session("s")
		ask(t, s, "use pay")
		thanks := ask(t, s, "thanks")
		outcome := must(decide(t, s, approveC1))(t)

		is(t, errOf(s.Revise(ctx, pawl.Revision{Run: outcome.Run.ID, Input: pawl.Input{Text: "it failed"}})), effect.Invalid)
		equal(t, reviseAnyway(t, s, pawl.Revision{Run: outcome.Run.ID}).Text(), outcome.Text())
		equal(t, told(t, s), []string{"c1 success"})

		ask(t, s, "use nap")
		must(s.Outcome("c2").Wait(ctx))(t)
		equal(t, reviseAnyway(t, s, pawl.Revision{Run: thanks.Run.ID, Input: pawl.Input{Text: "cheers"}}).Text(), "re cheers")
		equal(t, told(t, s), []string{"c1 success"})
		equal(t, len(o.ended), 2)

		pruneAll(t, o.Agent)
		equal(t, told(t, s), []string{"c1 success"})
		is(t, errOf(s.Outcome("c1").Wait(ctx)), pawl.ErrNotFound)
	})
}

func TestAnInvokedRunCannotBeRevised(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, s := t.Context(), newOffice(backend).Session("s")
		run := must(s.Invoke(ctx, "nap", nil, pawl.Input{}))(t)
		must(run.Wait(ctx))(t)
		for _, text := range []string{"", "hello"} {
			is(t, errOf(s.Revise(ctx, pawl.Revision{Run: run.ID(), Input: pawl.Input{Text: text}})), effect.Invalid)
		}
	})
}

func TestRemovingASessionEndsWhatItHadLeftToDo(t *testing.T) {
	for name, remove := range map[string]func(*testing.T, *pawl.Session) error{
		"delete": func(t *testing.T, s *pawl.Session) error { return s.Delete(t.Context(), runIDs(t, s)) },
		"erase":  func(t *testing.T, s *pawl.Session) error { return s.Erase(t.Context()) },
		"principal": func(t *testing.T, s *pawl.Session) error {
			return errOf(s.Agent().ErasePrincipal(t.Context(), pawl.Erasure{Principal: "ann"}))
		},
		"principal with a run": func(t *testing.T, s *pawl.Session) error {
			submit(t, s, "wait")
			ok(t, s.Cancel(t.Context(), pawl.Cancellation{Call: "c1"})) // so an outcome waits too
			return errOf(s.Agent().ErasePrincipal(t.Context(), pawl.Erasure{Principal: "ann"}))
		},
	} {
		for _, running := range []int{0, 1} {
			t.Run(fmt.Sprint(name, running), func(t *testing.T) {
				bubble(t, func(t *testing.T, backend store.Backend) {
					ctx, o := t.Context(), newOffice(backend, detachAll)
					s := serve(t, o.Agent).Session("s")
					if leaveAll(t, s, "ann"); running > 0 {
						ask(t, s, "use slow")
						synctest.Wait()
					}
					ok(t, remove(t, newOffice(backend, detachAll).Session("s")))
					elapse(2 * time.Minute)
					is(t, o.Complete(ctx, pawl.Completion{Token: <-o.tokens}), effect.Unknown)
					equal(t, len(o.ended), running)
					equal(t, len(collect(t, o.Sessions(ctx, "")))+len(collect(t, o.Pending(ctx, "")))+len(collect(t, o.Detached(ctx, ""))), 0)
				})
			})
		}
	}
}

func TestARefusedDeletionCancelsNothing(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, slow := t.Context(), newProbe("slow").gated()
		agent := pawl.New(echo(), pawl.Store(backend), pawl.Tools(slow), pawl.Detach("slow"))
		s := agent.Session("s")
		ask(t, s, "use slow")
		is(t, s.Delete(ctx, nil), effect.Stale)
		run := submit(t, s, "wait")
		is(t, s.Delete(ctx, runIDs(t, s)), effect.Busy)
		is(t, s.Erase(ctx), effect.Busy)
		equal(t, len(collect(t, agent.Detached(ctx, ""))), 1)

		// A result that comes after the deletion does not bring the session back.
		ok(t, run.Abort(ctx))
		ok(t, s.Erase(ctx))
		close(slow.gate)
		synctest.Wait()
		equal(t, len(collect(t, agent.Sessions(ctx, ""))), 0)
	})
}

func TestDeletingASessionEndsTheWaitForAnOutcome(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := newOffice(backend, detachAll).Session("s")
		ask(t, s, "use hook")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		waited := make(chan error)
		go func() { waited <- errOf(s.Outcome("c1").Wait(ctx)) }()
		synctest.Wait()
		ok(t, s.Erase(ctx))
		is(t, <-waited, pawl.ErrNotFound)
	})
}

func TestErasingAPrincipalEndsTheirCallsInASharedSession(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, o := t.Context(), newOffice(backend, detachAll)
		s := serve(t, o.Agent).Session("s")
		leaveAll(t, s, "bob")
		leaveAll(t, s, "ann")
		equal(t, must(o.ErasePrincipal(ctx, pawl.Erasure{Principal: "ann"}))(t), pawl.Erased{Shared: []string{"s"}})
		elapse(2 * time.Minute)
		equal(t, slices.Sorted(slices.Values(told(t, s))), []string{"c2 success", "c4 success"})
		equal(t, strings.Count(strings.Join(transcript(t, s), "\n"), "user: remind"), 1)
		equal(t, len(collect(t, o.Pending(ctx, ""))), 1)
	})
}

func TestFindSaysWhatASessionWithNoWorkOfItsRunWaitsFor(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, o := t.Context(), newOffice(backend, detachAll)
		statuses := func(agent *pawl.Agent) map[string]string {
			synctest.Wait()
			all := map[string]string{}
			for _, f := range collect(t, agent.FindSessions(ctx, pawl.SessionQuery{})) {
				if f.Session.Parent.Session != "" {
					f.Session.ID = "clerk"
				}
				all[f.Session.ID] = strings.TrimSpace(fmt.Sprint(f.Status, " ", len(f.Pending), " ", f.Reason))
			}
			return all
		}
		for _, name := range []string{"pay", "nap", "hook", "slow", "survey"} {
			ask(t, o.Session(name), "use "+name)
		}
		must(o.Session("invoked").Invoke(ctx, "nap", nil, pawl.Input{}))(t)
		must(o.Session("later").Submit(ctx, pawl.Input{Text: "remind", NotBefore: time.Now().Add(time.Minute)}))(t)
		want := map[string]string{
			"pay": "held 1", "nap": "scheduled 0", "hook": "scheduled 0", "slow": "running 0",
			"survey": "scheduled 0", "clerk": "scheduled 0", "invoked": "scheduled 0", "later": "scheduled 0",
		}
		equal(t, statuses(o.Agent), want)

		other := statuses(pawl.New(&script.Model{Name: "other"}, pawl.Store(backend)))
		equal(t, other["pay"], `stranded 1 the detached call c1: it needs the model "script", which this agent does not have`)
		equal(t, strings.HasPrefix(other["later"], "stranded 0 the scheduled run r_"), true)

		ok(t, o.Session("slow").Cancel(ctx, pawl.Cancellation{Call: "c1"}))
		must(pawl.New(nil, pawl.Store(backend)).Session("pay").Decide(ctx, approveC1))(t)
		elapse(time.Minute)
		want["slow"] = "0"
		for _, id := range []string{"pay", "nap", "survey", "invoked", "later"} {
			want[id] = "queued 0"
		}
		equal(t, statuses(o.Agent), want)
	})
}

func TestDetachedAndDelegatedSubAgentsCountOnce(t *testing.T) {
	for name, opts := range map[string][]pawl.Option{"attached": nil, "detached": {detachAll}} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				ctx, o := t.Context(), newOffice(backend, opts...)
				s := serve(t, o.Agent).Session("s")
				ask(t, s, "use survey")
				ask(t, s, "hello")
				elapse(2 * time.Minute)
				ask(t, s, "bye")

				var replies int64
				sessions := collect(t, o.Sessions(ctx, ""))
				for _, found := range sessions {
					replies += int64(len(collect(t, o.Session(found.Session.ID).Turns(ctx, pawl.TurnQuery{Role: snapshot.RoleAssistant}))))
				}
				totals := must(o.Usage(ctx, pawl.UsageQuery{By: pawl.BySession}))(t)
				equal(t, []int{len(sessions), len(totals)}, []int{2, 1})
				equal(t, []int64{must(s.Usage(ctx))(t).Output.Value, totals[0].Usage.Output.Value}, []int64{replies, replies})
			})
		})
	}
}

func TestChangesTellOfDetachedCallsAndSteps(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, o := t.Context(), newOffice(backend, pawl.Detach("pay"))
		s := o.Session("s")
		ask(t, s, "use pay")
		must(decide(t, s, approveC1))(t)
		ask(t, s, "use survey")

		var held []string
		last := map[string]snapshot.Stage{}
		for _, change := range collect(t, s.Changes(ctx, "")) {
			for _, event := range change.Events {
				switch e := event.(type) {
				case effect.Held:
					held = append(held, e.Call.ID)
				case effect.CallChanged:
					last[e.Call.ID] = e.Call.Stage
				}
			}
		}
		equal(t, held, []string{"c1"}) // and no call that only waits for a time
		equal(t, last, map[string]snapshot.Stage{"c1": snapshot.StageDone, "c2:ask": snapshot.StageDone})
	})
}
