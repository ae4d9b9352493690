package formats_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// From format 2 on, a store has a second namespace, with all that format 1 lacks.
const (
	shopNamespace = "shop"
	century       = 100 * 365 * 24 * time.Hour
)

var shopSessions = []string{"desk", "errands", "order"}

// A shop is the agent of that namespace. It notes its side effects.
type shop struct {
	*pawl.Agent
	tokens chan string

	mu   sync.Mutex
	done []string
}

func (s *shop) do(what string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done = append(s.done, what)
	return what, nil
}

func newShop(backend store.Backend) *shop {
	s, model := &shop{tokens: make(chan string, 1)}, newModel()
	answer := model.Answer
	model.Answer = func(ctx context.Context, req snapshot.Request) (script.Reply, error) {
		reply, err := answer(ctx, req)
		tokens := snapshot.Figure{Value: 10, Provenance: snapshot.Reported}
		return script.Reply{Text: reply.Text, Calls: reply.Calls, Usage: snapshot.Usage{Input: tokens, Output: tokens}}, err
	}
	define := func(name string, run func(context.Context) (string, error), opts ...tool.Option) tool.Tool {
		return tool.New(name, name, func(ctx context.Context, _ map[string]int) (string, error) { return run(ctx) },
			append([]tool.Option{tool.Schema(`{"type":"object"}`), tool.Class(snapshot.ClassFree)}, opts...)...)
	}
	act := func(ctx context.Context) (string, error) {
		return s.do(tool.Request(ctx).Call.Name + tool.Request(ctx).Call.Input)
	}
	ledger := define("ledger", func(context.Context) (string, error) {
		return strings.Repeat("an entry\n", 150) + "the total\n" + strings.Repeat("an entry\n", 150), nil
	})
	nap := define("nap", func(ctx context.Context) (string, error) { return "woken", tool.Sleep(ctx, "nap", century) }, tool.Steps())
	job := define("job", func(ctx context.Context) (string, error) {
		return tool.Await[string](ctx, "job", func(_ context.Context, token string) error {
			s.tokens <- token
			return nil
		})
	}, tool.Steps())

	approval := pawl.Approval(snapshot.Approval{Expiry: 2 * century})
	clerk := pawl.SubAgent("clerk", "A clerk", model)
	s.Agent = pawl.New(nil, pawl.Store(backend), hooks(),
		pawl.NamedAgent("front", model, approval, pawl.TransferTo("till", "Payments")),
		pawl.NamedAgent("till", model, approval, pawl.Tools(define("pay", act, tool.Class(snapshot.ClassAct))),
			pawl.DeferTools(ledger), pawl.KeepResults(0), pawl.Limits(snapshot.Limits{ResultBytes: 1024})),
		pawl.NamedAgent("runner", model, approval, clerk, pawl.Detach("refund", "report", "nap", "job", "clerk"),
			pawl.Tools(define("refund", act, tool.Class(snapshot.ClassAct)), define("report", act), nap, job)),
		pawl.NamedAgent("orders", model, approval, clerk, pawl.Tools(define("fulfil", s.fulfil, tool.Steps()))),
	).In(shopNamespace)
	return s
}

// fulfil takes a step of each kind.
func (s *shop) fulfil(ctx context.Context) (string, error) {
	work := func(name string) error {
		return failure(tool.Step(ctx, name, func(context.Context) (string, error) { return s.do(name) }))
	}
	review := func(ctx context.Context, token string) error {
		return s.Complete(ctx, pawl.Completion{Token: token, Result: "passed"})
	}
	// Once a step has to wait, the later ones do nothing.
	return "shipped", errors.Join(work("charge"), tool.Sleep(ctx, "pause", time.Millisecond), failure(tool.Delegate[string](ctx, "sort", "clerk", "sort it")),
		failure(tool.Await[string](ctx, "review", review)), tool.Approval(ctx, "sign", "Ship it?"), work("ship"))
}

func hooks() pawl.Option {
	return pawl.Bundle(
		pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error {
			if call.Prompt == "the date" {
				call.Context, call.Tools = []string{"It is Monday."}, nil
			}
			return nil
		}),
		pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
			if r.Text == "re shout" {
				r.Feedback = "Softly."
			}
			r.Text = strings.ReplaceAll(r.Text, "Monday", "a weekday")
			return nil
		}),
		pawl.BeforeTool(func(_ context.Context, call pawl.ToolCall) (pawl.Verdict, error) {
			return map[string]pawl.Verdict{`{"n":13}`: pawl.DenyCall("unlucky"), `{"n":999}`: {Input: `{"n":99}`}}[call.Call.Input], nil
		}))
}

