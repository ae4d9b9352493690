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
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool/memory"
)

const (
	namespace  = "acme"
	dumpSchema = "pawl_fixture" // stands for the schema in a PostgreSQL dump
)

// stored returns the folders in testdata that have the stores of a format.
func stored(t *testing.T) []string {
	dirs := must(filepath.Glob("testdata/[0-9]*"))
	if len(dirs) == 0 {
		t.Fatal("there are no stores in testdata")
	}
	return dirs
}

// eachStored runs test on a copy of each store in testdata.
func eachStored(t *testing.T, test func(t *testing.T, dir string, s teststore.Store)) {
	for _, dir := range stored(t) {
		for _, kind := range teststore.Durable {
			t.Run(filepath.Base(dir)+"/"+kind, func(t *testing.T) { test(t, dir, restore(t, dir, kind)) })
		}
	}
}

func TestEveryFormatReadsWholeAndUnchanged(t *testing.T) {
	eachStored(t, func(t *testing.T, dir string, s teststore.Store) {
		before, backend := raw(t, s), s.Open(t)
		readWhole(t, dir, s.Kind, backend)
		ok(backend.Close())
		if diff := cmp.Diff(before, raw(t, s)); diff != "" {
			t.Errorf("reading changed the store:\n%s", diff)
		}
	})
}

func TestEveryFormatMigratesAndResumes(t *testing.T) {
	eachStored(t, func(t *testing.T, dir string, s teststore.Store) {
		early, backend := s.Open(t), s.Open(t)
		id := early.Info().ID
		expect(t, filepath.Join(dir, s.Kind+".want"), contents(t, early))
		ok(migrate(t.Context(), backend))
		if format := formatOf(t, s); format != store.Format || s.Open(t).Info().ID != id {
			t.Errorf("the store has format %d and id %s, and its id was %s", format, s.Open(t).Info().ID, id)
		}
		readWhole(t, dir, s.Kind, backend)
		readWhole(t, dir, s.Kind, early)
		expect(t, filepath.Join(dir, "others.want"), others(t, early))
		resume(t, early)
	})
}

func TestEveryFormatResumesAsItsFirstWrite(t *testing.T) {
	eachStored(t, func(t *testing.T, _ string, s teststore.Store) { resume(t, s.Open(t)) })
}

func TestEveryFormatsExportsImportAndResume(t *testing.T) {
	for _, dir := range stored(t) {
		backend := teststore.New(t, "inmem").Open(t)
		for _, id := range []string{"chat", "pruned"} {
			export := must(os.ReadFile(filepath.Join(dir, id+".export")))
			must(replay.Import(t.Context(), bytes.NewReader(export), backend, namespace))
		}
		readWhole(t, dir, "jsonl", backend)
		resume(t, backend)
		if err := pawltest.Rerun(t.Context(), filepath.Join(dir, "chat.export"), options()...); err != nil {
			t.Error(err)
		}
	}
}

// readWhole lists, opens, replays, exports, redacts and reruns what fill stored.
func readWhole(t *testing.T, dir, kind string, backend store.Backend) {
	t.Helper()
	expect(t, filepath.Join(dir, kind+".want"), contents(t, backend))
	exports := exportAll(t, backend)
	copied := teststore.New(t, "inmem").Open(t)
	for _, export := range exports {
		must(replay.Import(t.Context(), bytes.NewReader(export), copied, namespace))
	}
	expect(t, filepath.Join(dir, kind+".want"), contents(t, copied))
	golden := filepath.Join(t.TempDir(), "chat.export")
	ok(os.WriteFile(golden, exports["chat"], 0o600))
	if err := pawltest.Rerun(t.Context(), golden, options()...); err != nil {
		t.Error(err)
	}
}

// exportAll returns the export of each session that fill makes. It checks that
// the session's redacted export replays the same steps under the same rules.
func exportAll(t *testing.T, backend store.Backend) map[string][]byte {
	t.Helper()
	return exportOf(t, backend, namespace, []string{"chat", "pruned"})
}

func exportOf(t *testing.T, backend store.Backend, namespace string, sessions []string) map[string][]byte {
	t.Helper()
	exports := map[string][]byte{}
	for _, id := range sessions {
		var export, redacted bytes.Buffer
		ref := store.Ref{Namespace: namespace, Name: id}
		ok(replay.Export(t.Context(), &export, backend, ref))
		ok(replay.ExportRedacted(t.Context(), &redacted, backend, ref))
		copied, copiedRef, _ := replayExport(t, redacted.Bytes())
		want := rulesOf(t, backend, ref)
		if id == "errands" { // an import cancels its detached calls
			want = append(want, fsm.Rules)
		}
		if diff := cmp.Diff(want, rulesOf(t, copied, copiedRef)); diff != "" {
			t.Errorf("the rules of the steps of %s (-stored +redacted):\n%s", id, diff)
		}
		exports[id] = export.Bytes()
	}
	return exports
}

// rulesOf returns the rules of each step of a session.
func rulesOf(t *testing.T, backend store.Backend, ref store.Ref) (rules []int) {
	for _, step := range all(replay.Stored(backend, ref).Steps(t.Context())) {
		rules = append(rules, step.Rules)
	}
	return rules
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
func contents(t *testing.T, backend store.Backend) []any { return contentsOf(t, backend, namespace) }

func contentsOf(t *testing.T, backend store.Backend, namespace string) []any {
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
	exportAll(t, backend)
	if rules := rulesOf(t, backend, store.Ref{Namespace: namespace, Name: "chat"}); rules[len(rules)-1] != fsm.Rules {
		t.Errorf("the steps have the rules %v", rules)
	}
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
