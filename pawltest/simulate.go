package pawltest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A Simulation drives the real reducer and the real journal, in memory, through
// all that [Signals] generates and through failed commits and crashes. It checks
// each step with [CheckStep], each reopened session against the live one, and
// that each journal replays. The same Simulation always does the same.
type Simulation struct {
	// Seed determines the first session; the next has Seed+1, and so on.
	Seed uint64

	// Steps is how many signals to step, rounded up to whole sessions of 200.
	// The default is 10,000.
	Steps int

	// Configs are those that submits choose from. With none, each session has
	// its own, like those of [Configs].
	Configs []snapshot.Config

	// Hook stands for the host's hooks: it answers each check that a config asks
	// for, and need not set the time or the ticket. The default answers at random.
	Hook func(effect.Check) signal.Checked

	// Invariant, if set, is one more check of each step.
	Invariant func(before snapshot.Snapshot, sig signal.Signal, after snapshot.Snapshot, effects []effect.Effect) error
}

const sessionSteps = 200

// Run runs the simulation until its first failure, or until ctx ends. The error
// of a failure has the seed that repeats it, and the shortest session that could
// be found to fail as well.
func (sim Simulation) Run(ctx context.Context) error {
	for seed, left := sim.Seed, positive(sim.Steps, 10_000); left > 0; seed, left = seed+1, left-sessionSteps {
		moves, d := make([]uint64, sessionSteps), newDice(seed)
		for i := range moves {
			moves[i] = d.Uint64()
		}
		_, err := sim.session(ctx, seed, moves)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return sim.report(context.WithoutCancel(ctx), seed, moves)
		}
	}
	return nil
}

// report shrinks a failing session by leaving out ever shorter runs of moves.
func (sim Simulation) report(ctx context.Context, seed uint64, moves []uint64) error {
	trace, failure := sim.session(ctx, seed, moves)
	if failure == nil {
		return fmt.Errorf("pawltest: the simulation failed with Seed %d, but only once; Hook and Invariant must be deterministic", seed)
	}
	for shrunk := true; shrunk; {
		shrunk = false
		for size := len(moves); size > 0; size = min(size/2, len(moves)) {
			for end := len(moves); end >= size; end = min(end-max(size/4, 1), len(moves)) {
				fewer := slices.Delete(slices.Clone(moves), end-size, end)
				if t, err := sim.session(ctx, seed, fewer); err != nil {
					moves, trace, failure, shrunk = fewer, t, err, true
				}
			}
		}
	}
	var b strings.Builder
	for _, e := range trace {
		line := e.note
		if e.sig != nil {
			data, _ := signal.Marshal(e.sig)
			line = strings.ReplaceAll(clip.Middle(string(data), 1000), "\n", " ") + "\n\t\t" + e.after.String()
		}
		b.WriteString("\n\t" + line)
	}
	return fmt.Errorf("pawltest: the simulation fails with Seed %d, shrunk to %d steps: %w%s", seed, len(moves), failure, b.String())
}
