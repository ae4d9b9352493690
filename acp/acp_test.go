package acp_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/acp"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/workspace"
)

type ids = []sdk.PermissionOptionId

var (
	usePay  = script.Use("pay", `{}`)
	sayDone = script.Say("Done.")
)

// inBubble runs a test in which a wait that cannot end fails at once, and time is free.
func inBubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		defer time.AfterFunc(time.Hour, func() { panic(t.Name() + " is stuck") }).Stop()
		test(t)
	})
}

// A bank has a tool that needs approval, and counts its calls.
type bank struct{ paid atomic.Int64 }

func (b *bank) tool() pawl.Option {
	return pawl.Tools(tool.New("pay", "Pay", func(context.Context, struct{}) (string, error) {
		b.paid.Add(1)
		return "paid", nil
	}, tool.Class(snapshot.ClassAct)))
}

func TestEditsAreDiffsAndALoadReplaysThem(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "a"), []byte("one two"), 0o600))
	ws, err := workspace.Open(dir)
	must(t, err)
	t.Cleanup(func() { _ = ws.Close() })
	inBubble(t, func(t *testing.T) {
		read := script.Use("list_files", `{}`)
		read.Reasoning, read.Text = "I should look.", "Let me see."
		model := script.New(read, script.Use("edit_file", `{"path":"a","old":"two","new":"2"}`), script.Use("write_file", `{"path":"a","content":"x"}`),
			script.Use("write_file", `{"path":"b","content":"y"}`), script.Use("edit_file", `{"path":"b","old":"y","new":"z"}`), sayDone)
		e := open(t, acp.Setup{Agent: newAgent(t, newStore(), model, pawl.Tools(ws.Tools()...)), Workspace: dir})
		turn := e.say("Go")
		for _, step := range [][2]string{{` "one two" to "one 2"`, "allow"}, {` "one 2" to "x"`, "reject"}, {` new "y"`, "allow-edits"}} {
			r := <-e.asked
			content, _ := r.ToolCall.Content.Value()
			locations, _ := r.ToolCall.Locations.Value()
			equal(t, render(content), step[0])
			equal(t, filepath.Dir(content[0].Diff.Path), dir)
			equal(t, locations[0].Path, content[0].Diff.Path)
			equal(t, r.options(), ids{"allow", "allow-edits", "reject"})
			r.choose <- sdk.PermissionOptionId(step[1])
		}
		equal(t, <-turn, "end_turn")
		lines := []string{
			"agent_thought: I should look.", "agent: Let me see.", "list_files [read, completed] a",
			`edit_file a [edit, completed] "one two" to "one 2" Edited a; replacements: 1.`,
			"write_file a [edit, failed] Denied by a person.",
			`write_file b [edit, completed] new "y" Wrote 1 bytes to b.`,
			`edit_file b [edit, completed] "y" to "z" Edited b; replacements: 1.`,
			"agent: Done.",
		}
		e.shows(lines...)
		_, err := e.load(e.id)
		must(t, err)
		lines[3] = `edit_file a [edit, completed] "two" to "2" Edited a; replacements: 1.`
		e.shows(append([]string{"user: Go"}, lines...)...)
	})
}

func TestPromptContent(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		agent := newAgent(t, newStore(), script.New(sayDone))
		e := open(t, acp.Setup{Agent: agent})
		contains(t, <-e.send(), "-32602")
		contains(t, <-e.send(sdk.ImageBlock("?", "image/png")), `-32602,"message":"block 1 of the prompt`)
		contains(t, <-e.send(sdk.TextBlock("Hear"), sdk.AudioBlock("AA==", "audio/wav")), "block 2 of the prompt")
		equal(t, <-e.send(sdk.TextBlock("Fix "), sdk.ResourceLinkBlock("a", "file:///a"), sdk.ImageBlock("AAE=", "image/png"),
			sdk.ResourceBlock(sdk.EmbeddedResourceResource{TextResourceContents: &sdk.TextResourceContents{Uri: "file:///b", Text: "b"}}),
			sdk.ResourceBlock(sdk.EmbeddedResourceResource{BlobResourceContents: &sdk.BlobResourceContents{Uri: "file:///c", Blob: "AAI="}})), "end_turn")
		snap, err := agent.Session(string(e.id)).Snapshot(t.Context())
		must(t, err)
		equal(t, slices.Collect(snap.Context().All())[0].Blocks.Slice(), []snapshot.Block{
			snapshot.Text("Fix [a](file:///a)"), snapshot.File("image/png", []byte{0, 1}),
			{Type: snapshot.BlockFile, Name: "file:///b", MediaType: "text/plain", Data: "b"},
			{Type: snapshot.BlockFile, Name: "file:///c", MediaType: "application/octet-stream", Data: "\x00\x02"},
		})
		_, err = e.load(e.id)
		must(t, err)
		e.shows(`user: Fix [a](file:///a){"data":"AAE=","mimeType":"image/png","type":"image"}`+
			`{"resource":{"text":"b","uri":"file:///b"},"type":"resource"}`+
			`{"resource":{"blob":"AAI=","mimeType":"application/octet-stream","uri":"file:///c"},"type":"resource"}`, "agent: Done.")
	})
}

