package pawltest_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

var (
	steps = flag.Int("steps", 20_000, "how many steps TestSimulation takes")
	seed  = flag.Uint64("seed", 0, "the seed of its first session")
)

func TestSimulation(t *testing.T) {
	if err := (pawltest.Simulation{Seed: *seed, Steps: *steps}).Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

var errPaid = errors.New("it paid")

func neverPays(_ snapshot.Snapshot, _ signal.Signal, _ snapshot.Snapshot, effects []effect.Effect) error {
	for _, e := range effects {
		if run, ok := e.(effect.RunTool); ok && run.Tool.Name == "pay" {
			return errPaid
		}
	}
	return nil
}

func TestAFailureShrinksAndRepeats(t *testing.T) {
	err := pawltest.Simulation{Seed: 7, Invariant: neverPays}.Run(t.Context())
	if !errors.Is(err, errPaid) {
		t.Fatalf("got %v, want %v", err, errPaid)
	}
	m := regexp.MustCompile(`Seed (\d+), shrunk to (\d+) steps`).FindStringSubmatch(err.Error())
	if n, _ := strconv.Atoi(m[2]); n > 15 || !strings.Contains(err.Error(), `{"type":"stream_end"`) {
		t.Errorf("the report is long, or has no signals: %v", err)
	}
	seed, _ := strconv.ParseUint(m[1], 10, 64)
	if again := (pawltest.Simulation{Seed: seed, Steps: 1, Invariant: neverPays}).Run(t.Context()); fmt.Sprint(again) != err.Error() {
		t.Errorf("the seed gives another failure:\n%v\n%v", err, again)
	}
}

func TestAPanicInAHookIsAFailure(t *testing.T) {
	err := pawltest.Simulation{Hook: func(effect.Check) signal.Checked { panic("oops") }}.Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "panic: oops") {
		t.Errorf("got %v", err)
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := (pawltest.Simulation{Steps: 1 << 30}).Run(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
