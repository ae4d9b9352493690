package whatif_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/whatif"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func priced(r script.Reply) script.Reply {
	figure := func(n int64) snapshot.Figure { return snapshot.Figure{Value: n, Provenance: snapshot.Reported} }
	r.Usage = snapshot.Usage{Input: figure(100), Output: figure(10), Cost: figure(1000), Currency: "USD"}
	return r
}

// A shop has an agent whose tools count their runs.
type shop struct {
	ran atomic.Int64

	mu    sync.Mutex
	asked []snapshot.Request
}

type order struct {
	Order int64 `json:"order"`
}

func (s *shop) tools() pawl.Option {
	do := func(format string) func(context.Context, order) (string, error) {
		return func(_ context.Context, in order) (string, error) {
			return fmt.Sprintf(format, in.Order, s.ran.Add(1)), nil
		}
	}
	return pawl.Tools(tool.New("lookup", "Finds an order", do("order %d, look %d")), tool.New("refund", "", do("refunded %d, run %d"), tool.Class(snapshot.ClassAct)))
}

// model returns one that notes its requests.
func (s *shop) model(answer func(snapshot.Request) script.Reply) *script.Model {
	return &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.asked = append(s.asked, req)
		return priced(answer(req)), nil
	}}
}

func (s *shop) says(replies ...script.Reply) *script.Model {
	return s.model(func(req snapshot.Request) script.Reply {
		n := 0
		for turn := range req.Turns.All() {
			if turn.Role == snapshot.RoleAssistant {
				n++
			}
		}
		return replies[n%len(replies)]
	})
}

// forget has the shop count from now, and returns the requests so far.
func (s *shop) forget() (asked []snapshot.Request) {
	s.ran.Store(0)
	asked, s.asked = s.asked, nil
	return asked
}

var (
	lookup = script.Use("lookup", `{"order": 7}`)
	refund = script.Use("refund", `{"order": 7}`)
	done   = script.Say("Done.")
	auto   = pawl.Approval(snapshot.Approval{Mode: snapshot.ModeAuto})
)

func say(t *testing.T, s *pawl.Session, text string) pawl.Result {
	t.Helper()
	result, err := must(s.Submit(t.Context(), pawl.Input{Text: text}))(t).Wait(t.Context())
	if err != nil && !errors.Is(err, pawl.ErrHeld) {
		t.Fatal(err)
	}
	return result
}

func caseOf(s *pawl.Session) whatif.Case { return whatif.Stored(s.Store()) }

// try returns the result of one case.
func try(t *testing.T, eval whatif.Eval, c whatif.Case, want whatif.Status) whatif.Result {
	t.Helper()
	report := must(eval.Run(t.Context(), c))(t)
	if report.Results[0].Status != want {
		t.Fatalf("want %s, got:\n%s", want, report)
	}
	return report.Results[0]
}

// read returns all that a model reads of some requests.
func read(requests []snapshot.Request) (lines []string) {
	for _, req := range requests {
		lines = append(lines, "system: "+req.System)
		for t := range req.Tools.All() {
			lines = append(lines, t.Name+t.Description+t.Schema)
		}
		for turn := range req.Turns.All() {
			for b := range turn.Blocks.All() {
				lines = append(lines, fmt.Sprint(turn.Role, b.Type, b.ID, b.Name, b.Outcome, b.Text, b.Data, b.Files.Slice()))
			}
		}
	}
	return lines
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(must(os.ReadFile(path))(t))
		}
		return err
	}))(t)
	return files
}

