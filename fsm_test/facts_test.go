package fsmtest

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func TestFactsAreTheWholeChange(t *testing.T) {
	forAll(t, func(t *rapid.T, steps []step) {
		for _, st := range steps {
			if persist, ok := first[effect.Persist](st.effects); ok {
				same(t, "the facts applied to the snapshot before", st.after, st.before.Apply(persist.Facts))
			}
		}
	})
}

func first[E effect.Effect](effects []effect.Effect) (found E, ok bool) {
	for _, e := range effects {
		if found, ok = e.(E); ok {
			break
		}
	}
	return found, ok
}

func TestReopenedEqualsLive(t *testing.T) {
	forPlausible(t, func(t *rapid.T, steps []step) {
		var latest records
		probe := rapid.IntRange(0, 3).Draw(t, "probe")
		for i, st := range steps {
			if persist, ok := first[effect.Persist](st.effects); ok {
				latest.put(persist.Facts)
			}
			if i%4 == probe {
				s := snapshot.Snapshot{}.Apply(latest.facts())
				for _, delta := range st.after.Reply().Since(0) {
					s = s.Fold(delta)
				}
				same(t, "the reopened snapshot", st.after, s)
			}
		}
	})
}

// records is the least that a store can be: the latest record with each id.
type records struct {
	session     snapshot.Session
	runs        []snapshot.Run
	inputs      []snapshot.Input
	turns       []snapshot.Turn
	calls       []snapshot.Call
	checkpoints []snapshot.Checkpoint
	detached    []snapshot.Detached
	steps       []snapshot.CallStep
}

func (r *records) put(f snapshot.Facts) {
	if f.Session.Version != 0 {
		r.session = f.Session
	}
	r.runs = replace(r.runs, f.Runs, func(r *snapshot.Run) string { return r.ID })
	r.inputs = replace(r.inputs, f.Inputs, func(in *snapshot.Input) string { return in.Run })
	r.turns = replace(r.turns, f.Turns, func(t *snapshot.Turn) string { return t.ID })
	r.calls = replace(r.calls, f.Calls, func(c *snapshot.Call) string { return c.ID })
	r.checkpoints = replace(r.checkpoints, f.Checkpoints, func(c *snapshot.Checkpoint) string { return c.ID })
	r.detached = replace(r.detached, f.Detached, func(x *snapshot.Detached) string { return x.Call.ID })
	r.steps = replace(r.steps, f.Steps, func(s *snapshot.CallStep) string { return s.Call.ID })
}

func replace[T any](all []T, changed snapshot.List[T], id func(*T) string) []T {
	for record := range changed.All() {
		i := 0
		for i < len(all) && id(&all[i]) != id(&record) {
			i++
		}
		all = slices.Replace(all, i, min(i+1, len(all)), record)
	}
	return all
}

func (r *records) facts() snapshot.Facts {
	var branch []snapshot.Turn
	head := r.session.Head
	for _, turn := range slices.Backward(r.turns) {
		if turn.ID == head {
			branch, head = append(branch, turn), turn.Parent
		}
	}
	slices.Reverse(branch)
	return snapshot.Facts{
		Session: r.session, Runs: snapshot.ListOf(r.runs...), Inputs: snapshot.ListOf(r.inputs...), Turns: snapshot.ListOf(branch...),
		Calls: snapshot.ListOf(r.calls...), Checkpoints: snapshot.ListOf(r.checkpoints...),
		Detached: snapshot.ListOf(r.detached...), Steps: snapshot.ListOf(r.steps...),
	}
}

func TestStoredTurnsKeepTheirIDs(t *testing.T) {
	forPlausible(t, func(t *rapid.T, steps []step) {
		var latest records
		var s snapshot.Snapshot
		for _, st := range steps {
			if persist, ok := first[effect.Persist](st.effects); ok {
				latest.put(persist.Facts)
			}
			if !st.after.Phase().Active() {
				s = st.after
			}
			if sig, ok := st.sig.(signal.Rebase); ok && sig.Turns.Len() > 0 && sig.Turns.At(0).ID != "" {
				reject, refused := first[effect.Reject](st.effects)
				if want := sig.Turns.At(sig.Turns.Len() - 1).ID; reject.Code == effect.Invalid || !refused && st.after.Session().Head != want {
					t.Fatalf("a return to an earlier branch did not end at its head: %v", reject)
				}
			}
		}
		latest.session = s.Session()
		fork, effects := fsm.Step(snapshot.Snapshot{}, signal.Rebase{Turns: latest.facts().Turns, Checkpoint: s.Checkpoint()})
		if fork.Session().Head != s.Session().Head || !fork.Context().Equal(s.Context()) {
			t.Fatalf("a fork differs: %.200v\n%s", effects[0], cmp.Diff(encode(t, s.Context()), encode(t, fork.Context())))
		}
	})
}
