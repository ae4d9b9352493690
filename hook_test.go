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
	"time"

	"pgregory.net/rapid"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// A tap is a model that keeps its requests.
type tap struct {
	*script.Model
	mu   sync.Mutex
	seen []snapshot.Request
}

func tapped(name string, model *script.Model) *tap {
	model.Name = name
	return &tap{Model: model}
}

func (m *tap) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	m.mu.Lock()
	m.seen = append(m.seen, req)
	m.mu.Unlock()
	return m.Model.Stream(ctx, req, emit)
}

func (m *tap) requests() []snapshot.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.seen)
}

// exported returns all that a store has of a session.
func exported(t testing.TB, backend store.Backend, session string) string {
	t.Helper()
	var b strings.Builder
	ok(t, replay.Export(t.Context(), &b, backend, store.Ref{Name: session}))
	return b.String()
}

var errRude = errors.New("that is rude")

func scrub(_ context.Context, m *pawl.InputTurn) error {
	if m.Text = strings.ReplaceAll(m.Text, "SECRET", "[removed]"); strings.Contains(m.Text, "rude") {
		return errRude
	}
	return nil
}

func TestAnInputIsRewrittenWhicheverWayItComes(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		asker := tool.New("asker", "", func(context.Context, struct{}) (string, error) { return "", tool.Ask("Which?") })
		agent := pawl.New(echo(), pawl.Store(backend), pawl.Tools(asker), pawl.BeforeInput(scrub))
		defer agent.Close(t.Context())
		turn := func(role snapshot.Role, text string) snapshot.Turn {
			return snapshot.Turn{Role: role, Blocks: snapshot.ListOf(snapshot.Text(text))}
		}
		s := agent.Session("s")
		ok(t, s.Seed(t.Context(), turn(snapshot.RoleUser, "seed SECRET")))
		run := must(s.Submit(t.Context(), pawl.Input{Turns: []snapshot.Turn{turn(snapshot.RoleAssistant, "earlier SECRET")}, Text: "own SECRET"}))(t)
		must(run.Wait(t.Context()))(t)
		must(must(s.Revise(t.Context(), pawl.Revision{Run: run.ID(), Input: pawl.Input{Text: "revised SECRET"}}))(t).Wait(t.Context()))(t)
		is(t, errOf(submit(t, s, "use asker").Wait(t.Context())), pawl.ErrHeld)
		must(must(s.Decide(t.Context(), pawl.Decision{Call: "c1", Choice: pawl.Answer, Text: "answer SECRET"}))(t).Wait(t.Context()))(t)

		// Another process has the session, so this one goes by mail.
		waiting := submit(t, s, "wait")
		other := pawl.New(echo(), pawl.Store(backend), pawl.BeforeInput(scrub))
		defer other.Close(t.Context())
		mailed := submit(t, other.Session("s"), "mailed SECRET")
		ok(t, waiting.Abort(t.Context()))
		must(mailed.Wait(t.Context()))(t)

		stored := exported(t, backend, "s")
		for _, way := range []string{"seed", "earlier", "own", "revised", "answer", "mailed"} {
			if !strings.Contains(stored, way+" [removed]") || strings.Contains(stored, "SECRET") {
				t.Errorf("the %s text was not rewritten", way)
			}
		}
	})
}

func TestARefusedInputLeavesNothing(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		panics := pawl.BeforeInput(func(_ context.Context, m *pawl.InputTurn) error {
			if m.Caller.Principal == "eve" && m.Namespace == "" {
				panic("oops")
			}
			return nil
		})
		s := pawl.New(echo(), pawl.Store(backend), pawl.BeforeInput(scrub), panics).Session("s")
		_, err := s.Submit(t.Context(), pawl.Input{Text: "rude"})
		is(t, err, effect.Forbidden)
		is(t, err, errRude)
		is(t, errOf(s.Submit(t.Context(), pawl.Input{Text: "hi", Principal: "eve"})), effect.Forbidden)
		is(t, errOf(s.Snapshot(t.Context())), pawl.ErrNotFound)
	})
}