func TestAChangedPromptOver200Sessions(t *testing.T) {
	var s shop
	model := s.model(func(req snapshot.Request) script.Reply {
		var n int
		_, _ = fmt.Sscanf(req.Turns.Prefix(1).Last().Text(), "Refund order %d", &n)
		switch depth, arguments := req.Turns.Len(), fmt.Sprintf(`{"order":%d}`, n); {
		case depth == 1:
			return script.Use("lookup", arguments)
		case depth == 3 && strings.Contains(req.System, "strict") && n%10 == 0:
			return script.Say("No.")
		case depth == 3 && strings.Contains(req.System, "strict") && n%10 == 5:
			return script.Use("refund", `{"order":0}`)
		case depth == 3:
			return script.Use("refund", arguments)
		default:
			return script.Say("Done, " + req.System)
		}
	})
	dir := t.TempDir()
	backend := must(jsonl.Open(dir))(t)
	defer backend.Close()
	agent := pawl.New(model, pawl.Store(backend), pawl.System("Be kind."), s.tools(), auto)
	var cases []whatif.Case
	var want []string
	var all sync.WaitGroup
	for n := 1; n <= 200; n++ {
		session := agent.Session(fmt.Sprint("s", n))
		if cases = append(cases, caseOf(session)); n%5 == 0 {
			want = append(want, session.ID())
		}
		run := must(session.Submit(t.Context(), pawl.Input{Text: fmt.Sprint("Refund order ", n)}))(t)
		all.Go(func() { _, _ = run.Wait(t.Context()) })
	}
	all.Wait()
	must(0, agent.Close(t.Context()))(t)
	equal(t, s.ran.Load(), 400)
	s.forget()
	before := filesIn(t, dir)

	told := 0
	refunds := whatif.Scorer{Name: "calls", Score: func(_ context.Context, s whatif.Sample) (whatif.Score, error) {
		return whatif.Score{Value: float64(len(s.Calls))}, nil
	}}
	eval := whatif.Eval{Agent: agent, Options: []pawl.Option{pawl.System("Be strict.")}, Scorers: []whatif.Scorer{refunds}, Progress: func(whatif.Result) { told++ }}
	report := must(eval.Run(t.Context(), cases...))(t)
	var changed []string
	for _, result := range report.Results {
		if result.Status == whatif.Changed {
			changed = append(changed, result.Case)
		}
	}
	equal(t, changed, want)
	equal(t, []int{report.Same, report.Changed, report.Compared, told, int(s.ran.Load())}, []int{160, 40, 180, 200, 0})
	equal(t, []int64{report.Recorded.Cost.Value, report.Trial.Cost.Value, report.Spent.Cost.Value}, []int64{540_000, 520_000, int64(1000 * len(s.asked))})
	equal(t, report.Scores, []whatif.Mean{{Name: "calls", Count: 200, Recorded: new(2.0), Trial: 1.9}})
	equal(t, report.Results[4].Comparisons[0].Differences, []string{`it calls refund {"order":0}, not refund {"order":5}`, "it ends as other_call, not stop"})
	equal(t, report.Results[9].Comparisons[0].Differences, []string{`it does not call refund {"order":10}`})
	equal(t, report.Results[9].Comparisons[0].SetupChanges, []string{"system"})
	equal(t, filesIn(t, dir), before)
	if text := report.String(); !strings.Contains(text, "(-2200 tokens, -0.00002 USD, over the 180") || strings.Contains(text, "s1:") {
		t.Error(text)
	}
}

func TestAnUnchangedAgentIsAskedWhatWasRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shop
		notes, model := "Likes tea.", s.says(lookup, lookup, refund, done)
		agent := pawl.New(model, pawl.System("Be kind."), s.tools(),
			pawl.Notes(func(context.Context, string, string) (string, error) { return notes, nil }),
			pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error {
				call.Context = append(call.Context, call.Now.Format(time.DateOnly))
				return nil
			}),
			pawl.AfterTool(func(_ context.Context, _ pawl.ToolCall, r snapshot.Result) snapshot.Result {
				r.Text += " (checked)"
				return r
			}))
		defer agent.Close(t.Context())
		session := agent.Session("s")
		var runs []string
		for _, choice := range []pawl.Decision{{Choice: pawl.Approve}, {Choice: pawl.Deny, Text: "No."}} {
			held := say(t, session, "Refund it.")
			choice.Call, runs = held.Pending[0].ID, append(runs, held.Run.ID)
			must(must(session.Decide(t.Context(), choice))(t).Wait(t.Context()))(t)
			time.Sleep(48 * time.Hour)
		}
		notes = "Likes coffee now."
		recorded := s.forget()

		for name, eval := range map[string]whatif.Eval{"today's": {Agent: agent}, "as recorded": {Model: model}} {
			for from := range 8 {
				c := caseOf(session)
				c.Run, c.Request = runs[from/4], from%4+1
				result := try(t, eval, c, whatif.Same)
				if diff := cmp.Diff(read(recorded[from:]), read(s.asked)); diff != "" || s.ran.Load() != 0 || result.Comparisons[0].SetupChanges != nil {
					t.Errorf("%s, from call %d: %d tools ran; %v\n%s", name, from, s.ran.Load(), result.Comparisons[0].SetupChanges, diff)
				}
				s.forget()
			}
		}
	})
}

