package formats_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool/memory"
)

const (
	namespace  = "acme"
	dumpSchema = "pawl_fixture" // stands for the schema in a PostgreSQL dump
)

func TestEveryFormatOpensReplaysAndResumes(t *testing.T) {
	for format := 1; format <= store.Format; format++ {
		dir := fmt.Sprint("testdata/", format)
		for _, kind := range teststore.Durable {
			t.Run(fmt.Sprint(format, "/", kind), func(t *testing.T) {
				backend := restore(t, dir, kind).Open(t)
				expect(t, filepath.Join(dir, kind+".want"), contents(t, backend))
				expect(t, filepath.Join(dir, "others.want"), others(t, backend))
				resume(t, backend)
			})
		}
		t.Run(fmt.Sprint(format, "/export"), func(t *testing.T) {
			backend := teststore.New(t, "inmem").Open(t)
			for _, id := range []string{"chat", "pruned"} {
				export := must(os.ReadFile(filepath.Join(dir, id+".export")))
				must(replay.Import(t.Context(), bytes.NewReader(export), backend, namespace))
			}
			expect(t, filepath.Join(dir, "jsonl.want"), contents(t, backend))
			resume(t, backend)
		})
	}
}

// restore returns a copy of a stored format's store of one kind.
func restore(t *testing.T, dir, kind string) teststore.Store {
	s := teststore.New(t, kind)
	switch kind {
	case "jsonl":
		ok(os.CopyFS(s.Location, os.DirFS(filepath.Join(dir, "jsonl"))))
	case "sqlite":
		ok(os.WriteFile(strings.TrimPrefix(s.Location, "sqlite:"), must(os.ReadFile(filepath.Join(dir, "sqlite.db"))), 0o600))
	default:
		conn := must(pgx.Connect(t.Context(), s.Location))
		defer conn.Close(context.Background())
		dump := string(must(os.ReadFile(filepath.Join(dir, "postgres.sql"))))
		must(conn.Exec(t.Context(), strings.ReplaceAll(dump, dumpSchema, schemaOf(s))))
	}
	return s
}

func schemaOf(s teststore.Store) string {
	return must(url.Parse(s.Location)).Query().Get("search_path")
}

// contents returns all that can be read of the sessions, a value a line, and
// verifies each journal.
func contents(t *testing.T, backend store.Backend) []any {
	ctx, agent := t.Context(), pawl.New(nil, pawl.Store(backend)).In(namespace)
	var values []any
	for _, o := range all(agent.Sessions(ctx, "")) {
		s := agent.Session(o.Session.ID)
		report := must(replay.Stored(backend, store.Ref{Namespace: namespace, Name: s.ID()}).Verify(ctx))
		values = append(values, must(s.Snapshot(ctx)), report.Floor > 0, report.Last.Number,
			all(s.Transcript(ctx, 0)), all(s.Runs(ctx, 0)), all(s.Checkpoints(ctx, "")), all(s.Leaves(ctx)))
	}
	for _, p := range all(agent.Pending(ctx, "")) {
		values = append(values, p.Session, p.Call)
	}
	return values
}

// others returns what the store has besides sessions.
func others(t *testing.T, backend store.Backend) []any {
	ctx, agent := t.Context(), pawl.New(nil, pawl.Store(backend)).In(namespace)
	unread := 0
	ok(agent.Consume(ctx, "audit", func(context.Context, pawl.Change) error {
		unread++
		return nil
	}))
	notes := must(memory.PerPrincipal(backend).Notes(ctx, namespace, "customer"))
	return []any{must(agent.DefaultMode(ctx, "manager")), strings.Contains(notes, "Prefers trains"), unread}
}

// resume has today's agent take up what the store left unfinished.
func resume(t *testing.T, backend store.Backend) {
	ctx, agent := t.Context(), newAgent(backend)
	defer agent.Close(ctx)
	s := agent.Session("chat")
	if again := must(s.Submit(ctx, firstInput)); again.ID() != all(s.Runs(ctx, 0))[0].ID {
		t.Error("the idempotency key was forgotten")
	}
	run := must(s.Decide(ctx, pawl.Decision{Call: all(agent.Pending(ctx, ""))[0].Call.ID, Choice: pawl.Approve}))
	if result := must(run.Wait(ctx)); result.Run.Reason != snapshot.ReasonStop || !strings.Contains(result.Text(), "paid") {
		t.Errorf("the held run ended with %+v", result)
	}
	must(must(agent.Session("pruned").Submit(ctx, pawl.Input{Text: "more"})).Wait(ctx))
	must(must(s.Submit(ctx, pawl.Input{Text: "more"})).Wait(ctx))
	contents(t, backend)
}

func lines(values []any) string {
	var b strings.Builder
	for _, v := range values {
		fmt.Fprintf(&b, "%s\n", must(json.Marshal(v)))
	}
	return b.String()
}

func expect(t *testing.T, file string, values []any) {
	t.Helper()
	if diff := cmp.Diff(string(must(os.ReadFile(file))), lines(values)); diff != "" {
		t.Errorf("%s (-stored +read)\n%s", file, diff)
	}
}

func all[T any](items iter.Seq2[T, error]) (list []T) {
	for item, err := range items {
		list = append(list, must(item, err))
	}
	return list
}

func must[T any](v T, err error) T {
	ok(err)
	return v
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}
