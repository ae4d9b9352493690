package replay_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

func TestWhatAnAgentWritesReplaysAndMoves(t *testing.T) {
	backend := inmem.New()
	agent := pawl.New(script.New(script.Say("SECRET hello"), script.Use("clerk", `{"task":"SECRET task"}`), script.Say("SECRET done")),
		pawl.Store(backend), pawl.Compaction(snapshot.Compaction{KeepTurns: 2}),
		pawl.SubAgent("clerk", "SECRET clerk", script.New(script.Say("SECRET price"))))
	defer agent.Close(ctx)
	s, fork := agent.Session("main"), agent.Session("fork")
	wait := func(run *pawl.Run, err error) pawl.Result {
		t.Helper()
		check(t, err)
		result, err := run.Wait(ctx)
		check(t, err)
		return result
	}
	verify := func(when string) {
		t.Helper()
		for _, name := range sessionsOf(t, backend) {
			ref := store.Ref{Name: name}
			for i, export := range []func(context.Context, io.Writer, store.Backend, store.Ref) error{replay.Export, replay.ExportRedacted} {
				var file bytes.Buffer
				to := inmem.New()
				exportErr := export(ctx, &file, backend, ref)
				shows := bytes.Contains(file.Bytes(), []byte("SECRET"))
				_, fileErr := replay.File(saved(t, file.Bytes())).Verify(ctx)
				_, importErr := replay.Import(ctx, &file, to, "")
				_, storeErr := replay.Stored(to, ref).Verify(ctx)
				if err := errors.Join(exportErr, fileErr, importErr, storeErr); err != nil || shows != (i == 0) {
					t.Fatalf("%s, export %d of %s: shows content: %v; %v", when, i, name, shows, err)
				}
			}
		}
	}
	input := pawl.Input{Text: "SECRET", Files: []snapshot.Block{snapshot.File("text/plain", []byte("SECRET"))}}

	first := wait(s.Submit(ctx, pawl.Input{Text: "SECRET question", Key: "SECRET key"}))
	wait(s.Revise(ctx, pawl.Revision{Run: first.Run.ID, Input: input}))
	wait(s.Submit(ctx, input))
	last := wait(s.Submit(ctx, input))
	wait(s.Compact(ctx))
	check(t, s.Fork(ctx, last.Reply.ID, fork))
	wait(fork.Submit(ctx, input))
	verify("after a revision, a compaction and a fork")

	for pruned := (pawl.Pruned{Busy: 1}); pruned.Busy > 0; { // until the agent has let go of its leases
		var err error
		pruned, err = agent.Prune(ctx, pawl.Retention{Before: time.Now().Add(time.Hour)})
		check(t, err)
	}
	if report, err := replay.Stored(backend, store.Ref{Name: "main"}).Verify(ctx); err != nil || report.Floor == 0 {
		t.Fatalf("after pruning: %v, %v", report, err)
	}
	verify("after pruning")

	check(t, s.Branch(ctx, last.Reply.ID))
	wait(s.Submit(ctx, input))
	verify("after going on from the floor")
}

func TestAnImportedRunResumesByName(t *testing.T) {
	w, to := newScribe(t, inmem.New(), ref), inmem.New()
	w.submit("r1", "Weather in Oslo?", snapshot.Config{Model: snapshot.Model{Name: "script"}})
	_, err := replay.Import(ctx, bytes.NewReader(exported(t, w)), to, "")
	check(t, err)

	agent := pawl.New(script.New(script.Say("Rain.")), pawl.Store(to))
	defer agent.Close(ctx)
	run, err := agent.Session(ref.Name).Resume(ctx)
	check(t, err)
	if result, err := run.Wait(ctx); err != nil || result.Text() != "Rain." {
		t.Fatalf("got %q, %v", result.Text(), err)
	}
	_, err = replay.Stored(to, ref).Verify(ctx)
	check(t, err)
}
