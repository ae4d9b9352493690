package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func Example() {
	dir, err := os.MkdirTemp("", "durable")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	for range 2 {
		if err := run(context.Background(), file(filepath.Join(dir, "session.jsonl"))); err != nil {
			fmt.Println(err)
		}
	}
	// Output:
	// running read_bill {}
	// running pay {"cents": 4200}
	// settled - The bill is paid.
	// the replay agrees: true
	// settled - The bill is paid.
	// the replay agrees: true
}

var errCrash = errors.New("crash")

// crashing returns a write that fails at one moment. Each write has three: before it,
// with its line unfinished, and after it. Moment 0 never comes.
func crashing(f file, moment int) func(record) error {
	return func(r record) error {
		if moment -= 3; moment == -2 {
			return errCrash
		}
		if err := f.write(r); err != nil || moment != -1 && moment != 0 {
			return err
		}
		if moment == 0 {
			return errCrash
		}
		info, err := os.Stat(string(f))
		if err == nil {
			err = os.Truncate(string(f), info.Size()-10)
		}
		if err != nil {
			return err
		}
		return errCrash
	}
}

// crashAt starts a new host for each moment, and then one that finishes. It checks the
// session, and returns how it ended and how many of the hosts crashed.
func crashAt(t *testing.T, moments ...int) (ending string, crashes int) {
	t.Helper()
	f, ran := file(filepath.Join(t.TempDir(), "session.jsonl")), map[string]int{}
	var h *host
	for _, moment := range append(moments, 0) {
		h = &host{write: crashing(f, moment), model: model, tool: func(call snapshot.Call) snapshot.Result {
			ran[call.Name]++
			return snapshot.Result{Text: "Done."}
		}}
		if err := payBill(t.Context(), h, f); errors.Is(err, errCrash) {
			crashes++
		} else if err != nil {
			t.Fatalf("crashes at %v: %v", moments, err)
		}
	}
	settled := h.s.Phase() == snapshot.Settled && ran["pay"] == 1
	unknown := h.s.Run().Error.Kind == snapshot.ToolIndeterminate && ran["pay"] <= 1
	if !settled && !unknown || ran["read_bill"] == 0 {
		t.Fatalf("crashes at %v: the session is %v, after the calls %v", moments, h.s, ran)
	}
	records, err := f.read()
	if err == nil {
		err = checkRecords(records, h.s)
	}
	if err != nil {
		t.Fatalf("crashes at %v: %v", moments, err)
	}
	return fmt.Sprint(h.s.Phase(), " paid=", ran["pay"]), crashes
}

// checkRecords checks that both the facts and the signals lead to the live session.
func checkRecords(records []record, live snapshot.Snapshot) error {
	if s, err := load(records); err != nil || !s.Equal(live) {
		return errors.Join(err, fmt.Errorf("the session is %v, but loads as %v", live, s))
	}
	if s, err := replay(records); err != nil || !s.Equal(live) {
		return errors.Join(err, fmt.Errorf("the session is %v, but replays as %v", live, s))
	}
	return nil
}

func TestACrashAtEveryWriteNeverPaysTwice(t *testing.T) {
	endings := map[string]int{}
	for first := 1; ; first++ {
		ending, crashes := crashAt(t, first)
		if crashes == 0 {
			break
		}
		endings[ending]++
		for second := 1; ; second++ { // the host that recovers crashes too
			if _, crashes := crashAt(t, first, second); crashes < 2 {
				break
			}
		}
	}
	// A run faults only between the write of the payment's start and that of its result.
	if got := fmt.Sprint(endings); got != "map[faulted paid=0:1 faulted paid=1:2 settled paid=1:21]" {
		t.Errorf("the runs ended as %s", got)
	}
}

func TestAnInputThatWaitedStartsAfterACrash(t *testing.T) {
	var records []record
	write := func(r record) error { records = append(records, r); return nil }
	blocks := snapshot.ListOf(snapshot.Text("Hello"))
	err := (&host{write: write}).step(signal.Submit{At: now(), Run: "r1", Blocks: blocks},
		signal.Submit{At: now(), Run: "r2", Blocks: blocks}, signal.Abort{At: now(), Run: "r1"})
	h := &host{write: write}
	if err = errors.Join(err, h.resume(records)); err != nil || h.s.Run().ID != "r2" {
		t.Fatal(h.s, err)
	}
}

func TestAnySessionLoadsAndReplays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var records []record
		h := &host{write: func(r record) error { records = append(records, r); return nil }}
		var stored snapshot.Snapshot // as of the last write
		for _, sig := range pawltest.Signals(config).Draw(t, "signals") {
			before, written := h.s, len(records)
			if err := h.step(sig); err != nil && !errors.As(err, new(effect.Reject)) {
				t.Fatal(err)
			}
			_, effects := fsm.Step(before, sig)
			if err := pawltest.CheckStep(before, sig, h.s, effects); err != nil {
				t.Fatal(err)
			}
			if len(records) > written {
				stored = h.s
			}
		}
		if err := checkRecords(records, stored); err != nil {
			t.Fatal(err)
		}
	})
}
