// This file ran in the package fsm_test of the first release; see README.md.
package fsmtest

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// played has the signals of each session that play has played.
var played [][]signal.Signal

func note(sc *scenario, sig signal.Signal) {
	if sc != playing {
		playing, played = sc, append(played, nil)
	}
	played[len(played)-1] = append(played[len(played)-1], sig)
}

var playing *scenario

func must[T any](v T, err error) T {
	ok(err)
	return v
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func TestGenerate(t *testing.T) {
	ctx := t.Context()
	archive := zip.NewWriter(must(os.Create("journals.zip")))
	export := func(name string, backend store.Backend, session string) {
		ok(replay.Export(ctx, must(archive.Create(name+".export")), backend, store.Ref{Name: session}))
	}
	write := func(name string, signals []signal.Signal, perCommit int) {
		backend, w := inmem.New(), journal.NewWriter(journal.State{}, fsm.Rules)
		lease := must(backend.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: "simulated"}}))
		var s snapshot.Snapshot
		for i, sig := range signals {
			next, effects := fsm.Step(s, sig)
			w.Record(s, sig, next, effects)
			if s = next; i%perCommit == 0 || i == len(signals)-1 {
				if c := w.Take(s); c != nil {
					ok(c.Append(ctx, backend, lease))
				}
			}
		}
		if s.Session().Version > 0 {
			export(name, backend, "simulated")
		}
	}

	for _, part := range strings.Split(string(must(os.ReadFile("scripts.txt"))), "== ")[1:] {
		name, text, _ := strings.Cut(part, "\n")
		played = nil
		t.Log(name, "\n", play(t, text))
		write("scripts/"+name, played[0], 2)
	}
	for _, path := range must(filepath.Glob("testdata/*.txt")) {
		played = nil
		play(t, string(must(os.ReadFile(path))))
		for i, signals := range played {
			write(fmt.Sprintf("scenarios/%s-%d", strings.TrimSuffix(filepath.Base(path), ".txt"), i+1), signals, 3)
		}
	}
	for seed, n := 1, 0; n < 36; seed++ {
		if signals := pawltest.Signals().Example(seed); len(signals) >= 120 {
			write(fmt.Sprint("generated/", seed), signals[:min(len(signals), 200)], 8)
			n++
		}
	}
	live(ctx, export)
	ok(archive.Close())
}

// live runs real agents, so that the sub-agents' own journals are there too.
func live(ctx context.Context, export func(string, store.Backend, string)) {
	model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		heard := req.Turns.Last().Blocks.At(req.Turns.Last().Blocks.Len() - 1).Text
		switch name, rest, _ := strings.Cut(heard, " "); name {
		case "clerk", "junior":
			return script.Use(name, fmt.Sprintf(`{"task":%q}`, rest)), nil
		case "write", "pay", "block":
			return script.Use(name, "{}"), nil
		case "written":
			return script.Use("pay", "{}"), nil
		}
		return script.Say("re " + heard), nil
	}}
	started := make(chan bool, 16)
	says := func(text string) func(context.Context, struct{}) (string, error) {
		return func(context.Context, struct{}) (string, error) { return text, nil }
	}
	tools := pawl.Tools(
		tool.New("write", "Write", says("written"), tool.Class(snapshot.ClassEdit)),
		tool.New("pay", "Pay", says("paid"), tool.Class(snapshot.ClassAct)),
		tool.New("block", "Block", func(ctx context.Context, _ struct{}) (string, error) {
			started <- true
			<-ctx.Done()
			return "", ctx.Err()
		}, tool.Class(snapshot.ClassFree), tool.Idempotent()))
	backend := inmem.New()
	newAgent := func(opts ...pawl.Option) *pawl.Agent {
		return pawl.New(model, append(opts, pawl.Store(backend), tools,
			pawl.SubAgent("clerk", "A clerk", model, tools, pawl.SubAgent("junior", "A junior", model, tools)))...)
	}
	wait := func(run *pawl.Run, err error) pawl.Result {
		result, err := must(run, err).Wait(ctx)
		if err != nil && !errors.Is(err, pawl.ErrHeld) {
			fmt.Println("ended with", err)
		}
		return result
	}
	var agent *pawl.Agent
	story := func(name string, act func(*pawl.Session), opts ...pawl.Option) {
		agent = newAgent(opts...)
		act(agent.Session(name))
		ok(agent.Close(ctx))
		export("agents/"+name, backend, name)
	}
	for name, text := range map[string]string{"mode": "write", "child-mode": "clerk write", "grandchild-mode": "clerk junior write"} {
		story(name, func(s *pawl.Session) {
			held := wait(s.Submit(ctx, pawl.Input{Text: text, Principal: "customer"}))
			wait(s.Decide(ctx, pawl.Decision{Call: held.Pending[0].ID, Choice: pawl.Approve, By: "manager", Mode: snapshot.ModeAuto}))
		})
	}
	story("held-child-aborted", func(s *pawl.Session) {
		run := must(s.Submit(ctx, pawl.Input{Text: "clerk junior pay"}))
		wait(run, nil)
		ok(run.Abort(ctx))
		wait(s.Submit(ctx, pawl.Input{Text: "hello"}))
		time.Sleep(200 * time.Millisecond)
	})
	story("running-child-aborted", func(s *pawl.Session) {
		run := must(s.Submit(ctx, pawl.Input{Text: "clerk block"}))
		<-started
		ok(run.Abort(ctx))
		wait(s.Submit(ctx, pawl.Input{Text: "hello"}))
		time.Sleep(200 * time.Millisecond)
	})
	story("fork-then-notes", func(s *pawl.Session) {
		ok(s.Seed(ctx, snapshot.Turn{Role: snapshot.RoleUser, Blocks: snapshot.ListOf(snapshot.Text("Hi"))},
			snapshot.Turn{Role: snapshot.RoleAssistant, Blocks: snapshot.ListOf(snapshot.Text("Hello"))}))
		first := wait(s.Submit(ctx, pawl.Input{Text: "one"}))
		fork := agent.Session("fork")
		ok(s.Fork(ctx, first.Reply.ID, fork))
		wait(fork.Submit(ctx, pawl.Input{Text: "two"}))
	}, pawl.Notes(func(context.Context, string, string) (string, error) { return "Lives in Oslo.", nil }))
	export("agents/fork", backend, "fork")
}
