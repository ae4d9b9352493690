package durabilitytest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

func TestNamespacesCannotSeeEachOther(t *testing.T) {
	teststore.Each(t, func(t *testing.T, s teststore.Store) {
		ctx := t.Context()
		root := newAgent(t, s.Open(t), script.New(script.Use("ask_user", `{"question":"Why?"}`), script.Say("Done.")), pawl.Tools(tool.AskUser()))
		names := []string{"", "acme", "Acme", "acme/", "../acme", "acme\x00", "\xff"}
		var cursor string
		for _, name := range names {
			agent := root.In(name)
			session := agent.Session("chat")
			wantErr(t, errOf(session.Snapshot(ctx)), pawl.ErrNotFound)
			equal(t, "the default mode", must(agent.DefaultMode(ctx, "me")), "")
			check(agent.SetDefaultMode(ctx, "me", snapshot.ModeAuto))
			wantErr(t, errOf(must(session.Submit(ctx, pawl.Input{Text: "For " + name, Key: "k"})).Wait(ctx)), pawl.ErrHeld)
			if cursor != "" {
				wantErr(t, errOf(collect(session.Changes(ctx, cursor))), effect.Invalid)
			}
			cursor = must(collect(session.Changes(ctx, "")))[0].Cursor
		}
		for _, name := range names {
			agent := root.In(name)
			equal(t, "sessions, active and pending",
				[]int{len(must(collect(agent.Sessions(ctx, "")))), len(must(collect(agent.Active(ctx, "")))), len(must(collect(agent.Pending(ctx, ""))))}, []int{1, 1, 1})
			session := agent.Session("chat")
			run := finish(session.Decide(ctx, pawl.Decision{Call: "c1", Choice: pawl.Answer, Text: "Because."})).Run
			equal(t, "what a consumer reads", texts(consume(agent, "c"), snapshot.RoleUser), []string{"For " + name})
			equal(t, "sessions pruned", must(agent.Prune(ctx, pawl.Retention{Before: time.Now()})).Sessions, 1)
			check(session.Delete(ctx, []string{run.ID}))
		}
	})
}

func TestAnyBytesSurvive(t *testing.T) {
	const odd = "a\x00b\xff\xed\xb2\x80\u2028\r\n\"\\u0000{\"blob\":\"x\"}"
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		ctx := t.Context()
		model := script.New(script.Reply{Reasoning: odd, Text: odd, Calls: []script.Call{{Name: "echo"}, {Name: odd, Input: []byte(odd)}}}, script.Say(odd))
		echo := tool.New("echo", odd, func(context.Context, struct{}) (string, error) { return odd, nil }, tool.Class(snapshot.ClassAct))
		open := func() *pawl.Agent {
			notes := pawl.Notes(func(context.Context, string, string) (string, error) { return odd, nil })
			return newAgent(t, s.Open(t), model, pawl.Tools(echo), pawl.System(odd), notes).In(odd)
		}
		pairs := map[string]string{odd: odd}
		input := pawl.Input{Text: odd, Files: []snapshot.Block{snapshot.File("image/png", []byte(odd))}, Principal: odd, Attributes: pairs, Metadata: pairs, Key: odd}
		session := open().Session("chat")
		check(session.SetMetadata(ctx, pairs))
		first := must(session.Submit(ctx, input))
		wantErr(t, errOf(first.Wait(ctx)), pawl.ErrHeld)
		live := must(session.Snapshot(ctx))

		agent := open()
		session = agent.Session("chat")
		equal(t, "the reopened snapshot is the live one", must(session.Snapshot(ctx)).Equal(live), true)
		equal(t, "the run of the same key", must(session.Submit(ctx, input)).ID(), first.ID())
		asked := must(collect(agent.Pending(ctx, "")))[0].Call.Hold.AskedBy
		finish(session.Decide(ctx, pawl.Decision{Call: "c1", Choice: pawl.Approve, By: odd, Text: odd}))
		consumed := texts(consume(agent, odd), snapshot.RoleAssistant)
		backend, ref := s.Open(t), store.Ref{Namespace: odd, Name: "chat"}
		must(replay.Stored(backend, ref).Verify(ctx))
		equal(t, "sessions pruned", must(agent.Prune(ctx, pawl.Retention{Before: time.Now()})).Sessions, 1)
		must(replay.Stored(backend, ref).Verify(ctx))

		session = open().Session("chat")
		snap, call, turns := must(session.Snapshot(ctx)), must(session.Call(ctx, "c1")).Call, must(collect(session.Transcript(ctx, 0)))
		for what, got := range map[string]string{
			"system": snap.Input().Config.System, "notes": snap.Checkpoint().Notes, "principal": snap.Input().Principal, "key": snap.Input().Key,
			"attribute": snap.Input().Attributes.Map()[odd], "session metadata": snap.Session().Metadata.Map()[odd], "turn metadata": turns[0].Metadata.Map()[odd],
			"input": turns[0].Text(), "file": string(turns[0].Blocks.Slice()[0].Data), "reasoning": turns[1].Blocks.Slice()[0].Text, "reply": turns[3].Text(),
			"result": call.Result.Text, "asker": asked, "decider": call.Hold.DecidedBy, "reason": call.Hold.Text, "consumed": strings.Join(consumed[1:], ""),
		} {
			equal(t, what, got, odd)
		}
	})
}
