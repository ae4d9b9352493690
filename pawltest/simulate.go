package pawltest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A Simulation drives the real reducer, the real machine that owns sessions and the
// real journal, in memory. Two processes and a follower meet all that [Signals]
// generates, and also sub-agents, mail, lost leases, commits that fail or only seem
// to, crashes, and clocks that jump both ways. It checks each step with
// [CheckStep], each thing that an owner does, each reopened session against the live
// one, and that each journal replays. The same Simulation always does the same.
type Simulation struct {
	// Seed determines the first session; the next has Seed+1, and so on.
	Seed uint64

	// Steps is how many things happen, rounded up to whole sessions of 200. Most
	// are one signal. The default is 10,000.
	Steps int

	// Agent, if set, takes the place of Configs and Hook. Inputs go to each of its agents,
	// under their own configs, hooks, sub-agents and transfers. Its models, tools and store
	// are not used. A resolver and hooks see its namespace.
	Agent *pawl.Agent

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
		moves := movesOf(seed)
		err := sim.play(ctx, seed, moves).err
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return sim.report(context.WithoutCancel(ctx), seed, moves)
		}
	}
	return nil
}

func movesOf(seed uint64) []uint64 {
	moves, d := make([]uint64, sessionSteps), newDice(seed)
	for i := range moves {
		moves[i] = d.Uint64()
	}
	return moves
}

// report shrinks a failing session by leaving out ever shorter runs of moves.
func (sim Simulation) report(ctx context.Context, seed uint64, moves []uint64) error {
	failed := sim.play(ctx, seed, moves)
	if failed.err == nil {
		return fmt.Errorf("pawltest: the simulation failed with Seed %d, but only once; Hook and Invariant must be deterministic", seed)
	}
	for shrunk := true; shrunk; {
		shrunk = false
		for size := len(moves); size > 0; size = min(size/2, len(moves)) {
			for end := len(moves); end >= size; end = min(end-max(size/4, 1), len(moves)) {
				fewer := slices.Delete(slices.Clone(moves), end-size, end)
				if c := sim.play(ctx, seed, fewer); c.err != nil {
					moves, failed, shrunk = fewer, c, true
				}
			}
		}
	}
	var b strings.Builder
	for _, e := range failed.trace {
		line := e.note
		if e.sig != nil {
			data, _ := signal.Marshal(e.sig)
			line = strings.ReplaceAll(clip.Middle(string(data), 1000), "\n", " ") + "\n\t\t" + e.after.String()
		}
		b.WriteString("\n\t" + line)
	}
	return fmt.Errorf("pawltest: the simulation fails with Seed %d, shrunk to %d steps: %w%s", seed, len(moves), failed.err, b.String())
}
