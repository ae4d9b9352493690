package formats_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/memory"
)

var write = flag.Bool("write", false, "add the stores of the current format to testdata")

var firstInput = pawl.Input{
	Text: "bytes: \x00 \xff é", Files: []snapshot.Block{snapshot.File("image/png", []byte{0x89, 0, 1})},
	Principal: "customer", Attributes: map[string]string{"plan": "gold"}, Metadata: map[string]string{"ticket": "7"}, Key: "first",
}

// newModel returns a model that calls a tool when told to "use NAME INPUT", and
// otherwise repeats what it hears.
func newModel() *script.Model {
	return &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		heard := req.Turns.Last().Blocks.At(req.Turns.Last().Blocks.Len() - 1).Text
		if order := strings.SplitN(heard, " ", 3); order[0] == "use" {
			return script.Use(order[1], order[2]), nil
		}
		return script.Reply{Reasoning: "Repeat it.", Text: "re " + heard}, nil
	}}
}

// options describe the agent that filled the stores. Its holds outlast the project.
func options() []pawl.Option {
	pay := tool.New("pay", "Pay", func(context.Context, struct{}) (string, error) { return "paid", nil },
		tool.Class(snapshot.ClassAct), tool.Schema(`{"type":"object"}`))
	return []pawl.Option{
		pawl.System("Be brief."), pawl.Tools(pay, tool.AskUser()),
		pawl.SubAgent("clerk", "A clerk", newModel(), pawl.Tools(pay)),
		pawl.Approval(snapshot.Approval{Expiry: 250 * 365 * 24 * time.Hour}), pawl.Compaction(snapshot.Compaction{KeepTurns: 2}),
	}
}

func newAgent(backend store.Backend) *pawl.Agent {
	return pawl.New(newModel(), append(options(), pawl.Store(backend))...).In(namespace)
}

// fill gives a store one of everything.
func fill(ctx context.Context, backend store.Backend) {
	agent := newAgent(backend)
	s := agent.Session("pruned")
	say := func(input pawl.Input, choice pawl.Decision) pawl.Result {
		result, err := must(s.Submit(ctx, input)).Wait(ctx)
		if errors.Is(err, pawl.ErrHeld) {
			if choice.Choice == "" {
				return result
			}
			choice.Call, choice.By = result.Pending[0].ID, "manager"
			result, err = must(s.Decide(ctx, choice)).Wait(ctx)
		}
		return must(result, err)
	}
	var undecided pawl.Decision
	typo := say(pawl.Input{Text: "a typo"}, undecided)
	must(must(s.Revise(ctx, pawl.Revision{Run: typo.Run.ID, Input: pawl.Input{Text: "corrected"}})).Wait(ctx))
	must(agent.Prune(ctx, pawl.Retention{Before: time.Now().Add(time.Second)}))
	say(pawl.Input{Text: "above the floor"}, undecided)

	s = agent.Session("chat")
	first := say(firstInput, undecided)
	say(pawl.Input{Text: "a branch that is left"}, undecided)
	ok(s.Branch(ctx, first.Reply.ID))
	say(pawl.Input{Text: "use pay {}"}, pawl.Decision{Choice: pawl.Deny, Text: "too much"})
	say(pawl.Input{Text: `use ask_user {"question":"Which?"}`}, pawl.Decision{Choice: pawl.Answer, Text: "That one"})
	say(pawl.Input{Text: `use clerk {"task":"use pay {}"}`}, pawl.Decision{Choice: pawl.Approve})
	must(must(s.Compact(ctx)).Wait(ctx))
	say(pawl.Input{Text: "use pay {}"}, undecided)
	must(s.Submit(ctx, pawl.Input{Text: "waiting"}))
	ok(agent.Close(ctx))

	ok(agent.SetDefaultMode(ctx, "manager", snapshot.ModeAuto))
	ok(agent.Consume(ctx, "audit", func(context.Context, pawl.Change) error { return nil }))
	must(memory.PerPrincipal(backend).Set(namespace, "customer").Save(ctx, memory.Save{Write: map[string]string{"MEMORY.md": "Prefers trains."}}))
}

// Without -write, this only shows that a new format's stores could be written.
func TestWrite(t *testing.T) {
	dir, kinds := t.TempDir(), []string{"jsonl", "sqlite"}
	if *write {
		dir, kinds = fmt.Sprint("testdata/", store.Format), teststore.Durable
		ok(os.Mkdir(dir, 0o755)) // never over a format's that exist
	}
	save := func(name string, data []byte) { ok(os.WriteFile(filepath.Join(dir, name), data, 0o644)) }
	for _, kind := range kinds {
		s := teststore.New(t, kind)
		backend := s.Open(t)
		fill(t.Context(), backend)
		save(kind+".want", []byte(lines(contents(t, backend))))
		save("others.want", []byte(lines(others(t, backend))))
		switch kind {
		case "jsonl":
			for _, id := range []string{"chat", "pruned"} {
				var export bytes.Buffer
				ok(replay.Export(t.Context(), &export, backend, store.Ref{Namespace: namespace, Name: id}))
				save(id+".export", export.Bytes())
			}
			ok(backend.Close())
			ok(os.CopyFS(filepath.Join(dir, kind), os.DirFS(s.Location)))
		case "sqlite":
			ok(backend.Close())
			save("sqlite.db", must(os.ReadFile(strings.TrimPrefix(s.Location, "sqlite:"))))
		default:
			ok(backend.Close())
			save("postgres.sql", dump(t, s))
		}
		copied := restore(t, dir, kind).Open(t)
		expect(t, filepath.Join(dir, kind+".want"), contents(t, copied))
		resume(t, copied)
	}
}

// dump returns statements that fill an empty schema named dumpSchema.
func dump(t *testing.T, s teststore.Store) []byte {
	program := filepath.Join(testenv.Need(t, "PAWL_TEST_POSTGRES_BIN"), "pg_dump")
	sql := must(exec.Command(program, "--inserts", "--no-owner", "--schema", schemaOf(s), testenv.Need(t, "PAWL_TEST_POSTGRES")).Output())
	sql = regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*|CREATE SCHEMA .*|)\n`).ReplaceAll(sql, nil)
	return bytes.ReplaceAll(sql, []byte(schemaOf(s)), []byte(dumpSchema))
}
