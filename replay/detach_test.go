package replay_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/token"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// errands returns the moves of a session that has detached calls, each kind of step, an
// edit, a scheduled input and an invoked tool. All its content has "SECRET" in it.
func errands(t *testing.T, backend store.Backend, tokens *[]string) (*pawl.Agent, []func() error) {
	type order struct{ Note string }
	ship := tool.New("ship", "", func(ctx context.Context, o order) (string, error) {
		_, err1 := tool.Step(ctx, "quote", func(context.Context) (order, error) { return order{"SECRET quote"}, nil })
		_, err2 := tool.Delegate[order](ctx, "route", "clerk", "SECRET task")
		err3 := tool.Approval(ctx, "sign", "SECRET prompt")
		_, err4 := tool.Await[order](ctx, "paid", func(_ context.Context, secret string) error {
			*tokens = append(*tokens, secret)
			return nil
		})
		err := errors.Join(err1, err2, err3, err4, tool.Sleep(ctx, "cool", time.Minute))
		return fmt.Sprint(o.Note, *tokens), err
	}, tool.Steps())
	pay := tool.New("pay", "", func(_ context.Context, o order) (string, error) { return o.Note, nil }, tool.Class(snapshot.ClassAct))
	model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		if name, arguments, _ := strings.Cut(req.Turns.Last().Text(), " "); name == "pay" || name == "ship" {
			return script.Use(name, arguments), nil
		}
		return script.Say("SECRET reply"), nil
	}}
	agent := pawl.New(model, pawl.Store(backend), pawl.Tools(pay, ship), pawl.Detach("pay", "ship"),
		pawl.SubAgent("clerk", "", script.New(script.Say(`{"Note":"SECRET route"}`))))
	go agent.Serve(t.Context()) //nolint:errcheck // it ends with the test

	s := agent.Session(ref.Name)
	only := func(_ *pawl.Run, err error) error { return err }
	say := func(text string) func() error {
		return func() error { return only(s.Submit(ctx, pawl.Input{Text: text, Principal: "SECRET ann"})) }
	}
	decide := func(call string, d pawl.Decision) func() error {
		d.Call, d.By, d.Text = call, "SECRET bob", "SECRET reason"
		return func() error { return only(s.Decide(ctx, d)) }
	}
	complete := func() error {
		return agent.Complete(ctx, pawl.Completion{Token: (*tokens)[len(*tokens)-1], Result: `{"Note":"SECRET completion"}`})
	}
	wait := func() error { <-time.After(61 * time.Second); return nil }
	return agent, []func() error{
		say(`pay {"Note":"SECRET <é>"}`),
		say(`pay { "Note": "SECRET \u003c\u00e9\u003e" }`), // the same call
		say(`ship {"Note":"SECRET parcel"}`),
		func() error {
			return only(s.Submit(ctx, pawl.Input{Text: "SECRET reminder", NotBefore: time.Now().Add(time.Minute)}))
		},
		decide("c1", pawl.Decision{Choice: pawl.Approve, Input: `{"Note":"SECRET edit"}`}),
		decide("c3:sign", pawl.Decision{Choice: pawl.Approve}),
		complete, wait,
		say(`pay {"Note":"SECRET again"}`), decide("c4", pawl.Decision{Choice: pawl.Deny}),
		say(`pay {"Note":"SECRET again"}`),
		func() error {
			return s.Cancel(ctx, pawl.Cancellation{Call: "c5", By: "SECRET bob", Reason: "SECRET reason"})
		},
		func() error { return only(s.Invoke(ctx, "ship", order{"SECRET invoked"}, pawl.Input{})) },
		decide("c6:sign", pawl.Decision{Choice: pawl.Approve}),
		complete, wait,
		func() error { // the outcome of c1 came after this turn
			revision := pawl.Revision{Input: pawl.Input{Text: "SECRET revision"}}
			for turn, err := range s.Turns(ctx, pawl.TurnQuery{Role: snapshot.RoleUser}) {
				if check(t, err); strings.HasPrefix(turn.Text(), "ship") {
					revision.Turn = turn.ID
				}
			}
			refusal, _ := errors.AsType[effect.Reject](only(s.Revise(ctx, revision)))
			revision.Confirm = refusal.Digest
			return only(s.Revise(ctx, revision))
		},
	}
}

func TestDetachedCallsAndStepsAreRedactedFromAnyFloor(t *testing.T) {
	for floor := -1; floor < 17; floor++ {
		synctest.Test(t, func(t *testing.T) {
			var tokens []string
			backend := inmem.New()
			agent, moves := errands(t, backend, &tokens)
			for i, move := range moves {
				check(t, move())
				if synctest.Wait(); i == floor {
					_, err := agent.Prune(ctx, pawl.Retention{Before: time.Now().Add(time.Hour)})
					check(t, err)
				}
				if i == floor || i == len(moves)-1 {
					checkRedaction(t, backend, tokens)
				}
			}
			if floor < 0 && !bytes.Contains(pageOf(t, replay.Stored(backend, ref), 0), []byte("paid · outside")) {
				t.Error("the page does not name the steps")
			}
		})
	}
}

func TestAnImportEndsItsDetachedCallsBeforeAnyoneSeesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, to := inmem.New(), inmem.New()
		_, moves := errands(t, from, new([]string))
		for _, move := range moves[:4] {
			check(t, move())
			synctest.Wait()
		}
		data, reader := exported(t, &scribe{backend: from, ref: ref}), pawl.New(nil, pawl.Store(to))
		for commits, err := 0, io.ErrShortWrite; err != nil; commits++ {
			_, err = replay.Import(ctx, bytes.NewReader(data), filling{to, new(commits)}, "")
			if err != nil && (!errors.Is(err, io.ErrShortWrite) || len(sessionsOf(t, to)) > 0) {
				t.Fatalf("with room for %d commits: %v, and the sessions %v", commits, err, sessionsOf(t, to))
			}
			for pending := range reader.Detached(ctx, "") {
				t.Fatalf("with room for %d commits, %s goes on", commits, pending.Call.ID)
			}
		}
	})
}

func checkRedaction(t *testing.T, backend store.Backend, tokens []string) {
	t.Helper()
	w := &scribe{backend: backend, ref: ref}
	hidden, to := redacted(t, w)
	for _, secret := range tokens {
		tokens = append(tokens, token.Hash(secret), path.Ext(secret))
	}
	for _, secret := range append(tokens, "SECRET") {
		if at := bytes.Index(hidden, []byte(secret)); at >= 0 {
			t.Fatalf("leaked: %s", hidden[max(at-200, 0):at+len(secret)])
		}
	}
	if diff := cmp.Diff(shapes(collect(t, w.recording())), shapes(collect(t, replay.File(saved(t, hidden))))); diff != "" {
		t.Fatalf("the steps differ:\n%s", diff)
	}
	for _, name := range sessionsOf(t, to) {
		collect(t, replay.Stored(to, store.Ref{Name: name}))
	}

	plain := inmem.New()
	_, err := replay.Import(ctx, bytes.NewReader(exported(t, w)), plain, "")
	check(t, err)
	calls := func(backend store.Backend) (keys []string) {
		for _, r := range recordsOf(t, backend, ref) {
			if kind, _, _ := strings.Cut(r.Key, "/"); slices.Contains([]string{journal.KeyDetached, journal.KeyStep, journal.KeyApproval}, kind+"/") {
				keys = append(keys, fmt.Sprint(r.Key, r.Listed))
			}
		}
		return keys
	}
	if diff := cmp.Diff(calls(plain), calls(to)); diff != "" {
		t.Fatalf("the records differ:\n%s", diff)
	}
}
