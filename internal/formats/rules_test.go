package formats_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/journaltest"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/store"
)

func failure[T any](_ T, err error) error { return err }

// last returns how many items come before an error, and the error.
func last[T any](items func(func(T, error) bool)) (n int, failure error) {
	for _, err := range items {
		if failure = err; err == nil {
			n++
		}
	}
	return n, failure
}

func TestASessionOfNewerRulesIsLeftAlone(t *testing.T) {
	eachStored(t, func(t *testing.T, _ string, s teststore.Store) {
		ctx, backend := t.Context(), s.Open(t)
		agent, ref := newAgent(backend), store.Ref{Namespace: namespace, Name: "pruned"}
		defer agent.Close(ctx)
		sound := must(replay.Stored(backend, ref).Verify(ctx))
		journaltest.StepUnderNewerRules(t, backend, ref)
		before, session := journaltest.Dump(t, backend, ref), agent.Session(ref.Name)

		sessions, listing := last(agent.Sessions(ctx, ""))
		calls, pending := last(agent.Pending(ctx, ""))
		changes := 0
		consuming := agent.Consume(ctx, "new", func(context.Context, pawl.Change) error {
			changes++
			return nil
		})
		if sessions != 2 || calls != 1 || changes == 0 {
			t.Errorf("the other sessions show as %d sessions, %d held calls and %d changes", sessions, calls, changes)
		}
		if _, err := last(agent.Session("chat").Transcript(ctx, 0)); err != nil {
			t.Errorf("another session: %v", err)
		}
		var export bytes.Buffer
		if err := replay.Export(ctx, &export, backend, ref); err != nil || !strings.Contains(export.String(), "teleport") {
			t.Errorf("the export lacks the newer commit; error %v", err)
		}
		for what, err := range map[string]error{
			"open":       failure(journal.Journal{Backend: backend, Ref: ref}.Open(ctx)),
			"snapshot":   failure(session.Snapshot(ctx)),
			"transcript": failure(last(session.Transcript(ctx, 0))),
			"submit":     failure(session.Submit(ctx, pawl.Input{Text: "more"})),
			"delete":     session.Delete(ctx, nil),
			"prune":      failure(agent.Prune(ctx, pawl.Retention{Before: time.Now().Add(time.Hour)})),
			"import":     failure(replay.Import(ctx, &export, backend, "elsewhere")),
			"sessions":   listing, "pending": pending, "consume": consuming,
		} {
			if newer, ok := errors.AsType[*store.FormatError](err); !ok || newer.Rules != fsm.Rules+1 || journal.Damaged(err) || !strings.Contains(err.Error(), `"pruned"`) {
				t.Errorf("%s: %v", what, err)
			}
		}
		report, err := replay.Stored(backend, ref).Verify(ctx)
		for _, err := range []error{err, replay.ExportRedacted(ctx, &export, backend, ref)} {
			if newer, ok := errors.AsType[*replay.RulesError](err); !ok || newer.Rules != fsm.Rules+1 || report.Last.Number != sound.Last.Number {
				t.Errorf("replayed %d steps of %d: %v", report.Last.Number, sound.Last.Number, err)
			}
		}
		if diff := cmp.Diff(before, journaltest.Dump(t, backend, ref)); diff != "" {
			t.Errorf("the session was written to:\n%s", diff)
		}
		if left := all(journal.List(ctx, backend, store.ListRequest{Namespace: "elsewhere"})); len(left) > 0 {
			t.Errorf("the import left %v", left)
		}
	})
}

func TestAChildOfNewerRulesIsNotDeletedWithItsParent(t *testing.T) {
	ctx, backend := t.Context(), restore(t, "testdata/1", "jsonl").Open(t)
	agent := newAgent(backend)
	defer agent.Close(ctx)
	resume(t, backend)
	child := all(journal.Journal{Backend: backend, Ref: store.Ref{Namespace: namespace, Name: "chat"}}.Children(ctx))[0].Ref
	journaltest.StepUnderNewerRules(t, backend, child)
	var runs []string
	for _, run := range all(agent.Session("chat").Runs(ctx, 0)) {
		runs = append(runs, run.ID)
	}
	if err := agent.Session("chat").Delete(ctx, runs); !journal.Newer(err) || journaltest.Dump(t, backend, child) == "" {
		t.Errorf("got %v", err)
	}
}
