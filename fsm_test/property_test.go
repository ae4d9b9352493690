package fsmtest

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// The properties are seeded and quick. With -rapid.seed=0 they are random.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "30")); err != nil {
		panic(err)
	}
	m.Run()
}

// A step is one application of Step.
type step struct {
	before  snapshot.Snapshot
	sig     signal.Signal
	after   snapshot.Snapshot
	effects []effect.Effect
}

func fold(s snapshot.Snapshot, signals []signal.Signal) []step {
	steps := make([]step, len(signals))
	for i, sig := range signals {
		next, effects := fsm.Step(s, sig)
		steps[i], s = step{s, sig, next, effects}, next
	}
	return steps
}

// forAll checks a property of plausible sessions, and of arbitrary ones.
func forAll(t *testing.T, property func(*rapid.T, []step)) {
	t.Run("plausible", func(t *testing.T) { forPlausible(t, property) })
	t.Run("arbitrary", func(t *testing.T) { check(t, pawltest.ArbitrarySignals(), property) })
}

func forPlausible(t *testing.T, property func(*rapid.T, []step)) {
	check(t, pawltest.Signals(), property)
}

func check(t *testing.T, signals *rapid.Generator[[]signal.Signal], property func(*rapid.T, []step)) {
	rapid.Check(t, func(t *rapid.T) { property(t, sessions(signals).Draw(t, "session")) })
}

func sessions(signals *rapid.Generator[[]signal.Signal]) *rapid.Generator[session] {
	return rapid.Map(signals, func(signals []signal.Signal) session { return fold(snapshot.Snapshot{}, signals) })
}

// A session prints as its signals, one to a line.
type session []step

func (s session) GoString() string {
	var b bytes.Buffer
	for _, st := range s {
		data, _ := signal.Marshal(st.sig)
		fmt.Fprintf(&b, "\n%.900s\n\t%s", data, st.after)
	}
	return b.String()
}

func anyOf(t *rapid.T, steps []step) step {
	return steps[len(steps)-1-rapid.IntRange(0, len(steps)-1).Draw(t, "back")]
}

// encode returns a copy of v that shares no memory with it.
func encode(t rapid.TB, v any) string {
	data, err := codec.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func same(t rapid.TB, what string, want, got snapshot.Snapshot) {
	t.Helper()
	if !got.Equal(want) {
		t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(encode(t, want), encode(t, got)))
	}
}

func sameStep(t rapid.TB, what string, want step, after snapshot.Snapshot, effects []effect.Effect) {
	t.Helper()
	same(t, what, want.after, after)
	if diff := cmp.Diff(encode(t, want.effects), encode(t, effects)); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// The checker covers the table of phases, tickets, one result for each call,
// approvals, the ends of inputs, limits and compaction. A panic fails it too.
func TestInvariants(t *testing.T) {
	for name, signals := range map[string]*rapid.Generator[[]signal.Signal]{"plausible": pawltest.Signals(), "arbitrary": pawltest.ArbitrarySignals()} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			for range 10 { // the other properties cost more, so this one can see more
				for i, st := range sessions(signals).Draw(t, "session") {
					if err := pawltest.CheckStep(st.before, st.sig, st.after, st.effects); err != nil {
						t.Fatalf("step %d: %v", i, err)
					}
				}
			}
		}))
	}
}

func TestSameInputSameOutput(t *testing.T) {
	forAll(t, func(t *rapid.T, steps []step) {
		var s snapshot.Snapshot
		var effects []effect.Effect
		probe := rapid.IntRange(0, 15).Draw(t, "probe")
		for i, st := range steps {
			if s, effects = fsm.Step(s, st.sig); i%16 == probe || i == len(steps)-1 {
				sameStep(t, "a second fold differs", st, s, effects)
			}
		}
	})
}

func TestNoSnapshotEverChanges(t *testing.T) {
	forAll(t, func(t *rapid.T, steps []step) {
		// A fresh fold, so that each value is copied before later steps exist.
		var s snapshot.Snapshot
		var kept []step
		var copies []string
		probe := rapid.IntRange(0, 15).Draw(t, "probe")
		for i, st := range steps {
			next, effects := fsm.Step(s, st.sig)
			if i%16 == probe {
				kept, copies = append(kept, step{s, st.sig, next, effects}), append(copies, encode(t, next)+encode(t, effects))
			}
			s = next
		}
		for i, st := range kept {
			var wg sync.WaitGroup
			for _, other := range steps[i*16 : min(i*16+20, len(steps))] {
				wg.Go(func() {
					fsm.Step(st.before, other.sig)
					fsm.Step(st.after, other.sig)
					_, ticket := st.before.Receiving()
					fsm.Step(st.before, text(ticket, "another ending"))
				})
			}
			wg.Wait()
		}
		for i, st := range kept {
			if diff := cmp.Diff(copies[i], encode(t, st.after)+encode(t, st.effects)); diff != "" {
				t.Fatalf("a snapshot or effect changed after it was returned:\n%s", diff)
			}
		}
	})
}

func text(ticket snapshot.Ticket, text string) signal.Emission {
	return signal.Emission{Ticket: ticket, Delta: snapshot.Delta{Block: snapshot.Text(text)}}
}

