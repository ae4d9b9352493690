//go:build unix

package durabilitytest

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// heldFamily exports a session that has a floor, and whose grandchild has a held call.
func heldFamily(t *testing.T) (export []byte, sessions []pawl.Overview) {
	ctx, backend := t.Context(), inmem.New()
	earlier := newAgent(t, backend, script.New(script.Say("Hello.")))
	say(earlier.Session("chat"), "Hello.")
	must(earlier.Prune(ctx, pawl.Retention{Before: time.Now().Add(time.Hour)}))
	manager := &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
		return script.Use("helper", `{"task": "Pay."}`), nil
	}}
	pay := tool.New("pay", "", func(context.Context, struct{}) (string, error) { return "Paid.", nil }, tool.Class(snapshot.ClassAct))
	agent := newAgent(t, backend, manager, pawl.SubAgent("helper", "", manager,
		pawl.SubAgent("helper", "", script.New(script.Use("pay", "{}")), pawl.Tools(pay))))
	wantErr(t, errOf(must(agent.Session("chat").Submit(ctx, pawl.Input{Text: "Go."})).Wait(ctx)), pawl.ErrHeld)
	var file bytes.Buffer
	check(replay.Export(ctx, &file, backend, chat))
	sessions = must(collect(agent.Sessions(ctx, "")))
	equal(t, "the number of sessions", len(sessions), 3)
	return file.Bytes(), sessions
}

// allOrNothing checks a store in which an import has stopped, and has it repeated.
func allOrNothing(t *testing.T, backend store.Backend, export []byte, want []pawl.Overview) {
	t.Helper()
	ctx, agent := t.Context(), newAgent(t, backend, nil)
	if len(must(collect(agent.Sessions(ctx, "")))) > 0 {
		wantErr(t, errOf(replay.Import(ctx, bytes.NewReader(export), backend, "")), replay.ErrExists)
	} else {
		equal(t, "the active sessions", len(must(collect(agent.Active(ctx, "")))), 0)
		equal(t, "the pending calls", len(must(collect(agent.Pending(ctx, "")))), 0)
		for _, o := range want {
			session, ref := agent.Session(o.Session.ID), store.Ref{Name: o.Session.ID}
			wantErr(t, errOf(session.Resume(ctx)), pawl.ErrNotFound)
			wantErr(t, errOf(session.Run(o.Run.ID).Result(ctx)), pawl.ErrNotFound)
			wantErr(t, errOf(replay.Stored(backend, ref).Verify(ctx)), replay.ErrNotFound)
			wantErr(t, replay.Export(ctx, new(bytes.Buffer), backend, ref), replay.ErrNotFound)
		}
		must(replay.Import(ctx, bytes.NewReader(export), backend, ""))
	}
	equal(t, "the sessions", must(collect(agent.Sessions(ctx, ""))), want)
	equal(t, "the pending calls", len(must(collect(agent.Pending(ctx, "")))), 1)
	replays(t, backend)
}

func commitsOf(backend store.Backend, session string) int {
	return len(must(backend.Commits(context.Background(), store.CommitsRequest{Ref: store.Ref{Name: session}, Limit: 100})))
}

// The store is wrapped, so the import can rely on nothing but the Backend interface.
func TestAnImportIsAllOrNothingThroughAStopAtEveryWrite(t *testing.T) {
	export, want := heldFamily(t)
	for n, reached := 1, true; reached; n++ {
		for _, moment := range moments {
			for _, repair := range []string{"import", "prune"} {
				ctx, m := t.Context(), &mortal{Backend: inmem.New(), n: n, moment: moment}
				_, err := replay.Import(ctx, bytes.NewReader(export), m, "")
				if reached = m.bury(pawl.New(nil)); !reached {
					check(err)
				}
				agent := newAgent(t, m.Backend, script.New())
				for _, o := range want {
					session := agent.Session(o.Session.ID)
					if errors.Is(errOf(session.Snapshot(ctx)), pawl.ErrNotFound) && commitsOf(m.Backend, session.ID()) > 0 {
						wantErr(t, errOf(session.Submit(ctx, pawl.Input{Text: "Go on."})), effect.Conflict)
					}
				}
				if repair == "prune" && len(must(collect(agent.Sessions(ctx, "")))) == 0 {
					must(agent.Prune(ctx, pawl.Retention{}))
					for _, o := range want {
						equal(t, "the commits left", commitsOf(m.Backend, o.Session.ID), 0)
					}
				}
				allOrNothing(t, m.Backend, export, want)
			}
		}
	}
}

func TestASecondImportCanBeStoppedWhileItDiscardsTheFirst(t *testing.T) {
	export, want := heldFamily(t)
	whole := &mortal{Backend: inmem.New()}
	must(replay.Import(t.Context(), bytes.NewReader(export), whole, ""))
	for n := 1; n <= len(want)+1; n++ {
		backend := inmem.New()
		for _, stop := range []int{whole.writes, n} {
			m := &mortal{Backend: backend, n: stop, moment: before}
			wantErr(t, errOf(replay.Import(t.Context(), bytes.NewReader(export), m, "")), errCrash)
			m.bury(pawl.New(nil))
		}
		allOrNothing(t, backend, export, want)
	}
}

// importAndDie imports its input, and kills its own process once some commits are stored.
func importAndDie(ctx context.Context, backend store.Backend) {
	commits := must(strconv.Atoi(os.Args[2]))
	must(replay.Import(ctx, os.Stdin, &mortal{Backend: backend, appended: func(store.Ref) {
		if commits--; commits == 0 {
			check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		}
	}}, ""))
}

func TestSIGKILLDuringAnImport(t *testing.T) {
	export, want := heldFamily(t)
	commits := 0
	must(replay.Import(t.Context(), bytes.NewReader(export), &mortal{Backend: inmem.New(), appended: func(store.Ref) { commits++ }}, ""))
	for _, n := range []int{1, commits / 2, commits - 1, commits} {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
				if s.Kind == "postgres" && n != commits-1 {
					return // its lease takes seconds to lapse
				}
				t.Parallel()
				p := start(t, "import", s.Location, strconv.Itoa(n))
				must(p.input.Write(export))
				check(p.input.Close())
				if err := p.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
					t.Fatalf("the process ended by itself: %v", err)
				}
				allOrNothing(t, s.Open(t), export, want)
			})
		})
	}
}