// fillShop leaves work of each kind finished, and work of each kind waiting.
func fillShop(ctx context.Context, backend store.Backend) {
	agent := newShop(backend)
	var s *pawl.Session
	wait := func(run *pawl.Run, err error) pawl.Result {
		result, err := must(run, err).Wait(ctx)
		if !errors.Is(err, pawl.ErrHeld) {
			ok(err)
		}
		return result
	}
	say := func(to, text string) pawl.Result {
		result := wait(s.Submit(ctx, pawl.Input{Agent: to, Text: text, Principal: "ann"}))
		must(s.Drive(ctx))
		return result
	}
	post := func(sig signal.Signal) {
		must(journal.Journal{Backend: backend, Ref: store.Ref{Namespace: shopNamespace, Name: s.ID()}}.Post(ctx, sig))
	}

	s = agent.Session("gone")
	wait(s.Submit(ctx, pawl.Input{Text: "forget me", Principal: "bob"}))
	must(agent.ErasePrincipal(ctx, pawl.Erasure{Principal: "bob"}))

	s = agent.Session("errands")
	for _, text := range []string{"use refund {}", "use nap {}", "use job {}", "use report {}", `use clerk {"task":"count"}`, `use refund {"n":1}`} {
		say("runner", text)
	}
	ok(s.Cancel(ctx, pawl.Cancellation{Call: "c6", By: "manager", Reason: "a duplicate"}))
	wait(s.Outcome("c6"), nil)
	must(s.Submit(ctx, pawl.Input{Text: "a reminder", Principal: "ann", NotBefore: time.Now().Add(century)}))
	ok(s.SetMetadata(ctx, map[string]string{"token": <-agent.tokens}))

	s = agent.Session("order")
	wait(s.Invoke(ctx, "fulfil", struct{}{}, pawl.Input{Agent: "orders", Key: "A1"}))

	s = agent.Session("desk")
	say("front", `use transfer_to_till {"message":"Ann wants to pay"}`)
	post(signal.Configure{At: snapshot.TimeOf(time.Now()), Mode: snapshot.ModeManual})
	for _, text := range []string{`use search_tools {"query":"ledger"}`, "use ledger {}", "the date", "shout", `use pay {"n":13}`} {
		say("", text)
	}
	wait(s.Decide(ctx, pawl.Decision{Call: say("", `use pay {"n":999}`).Pending[0].ID, Choice: pawl.Approve, By: "manager", Input: `{"n":9}`}))
	held := say("", `use pay {"n":2}`).Pending[0].ID
	ok(agent.Close(ctx))
	post(signal.Decide{At: snapshot.TimeOf(time.Now()), Call: held, Choice: pawl.Approve, By: "manager"})

	elsewhere := newShop(inmem.New())
	s = elsewhere.Session("imported")
	say("front", "hello")
	ok(elsewhere.Close(ctx))
	source, ref := s.Store()
	var export bytes.Buffer
	ok(replay.Export(ctx, &export, source, ref))
	must(replay.Import(ctx, &export, backend, shopNamespace))
	ok(newShop(backend).Consume(ctx, "audit", func(context.Context, pawl.Change) error { return nil }))
}

// shopContents is contents, with the shop's calls, lists and totals.
func shopContents(t *testing.T, backend store.Backend) []any {
	ctx, agent, values := t.Context(), newShop(backend), contentsOf(t, backend, shopNamespace)
	values = append(values, must(agent.Session("order").Call(ctx, "c1")).Steps)
	for _, p := range slices.Concat(all(agent.Detached(ctx, "")), all(agent.Approvals(ctx, pawl.ApprovalQuery{State: snapshot.HoldApproved})),
		all(agent.Approvals(ctx, pawl.ApprovalQuery{State: snapshot.HoldCancelled}))) {
		values = append(values, p.Session, p.Call)
	}
	for _, q := range []pawl.SessionQuery{{Newest: true}, {Principal: "ann"}, {Principal: "bob"}, {Agent: "till"}, {Phase: snapshot.Settled}} {
		var found []string
		for _, f := range all(agent.FindSessions(ctx, q)) {
			found = append(found, fmt.Sprint(f.Session.ID, " ", f.Status, " ", f.TotalUsage.Input.Value))
		}
		values = append(values, found)
	}
	for _, by := range []pawl.Grouping{pawl.BySession, pawl.ByPrincipal, pawl.ByAgent, pawl.ByModel, pawl.ByDay} {
		values = append(values, must(agent.Usage(ctx, pawl.UsageQuery{By: by})))
	}
	return values
}

