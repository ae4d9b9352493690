package durabilitytest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// atEveryWrite runs a test for each write and moment in turn, until it reports
// that there was no such write. It returns the number of writes.
func atEveryWrite(t *testing.T, kind string, test func(*testing.T, *mortal) bool) int {
	for n := 1; ; n++ {
		for _, moment := range moments {
			reached := false
			t.Run(fmt.Sprint(moment, n), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					reached = test(t, &mortal{Backend: teststore.New(t, kind).Open(t), n: n, moment: moment})
				})
			})
			if !reached {
				return n - 1
			}
		}
	}
}

// slow is a pace at which part of a reply is saved.
const slow = 400 * time.Millisecond

func TestACrashAtEveryCommit(t *testing.T) {
	for _, c := range []struct {
		kind   string
		policy snapshot.Indeterminate
		prune  bool // between the crash and the recovery
	}{
		{"inmem", snapshot.IndeterminateFault, false},
		{"inmem", snapshot.IndeterminateTell, false},
		{"inmem", snapshot.IndeterminateHold, true},
		{"jsonl", snapshot.IndeterminateHold, false},
	} {
		t.Run(c.kind+"/"+string(c.policy), func(t *testing.T) {
			t.Parallel()
			doubtful := 0
			commits := atEveryWrite(t, c.kind, func(t *testing.T, m *mortal) bool {
				var d diary
				e := errand{c.policy, slow, d.note}
				first := e.agent(m)
				if err := e.play(t.Context(), first.Session("chat")); err != nil && !errors.Is(err, errCrash) {
					t.Fatalf("the error does not say that the store failed: %v", err)
				}
				reached := m.bury(first)
				second := e.agent(&mortal{Backend: m.Backend})
				defer kill(second)
				if c.prune {
					pruneAll(second)
				}
				check(e.play(t.Context(), second.Session("chat")))
				doubtful += e.audit(t, m.Backend, &d)
				time.Sleep(slow) // for a tool of the first agent's to return
				return reached
			})
			if t.Logf("%d commits, %d doubtful payments", commits, doubtful); commits < 20 || doubtful == 0 {
				t.Error("the errand does not cover what it should")
			}
		})
	}
}

func TestAnAppendThatFailsOnceGoesUnnoticed(t *testing.T) {
	atEveryWrite(t, "inmem", func(t *testing.T, m *mortal) bool {
		var d diary
		e := errand{snapshot.IndeterminateFault, 0, d.note}
		m.revives = true
		agent := e.agent(m)
		check(e.play(t.Context(), agent.Session("chat")))
		equal(t, "doubtful payments", e.audit(t, m.Backend, &d), 0)
		equal(t, "calls", len(d.all("paid"))+len(d.all("looked")), 6)
		return m.bury(agent)
	})
}

func TestEveryCommitOpensAsItWasLive(t *testing.T) {
	teststore.Each(t, func(t *testing.T, s teststore.Store) {
		ctx, backend := t.Context(), s.Open(t)
		var opened, live []snapshot.Snapshot
		m := &mortal{Backend: backend, appended: func(ref store.Ref) {
			if ref == chat {
				opened = append(opened, must(journal.Journal{Backend: backend, Ref: ref}.Open(ctx)).Snapshot)
			}
		}}
		e := errand{note: func(string) {}}
		agent := e.agent(m)
		session := agent.Session("chat")
		defer session.Subscribe(func(event effect.Event) {
			if changed, ok := event.(effect.Changed); ok {
				live = append(live, changed.Snapshot)
			}
		})()
		check(e.play(ctx, session))
		turns := must(collect(session.Transcript(ctx, 0)))
		check(session.Branch(ctx, turns[1].ID))
		check(session.Branch(ctx, turns[len(turns)-1].ID))
		finish(session.Compact(ctx))
		check(agent.Close(ctx))

		replayed := make([]snapshot.Snapshot, len(opened))
		for _, step := range must(collect(replay.Stored(backend, chat).Steps(ctx))) {
			replayed[step.Commit-1] = step.Snapshot
		}
		for i, snap := range opened {
			if !snap.Equal(replayed[i]) || snap.Reply().Offset() == 0 && !slices.ContainsFunc(live, snap.Equal) {
				t.Fatalf("commit %d opens as %v, which was never live; it replays as %v", i+1, snap, replayed[i])
			}
		}
	})
}

// A payment is a run whose process dies while its one tool is running.
type payment struct {
	backend store.Backend
	run     string
	diary   diary
	agent   func() *pawl.Agent // a new one, whose tool returns
}