func TestWhatCountsAsTheSameCall(t *testing.T) {
	both := func(a, b string) script.Reply {
		return script.Reply{Calls: []script.Call{{Name: "lookup", Input: json.RawMessage(a)}, {Name: "lookup", Input: json.RawMessage(b)}}}
	}
	var s shop
	session := pawl.New(s.says(both(`{"order":1200}`, `{"order":9007199254740993}`), done), s.tools()).Session("s")
	say(t, session, "Find them.")
	for reply, want := range map[*script.Reply]whatif.Status{
		new(both(`{"order":9007199254740993}`, ` { "order" : 1.2e3 }`)): whatif.Same,
		new(both(`{"order":1200}`, `{"order":9007199254740992}`)):       whatif.Changed,
		new(both(`{"order":1200}`, `{"order":1e999999999}`)):            whatif.Changed,
		new(both(`{"order":1200}`, `{"order":`)):                        whatif.Changed,
		new(script.Use("invented", `{}`)):                               whatif.Changed,
	} {
		s.forget()
		result := try(t, whatif.Eval{Model: s.says(*reply, done)}, caseOf(session), want)
		if want == whatif.Changed {
			equal(t, result.Comparisons[0].Trial.Ending, "other_call")
			equal(t, len(s.asked), 1)
		}
	}
}

func TestOnlyFreeToolsRunAndOnlyIfAllowed(t *testing.T) {
	var s shop
	hold := pawl.BeforeTool(func(_ context.Context, call pawl.ToolCall) (pawl.Verdict, error) {
		if strings.Contains(call.Call.Input, "13") {
			return pawl.HoldCall("unlucky"), nil
		}
		return pawl.Verdict{}, nil
	})
	steps := tool.New("steps", "", func(context.Context, struct{}) (int64, error) { return s.ran.Add(1), nil }, tool.Steps())
	agent := pawl.New(s.says(done), s.tools(), auto, hold, pawl.Tools(steps), pawl.Detach("lookup", "refund"),
		pawl.SubAgent("reader", "", s.says(lookup, done), s.tools()), pawl.SubAgent("spender", "", s.says(refund, done), s.tools(), auto))
	session := agent.Session("s")
	say(t, session, "Hello.")
	for _, c := range []struct {
		reply script.Reply
		free  bool
		ran   int64
	}{
		{lookup, false, 0}, {lookup, true, 1}, {refund, true, 0}, {script.Use("lookup", `{"order":13}`), true, 0}, {script.Use("steps", `{}`), true, 0},
		{script.Use("reader", `{"task":"Read."}`), false, 0}, {script.Use("reader", `{"task":"Read."}`), true, 1}, {script.Use("spender", `{"task":"Spend."}`), true, 0},
	} {
		s.forget()
		trial := try(t, whatif.Eval{Agent: agent, Model: s.says(c.reply, done), RunFree: c.free}, caseOf(session), whatif.Changed).Comparisons[0].Trial
		if s.ran.Load() != c.ran || (trial.Ending == "other_call") != (c.ran == 0) {
			t.Errorf("%s, free %v: %d ran, and it ended as %s", c.reply.Calls[0].Name, c.free, s.ran.Load(), trial.Ending)
		}
	}
}