func TestARegenerationIsNotRewrittenTwice(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := pawl.New(echo(), pawl.Store(backend), pawl.BeforeInput(func(_ context.Context, m *pawl.InputTurn) error {
			m.Text = "> " + m.Text
			return nil
		})).Session("s")
		first := ask(t, s, "hi")
		must(must(s.Revise(t.Context(), pawl.Revision{Run: first.Run.ID}))(t).Wait(t.Context()))(t)
		equal(t, transcript(t, s), []string{"user: > hi", "assistant: re > hi"})
	})
}

func TestASubAgentsTaskMeetsItsOwnHooks(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		model := script.New(script.Use("helper", `{"task":"a SECRET"}`), script.Use("helper", `{"task":"rude"}`), script.Say("done"))
		s := pawl.New(model, pawl.Store(backend), pawl.SubAgent("helper", "", echo(), pawl.BeforeInput(scrub))).Session("s")
		ask(t, s, "go")
		lines := transcript(t, s)
		equal(t, []string{lines[2], lines[4]}, []string{"tool: re a [removed]", "tool: <error>"})
	})
}

func TestHooksShapeOneModelCall(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		large, small := tapped("large", echo()), tapped("small", script.New(script.Use("b", "{}"), script.Say("done")))
		a, b := newProbe("a"), newProbe("b")
		s := pawl.New(large, pawl.Store(backend), pawl.ExtraModels(small), pawl.Tools(a, b),
			pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error {
				if call.Prompt == "easy" {
					call.Model, call.Tools, call.Settings.Temperature = "small", []string{"a", "no such tool"}, "0"
					call.Context = append(call.Context, "For "+call.Caller.Principal+".")
				}
				return nil
			}),
			pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error {
				if call.Model == "small" {
					call.Context = append(call.Context, call.Now.Format(time.DateOnly))
				}
				return nil
			})).Session("s")
		run := must(s.Submit(t.Context(), pawl.Input{Text: "easy", Principal: "ada"}))(t)
		equal(t, must(run.Wait(t.Context()))(t).Reply.Model, "small")
		ask(t, s, "hard")

		equal(t, transcript(t, s), []string{"user: easy", "assistant: b{}", "tool: <error>", "assistant: done", "user: hard", "assistant: re hard"})
		equal(t, len(b.calls()), 0)
		sent := small.requests()[1]
		equal(t, sent.Turns.Last().Text(), "For ada.\n\n2000-01-01")
		equal(t, []any{sent.Tools.Len(), sent.Model.Settings.Temperature, sent.Rebound}, []any{1, "0", 3})
		equal(t, must(replay.Stored(backend, store.Ref{Name: "s"}).Request(t.Context(), run.ID(), 2))(t), sent)
		equal(t, []any{large.requests()[0].Tools.Len(), large.requests()[0].Turns.Len()}, []any{2, 5})

		var redacted strings.Builder
		ok(t, replay.ExportRedacted(t.Context(), &redacted, backend, store.Ref{Name: "s"}))
		equal(t, strings.Contains(redacted.String(), "For ada"), false)
	})
}

func TestNarrowedToolsFitASmallWindow(t *testing.T) {
	var tools []tool.Tool
	for i := range 300 {
		tools = append(tools, tool.New(fmt.Sprint("t", i), strings.Repeat("Does a thing. ", 40), func(context.Context, struct{}) (string, error) { return "", nil }))
	}
	model := echo()
	model.ContextWindow = 32_000
	is(t, errOf(pawl.New(model, pawl.Tools(tools...)).Text(t.Context(), "hello")), snapshot.ContextOverflow)
	few := pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error {
		call.Tools = call.Tools[:3]
		return nil
	})
	equal(t, must(pawl.New(model, pawl.Tools(tools...), few).Text(t.Context(), "hello"))(t), "re hello")
}

func TestAHookMakesAModelCallWaitOrStopsIt(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		opens, model, spare := time.Now().Add(time.Hour), tapped("main", echo()), tapped("spare", echo())
		s := pawl.New(model, pawl.Store(backend), pawl.Fallbacks(spare), pawl.Retry(snapshot.Retry{}),
			pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error {
				switch call.Until = opens; call.Prompt {
				case "stop":
					call.Stop = "budget"
				case "fail":
					return errors.New("the index is down")
				case "panic":
					panic("oops")
				case "pick":
					call.Model = "unknown"
				}
				return nil
			})).Session("s")
		equal(t, ask(t, s, "hi").Run.Ended.Time(), opens.UTC())
		stopped := ask(t, s, "stop").Run
		equal(t, []any{stopped.Reason, stopped.Detail}, []any{snapshot.ReasonPolicy, "budget"})
		for _, text := range []string{"fail", "panic", "pick"} {
			is(t, errOf(submit(t, s, text).Wait(t.Context())), snapshot.Refused)
		}
		equal(t, []int{len(model.requests()), len(spare.requests())}, []int{1, 0})
	})
}

