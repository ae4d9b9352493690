package formats_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/memory"
)

var write = flag.Bool("write", false, "add to testdata the stores of the current format and the journals of the current rules")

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

// output returns the folder for new fixtures. Without -write that is a temporary one,
// and the test only shows that they could be written.
func output(t *testing.T, dir string) string {
	if !*write {
		return t.TempDir()
	}
	if _, err := os.Stat(dir); err == nil {
		t.Skip(dir, "exists, and is never written again")
	}
	ok(os.Mkdir(dir, 0o755))
	return dir
}

func TestWriteStores(t *testing.T) {
	kinds := []string{"jsonl", "sqlite"}
	if *write {
		testenv.Need(t, "PAWL_TEST_POSTGRES")
		kinds = teststore.Durable
	}
	dir := output(t, fmt.Sprint("testdata/", store.Format))
	save := func(name string, data []byte) { ok(os.WriteFile(filepath.Join(dir, name), data, 0o644)) }
	for _, kind := range kinds {
		s := teststore.New(t, kind)
		backend := s.Open(t)
		fill(t.Context(), backend)
		fillShop(t.Context(), backend)
		save(kind+".shop.want", []byte(lines(shopContents(t, backend))))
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
		resumeShop(t, copied)
	}
}

// The journals are the shop's, and generated ones that each have a trait which none before them has.
func TestWriteJournals(t *testing.T) {
	seeds := 3
	if *write {
		seeds = 120
	}
	ctx, backend := t.Context(), inmem.New()
	file := must(os.Create(filepath.Join(output(t, fmt.Sprint("testdata/journals/", fsm.Rules)), "journals.zip")))
	archive := zip.NewWriter(file)
	add := func(name string, ref store.Ref) {
		ok(replay.Export(ctx, must(archive.Create(name+".export")), backend, ref))
	}
	fillShop(ctx, backend)
	for _, id := range shopSessions {
		add("agents/"+id, store.Ref{Namespace: shopNamespace, Name: id})
	}
	seen := map[string]bool{}
	for seed := range seeds {
		signals := pawltest.Signals().Example(seed)
		if n := novel(seen, signals[:min(len(signals), 120)]); n > 0 {
			ref := store.Ref{Namespace: fmt.Sprint(seed), Name: "simulated"}
			record(ctx, backend, ref, signals[:n])
			add(fmt.Sprint("generated/", seed), ref)
		}
	}
	ok(errors.Join(archive.Close(), file.Close()))
}

// novel returns how many of the signals it takes to have all their unseen traits. A
// trait is a field of a signal that is recorded, or a kind of effect that it had.
func novel(seen map[string]bool, signals []signal.Signal) (n int) {
	var s snapshot.Snapshot
	for i, sig := range signals {
		next, effects := fsm.Step(s, sig)
		if journal.Persists(effects) {
			var fields map[string]any
			ok(json.Unmarshal(must(signal.Marshal(sig)), &fields))
			traits := slices.Collect(maps.Keys(fields))
			for _, e := range effects {
				traits = append(traits, fmt.Sprintf("%T", e))
			}
			for _, trait := range traits {
				if trait = signal.Name(sig) + " " + trait; !seen[trait] {
					seen[trait], n = true, i+1
				}
			}
		}
		s = next
	}
	return n
}

// record stores the journal of some signals.
func record(ctx context.Context, backend store.Backend, ref store.Ref, signals []signal.Signal) {
	lease, w := must(backend.Acquire(ctx, store.AcquireRequest{Ref: ref})), journal.NewWriter(journal.State{}, fsm.Rules)
	var s snapshot.Snapshot
	for i, sig := range signals {
		next, effects := fsm.Step(s, sig)
		w.Record(s, sig, next, effects)
		if s = next; i%8 == 0 || i == len(signals)-1 {
			if c := w.Take(s); c != nil {
				ok(c.Append(ctx, backend, lease))
			}
		}
	}
}

// dump returns statements that fill an empty schema named dumpSchema.
func dump(t *testing.T, s teststore.Store) []byte {
	program := filepath.Join(testenv.Need(t, "PAWL_TEST_POSTGRES_BIN"), "pg_dump")
	sql := must(exec.Command(program, "--inserts", "--no-owner", "--schema", schemaOf(s), testenv.Need(t, "PAWL_TEST_POSTGRES")).Output())
	sql = regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*|CREATE SCHEMA .*|)\n`).ReplaceAll(sql, nil)
	return bytes.ReplaceAll(sql, []byte(schemaOf(s)), []byte(dumpSchema))
}