func TestStopReasons(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for want, model := range map[string]*script.Model{
			"max_tokens":        script.New(script.Reply{Text: "A", Finish: snapshot.FinishLength}),
			"refusal":           script.New(script.Reply{Text: "A", Finish: snapshot.FinishContentFilter}),
			"max_turn_requests": script.New(script.Use("none", `{}`)),
			"no credit":         {Answer: func(context.Context, snapshot.Request) (script.Reply, error) { return sayDone, errors.New("no credit") }},
		} {
			e := open(t, acp.Setup{Agent: newAgent(t, newStore(), model, pawl.Limits(snapshot.Limits{Steps: 2}))})
			contains(t, <-e.say("Go"), want)
			if want == "no credit" {
				_, err := e.load(e.id)
				must(t, err)
				e.await("[The run failed: ")
			}
		}
	})
}

func TestCancelStopsAToolThatReportsProgress(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		stopped := make(chan struct{})
		slow := tool.New("slow", "Wait", func(ctx context.Context, _ struct{}) (string, error) {
			tool.Request(ctx).Progress("halfway")
			<-ctx.Done()
			close(stopped)
			return "", ctx.Err()
		})
		e := open(t, acp.Setup{Agent: newAgent(t, newStore(), script.New(script.Use("slow", `{}`), sayDone), pawl.Tools(slow))})
		turn := e.say("Go")
		e.await("slow [other, in_progress] halfway")
		e.cancel()
		equal(t, <-turn, "cancelled")
		contains(t, e.lines(), "slow [other, failed]")
		<-stopped
		equal(t, <-e.say("Again"), "end_turn")
	})
}

func TestOnlyAChoiceDecides(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var b bank
		e := open(t, acp.Setup{Agent: newAgent(t, newStore(), script.New(usePay, sayDone), b.tool())})
		for _, choice := range (ids{"", "rerun", "unheard-of"}) {
			turn := e.say("Pay")
			(<-e.asked).choose <- choice
			equal(t, <-turn, "cancelled")
		}
		turn := e.say("Pay")
		r := <-e.asked
		e.cancel()
		equal(t, <-turn, "cancelled")
		<-r.ctx.Done()
		equal(t, b.paid.Load(), 0)
	})
}

func TestAnApprovalOutlivesTheEditor(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var b bank
		backend, model := newStore(), script.New(usePay, usePay, sayDone)
		first := open(t, acp.Setup{Agent: newAgent(t, backend, model, b.tool())})
		turn := first.say("Pay")
		<-first.asked
		first.quit()
		<-turn

		agent := newAgent(t, backend, model, b.tool())
		e := connect(t, acp.Setup{Agent: agent, Input: pawl.Input{Principal: "ann"}})
		_, err := e.load(first.id)
		must(t, err)
		(<-e.asked).choose <- "allow"

		// A decision from a process that only records it withdraws the request, and is acted on.
		r := <-e.asked
		elsewhere := newAgent(t, backend, nil).Session(string(e.id))
		_, err = elsewhere.Decide(t.Context(), pawl.Decision{Call: string(r.ToolCall.ToolCallId), Choice: pawl.Approve})
		must(t, err)
		<-r.ctx.Done()
		e.await("Done.")
		e.shows("user: Pay", "pay [other, completed] paid", "pay [other, completed] paid", "agent: Done.")
		record, err := elsewhere.Call(t.Context(), "c1")
		must(t, err)
		equal(t, record.Call.Hold.DecidedBy, "ann")
		equal(t, b.paid.Load(), 2)
	})
}