func TestANewGuardrailChangesACallsOutcome(t *testing.T) {
	var s shop
	agent := pawl.New(s.says(refund, done), s.tools(), auto)
	say(t, agent.Session("s"), "Refund it.")
	deny := pawl.BeforeTool(func(context.Context, pawl.ToolCall) (pawl.Verdict, error) { return pawl.DenyCall("No."), nil })
	result := try(t, whatif.Eval{Agent: agent, Options: []pawl.Option{deny}}, caseOf(agent.Session("s")), whatif.Changed)
	equal(t, result.Comparisons[0].Differences, []string{`the call refund {"order":7} ends as denied, not success`})

	stop := pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error { call.Stop = "closed"; return nil })
	result = try(t, whatif.Eval{Agent: agent, Options: []pawl.Option{stop}}, caseOf(agent.Session("s")), whatif.Changed)
	equal(t, result.Comparisons[0].Trial.Ending, "closed")
}

func endings(result whatif.Result) (pairs []string) {
	for _, c := range result.Comparisons {
		pairs = append(pairs, c.Agent+" "+c.Prompt+" "+c.Recorded.Ending+"/"+c.Trial.Ending)
	}
	return pairs
}

func TestWhatPeopleDidIsNoDifference(t *testing.T) {
	var s shop
	ctx := t.Context()
	model := s.model(func(req snapshot.Request) script.Reply {
		if last := req.Turns.Last(); last.Role == snapshot.RoleUser && strings.HasPrefix(last.Text(), "Refund") {
			return refund
		}
		return done
	})
	agent := pawl.New(model, s.tools())
	session := agent.Session("s")
	replaced := say(t, session, "Oops.").Run.ID
	aborted := must(session.Revise(ctx, pawl.Revision{Run: replaced, Input: pawl.Input{Text: "Refund 1."}}))(t)
	_, _ = aborted.Wait(ctx)
	must(0, aborted.Abort(ctx))(t)
	held := say(t, session, "Refund 2.")
	must(session.Submit(ctx, pawl.Input{Text: "Quickly.", Busy: snapshot.BusyInject}))(t)
	must(must(session.Decide(ctx, pawl.Decision{Call: held.Pending[0].ID, Choice: pawl.Approve, Input: `{"order":8}`}))(t).Wait(ctx))(t)
	say(t, session, "Refund 3.")

	s.forget()
	equal(t, endings(try(t, whatif.Eval{Agent: agent}, caseOf(session), whatif.Same)), []string{
		" Refund 1. aborted/end_of_recording", " Refund 2. steered/end_of_recording", " Quickly. stop/stop", " Refund 3. held/end_of_recording",
	})
	equal(t, s.ran.Load(), 0)
	c := caseOf(session)
	c.Run = replaced
	equal(t, endings(try(t, whatif.Eval{Agent: agent}, c, whatif.Same)), []string{" Oops. stop/stop"})
	c.Run, c.OneRun = held.Run.ID, true
	equal(t, len(try(t, whatif.Eval{Agent: agent}, c, whatif.Same).Comparisons), 2)
	equal(t, len(try(t, whatif.Eval{Model: s.says(done)}, caseOf(session), whatif.Changed).Comparisons), 1)
}

func TestEachAgentOfATransferIsTried(t *testing.T) {
	var s shop
	model := s.says(script.Use("transfer_to_billing", `{}`), refund, done)
	resolve := pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
		if id.Agent == "billing" {
			return model, []pawl.Option{pawl.Name("billing"), pawl.System("Bill " + id.Namespace), s.tools()}, nil
		}
		return model, []pawl.Option{pawl.Name("triage"), pawl.System("Sort " + id.Namespace), pawl.TransferTo("billing", "")}, nil
	})
	agent := pawl.New(nil, auto, resolve)
	session := agent.In("acme").Session("s")
	say(t, session, "Help.")
	recorded := s.forget()
	for _, eval := range []whatif.Eval{{Agent: agent}, {Model: model}} {
		equal(t, endings(try(t, eval, caseOf(session), whatif.Same)), []string{"triage Help. transferred/end_of_recording", "billing Help. stop/stop"})
		equal(t, read(s.forget()), read(recorded))
	}
}