// eachShop runs test on a copy of each store that has a shop.
func eachShop(t *testing.T, kinds []string, test func(t *testing.T, dir string, s teststore.Store)) {
	for _, dir := range stored(t)[1:] {
		for _, kind := range kinds {
			t.Run(filepath.Base(dir)+"/"+kind, func(t *testing.T) { test(t, dir, restore(t, dir, kind)) })
		}
	}
}

func TestEveryShopReadsWholeAndResumes(t *testing.T) {
	eachShop(t, teststore.Durable, func(t *testing.T, dir string, s teststore.Store) {
		backend := s.Open(t)
		expect(t, filepath.Join(dir, s.Kind+".shop.want"), shopContents(t, backend))
		exportOf(t, backend, shopNamespace, shopSessions)
		resumeShop(t, backend)
		exportOf(t, backend, shopNamespace, shopSessions)
	})
}

// resumeShop finishes all that waits, except for a time.
func resumeShop(t *testing.T, backend store.Backend) {
	ctx, agent := t.Context(), newShop(backend)
	defer agent.Close(ctx)
	desk, errands, order := agent.Session("desk"), agent.Session("errands"), agent.Session("order")
	unread := func() (n int) {
		ok(agent.Consume(ctx, "audit", func(context.Context, pawl.Change) error {
			n++
			return nil
		}))
		return n
	}
	if n := unread(); n != 0 {
		t.Errorf("the consumer has %d changes again", n)
	}
	wantReply := func(want string) func(*pawl.Run, error) {
		return func(run *pawl.Run, err error) {
			if got := must(must(run, err).Wait(ctx)).Text(); !strings.Contains(got, want) {
				t.Errorf("got the reply %q, want it to say %q", got, want)
			}
		}
	}
	wantReply(`pay{"n":2}`)(desk.Resume(ctx)) // the approval is in the mail
	wantReply("the total")(desk.Submit(ctx, pawl.Input{Text: `use read_result {"call":"c3","find":"total"}`}))
	wantReply("an entry")(desk.Submit(ctx, pawl.Input{Text: "use ledger {}"}))
	wantReply("refund{}")(errands.Decide(ctx, pawl.Decision{Call: "c1", Choice: pawl.Approve}))
	ok(agent.Complete(ctx, pawl.Completion{Token: must(errands.Snapshot(ctx)).Session().Metadata.Get("token"), Result: "job done"}))
	wantReply("job done")(errands.Outcome("c3"), nil)
	wantReply("shipped")(order.Decide(ctx, pawl.Decision{Call: "c1:sign", Choice: pawl.Approve}))
	if diff := cmp.Diff([]string{`pay{"n":2}`, "refund{}", "ship"}, agent.done); diff != "" {
		t.Errorf("side effects (-want +got):\n%s", diff)
	}
	if unread() == 0 {
		t.Error("the consumer has missed the new changes")
	}
	if erased := must(agent.ErasePrincipal(ctx, pawl.Erasure{Principal: "bob"})); len(erased.Sessions) > 0 {
		t.Errorf("%v had been erased already", erased.Sessions)
	}
	contentsOf(t, backend, shopNamespace)
}

func TestEveryShopsTimersFire(t *testing.T) {
	eachShop(t, []string{"jsonl", "sqlite"}, func(t *testing.T, _ string, s teststore.Store) {
		synctest.Test(t, func(t *testing.T) {
			agent := newShop(s.Open(t))
			defer agent.Close(t.Context())
			errands := agent.Session("errands")
			<-time.After(time.Until(must(errands.Snapshot(t.Context())).Session().Created.Time().Add(century + time.Hour)))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err := agent.Serve(ctx); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatal(err)
			}
			turns := all(errands.Transcript(t.Context(), 0))
			for _, want := range []string{"woken", "a reminder"} {
				if !slices.ContainsFunc(turns, func(turn snapshot.Turn) bool { return strings.Contains(turn.Text(), want) }) {
					t.Errorf("no turn says %q", want)
				}
			}
		})
	})
}
