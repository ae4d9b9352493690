package whatif_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/whatif"
)

// scripted returns a model that chooses its replies by depth, as the command's scripts do.
func (s *shop) scripted(replies ...script.Reply) *script.Model {
	answer := script.New(replies...).Answer
	return s.model(func(req snapshot.Request) script.Reply {
		reply, _ := answer(context.Background(), req)
		return reply
	})
}

// doing returns the option of a tool named "do".
func (s *shop) doing(do func(context.Context) (snapshot.Result, error), opts ...tool.Option) pawl.Option {
	return pawl.Tools(tool.New("do", "", func(ctx context.Context, _ struct{}) (snapshot.Result, error) {
		s.ran.Add(1)
		return do(ctx)
	}, opts...))
}

var do = script.Use("do", `{}`)

func decide(t *testing.T, s *pawl.Session, d pawl.Decision) {
	t.Helper()
	d.Call = say(t, s, "Go.").Pending[0].ID
	must(must(s.Decide(t.Context(), d))(t).Wait(t.Context()))(t)
}

func TestAnUnchangedAgentIsTheSameFromEveryModelCall(t *testing.T) {
	var s shop
	options := func(opts ...pawl.Option) []pawl.Option { return opts }
	limits := func(l snapshot.Limits) []pawl.Option { return options(pawl.Limits(l)) }
	returning := func(r snapshot.Result) pawl.Option {
		return s.doing(func(context.Context) (snapshot.Result, error) { return r, nil })
	}
	hangs := s.doing(func(ctx context.Context) (snapshot.Result, error) {
		<-ctx.Done()
		return snapshot.Result{}, ctx.Err()
	}, tool.Class(snapshot.ClassAct), tool.Timeout(time.Second))
	image := snapshot.File("image/png", []byte("\x89PNG"))
	other := script.Use("lookup", `{"order":8}`)
	for name, c := range map[string]struct {
		replies []script.Reply
		options []pawl.Option
		record  func(*testing.T, *pawl.Session)
		ending  string
	}{
		"max steps":     {[]script.Reply{lookup}, limits(snapshot.Limits{Steps: 3}), nil, "max_steps"},
		"max tokens":    {[]script.Reply{lookup}, limits(snapshot.Limits{Tokens: 300}), nil, "max_tokens"},
		"stop on tools": {[]script.Reply{other, do, done}, append(limits(snapshot.Limits{StopOnTools: snapshot.ListOf("do")}), returning(snapshot.Result{})), nil, "tool:do"},
		"a sub-agent's cost": {
			[]script.Reply{script.Use("reader", `{"task":"Read."}`)},
			append(limits(snapshot.Limits{Cost: 5000}), pawl.SubAgent("reader", "", script.New(priced(lookup), priced(done)), s.tools())), nil, "max_cost",
		},
		"stop when": {[]script.Reply{lookup}, options(pawl.StopWhen("enough", func(s snapshot.Snapshot) bool { return s.Context().Len() > 4 })), nil, "enough"},
		"sent back": {[]script.Reply{script.Say("Rude."), lookup, done}, options(pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
			if r.Text == "Rude." {
				r.Feedback = "Be kind."
			}
			return nil
		})), nil, "stop"},
		"rewritten": {[]script.Reply{lookup, done}, options(pawl.BeforeTool(func(context.Context, pawl.ToolCall) (pawl.Verdict, error) {
			return pawl.Verdict{Input: `{"order":9}`}, nil
		})), nil, "stop"},
		"bad calls": {[]script.Reply{script.Use("lookup", `{"order":"x"}`), script.Use("invented", `{}`), script.Use("lookup", `{`), done}, nil, nil, "stop"},
		"cut off":   {[]script.Reply{{Calls: lookup.Calls, Finish: snapshot.FinishLength}, lookup, {Text: "Long", Finish: snapshot.FinishLength}}, nil, nil, "length"},
		"then":      {[]script.Reply{lookup, done}, options(pawl.Name("a"), pawl.Then("b"), pawl.NamedAgent("b", nil, pawl.System("Check."))), nil, "stop"},
		"repairs": {[]script.Reply{script.Say("Seven."), lookup, script.Say(`{"order":7}`)}, nil, func(t *testing.T, s *pawl.Session) {
			must(must(pawl.SubmitObject[order](t.Context(), s, pawl.Input{Text: "Go."}))(t).Wait(t.Context()))(t)
		}, "stop"},
		"a question": {[]script.Reply{script.Use("ask_user", `{"question":"Which?"}`), done}, options(pawl.Tools(tool.AskUser())), func(t *testing.T, s *pawl.Session) {
			decide(t, s, pawl.Decision{Choice: pawl.Answer, Text: "That."})
		}, "stop"},
		"an expired approval": {[]script.Reply{refund, done}, options(pawl.Approval(snapshot.Approval{Expiry: time.Hour})), func(t *testing.T, s *pawl.Session) {
			say(t, s, "Go.")
			time.Sleep(2 * time.Hour)
			must(must(s.Resume(t.Context()))(t).Wait(t.Context()))(t)
		}, "stop"},
		"an unknown outcome": {[]script.Reply{do, lookup, done}, options(auto, hangs, pawl.Indeterminate(snapshot.IndeterminateTell)), nil, "stop"},
		"files and reasoning": {
			[]script.Reply{{Reasoning: "Hmm.", Calls: do.Calls}, done}, options(returning(snapshot.Result{Text: "See.", Files: snapshot.ListOf(image)})),
			func(t *testing.T, s *pawl.Session) {
				must(must(s.Submit(t.Context(), pawl.Input{Files: []snapshot.Block{image}}))(t).Wait(t.Context()))(t)
			}, "stop",
		},
		"a summary": {
			[]script.Reply{done, done, done, lookup, other, done}, options(pawl.Compaction(snapshot.Compaction{KeepTurns: 2}), pawl.Summariser(script.New(done))),
			func(t *testing.T, s *pawl.Session) {
				for range 3 {
					say(t, s, strings.Repeat("Talk. ", 100))
				}
				must(must(s.Compact(t.Context()))(t).Wait(t.Context()))(t)
				say(t, s, "Go.")
			}, "stop",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s.forget()
				model := s.scripted(c.replies...)
				agent := pawl.New(model, append(c.options, s.tools())...)
				defer agent.Close(t.Context())
				session := agent.Session("s")
				if c.record != nil {
					c.record(t, session)
				} else {
					say(t, session, "Go.")
				}
				run := must(session.Snapshot(t.Context()))(t).Run()
				recorded := s.forget()
				recorded = recorded[len(recorded)-run.Steps:]
				for from := range recorded {
					for name, eval := range map[string]whatif.Eval{"today's": {Agent: agent}, "as recorded": {Model: model}} {
						at := caseOf(session)
						at.Run, at.Request = run.ID, from+1
						report := must(eval.Run(t.Context(), at))(t)
						if diff := cmp.Diff(read(recorded[from:]), read(s.asked)); !report.OK() || diff != "" || s.ran.Load() != 0 {
							t.Fatalf("%s, from call %d: %d tools ran\n%.1500s\n%.1500s", name, from+1, s.ran.Load(), report, diff)
						}
						last := report.Results[0].Comparisons
						equal(t, last[len(last)-1].Recorded.Ending, c.ending)
						s.forget()
					}
				}
			})
		})
	}
}