func crashInTool(t *testing.T, policy snapshot.Indeterminate, opts ...tool.Option) *payment {
	p := &payment{backend: inmem.New()}
	model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		if last := req.Turns.Last(); last.Role == snapshot.RoleTool {
			return script.Say(string(last.Blocks.Slice()[0].Outcome)), nil
		}
		return script.Use("pay", "{}"), nil
	}}
	on := func(m *mortal, hangs bool) *pawl.Agent {
		return newAgent(t, m, model, pawl.Indeterminate(policy), pawl.Tools(tool.New("pay", "", func(ctx context.Context, _ struct{}) (string, error) {
			if p.diary.note("paid " + tool.Request(ctx).Key()); hangs {
				<-ctx.Done()
			}
			return "Paid.", nil
		}, opts...)))
	}
	m := &mortal{Backend: p.backend}
	first := on(m, true)
	p.run = must(first.Session("chat").Submit(t.Context(), pawl.Input{Text: "Pay."})).ID()
	synctest.Wait()
	m.bury(first)
	p.agent = func() *pawl.Agent { return on(&mortal{Backend: p.backend}, false) }
	return p
}

func TestAToolThatWasRunning(t *testing.T) {
	for name, c := range map[string]struct {
		policy snapshot.Indeterminate
		opts   []tool.Option
		choice signal.Choice
		err    error
		told   snapshot.Outcome
		runs   int
	}{
		"by default":      {err: snapshot.ToolIndeterminate, runs: 1},
		"idempotent":      {opts: []tool.Option{tool.Idempotent()}, told: snapshot.OutcomeSuccess, runs: 2},
		"tell":            {policy: snapshot.IndeterminateTell, told: snapshot.OutcomeUnknown, runs: 1},
		"hold and answer": {policy: snapshot.IndeterminateHold, choice: pawl.Answer, told: snapshot.OutcomeSuccess, runs: 1},
		"hold and deny":   {policy: snapshot.IndeterminateHold, choice: pawl.Deny, told: snapshot.OutcomeError, runs: 1},
		"hold and rerun":  {policy: snapshot.IndeterminateHold, choice: pawl.Rerun, told: snapshot.OutcomeSuccess, runs: 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, p := t.Context(), crashInTool(t, c.policy, c.opts...)
				s := p.agent().Session("chat")
				result, err := must(s.Resume(ctx)).Wait(ctx)
				if c.choice != "" {
					wantErr(t, err, pawl.ErrHeld)
					result, err = must(s.Decide(ctx, pawl.Decision{Call: "c1", Choice: c.choice, Text: "I looked."})).Wait(ctx)
				}
				wantErr(t, err, c.err)
				equal(t, "what the model was told", result.Text(), string(c.told))
				equal(t, "the keys that the tool ran under", p.diary.all("paid"), slices.Repeat([]string{"chat/" + p.run + "/c1"}, c.runs))
				equal(t, "the next run", say(s, "Once more.").Text(), "success")
				replays(t, p.backend)
			})
		})
	}
}

func serve(t *testing.T, agent *pawl.Agent) {
	done := make(chan error)
	go func() { done <- agent.Serve(context.Background()) }()
	t.Cleanup(func() {
		kill(agent)
		wantErr(t, <-done, driver.ErrClosed)
	})
	synctest.Wait()
}

func TestServePicksUpACrashedRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := crashInTool(t, "", tool.Idempotent())
		serve(t, p.agent().In("another"))
		equal(t, "the reply", must(newAgent(t, p.backend, nil).Session("chat").Run(p.run).Result(t.Context())).Text(), "success")
	})
}

func TestServePicksUpMailAndTimers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, backend := t.Context(), &mortal{Backend: inmem.New()}
		pay := tool.New("pay", "", func(context.Context, struct{}) (string, error) { return "Paid.", nil }, tool.Class(snapshot.ClassAct))
		start := func() *pawl.Agent {
			return newAgent(t, backend, script.New(script.Use("pay", "{}"), script.Say("Done.")), pawl.Tools(pay), pawl.Approval(snapshot.Approval{Expiry: time.Minute}))
		}
		first := start()
		for _, id := range []string{"chat", "forgotten"} {
			wantErr(t, errOf(must(first.Session(id).Submit(ctx, pawl.Input{Text: "Pay."})).Wait(ctx)), pawl.ErrHeld)
		}
		check(first.Close(ctx))

		// The sender of this decision died before it could wake anyone.
		must(journal.Journal{Backend: backend, Ref: chat}.Post(ctx, signal.Decide{At: snapshot.TimeOf(time.Now()), Call: "c1", Choice: pawl.Approve}))
		second := start()
		state := func(id string) []any {
			s := first.Session(id)
			return []any{must(s.Call(ctx, "c1")).Call.Hold.State, must(s.Snapshot(ctx)).Phase()}
		}
		serve(t, second)
		equal(t, "after the mail", state("chat"), []any{snapshot.HoldApproved, snapshot.Settled})
		equal(t, "before the timer", state("forgotten"), []any{snapshot.HoldPending, snapshot.Dispatching})
		time.Sleep(time.Minute + time.Second)
		synctest.Wait()
		equal(t, "after the timer", state("forgotten"), []any{snapshot.HoldExpired, snapshot.Settled})
		replays(t, backend)
	})
}