func TestDetachedClientDeferredAndLargeCalls(t *testing.T) {
	var s shop
	ctx := t.Context()
	large := tool.New("dump", "Dumps the log", func(context.Context, struct{}) (string, error) {
		s.ran.Add(1)
		return strings.Repeat("line\n", 7000) + "needle\n" + strings.Repeat("line\n", 7000), nil
	})
	model := s.says(script.Use("search_tools", `{"query":"dump"}`), script.Use("dump", `{}`), script.Use("read_result", `{"call":"c2","find":"needle"}`),
		script.Use("locate", `{}`), refund, done, done)
	agent := pawl.New(model, s.tools(), pawl.DeferTools(large), pawl.KeepResults(1<<20), pawl.Detach("refund"))
	session := agent.Session("s")
	run := must(session.Submit(ctx, pawl.Input{Text: "Go.", ClientTools: []snapshot.Tool{{Name: "locate"}}}))(t)
	_, _ = run.Wait(ctx)
	must(must(session.Decide(ctx, pawl.Decision{Call: "c4", Choice: pawl.Answer, Text: "Oslo"}))(t).Wait(ctx))(t)
	must(must(session.Decide(ctx, pawl.Decision{Call: "c5", Choice: pawl.Approve}))(t).Wait(ctx))(t)
	turnsOnly := func(requests []snapshot.Request) []string {
		return slices.DeleteFunc(read(requests), func(line string) bool { return strings.Contains(line, `"type":"object"`) })
	}
	recorded := s.forget()
	for from := range 6 {
		c := caseOf(session)
		c.Request = from + 1
		for _, eval := range []whatif.Eval{{Agent: agent}, {Model: model}} {
			equal(t, len(try(t, eval, c, whatif.Same).Comparisons), 2)
			equal(t, s.ran.Load(), 0)
			equal(t, turnsOnly(s.forget()), turnsOnly(recorded[from:]))
		}
	}
}

func TestASummarisedContextIsTriedAsTheModelSawIt(t *testing.T) {
	var s shop
	agent := pawl.New(s.says(done), pawl.Compaction(snapshot.Compaction{KeepTurns: 2}))
	session := agent.Session("s")
	for range 4 {
		say(t, session, strings.Repeat("Talk. ", 100))
	}
	must(must(session.Compact(t.Context()))(t).Wait(t.Context()))(t)
	s.forget()
	c := caseOf(session)
	c.Run = say(t, session, "And now?").Run.ID
	recorded := s.forget()
	try(t, whatif.Eval{Agent: agent}, c, whatif.Same)
	equal(t, read(s.asked), read(recorded))
	equal(t, recorded[0].Turns.Prefix(1).Last().Status, snapshot.TurnSummary)
}

func TestTheBudgetAndTheConcurrencyHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shop
		model := s.says(lookup, done)
		session := pawl.New(model, s.tools()).Session("s")
		defer session.Agent().Close(t.Context())
		say(t, session, "Find it.")
		cases := slices.Repeat([]whatif.Case{caseOf(session)}, 20)

		model.Pace = time.Second // for its one word
		began := time.Now()
		equal(t, must(whatif.Eval{Model: model, Concurrency: 5}.Run(t.Context(), cases...))(t).Same, 20)
		equal(t, time.Since(began), 4*time.Second)

		for _, budget := range []whatif.Budget{{Tokens: 550}, {Cost: 4500}} {
			s.forget()
			report := must(whatif.Eval{Model: model, Concurrency: 1, Budget: budget}.Run(t.Context(), cases...))(t)
			equal(t, []int{report.Same, report.Skipped, len(s.asked), int(report.Spent.Cost.Value)}, []int{2, 18, 5, 5000})
			equal(t, report.OK(), false)
		}
		report, err := whatif.Eval{Model: script.New(lookup, done), Concurrency: 1, Budget: whatif.Budget{Cost: 1e9}}.Run(t.Context(), cases...)
		if err == nil || !strings.Contains(err.Error(), "prices are unknown") || report.Skipped != 20 || !errors.Is(report.Results[19].Err, err) {
			t.Error(err, report)
		}

		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		report, err = whatif.Eval{Model: model}.Run(ctx, cases...)
		equal(t, errors.Is(err, context.DeadlineExceeded), true)
		equal(t, []int{report.Same, report.Skipped}, []int{4, 16})
	})
}