func TestAnotherAgentsRunIsLeftAlone(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var b bank
		backend, model := newStore(), script.New(usePay, sayDone)
		session := newAgent(t, backend, model, b.tool(), pawl.Name("theirs")).Session("s")
		run, err := session.Submit(t.Context(), pawl.Input{Text: "Pay"})
		must(t, err)
		_, err = run.Wait(t.Context())
		equal(t, errors.Is(err, pawl.ErrHeld), true)

		e := connect(t, acp.Setup{Agent: newAgent(t, backend, model, b.tool(), pawl.Name("ours"))})
		_, err = e.load("s")
		must(t, err)
		r := <-e.asked
		content, _ := r.ToolCall.Content.Value()
		contains(t, render(content), "cannot run here")
		equal(t, r.options(), ids{"reject"})
		r.choose <- "reject"
		e.await("[The decision was not taken: ")
		equal(t, b.paid.Load(), 0)
	})
}

func TestModes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var b bank
		agent := newAgent(t, newStore(), script.New(usePay, usePay, sayDone), b.tool())
		e := open(t, acp.Setup{Agent: agent})
		setMode := func(mode sdk.SessionModeId) error {
			_, err := e.conn.SetSessionMode(t.Context(), sdk.SetSessionModeRequest{SessionId: e.id, ModeId: mode})
			return err
		}
		turn := e.say("Pay")
		(<-e.asked).choose <- "allow-all"
		equal(t, <-turn, "end_turn")
		contains(t, setMode("plan"), "-32602")
		must(t, setMode("auto"))
		equal(t, <-e.say("Pay"), "end_turn")
		equal(t, b.paid.Load(), 4)
		loaded, err := e.load(e.id)
		must(t, err)
		equal(t, loaded.Modes.CurrentModeId, "auto")
		must(t, agent.Session(string(e.id)).SetMode(t.Context(), ""))
		e.await("current_mode_update: manual")

		fixed := snapshot.Approval{Mode: snapshot.ModeAcceptEdits, FixedMode: true}
		e = open(t, acp.Setup{Agent: newAgent(t, newStore(), script.New(usePay, sayDone), b.tool(), pawl.Approval(fixed))})
		contains(t, setMode("auto"), "not offered")
		must(t, setMode("manual"))
		turn = e.say("Pay")
		r := <-e.asked
		equal(t, r.options(), ids{"allow", "reject"})
		r.choose <- "allow"
		equal(t, <-turn, "end_turn")
	})
}

func TestNoModeGetsPastMayDecide(t *testing.T) {
	nobody := pawl.MayDecide(func(context.Context, pawl.Pending, pawl.Decision) error { return errors.New("ask a manager") })
	resolved := pawl.Resolve(func(context.Context, pawl.Identity) (driver.Model, []pawl.Option, error) {
		return script.New(sayDone), []pawl.Option{nobody}, nil
	})
	for name, option := range map[string]pawl.Option{"its own": nobody, "a resolved agent's": resolved} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				e := open(t, acp.Setup{Agent: newAgent(t, newStore(), script.New(sayDone), option)})
				_, err := e.conn.SetSessionMode(t.Context(), sdk.SetSessionModeRequest{SessionId: e.id, ModeId: "auto"})
				contains(t, err, "not offered")
				loaded, err := e.load(e.id)
				must(t, err)
				equal(t, len(loaded.Modes.AvailableModes), 1)
			})
		})
	}
}