func TestAChangeShowsWhereTheRecordingMovedOn(t *testing.T) {
	var s shop
	agent := pawl.New(s.scripted(lookup, done), s.tools(), pawl.Name("a"), pawl.Then("b"), pawl.NamedAgent("b", nil), pawl.NamedAgent("c", nil))
	session := agent.Session("s")
	say(t, session, "Go.")
	onlyA := func(opts ...pawl.Option) whatif.Eval {
		return whatif.Eval{Agent: pawl.New(s.scripted(lookup, done), s.tools(), pawl.Name("a"), pawl.NamedAgent("b", nil), pawl.NamedAgent("c", nil), pawl.Bundle(opts...))}
	}
	deny := pawl.BeforeTool(func(context.Context, pawl.ToolCall) (pawl.Verdict, error) { return pawl.DenyCall("No."), nil })
	for want, eval := range map[string]whatif.Eval{
		`it does not move to the agent "b"`:                       onlyA(),
		`it moves to the agent "c", not "b"`:                      onlyA(pawl.Then("c")),
		`it ends as max_steps, not transferred`:                   onlyA(pawl.Then("b"), pawl.Limits(snapshot.Limits{Steps: 1})),
		`the call lookup {"order":7} ends as denied, not success`: onlyA(pawl.Then("b"), deny),
	} {
		t.Run(want, func(t *testing.T) {
			equal(t, try(t, eval, caseOf(session), whatif.Changed).Comparisons[0].Differences, []string{want})
		})
	}
	renamed := pawl.New(s.scripted(lookup, done), s.tools(), pawl.Name("a"), pawl.Then("d"), pawl.NamedAgent("d", nil, pawl.Name("d", "b")))
	try(t, whatif.Eval{Agent: renamed}, caseOf(session), whatif.Same)

	alone := pawl.New(s.says(done), pawl.Name("a")).Session("s")
	say(t, alone, "Go.")
	equal(t, try(t, whatif.Eval{Agent: agent, Model: s.says(done)}, caseOf(alone), whatif.Changed).Comparisons[0].Differences, []string{`it also moves to the agent "b"`})
}

