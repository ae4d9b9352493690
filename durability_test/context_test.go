package durabilitytest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// leanAgent finds a deferred tool, gets three large results from it, which leads to
// stubs, and then finds a line in the first. It says what it found.
func leanAgent(t *testing.T, backend store.Backend) *pawl.Agent {
	model := script.New(
		script.Use("search_tools", `{"query": "read the log"}`),
		script.Use("fetch_log", `{"day": 1}`), script.Use("fetch_log", `{"day": 2}`), script.Use("fetch_log", `{"day": 3}`),
		script.Use("read_result", `{"call": "c2", "find": "secret"}`),
	)
	steps := model.Answer
	model.ContextWindow, model.Answer = 2000, func(ctx context.Context, req snapshot.Request) (script.Reply, error) {
		if last := req.Turns.Last().Blocks.At(0); last.Name == "read_result" {
			return script.Say(last.Text), nil
		}
		return steps(ctx, req)
	}
	fetch := tool.New("fetch_log", "", func(_ context.Context, in map[string]int) (string, error) {
		filler := strings.Repeat("all is well\n", 500)
		return fmt.Sprintf("%sthe secret of day %d\n%s", filler, in["day"], filler), nil
	}, tool.Idempotent())
	return newAgent(t, backend, model, pawl.DeferTools(fetch), pawl.KeepResults(0),
		pawl.Compaction(snapshot.Compaction{StubResults: true, Percent: 50, KeepTurns: 2}))
}

const foundSecret = "line 501, offset 6000: the secret of day 1\n[There are no more matches.]"

func TestALeanContextSurvivesACrashAtEveryCommit(t *testing.T) {
	input := pawl.Input{Text: "What is the secret?", Key: "once"}
	commits := atEveryWrite(t, "inmem", func(t *testing.T, m *mortal) bool {
		first := leanAgent(t, m)
		if run, err := first.Session("chat").Submit(t.Context(), input); err == nil {
			_, _ = run.Wait(t.Context()) // it fails at the crash
		}
		reached := m.bury(first)
		second := leanAgent(t, m.Backend)
		redacts(t, m.Backend)
		pruneAll(second)
		s := second.Session("chat")
		run := must(s.Submit(t.Context(), input))
		_, _ = s.Resume(t.Context()) // the run may be over
		equal(t, "the reply", finish(run, nil).Text(), foundSecret)

		c := must(s.Snapshot(t.Context())).Checkpoint()
		if c.Loaded.Tools.Len() != 1 || c.Stubs.Len() == 0 || c.Summary != "" {
			t.Errorf("the last checkpoint is %+v", c)
		}
		replays(t, m.Backend)
		redacts(t, m.Backend)
		return reached
	})
	if commits < 10 {
		t.Errorf("only %d commits", commits)
	}
}

// redacts checks that a redacted export of the chat, if there is one, hides its results and replays.
func redacts(t *testing.T, backend store.Backend) {
	t.Helper()
	if len(must(backend.Commits(t.Context(), store.CommitsRequest{Ref: chat, Limit: 1}))) == 0 {
		return
	}
	var export bytes.Buffer
	check(replay.ExportRedacted(t.Context(), &export, backend, chat))
	if text := export.String(); strings.Contains(text, "secret") || strings.Contains(text, "all is well") {
		t.Error("the redacted export shows a result")
	}
	other := inmem.New()
	must(replay.Import(t.Context(), &export, other, ""))
	replays(t, other)
}

func TestLargeResultsAreExportedAndPrunedWithTheirRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := inmem.New()
		agent := leanAgent(t, backend)
		s := agent.Session("chat")
		first := say(s, "What is the secret?")
		time.Sleep(time.Second)
		pruneAll(agent)
		exported := func() string {
			var export strings.Builder
			check(replay.Export(t.Context(), &export, backend, chat))
			return export.String()
		}
		equal(t, "copies of the second result after a prune", strings.Count(exported(), "secret of day 2"), 1)

		reader := &script.Model{Name: "reader"}
		reader.Answer = func(_ context.Context, req snapshot.Request) (script.Reply, error) {
			if last := req.Turns.Last(); last.Role == snapshot.RoleTool {
				return script.Say(last.Blocks.At(0).Text), nil
			}
			return script.Use("read_result", `{"call": "c3", "find": "secret"}`), nil
		}
		other := inmem.New()
		must(replay.Import(t.Context(), strings.NewReader(exported()), other, ""))
		equal(t, "what an import reads", say(newAgent(t, other, reader, pawl.KeepResults(0)).Session("chat"), "Again").Text(),
			strings.Replace(foundSecret, "day 1", "day 2", 1))

		s = newAgent(t, backend, reader, pawl.KeepResults(0)).Session("chat")
		revision := pawl.Revision{Run: first.Run.ID, Input: pawl.Input{Text: "Forget that."}}
		_, err := s.Revise(t.Context(), revision)
		revision.Confirm = digestOf(t, err)
		if text := finish(s.Revise(t.Context(), revision)).Text(); !strings.Contains(text, "keeps no result") {
			t.Errorf("a revision reads the branch that it replaced: %s", text)
		}
		time.Sleep(time.Second)
		pruneAll(agent)
		equal(t, "copies once the run is dropped", strings.Count(exported(), "secret of day"), 0)
	})
}

func digestOf(t *testing.T, err error) string {
	t.Helper()
	reject, ok := errors.AsType[effect.Reject](err)
	if !ok {
		t.Fatalf("the error is %v", err)
	}
	return reject.Digest
}