func TestTheNextPromptAnswersAQuestion(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var b bank
		asks := script.Use("ask_user", `{"question":"Where?"}`)
		asks.Calls = append(asks.Calls, usePay.Calls[0], script.Use("ask_user", `{"question":"When?"}`).Calls[0])
		e := open(t, acp.Setup{Agent: newAgent(t, newStore(), script.New(asks, sayDone), pawl.Tools(tool.AskUser()), b.tool())})
		turn := e.say("Book")
		r := <-e.asked
		synctest.Wait()
		equal(t, len(turn), 0)
		r.choose <- "allow"
		equal(t, <-turn, "end_turn")
		_, err := e.load(e.id)
		must(t, err)
		e.await("Where?")
		contains(t, <-e.send(sdk.ImageBlock("AAE=", "image/png")), "text alone")
		equal(t, <-e.say("Oslo"), "end_turn")
		equal(t, <-e.say("May"), "end_turn")
		e.shows("user: Book", "ask_user [other, completed] Oslo", "pay [other, completed] paid", "ask_user [other, completed] May",
			"agent: Where?\n\n[Your next message is the answer.]", "agent: When?\n\n[Your next message is the answer.]", "agent: Done.")
	})
}

func TestAnUnknownOutcomeIsPutToTheUser(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var calls atomic.Int64
		pay := tool.New("pay", "Pay", func(context.Context, struct{}) (string, error) {
			calls.Add(1)
			return "", tool.ErrOutcomeUnknown
		}, tool.Class(snapshot.ClassAct))
		e := open(t, acp.Setup{Agent: newAgent(t, newStore(), script.New(usePay, sayDone), pawl.Tools(pay), pawl.Indeterminate(snapshot.IndeterminateHold))})
		for _, choices := range []ids{{"rerun", "worked"}, {"failed"}} {
			turn := e.say("Pay")
			(<-e.asked).choose <- "allow"
			for _, choice := range choices {
				r := <-e.asked
				equal(t, r.options(), ids{"worked", "rerun", "failed"})
				time.Sleep(time.Second) // holds differ by their times, and the bubble's clock stands still
				r.choose <- choice
			}
			equal(t, <-turn, "end_turn")
		}
		equal(t, calls.Load(), 3)
		contains(t, e.lines()[0], "pay [other, completed] A person found")
		contains(t, e.lines()[2], "pay [other, failed]")
	})
}

func TestADetachedCallEndsAfterItsTurn(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		pay := tool.New("pay", "Pay", func(ctx context.Context, _ struct{}) (string, error) {
			return "paid", tool.Sleep(ctx, "clearing", time.Minute)
		}, tool.Class(snapshot.ClassAct), tool.Steps())
		model := script.New(usePay, script.Say("Asked."), script.Say("Hello."), sayDone)
		e := open(t, acp.Setup{Agent: newAgent(t, newStore(), model, pawl.Tools(pay), pawl.Detach("pay"))})
		equal(t, <-e.say("Pay"), "end_turn")
		equal(t, <-e.say("Hi"), "end_turn")
		r := <-e.asked
		equal(t, r.options(), ids{"allow", "reject"})
		r.choose <- "allow"
		e.await("pay [other, in_progress]")
		e.await("Done.")
		e.shows("pay [other, completed] paid", "agent: Asked.", "agent: Hello.", "agent: Done.")
	})
}

func TestASubAgentsCallIsAskedUnderItsParent(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var b bank
		clerk := pawl.SubAgent("clerk", "Pays", script.New(usePay, usePay, script.Say("Both paid.")), b.tool())
		e := open(t, acp.Setup{Agent: newAgent(t, newStore(), script.New(script.Use("clerk", `{"task":"Pay"}`), sayDone), clerk)})
		turn := e.say("Pay")
		for range 2 {
			r := <-e.asked
			equal(t, string(r.ToolCall.ToolCallId)+" "+*r.ToolCall.Title.Ptr(), "c1 pay")
			r.choose <- "allow"
		}
		equal(t, <-turn, "end_turn")
		e.shows("clerk [other, completed] Both paid.", "agent: Done.")
	})
}

func TestSessionsThatAreNotOpen(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var b bank
		var closed atomic.Int64
		agent := newAgent(t, newStore(), script.New(usePay), b.tool())
		e := open(t, acp.Setup{Agent: agent.In("ours"), Close: func() { closed.Add(1) }})
		turn := e.say("Pay")
		<-e.asked
		_, err := e.conn.CloseSession(t.Context(), sdk.CloseSessionRequest{SessionId: e.id})
		must(t, err)
		equal(t, <-turn, "cancelled")
		equal(t, closed.Load(), 1)
		contains(t, <-e.say("Hi"), "-32002")

		must(t, agent.In("theirs").Session("s").SetMode(t.Context(), snapshot.ModeAuto))
		for id, code := range map[sdk.SessionId]string{"s": "-32002", "../s": "-32602"} {
			_, err = e.load(id)
			contains(t, err, code)
		}
		equal(t, closed.Load(), 3)
		e.dir = "relative"
		_, err = e.load("s")
		contains(t, err, "absolute")
	})
}