func TestAProvidersFailureIsNoDifference(t *testing.T) {
	var s shop
	down, works := true, s.scripted(lookup, done)
	model := &script.Model{Answer: func(ctx context.Context, req snapshot.Request) (script.Reply, error) {
		if down && req.Turns.Len() > 1 {
			return script.Reply{}, errors.New("down")
		}
		return works.Answer(ctx, req)
	}}
	agent := pawl.New(model, s.tools(), pawl.Retry(snapshot.Retry{}))
	session := agent.Session("s")
	_, _ = must(session.Submit(t.Context(), pawl.Input{Text: "Go."}))(t).Wait(t.Context())
	down = false
	equal(t, endings(try(t, whatif.Eval{Agent: agent}, caseOf(session), whatif.Same)), []string{" Go. model_failed/end_of_recording"})

	// The report names the model that answered.
	say(t, agent.Session("t"), "Go.")
	down, works.Name = true, "spare"
	result := try(t, whatif.Eval{Agent: agent, Options: []pawl.Option{pawl.Fallbacks(works)}}, caseOf(agent.Session("t")), whatif.Same)
	equal(t, result.Comparisons[0].Trial.Model, "script, spare")
}

func TestAFreeToolThatAsksEndsTheTrial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shop
		ask := script.Use("ask_user", `{"question":"Which?"}`)
		agent := pawl.New(s.says(done), pawl.Tools(tool.AskUser()), pawl.SubAgent("helper", "", s.says(ask, done), pawl.Tools(tool.AskUser())))
		defer agent.Close(t.Context())
		say(t, agent.Session("s"), "Go.")
		for _, reply := range []script.Reply{ask, script.Use("helper", `{"task":"Ask."}`)} {
			result := try(t, whatif.Eval{Agent: agent, Model: s.says(reply, done), RunFree: true}, caseOf(agent.Session("s")), whatif.Changed)
			equal(t, result.Comparisons[0].Trial.Ending, "held")
		}
	})
}

