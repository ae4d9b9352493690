//go:build unix

package durabilitytest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
	"github.com/pawl/pawl/tool"
)

const roleVariable = "PAWL_TEST_ROLE"

func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	backend := must(teststore.Connect(ctx, os.Args[1], postgres.LeaseTTL(200*time.Millisecond)))
	map[string]func(context.Context, store.Backend){"errands": runErrands, "stall": stall, "fill": fill, "import": importAndDie, "flood": submitFlood, "ebb": recoverFlood, "worker": work}[role](ctx, backend)
}

// A process is a copy of the test binary in one of the roles of TestMain.
type process struct {
	*exec.Cmd
	input io.WriteCloser
	lines *bufio.Scanner
}

func start(t testing.TB, role string, args ...string) process {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	p := process{cmd, must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))}
	check(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return p
}

func (p process) line() string {
	p.lines.Scan()
	return p.lines.Text()
}

func printLine(line string) { fmt.Println(line) }

// runErrands plays one errand after another, from a number on.
func runErrands(ctx context.Context, backend store.Backend) {
	e := errand{snapshot.IndeterminateHold, 200 * time.Microsecond, printLine}
	agent := e.agent(backend)
	for i := must(strconv.Atoi(os.Args[2])); ; i++ {
		printLine("began " + strconv.Itoa(i))
		check(e.play(ctx, agent.Session(fmt.Sprint("errand", i))))
	}
}

func TestSIGKILLAtRandomMoments(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		t.Parallel()
		var d diary
		latest := "0"
		for range 12 {
			// Counting lines makes progress certain on any machine, and the
			// delay lets the kill fall anywhere between two of them.
			p, lines := start(t, "errands", s.Location, latest), 2+rand.IntN(8)
			for p.lines.Scan() {
				if d.note(p.lines.Text()); strings.HasPrefix(p.lines.Text(), "began ") {
					latest = strings.TrimPrefix(p.lines.Text(), "began ")
				}
				if lines--; lines == 0 {
					time.AfterFunc(rand.N(4*time.Millisecond), func() { _ = p.Process.Kill() })
				}
			}
			if err := p.Wait(); err == nil || !strings.Contains(err.Error(), "killed") {
				t.Fatalf("the process ended by itself: %v", err)
			}
		}
		e, backend := errand{snapshot.IndeterminateHold, 0, d.note}, s.Open(t)
		agent := e.agent(backend)
		defer kill(agent)
		check(e.play(t.Context(), agent.Session("errand"+latest)))
		t.Logf("%s more errands than one, %d payments settled by a person", latest, e.audit(t, backend, &d))
	})
}

// payer calls a tool once its gate has opened, and then says who it is.
func payer(backend store.Backend, name string, gate func(), note func(string)) *pawl.Agent {
	model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		if req.Turns.Last().Role == snapshot.RoleTool {
			return script.Say(name), nil
		}
		gate()
		return script.Use("pay", "{}"), nil
	}}
	return pawl.New(model, pawl.Store(backend), quiet, pawl.Tools(tool.New("pay", "", func(context.Context, struct{}) (string, error) {
		note("paid " + name)
		return "Paid.", nil
	})))
}

// stall waits in its model until its input is closed.
func stall(ctx context.Context, backend store.Backend) {
	agent := payer(backend, "first", func() {
		printLine("asked")
		must(io.ReadAll(os.Stdin))
	}, printLine)
	result, err := must(agent.Session("chat").Submit(ctx, pawl.Input{Text: "Pay."})).Wait(ctx)
	fmt.Println("reply:", result.Text(), "fenced:", errors.Is(err, store.ErrFenced))
}

func TestARaceWithAPausedProcess(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		t.Parallel()
		ctx, p := t.Context(), start(t, "stall", s.Location)
		equal(t, "the first line", p.line(), "asked")
		check(p.Process.Signal(syscall.SIGSTOP))

		var d diary
		backend := s.Open(t)
		agent := payer(backend, "second", func() {}, d.note)
		defer kill(agent)
		session, winner := agent.Session("chat"), "first"
		run, err := session.Resume(ctx)
		if s.Kind == "postgres" {
			for errors.Is(err, store.ErrLeased) {
				run, err = session.Resume(ctx)
			}
			winner = finish(run, err).Text()
			equal(t, "the winner", winner, "second")
		} else {
			wantErr(t, err, store.ErrLeased) // a file lock does not lapse
		}

		check(p.input.Close())
		check(p.Process.Signal(syscall.SIGCONT))
		for p.lines.Scan() {
			d.note(p.lines.Text())
		}
		equal(t, "who paid", d.all("paid"), []string{winner})
		equal(t, "what the first process was told", d.all("reply:"), map[string][]string{"first": {"first fenced: false"}, "second": {" fenced: true"}}[winner])
		turns := must(collect(session.Leaves(ctx)))
		equal(t, "the one history", []any{len(turns), turns[0].Depth, turns[0].Text()}, []any{1, 4, winner})
		replays(t, backend)
	})
}

// fill runs out of disk in the middle of a run, and then gets more.
func fill(ctx context.Context, backend store.Backend) {
	var limit syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	model := script.New(script.Say(strings.Repeat("long", 100_000)))
	session := pawl.New(model, pawl.Store(backend), quiet).Session("chat")
	check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 300_001, Max: limit.Max}))
	_, err := must(session.Submit(ctx, pawl.Input{Text: "Talk."})).Wait(ctx)
	fmt.Println(errors.Is(err, driver.ErrStopped), err)
	check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	fmt.Println(len(finish(session.Resume(ctx)).Text()))
}

func TestAFullDisk(t *testing.T) {
	for _, kind := range []string{"jsonl", "sqlite"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := teststore.New(t, kind)
			p := start(t, "fill", s.Location)
			if line := p.line(); !strings.HasPrefix(line, "true the run has stopped, and can be resumed: "+kind+": cannot") {
				t.Fatalf("the error is %q", line)
			}
			equal(t, "the length of the reply, with room again", p.line(), "400000")
			replays(t, s.Open(t))
		})
	}
}