func TestACaseThatCannotBeTriedSaysWhy(t *testing.T) {
	var s shop
	agent := pawl.New(s.says(done))
	session := agent.Session("s")
	run := say(t, session, "Hello.").Run.ID
	at := func(run string, request int) whatif.Case {
		c := caseOf(session)
		c.Run, c.Request = run, request
		return c
	}
	for _, c := range []whatif.Case{caseOf(agent.Session("absent")), at("other", 0), at(run, 2), at("", 2), at("", -1)} {
		equal(t, errors.Is(try(t, whatif.Eval{Agent: agent}, c, whatif.Failed).Err, replay.ErrNotFound), true)
	}
	broken := &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
		return script.Reply{}, errors.New("wrong key")
	}}
	panics := whatif.Scorer{Name: "p", Score: func(context.Context, whatif.Sample) (whatif.Score, error) { panic("oh") }}
	for want, eval := range map[string]whatif.Eval{
		"wrong key": {Model: broken, Options: []pawl.Option{pawl.Retry(snapshot.Retry{})}},
		"no model":  {Agent: pawl.New(nil)},
		"panic: oh": {Agent: agent, Scorers: []whatif.Scorer{panics}},
	} {
		if got := try(t, eval, caseOf(session), whatif.Failed).Error; !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, eval := range []whatif.Eval{{}, {Agent: agent, Concurrency: -1}, {Agent: agent, Scorers: []whatif.Scorer{panics, panics}}} {
		if _, err := eval.Run(t.Context()); err == nil {
			t.Errorf("%+v was accepted", eval)
		}
	}
}

func TestAJudgeRatesBothSidesBlindAndIsCalledModelLabelled(t *testing.T) {
	var s, court shop
	session := pawl.New(s.says(script.Say("Go away."))).Session("s")
	say(t, session, "Hello.")
	judge := whatif.Judge("manners", "It is polite.", court.model(func(req snapshot.Request) script.Reply {
		if strings.Contains(req.Turns.Last().Text(), "Welcome") {
			return script.Say(`{"reason": "Warm.", "score": 0.9}`)
		}
		return script.Say(`{"reason": "Rude.", "score": 0.1}`)
	}))
	report := must(whatif.Eval{Model: s.says(script.Say("Welcome!")), Scorers: []whatif.Scorer{judge}}.Run(t.Context(), caseOf(session)))(t)
	equal(t, report.Scores, []whatif.Mean{{Name: "manners", ModelLabelled: true, Count: 1, Recorded: new(0.1), Trial: 0.9}})
	equal(t, report.Spent.Cost.Value, 3000)
	equal(t, court.asked[0].Turns.Last().Text(), `{"conversation":[{"role":"user","text":"Hello."}],"calls":null,"answer":"Go away.","ending":"stop"}`)
	if text := must(whatif.Eval{Model: script.New(done)}.Run(t.Context(), caseOf(session)))(t).String(); !strings.Contains(text, "(about -") {
		t.Errorf("a difference from an estimate is not marked:\n%s", text)
	}
	if !report.OK() || !strings.Contains(report.String(), "score manners: 0.10 recorded, 0.90 in the trials (mean of 1, model-labelled)") {
		t.Error(report)
	}
}

func TestASubAgentsSessionIsTriedOnlyAsRecorded(t *testing.T) {
	var s shop
	agent := pawl.New(s.says(script.Use("reader", `{"task":"Read."}`), done), pawl.SubAgent("reader", "", s.says(lookup, done), s.tools()))
	session := agent.Session("s")
	say(t, session, "Hello.")
	child := caseOf(agent.Session(must(session.Call(t.Context(), "c1"))(t).Call.Child.Session))
	try(t, whatif.Eval{Agent: agent}, child, whatif.Failed)
	try(t, whatif.Eval{Model: s.says(lookup, done)}, child, whatif.Same)
}