func TestANewBuildsHookSeesARunThatBeganWithoutIt(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		recorder := pawl.New(echo(), pawl.Store(backend), pawl.Handoff(func(context.Context, string, string) error { return nil }))
		first, second := submit(t, recorder.Session("s"), "one"), submit(t, recorder.Session("s"), "two")
		model := tapped("script", echo())
		s := pawl.New(model, pawl.Store(backend), pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error {
			call.Context = []string{"added"}
			return nil
		})).Session("s")
		must(s.Resume(t.Context()))(t)
		equal(t, must(s.Run(first.ID()).Wait(t.Context()))(t).Text(), "re added")
		equal(t, must(s.Run(second.ID()).Wait(t.Context()))(t).Text(), "re added")
		equal(t, len(model.requests()), 2)
	})
}

func TestAStreamedReplyIsRewrittenOrSentBack(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		pay := newProbe("pay")
		s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(pay), pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
			switch {
			case len(r.Calls) > 0:
				r.Feedback = "Ask first."
			case strings.Contains(r.Text, "never"):
				r.Feedback = "never"
			case strings.Contains(r.Text, "Ask first."):
				r.Text = "May I?"
			}
			return nil
		})).Session("s")
		events := record(t, s)
		equal(t, ask(t, s, "use pay").Text(), "May I?")
		equal(t, slices.DeleteFunc(events(), func(e string) bool { return strings.HasPrefix(e, "> re ") }),
			[]string{"reply_discarded", "reply_discarded", "> May I?", "settled"})
		equal(t, len(pay.calls()), 0)
		equal(t, collect(t, s.Transcript(t.Context(), 0))[1].Status, snapshot.TurnRuntime)

		result, err := submit(t, s, "never").Wait(t.Context())
		is(t, err, snapshot.Refused)
		equal(t, result.Run.Steps, 3)
	})
}

// A witness is an observer that keeps the text of each reply.
type witness struct {
	name string
	tell func(string)
}

func (w witness) Run(ctx context.Context, _ store.Ref, s snapshot.Snapshot) (context.Context, func(snapshot.Run)) {
	w.tell(w.name + " begins " + s.Run().Agent)
	return ctx, func(snapshot.Run) { w.tell(w.name + " ends") }
}

func (w witness) Model(ctx context.Context, _ snapshot.Request) (context.Context, func(snapshot.Reply, snapshot.Completion, error)) {
	return ctx, func(r snapshot.Reply, _ snapshot.Completion, _ error) { w.tell(w.name + fmt.Sprint(r.Blocks())) }
}

func (witness) Tool(ctx context.Context, _ dispatch.Request) (context.Context, func(dispatch.Response, error)) {
	return ctx, func(dispatch.Response, error) {}
}