func TestNoToolThatActsRunsHoweverItIsReached(t *testing.T) {
	var s shop
	acts := func(name string) tool.Tool {
		return tool.New(name, "", func(context.Context, struct{}) (int64, error) { return s.ran.Add(1), nil }, tool.Class(snapshot.ClassAct))
	}
	task := func(agent string) script.Reply { return script.Use(agent, `{"task":"Go."}`) }
	session := pawl.New(s.says(done)).Session("s")
	say(t, session, "Go.")
	inner := pawl.SubAgent("inner", "", s.says(do, done), pawl.Tools(acts("do")), auto)
	for name, c := range map[string]struct {
		replies []script.Reply
		option  pawl.Option
	}{
		"two sub-agents down": {[]script.Reply{task("outer")}, pawl.SubAgent("outer", "", s.says(task("inner"), done), inner, auto)},
		"deferred":            {[]script.Reply{script.Use("search_tools", `{"query":"do"}`), do}, pawl.DeferTools(acts("do"))},
		"by a former name":    {[]script.Reply{do}, pawl.Bundle(pawl.Tools(acts("now")), pawl.FormerTool("do", "now"))},
		"after a move":        {[]script.Reply{done, do}, pawl.Bundle(pawl.Then("next"), pawl.Tools(acts("do")))},
		"by one of our names": {[]script.Reply{script.Use("read_result", `{}`)}, pawl.Tools(acts("read_result"))},
	} {
		agent := pawl.New(nil, auto, pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
			return s.scripted(c.replies...), []pawl.Option{c.option, pawl.Name(id.Agent)}, nil
		}))
		trial := try(t, whatif.Eval{Agent: agent, RunFree: true}, caseOf(session), whatif.Changed).Comparisons[0].Trial
		if s.ran.Load() != 0 || trial.Ending != "other_call" {
			t.Errorf("%s: %d ran, and it ended as %s", name, s.ran.Load(), trial.Ending)
		}
	}
}

func TestARunThatWasSummarisedAndRetriedIsTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shop
		works, failed := script.New(do, do, do, do, do, done), false
		model := &script.Model{ContextWindow: 3000, Answer: func(ctx context.Context, req snapshot.Request) (script.Reply, error) {
			if !failed {
				failed = true
				return script.Reply{}, snapshot.Failure{Kind: snapshot.FailureTransient}
			}
			return works.Answer(ctx, req)
		}}
		agent := pawl.New(model, pawl.Compaction(snapshot.Compaction{KeepTurns: 2}), s.doing(func(context.Context) (snapshot.Result, error) {
			return snapshot.Result{Text: strings.Repeat("word ", 600)}, nil
		}))
		defer agent.Close(t.Context())
		session := agent.Session("s")
		say(t, session, "Go.")
		if must(session.Snapshot(t.Context()))(t).Checkpoint().Summary == "" {
			t.Fatal("the run was not summarised")
		}
		for request := 1; request <= 7; request++ {
			c := caseOf(session)
			c.Request = request
			equal(t, endings(try(t, whatif.Eval{Agent: agent}, c, whatif.Same)), []string{" Go. stop/stop"})
		}
	})
}

func TestAForkReadsALargeResultFromBeforeIt(t *testing.T) {
	var s shop
	large := s.doing(func(context.Context) (snapshot.Result, error) {
		return snapshot.Result{Text: strings.Repeat("line\n", 9000) + "needle\n" + strings.Repeat("line\n", 9000)}, nil
	})
	agent := pawl.New(s.scripted(do, done, script.Use("read_result", `{"call":"c1","find":"needle"}`), done), large, pawl.KeepResults(1<<20))
	fork := agent.Session("fork")
	must(0, agent.Session("s").Fork(t.Context(), say(t, agent.Session("s"), "Go.").Run.Reply, fork))(t)
	s.forget()
	say(t, fork, "Find it.")
	recorded := s.forget()
	try(t, whatif.Eval{Agent: agent}, caseOf(fork), whatif.Same)
	equal(t, read(s.asked), read(recorded))
}