func TestLateAndRepeatedAnswersChangeNothing(t *testing.T) {
	forPlausible(t, func(t *rapid.T, steps []step) {
		last := steps[len(steps)-1].after
		for _, st := range steps {
			switch st.sig.(type) {
			case signal.StreamEnd, signal.Fault, signal.ToolStarted, signal.ToolSettled, signal.Compacted, signal.Checked, signal.EndStep:
				again, _ := fsm.Step(st.after, st.sig)
				same(t, "a repeated answer", st.after, again)
				again, _ = fsm.Step(last, st.sig)
				same(t, "a late answer", last, again)
			}
		}
	})
}

func TestAnyStateTakesASmallSubmit(t *testing.T) {
	forAll(t, func(t *rapid.T, steps []step) {
		config := snapshot.Config{Model: snapshot.Model{ContextWindow: rapid.SampledFrom([]int64{0, 2000}).Draw(t, "window")}}
		config.Compaction.Enabled = true
		smallSubmit(t, anyOf(t, steps).after, config)
	})
}

// smallSubmit checks the first invariant, and returns the request.
func smallSubmit(t rapid.TB, s snapshot.Snapshot, config snapshot.Config) snapshot.Request {
	t.Helper()
	var sig signal.Signal = signal.Submit{Run: "small", Blocks: snapshot.ListOf(snapshot.Text("Hi")), Busy: snapshot.BusyInterrupt, Config: config}
	for range 3 {
		var effects []effect.Effect
		s, effects = fsm.Step(s, sig)
		sig = signal.Tick{}
		for _, e := range effects {
			switch e := e.(type) {
			case effect.Compact:
				sig = signal.Compacted{Ticket: e.Ticket, Summary: "Much happened."}
			case effect.InvokeModel:
				if err := pawltest.CheckRequest(e.Request); err != nil || e.Request.Turns.Last().Text() != "Hi" {
					t.Fatalf("the request ends in %q: %v", e.Request.Turns.Last().Text(), err)
				}
				return e.Request
			}
		}
	}
	t.Fatalf("no request was made: %s: %v", s, s.Err())
	return snapshot.Request{}
}

// runDry goes on with a session until nothing is left in it. Each run is aborted, each
// detached call that runs ends, and every timer goes off.
func runDry(t *rapid.T, steps []step) []step {
	for limit := len(steps) + 1000; len(steps) < limit; {
		var sig signal.Signal
		switch s := steps[len(steps)-1].after; {
		case s.Phase().Active():
			sig = signal.Abort{Run: s.Run().ID}
		case len(s.Tickets()) > 0:
			sig = signal.ToolSettled{Ticket: s.Tickets()[0]}
		case s.Session().WakeAt != 0:
			sig = signal.Tick{At: s.Session().WakeAt}
		default:
			return steps
		}
		steps = append(steps, fold(steps[len(steps)-1].after, []signal.Signal{sig})...)
	}
	t.Fatalf("the session never runs dry: %s", steps[len(steps)-1].after)
	return nil
}

func TestEveryAcceptedInputEndsOnce(t *testing.T) {
	forPlausible(t, func(t *rapid.T, steps []step) {
		want, got := map[string]int{}, map[string]int{}
		for _, st := range runDry(t, steps) {
			for _, e := range st.effects {
				switch e := e.(type) {
				case effect.Persist:
					for input := range e.Facts.Inputs.All() {
						want[input.Run] = 1
					}
				case effect.Settled:
					got[e.Run.ID]++
				case effect.Faulted:
					got[e.Run.ID]++
				case effect.InputEnded:
					got[e.Run]++
				}
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("endings by run (-want +got):\n%s", diff)
		}
	})
}

func TestFoldingDoesNotDependOnChunking(t *testing.T) {
	forAll(t, func(t *rapid.T, steps []step) {
		size := rapid.IntRange(1, 300).Draw(t, "size")
		var s snapshot.Snapshot
		for _, st := range steps {
			sig, ok := st.sig.(signal.Emission)
			if !ok {
				s, _ = fsm.Step(s, st.sig)
				continue
			}
			for rest, first := sig.Delta.Block.Text, true; first || rest != ""; first = false {
				n := min(size, len(rest))
				sig.Delta.Block.Text, rest = rest[:n], rest[n:]
				s, _ = fsm.Step(s, sig)
				sig.Delta.Block = snapshot.Block{Type: sig.Delta.Block.Type}
			}
			if !s.Reply().Equal(st.after.Reply()) || s.Reply().Offset() != st.after.Reply().Offset() {
				t.Fatalf("in pieces of %d bytes the reply is %+v, not %+v", size, s.Reply().Blocks(), st.after.Reply().Blocks())
			}
		}
		same(t, "smaller deltas", steps[len(steps)-1].after, s)
	})
}

func TestJSONRoundTrips(t *testing.T) {
	forAll(t, func(t *rapid.T, steps []step) {
		for range 6 {
			st := anyOf(t, steps)
			var s snapshot.Snapshot
			if err := s.UnmarshalJSON([]byte(encode(t, st.before))); err != nil {
				t.Fatal(err)
			}
			same(t, "a decoded snapshot", st.before, s)

			data, err := signal.Marshal(st.sig)
			if err != nil {
				continue // nil is not a signal
			}
			sig, err := signal.Unmarshal(data)
			if err != nil {
				t.Fatal(err)
			}
			after, effects := fsm.Step(s, sig)
			sameStep(t, "a decoded signal on a decoded snapshot", st, after, effects)

			for _, e := range effects {
				data, _ := effect.Marshal(e)
				back, err := effect.Unmarshal(data)
				if diff := cmp.Diff(e, back); err != nil || diff != "" {
					t.Fatalf("a decoded effect: %v\n%s", err, diff)
				}
			}
		}
	})
}
