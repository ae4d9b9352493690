package pawl_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

func TestBranchesCanBeLeftAndReturnedTo(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, agent := t.Context(), pawl.New(echo(), pawl.Store(backend), pawl.Tools(newProbe("look")))
		s := agent.Session("s")
		root, old := ask(t, s, "a").Reply.ID, ask(t, s, "use look").Reply.ID
		was, call := transcript(t, s), collect(t, s.Transcript(ctx, 3))[0].ID
		elapse(time.Second)
		ok(t, s.Branch(ctx, root))
		fresh := ask(t, s, "c").Reply.ID
		equal(t, transcript(t, s), []string{"user: a", "assistant: re a", "user: c", "assistant: re c"})
		leaves := collect(t, s.Leaves(ctx))
		equal(t, []string{leaves[0].ID, leaves[1].ID}, []string{old, fresh})

		ok(t, s.Branch(ctx, old))
		equal(t, transcript(t, s), was)
		ok(t, s.Fork(ctx, call, agent.Session("fork")))
		equal(t, transcript(t, agent.Session("fork")), append(was[:4:4], "tool: <unknown>"))
		is(t, s.Fork(ctx, "", agent.Session("fork")), effect.Stale)
		is(t, s.Branch(ctx, "nowhere"), pawl.ErrNotFound)

		run := submit(t, s, "wait")
		is(t, s.Branch(ctx, root), effect.Busy)
		ok(t, run.Abort(ctx))
	})
}

// Wherever a session moves among branches and checkpoints, returning to a reply
// restores a context that ends in it, and that the store opens too.
func TestAnyBranchGivesTheContextThatTheStoreOpens(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		ctx, backend := t.Context(), inmem.New()
		agent := pawl.New(echo(), pawl.Store(backend), pawl.Compaction(snapshot.Compaction{KeepTurns: 2}))
		s := agent.Session("s")
		replies := []string{ask(t, s, "first").Reply.ID}
		for i := range rapid.IntRange(1, 15).Draw(rt, "steps") {
			switch rapid.SampledFrom([]string{"ask", "ask", "compact", "branch", "fork"}).Draw(rt, "step") {
			case "ask":
				replies = append(replies, ask(t, s, fmt.Sprint(i)).Reply.ID)
			case "compact":
				if run, err := s.Compact(ctx); err == nil {
					must(run.Wait(ctx))(t)
				}
			case "fork":
				into := agent.NewSession()
				ok(t, s.Fork(ctx, "", into))
				equal(t, must(into.Snapshot(ctx))(t).Context(), must(s.Snapshot(ctx))(t).Context())
			default:
				target := rapid.SampledFrom(replies).Draw(rt, "target")
				ok(t, s.Branch(ctx, target))
				equal(t, must(s.Snapshot(ctx))(t).Context().Last().ID, target)
			}
			equal(t, must(pawl.New(nil, pawl.Store(backend)).Session("s").Snapshot(ctx))(t), must(s.Snapshot(ctx))(t))
		}
	})
}

func TestSeededHistoryIsMended(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := pawl.New(echo(), pawl.Store(backend)).Session("s")
		ok(t, s.Seed(t.Context(),
			snapshot.Turn{Role: snapshot.RoleUser, Blocks: snapshot.ListOf(snapshot.Text("old"))},
			snapshot.Turn{Role: snapshot.RoleAssistant, Blocks: snapshot.ListOf(snapshot.Block{Type: snapshot.BlockToolCall, ID: "x", Name: "look", Text: "{}"})},
		))
		ask(t, s, "new")
		equal(t, transcript(t, s), []string{"user: old", "assistant: look{}", "tool: <unknown>", "user: new", "assistant: re new"})
	})
}

func TestARevisionReplacesATurnAndWhatFollowed(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx := t.Context()
		s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(newProbe("look")), pawl.System("original")).Session("s")
		ask(t, s, "a")
		ask(t, s, "use look")
		active, waiting := submit(t, s, "wait"), submit(t, s, "queued")

		revision := pawl.Revision{Turn: collect(t, s.Transcript(ctx, 2))[0].ID, Input: pawl.Input{Text: "b", Key: "op"}}
		refusal, _ := errors.AsType[effect.Reject](errOf(s.Revise(ctx, revision)))
		is(t, refusal, effect.Unconfirmed)
		revision.Confirm, revision.Input.Expect = refusal.Digest, new(int64(1))
		is(t, errOf(s.Revise(ctx, revision)), effect.Stale)
		revision.Input.Expect = new(must(s.Snapshot(ctx))(t).Session().Version)

		elsewhere := pawl.New(echo(), pawl.Store(backend), pawl.System("changed")).Session("s")
		run := must(elsewhere.Revise(ctx, revision))(t)
		must(run.Wait(ctx))(t)
		is(t, errOf(active.Wait(ctx)), snapshot.Superseded)
		is(t, errOf(waiting.Wait(ctx)), pawl.ErrWithdrawn)
		equal(t, must(s.Revise(ctx, revision))(t).ID(), run.ID())
		equal(t, transcript(t, s), []string{"user: a", "assistant: re a", "user: b", "assistant: re b"})
		equal(t, must(s.Snapshot(ctx))(t).Input().Config.System, "original")

		must(must(s.Revise(ctx, pawl.Revision{Run: run.ID()}))(t).Wait(ctx))(t)
		equal(t, transcript(t, s), []string{"user: a", "assistant: re a", "user: b", "assistant: re b"})
		var invalidated []string
		for _, r := range collect(t, s.Runs(ctx, 0)) {
			invalidated = append(invalidated, fmt.Sprint(r.Invalidated != 0))
		}
		equal(t, strings.Join(invalidated, " "), "false true true true false")
	})
}