func TestAWithheldReplyReachesNoSubscriberAndNoStore(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		verdicts := rapid.SliceOfN(rapid.SampledFrom([]string{"rewrite", "call", "send back", "fail", "panic", "break"}), 1, 5).Draw(rt, "verdicts")
		abortAfter := rapid.SampledFrom([]time.Duration{time.Second, 3 * time.Second, 7 * time.Second, 5 * time.Minute}).Draw(rt, "abort")
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			var seen []string
			tell := func(text string) {
				mu.Lock()
				defer mu.Unlock()
				seen = append(seen, text)
			}
			n := -1
			model := &script.Model{Pace: 700 * time.Millisecond, Answer: func(context.Context, snapshot.Request) (reply script.Reply, err error) {
				switch n++; verdicts[n%len(verdicts)] {
				case "call":
					reply = script.Use("note", `{"SECRET":1}`)
				case "break":
					err = snapshot.Failure{Kind: snapshot.FailureTransient, Message: "cut"}
				}
				reply.Reasoning, reply.Text = "a SECRET thought", "the SECRET word"
				return reply, err
			}}
			backend := durable{inmem.New()} // so that partial replies would be saved
			agent := pawl.New(model, pawl.Store(backend), pawl.Tools(newProbe("note")), pawl.Limits(snapshot.Limits{Steps: 4}), pawl.WithholdReplies(),
				pawl.Observer(witness{tell: tell}), pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
					switch verdicts[n%len(verdicts)] {
					case "send back":
						r.Feedback = "No."
					case "fail":
						return errRude
					case "panic":
						panic("oops")
					case "call":
						r.Calls[0].Text = "{}"
					}
					r.Text, r.Reasoning = "the word", ""
					return nil
				}))
			s := agent.Session("s")
			defer s.Subscribe(func(e effect.Event) { tell(string(must(effect.Marshal(e))(t))) })()
			run := submit(t, s, "go")
			elapse(abortAfter)
			_ = run.Abort(t.Context()) // unless it is over
			result, _ := run.Wait(t.Context())
			ok(t, agent.Close(t.Context()))
			synctest.Wait()

			must(replay.Stored(backend, store.Ref{Name: "s"}).Verify(t.Context()))(t)
			if all := strings.Join(seen, "\n") + exported(t, backend, "s"); strings.Contains(all, "SECRET") {
				t.Fatalf("with %q it got out:\n%s", verdicts, all)
			}
			if verdicts[0] == "rewrite" && abortAfter == 5*time.Minute {
				equal(t, result.Text(), "the word")
			}
		})
	})
}

func TestABundleAddsToAnAgent(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var told []string
		tell := func(text string) { told = append(told, strings.Fields(text)[0]) }
		pay, model := newProbe("pay"), tapped("script", echo())
		extension := pawl.Bundle(pawl.Instructions("Never pay."), pawl.Tools(pay), pawl.AddObserver(witness{"second ", tell}),
			pawl.BeforeTool(func(context.Context, pawl.ToolCall) (pawl.Verdict, error) { return pawl.DenyCall("No."), nil }))
		s := pawl.New(model, pawl.Store(backend), pawl.Observer(witness{"first ", tell}), extension, pawl.System("Be brief.")).Session("s")
		equal(t, ask(t, s, "use pay").Text(), "re Denied. Reason: No.")
		equal(t, model.requests()[0].System, "Be brief.\n\nNever pay.")
		equal(t, strings.Join(told, " "), "first second second first second first second first")
	})
}

func TestAHookMayTakeEveryCallOutOfAReply(t *testing.T) {
	for _, withholding := range []pawl.Option{{}, pawl.WithholdReplies()} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			pay := newProbe("pay")
			s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(pay), withholding, pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
				r.Text, r.Calls = "I cannot pay.", nil
				return nil
			})).Session("s")
			result := ask(t, s, "use pay")
			equal(t, []any{result.Text(), result.Run.Reason, len(pay.calls())}, []any{"I cannot pay.", snapshot.ReasonStop, 0})
		})
	}
}

func TestAWithholdingAgentPassesOnNoTextOfItsSubAgents(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		inner := pawl.SubAgent("inner", "", script.New(script.Say("a SECRET")))
		helper := pawl.SubAgent("helper", "", script.New(script.Use("inner", `{"task":"go"}`), script.Say("my SECRET")), inner)
		s := pawl.New(script.New(script.Use("helper", `{"task":"go"}`), script.Say("done")), pawl.Store(backend), helper, pawl.WithholdReplies()).Session("s")
		events := record(t, s)
		ask(t, s, "go")
		progress := slices.DeleteFunc(events(), func(e string) bool { return !strings.HasPrefix(e, "progress ") })
		equal(t, progress, []string{"progress inner: running", "progress inner: success"})
	})
}

func TestASeedMeetsTheHooksOfTheAgentThatWillTakeItUp(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := pawl.New(nil, pawl.Store(backend), pawl.NamedAgent("first", echo(), pawl.BeforeInput(scrub))).Session("s")
		ok(t, s.Seed(t.Context(), snapshot.Turn{Role: snapshot.RoleUser, Blocks: snapshot.ListOf(snapshot.Text("a SECRET"))}))
		equal(t, transcript(t, s), []string{"user: a [removed]"})
	})
}
