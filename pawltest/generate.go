package pawltest

import (
	"slices"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Configs generates valid configs, with tools of every class and with limits
// and windows small enough for short runs to reach.
func Configs() *rapid.Generator[snapshot.Config] {
	return rapid.Map(rapid.Uint64(), func(seed uint64) snapshot.Config { return newDice(seed).config() })
}

// Signals generates what could happen to a new session: a model that sometimes
// fails, tools that finish in any order, people who decide, steer and abort,
// clock jumps, crashes and late answers. Each submit has one of the given
// configs, or one like those of [Configs] if there are none.
func Signals(configs ...snapshot.Config) *rapid.Generator[[]signal.Signal] {
	return rapid.Custom(func(t *rapid.T) []signal.Signal { return play(t, configs, false).signals })
}

// ArbitrarySignals is like [Signals], but mixes in nonsense: any value in any
// field, pointers to signals, and nil.
func ArbitrarySignals() *rapid.Generator[[]signal.Signal] {
	return rapid.Custom(func(t *rapid.T) []signal.Signal { return play(t, nil, true).signals })
}

// Snapshots generates the states that [Signals] lead to.
func Snapshots(configs ...snapshot.Config) *rapid.Generator[snapshot.Snapshot] {
	return rapid.Custom(func(t *rapid.T) snapshot.Snapshot { return play(t, configs, false).last })
}

// Requests generates the model requests that [Signals] lead to, for testing a
// driver. Their turns have every type of block, the marks of aborts and
// compactions, and arguments and text that are not valid JSON or UTF-8.
func Requests(configs ...snapshot.Config) *rapid.Generator[snapshot.Request] {
	return rapid.Custom(func(t *rapid.T) snapshot.Request {
		request := play(t, configs, false).request
		if request.Turns.Len() == 0 {
			t.Skip("the model was never called")
		}
		return request
	})
}

type played struct {
	signals []signal.Signal
	last    snapshot.Snapshot
	request snapshot.Request // the longest
}

// Rapid keeps slices short, so nesting them gives sessions of some length that
// still shrink a move at a time.
var moveSeeds = rapid.SliceOfN(rapid.SliceOfN(rapid.SliceOfN(rapid.Uint64(), 1, 12), 1, 12), 1, 12)

func play(t *rapid.T, configs []snapshot.Config, arbitrary bool) (p played) {
	w := newWorld(rapid.Uint64().Draw(t, "seed"), configs)
	w.arbitrary = arbitrary
	for _, move := range slices.Concat(slices.Concat(moveSeeds.Draw(t, "moves")...)...) {
		// Rapid repeats small numbers, which must not repeat a move for ever.
		sig := w.next(move ^ uint64(w.now)<<32)
		next, effects := fsm.Step(w.s, sig)
		w.observe(next, effects)
		p.signals, p.last = append(p.signals, sig), next
		for _, e := range only[effect.InvokeModel](effects) {
			if e.Request.Turns.Len() >= p.request.Turns.Len() {
				p.request = e.Request
			}
		}
	}
	return p
}