func TestDeleteChecksBeforeItTouchesAnything(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, s := t.Context(), pawl.New(echo(), pawl.Store(backend), pawl.Tools(newPay())).Session("s")
		runs := []string{ask(t, s, "a").Run.ID}
		for _, text := range []string{"wait", "use pay"} {
			run := submit(t, s, text)
			runs = append(runs, run.ID())
			is(t, s.Delete(ctx, runs), effect.Busy)
			ok(t, run.Abort(ctx))
		}
		is(t, s.Delete(ctx, runs[1:]), effect.Stale)
		ok(t, s.Delete(ctx, runs))
		is(t, errOf(s.Snapshot(ctx)), pawl.ErrNotFound)
		ask(t, s, "anew")
		equal(t, transcript(t, s), []string{"user: anew", "assistant: re anew"})
	})
}

func TestALateResultStaysOutOfASessionThatWasDeletedAndMadeAgain(t *testing.T) {
	for _, elsewhere := range []bool{false, true} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			ctx, old, fresh := t.Context(), newProbe("old").gated(), newProbe("fresh").gated()
			defer close(fresh.gate)
			open := func() *pawl.Session {
				return pawl.New(echo(), pawl.Store(backend), pawl.Tools(old, fresh)).Session("s")
			}
			s := open()
			run := submit(t, s, "use old")
			elapse(time.Second)
			ok(t, run.Abort(ctx))
			ok(t, s.Delete(ctx, []string{run.ID()}))

			if elsewhere {
				s = open()
			}
			submit(t, s, "use fresh")
			synctest.Wait()
			close(old.gate)
			elapse(time.Second)
			equal(t, transcript(t, s), []string{"user: use fresh", "assistant: fresh{}"})
		})
	}
}

// A slowDelete takes a second over each deletion.
type slowDelete struct{ store.Backend }

func (d slowDelete) Delete(ctx context.Context, lease store.Lease) error {
	elapse(time.Second)
	return d.Backend.Delete(ctx, lease)
}

func TestACommandThatIsDeletedWithItsSessionFails(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		s := pawl.New(echo(), pawl.Store(slowDelete{backend})).Session("s")
		run := ask(t, s, "one").Run.ID
		go func() { ok(t, s.Delete(ctx, []string{run})) }()
		elapse(time.Second / 2)
		is(t, errOf(s.Submit(ctx, pawl.Input{Text: "two"})), effect.Stale)
		is(t, errOf(s.Snapshot(ctx)), pawl.ErrNotFound)
	})
}

func TestHandlesAndConsumersNoticeThatASessionWasRestored(t *testing.T) {
	for _, watched := range []bool{false, true} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			ctx := t.Context()
			open := func() *pawl.Agent { return pawl.New(echo(), pawl.Store(backend)) }
			consume := func() (texts []string) {
				ok(t, open().Consume(ctx, "c", func(_ context.Context, c pawl.Change) error {
					for _, turn := range c.Turns {
						texts = append(texts, turn.Text())
					}
					return nil
				}))
				return texts
			}
			s := open().Session("s")
			var backup bytes.Buffer
			first := ask(t, s, "one").Run.ID
			ok(t, replay.Export(ctx, &backup, backend, store.Ref{Name: "s"}))
			second := ask(t, s, "two").Run.ID
			consume()
			ok(t, s.Delete(ctx, []string{first, second}))
			must(replay.Import(ctx, &backup, backend, ""))(t)
			consume()

			ask(t, open().Session("s"), "three")
			equal(t, consume(), []string{"three", "re three"})
			if watched {
				defer s.Subscribe(func(effect.Event) {})()
				ok(t, open().Session("s").SetMode(ctx, snapshot.ModeAuto))
			}
			equal(t, must(s.Snapshot(ctx))(t).Context().Last().Text(), "re three")
			ask(t, s, "four")
			equal(t, len(transcript(t, s)), 6)
		})
	}
}
