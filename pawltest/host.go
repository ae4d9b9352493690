package pawltest

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// A host is the simulated process that owns a session. Like the driver, it
// holds effects back until the facts before them are stored.
type host struct {
	sim     Simulation
	world   *world
	journal journal.Journal
	stored  snapshot.Snapshot // as of the last commit that reached the store
	trace   []entry

	// All of this is lost in a crash.
	lease  store.Lease
	writer *journal.Writer
	live   snapshot.Snapshot
	held   []entry
	dead   bool
}

// An entry is a step, or a note of what befell the host.
type entry struct {
	sig     signal.Signal
	after   snapshot.Snapshot
	effects []effect.Effect
	note    string
}

// session plays one session, and returns what happened in it.
func (sim Simulation) session(ctx context.Context, seed uint64, moves []uint64) (trace []entry, err error) {
	h := &host{sim: sim, world: newWorld(seed, sim.Configs), journal: journal.Journal{Backend: inmem.New(), Ref: store.Ref{Name: sessionID}}}
	h.world.hook = sim.Hook
	defer h.journal.Backend.Close()
	defer func() {
		if trace = h.trace; err == nil {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v", p)
			}
		}
	}()
	if err := h.open(ctx); err != nil {
		return nil, err
	}
	for _, move := range moves {
		if err := h.move(ctx, move); err != nil {
			return nil, err
		}
	}
	if err := h.open(ctx); err != nil {
		return nil, err
	}
	return nil, h.replay(ctx)
}

func (h *host) move(ctx context.Context, move uint64) error {
	w := h.world
	var sig signal.Signal
	if h.dead {
		w.begin(move)
		sig = w.crash()
	} else {
		sig = w.next(move)
	}
	if is[signal.Recover](sig) {
		if err := h.open(ctx); err != nil {
			return err
		}
	}

	before := h.live
	h.trace = append(h.trace, entry{sig: sig, after: before}) // in case Step panics
	after, effects := fsm.Step(before, sig)
	h.trace[len(h.trace)-1].after = after
	if err := CheckStep(before, sig, after, effects); err != nil {
		return err
	}
	if h.sim.Invariant != nil {
		if err := h.sim.Invariant(before, sig, after, effects); err != nil {
			return err
		}
	}
	h.writer.Record(before, sig, after, effects)
	h.live, h.held = after, append(h.held, entry{after: after, effects: effects})

	// Barriers are sometimes batched, and a partial reply is sometimes saved.
	if pending := h.writer.Pending(); pending && w.chance(85) || !pending && w.chance(20) {
		return h.commit(ctx)
	}
	if !h.writer.Pending() {
		h.release()
	}
	return nil
}

func (h *host) commit(ctx context.Context) error {
	commit, tries := h.writer.Take(h.live), 1
	switch n := h.world.IntN(100); {
	case commit == nil:
		h.release()
		return nil
	case n < 1:
		h.die("the commit fails, and the owner stops")
		return nil
	case n < 2:
		h.die("the commit is stored, and the owner dies before it acts")
	case n < 5:
		h.trace, tries = append(h.trace, entry{note: "the commit is stored, but seems to fail and is tried again"}), 2
	}
	for range tries {
		if err := h.journal.Backend.Append(ctx, commit.Request(h.lease)); err != nil {
			return err
		}
	}
	// A dead owner's effects become work that the crash loses.
	h.stored = h.live
	h.release()
	return nil
}

func (h *host) die(how string) { h.dead, h.trace = true, append(h.trace, entry{note: how}) }

func (h *host) release() {
	for _, e := range h.held {
		h.world.observe(e.after, e.effects)
	}
	h.held = nil
}

// open starts a new process, which takes the session over from the store.
func (h *host) open(ctx context.Context) error {
	backend := h.journal.Backend
	lease, err := backend.Acquire(ctx, store.AcquireRequest{Ref: h.journal.Ref, Steal: true})
	if err != nil {
		return err
	}
	if h.writer != nil {
		if commit := h.writer.Take(h.live); commit != nil && !errors.Is(backend.Append(ctx, commit.Request(h.lease)), store.ErrFenced) {
			return errors.New("store: a stale owner was not fenced")
		}
	}
	state, err := h.journal.Open(ctx)
	if err != nil {
		return err
	}
	if !state.Snapshot.Equal(h.stored) {
		return fmt.Errorf("store: the reopened session (%s) is not the one that was committed (%s)", state.Snapshot, h.stored)
	}
	h.lease, h.writer, h.live, h.held, h.dead = lease, journal.NewWriter(state, fsm.Rules), state.Snapshot, nil, false
	h.world.s = h.live
	return nil
}

// replay steps the stored signals, which must give the stored digests and state.
func (h *host) replay(ctx context.Context) error {
	var s snapshot.Snapshot
	digest, decoder := "", h.journal.Decoder()
	for commit, err := range h.journal.Commits(ctx, 0) {
		if err != nil {
			return err
		}
		body, err := decoder.Body(ctx, commit)
		if err != nil {
			return err
		}
		for _, step := range body.Steps {
			var effects []effect.Effect
			s, effects = fsm.Step(s, step.Signal)
			digest = journal.Digest(digest, effects)
		}
		if digest != body.Digest {
			return fmt.Errorf("replay: commit %d diverges, at %s", commit.Seq, s)
		}
	}
	if !s.Equal(h.stored) {
		return fmt.Errorf("replay: it ends in %s, not in %s", s, h.stored)
	}
	return nil
}
