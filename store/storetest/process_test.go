//go:build unix

package storetest_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

const ownerVariable = "PAWL_TEST_OWNER_OF"

func TestMain(m *testing.M) {
	if location := os.Getenv(ownerVariable); location != "" {
		own(location)
		return
	}
	os.Exit(m.Run())
}

// own is the second process. It leases chat and obeys one order a line. For
// each append, it prints the Seq or the error.
func own(location string) {
	ctx := context.Background()
	b := must(teststore.Connect(ctx, location, postgres.LeaseTTL(200*time.Millisecond)))
	lease := takeOver(ctx, b)
	next := func() bool {
		if err := appendTurn(ctx, b, lease, lease.Seq+1); err != nil {
			fmt.Println(err)
			return false
		}
		lease.Seq++
		fmt.Println(lease.Seq)
		return true
	}
	var limit syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		switch orders.Text() {
		case "append":
			next()
		case "flood":
			for next() {
			}
		case "shrink": // as a full disk does, this fails a write part of the way through
			check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 200_001, Max: limit.Max}))
		case "grow":
			check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		}
	}
}

// takeOver waits for a lease to expire.
func takeOver(ctx context.Context, b store.Backend) store.Lease {
	for tick := time.Tick(10 * time.Millisecond); ; <-tick {
		if lease, err := b.Acquire(ctx, store.AcquireRequest{Ref: chat}); !errors.Is(err, store.ErrLeased) {
			return must(lease, err)
		}
	}
}

type owner struct {
	*exec.Cmd
	orders  io.Writer
	replies *bufio.Scanner
}

func startOwner(t *testing.T, s teststore.Store) owner {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), ownerVariable+"="+s.Location), os.Stderr
	o := owner{cmd, must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))}
	check(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return o
}

func (o owner) reply() string {
	o.replies.Scan()
	return o.replies.Text()
}

func (o owner) ask(orders string) string {
	must(fmt.Fprintln(o.orders, orders))
	return o.reply()
}

// wantTurns checks that chat is exactly the commits 1 to last.
func wantTurns(t *testing.T, b store.Backend, last int64) {
	t.Helper()
	var seq int64
	for {
		page := must(b.Commits(t.Context(), store.CommitsRequest{Ref: chat, After: seq, Limit: 1000}))
		if len(page) == 0 {
			break
		}
		for _, c := range page {
			if seq++; c.Seq != seq || string(c.Body) != string(turn(seq).Body) {
				t.Fatalf("commit %d is %+v", seq, c)
			}
		}
	}
	if head := must(b.Get(t.Context(), store.GetRequest{Ref: chat, Keys: []string{"head"}}))[0]; seq != last || head.Seq != last {
		t.Fatalf("there are %d commits and the head is from %d, want %d", seq, head.Seq, last)
	}
}

func TestAKilledOwnerLosesNothingAcknowledged(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		b, ctx := s.Open(t), t.Context()
		for round := range 5 {
			o := startOwner(t, s)
			last := o.ask("flood")
			for range round * 17 {
				last = o.reply()
			}
			check(o.Process.Kill())
			for o.replies.Scan() {
				last = o.replies.Text()
			}
			_ = o.Wait()

			lease, err := b.Acquire(ctx, store.AcquireRequest{Ref: chat})
			if s.Kind == "postgres" && errors.Is(err, store.ErrLeased) {
				lease, err = takeOver(ctx, b), nil
			}
			// One more commit may have been stored than was acknowledged.
			if err != nil || last != fmt.Sprint(lease.Seq) && last != fmt.Sprint(lease.Seq-1) {
				t.Fatalf("acknowledged %s, then found %d; error %v", last, lease.Seq, err)
			}
			check(appendTurn(ctx, b, lease, lease.Seq+1))
			wantTurns(t, b, lease.Seq+1)
			check(b.Release(ctx, store.ReleaseRequest{Lease: lease}))
		}
	})
}

func TestAPausedOwnerNeverForksTheHistory(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		b, ctx, o := s.Open(t), t.Context(), startOwner(t, s)
		o.ask("append")
		check(o.Process.Signal(syscall.SIGSTOP))
		want := "2"
		if s.Kind == "postgres" {
			check(appendTurn(ctx, b, takeOver(ctx, b), 2))
			want = store.ErrFenced.Error()
		} else if _, err := b.Acquire(ctx, store.AcquireRequest{Ref: chat, Steal: true}); !errors.Is(err, store.ErrLeased) {
			t.Fatalf("a file lock was taken from a live process: %v", err)
		}
		check(o.Process.Signal(syscall.SIGCONT))
		if got := o.ask("append"); got != want {
			t.Errorf("on waking, the owner got %q, want %q", got, want)
		}
		wantTurns(t, b, 2)
	})
}

func TestAFullDiskIsAClearErrorAndPasses(t *testing.T) {
	for _, kind := range []string{"jsonl", "sqlite"} {
		t.Run(kind, func(t *testing.T) {
			s := teststore.New(t, kind)
			o, last := startOwner(t, s), int64(0)
			reply := o.ask("shrink\nflood")
			for ; reply == fmt.Sprint(last+1); reply = o.reply() {
				last++
			}
			if !strings.HasPrefix(reply, kind+": cannot") || !strings.Contains(reply, "sessions") {
				t.Fatalf("the error is %q", reply)
			}
			wantTurns(t, s.Open(t), last)
			if got := o.ask("grow\nappend"); got != fmt.Sprint(last+1) {
				t.Fatalf("with room again, the owner got %q", got)
			}
			wantTurns(t, s.Open(t), last+1)
		})
	}
}