func TestWhatCannotBeTakenBackIsMarked(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var tries atomic.Int64
		model := &script.Model{Pace: time.Second, Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
			if tries.Add(1) == 1 {
				return script.Say("First try"), snapshot.Failure{Kind: snapshot.FailureTransient}
			}
			return sayDone, nil
		}}
		agent := newAgent(t, newStore(), model)
		e := open(t, acp.Setup{Agent: agent})
		equal(t, <-e.say("Go"), "end_turn")
		contains(t, e.lines()[0], "agent: First")
		equal(t, e.lines()[1:], []string{"agent: [The reply above was dropped.]", "agent: Done."})
		session := agent.Session(string(e.id))
		snap, err := session.Snapshot(t.Context())
		must(t, err)
		_, err = session.Revise(t.Context(), pawl.Revision{Run: snap.Run().ID, Input: pawl.Input{Text: "Stay"}})
		must(t, err)
		e.await("It now reads as follows.]\nuser: Stay\nagent: Done.")
	})
}

func TestAPromptThatCannotRunIsWithdrawn(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		backend, err := jsonl.Open(t.TempDir())
		must(t, err)
		t.Cleanup(func() { _ = backend.Close() })
		model := &script.Model{Answer: func(ctx context.Context, _ snapshot.Request) (script.Reply, error) {
			<-ctx.Done()
			return script.Reply{}, ctx.Err()
		}}
		theirs := newAgent(t, backend, model, pawl.Name("theirs"))
		_, err = theirs.Session("s").Submit(t.Context(), pawl.Input{Text: "Think"})
		must(t, err)
		now, cancel := context.WithCancel(t.Context())
		cancel()
		_ = theirs.Close(now)

		ours := newAgent(t, backend, model, pawl.Name("ours"))
		e := connect(t, acp.Setup{Agent: ours, Input: pawl.Input{Agent: "ours"}})
		_, err = e.load("s")
		must(t, err)
		e.await("cannot go on here")
		contains(t, <-e.say("Hi"), "load the session with the agent")
		snap, err := ours.Session("s").Snapshot(t.Context())
		must(t, err)
		equal(t, len(slices.Collect(snap.Waiting())), 0)
	})
}

func TestASlowSessionHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		agent, slow := newAgent(t, newStore(), script.New(sayDone)), make(chan struct{})
		e := connectTo(t, func(ctx context.Context, p acp.Project) (acp.Setup, error) {
			if len(p.MCP) > 0 {
				close(slow)
				<-ctx.Done()
			}
			return acp.Setup{Agent: agent}, ctx.Err()
		})
		go func() {
			hung := sdk.McpServer{Stdio: &sdk.McpServerStdio{Name: "hung", Command: "none", Args: []string{}, Env: []sdk.EnvVariable{}}}
			_, _ = e.conn.NewSession(t.Context(), sdk.NewSessionRequest{Cwd: e.dir, McpServers: []sdk.McpServer{hung}})
		}()
		<-slow
		r, err := e.conn.NewSession(t.Context(), sdk.NewSessionRequest{Cwd: e.dir, McpServers: []sdk.McpServer{}})
		must(t, err)
		_, err = e.load(r.SessionId)
		must(t, err)
		equal(t, <-e.say("Hi"), "end_turn")
	})
}

func TestAPromptWithoutAnIDIsIgnored(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var b bank
		e := open(t, acp.Setup{Agent: newAgent(t, newStore(), script.New(usePay, sayDone), b.tool())})
		_, err := fmt.Fprintf(e.wire, `{"jsonrpc":"2.0","method":"session/prompt","params":{"sessionId":%q,"prompt":[{"type":"text","text":"Pay"}]}}`+"\n", e.id)
		must(t, err)
		synctest.Wait()
		e.shows()
		turn := e.say("Pay")
		(<-e.asked).choose <- "allow"
		equal(t, <-turn, "end_turn")
	})
}
