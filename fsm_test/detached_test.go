package fsmtest

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// forWorkflows checks a property of sessions in which most calls are detached or have steps.
func forWorkflows(t *testing.T, property func(*rapid.T, []step)) {
	rapid.Check(t, func(t *rapid.T) {
		config := pawltest.Configs().Draw(t, "config")
		config.Transfers, config.Then, config.Limits = snapshot.List[snapshot.Transfer]{}, "", snapshot.Limits{}
		config.Detach, config.Tools = snapshot.ListOf("pay", "order"), snapshot.ListOf(
			snapshot.Tool{Name: "pay", Class: snapshot.ClassAct},
			snapshot.Tool{Name: "order", Steps: true, Idempotent: true}, snapshot.Tool{Name: "book", Steps: true, Idempotent: true},
		)
		for range 3 {
			steps := sessions(pawltest.Signals(config)).Draw(t, "session")
			for i, st := range steps {
				if err := pawltest.CheckStep(st.before, st.sig, st.after, st.effects); err != nil {
					t.Fatalf("step %d: %v", i, err)
				}
			}
			property(t, steps)
		}
	})
}

// CheckStep sees one step at a time. This counts over whole sessions, by what a
// subscriber and the model are told.
func TestEveryDetachedCallEndsOnceAndIsToldOnce(t *testing.T) {
	type tally struct{ Ended, ToldOrDropped int }
	forWorkflows(t, func(t *rapid.T, steps []step) {
		want, got := map[string]tally{}, map[string]tally{}
		add := func(id string, ended, told int) {
			got[id] = tally{got[id].Ended + ended, got[id].ToldOrDropped + told}
		}
		for _, st := range runDry(t, steps) {
			for _, e := range st.effects {
				if finished, ok := e.(effect.ToolFinished); ok && finished.Call.Detached {
					want[finished.Call.ID] = tally{1, 1}
				}
				if changed, ok := e.(effect.CallChanged); ok && changed.Call.Stage == snapshot.StageDone && want[changed.Call.ID].Ended == 1 {
					add(changed.Call.ID, 1, 0)
				}
			}
			persist, _ := first[effect.Persist](st.effects)
			_, rebased := st.sig.(signal.Rebase) // which may bring turns back
			for turn := range persist.Facts.Turns.All() {
				if !rebased && turn.Role == snapshot.RoleUser && turn.Blocks.At(0).Outcome != "" {
					add(turn.Blocks.At(0).ID, 0, 1)
				}
			}
			for x := range persist.Facts.Detached.All() {
				if was, _ := st.before.DetachedCall(x.Call.ID); x.Delivery == snapshot.Dropped && was.Delivery == "" {
					add(x.Call.ID, 0, 1)
				}
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("by call (-want +got):\n%s", diff)
		}
	})
}

func TestAStepBeginsAgainOnlyIfItMay(t *testing.T) {
	forWorkflows(t, func(t *rapid.T, steps []step) {
		spare := map[string]int{} // beginnings, less the reruns that a person chose
		for _, st := range steps {
			persist, _ := first[effect.Persist](st.effects)
			for step := range persist.Facts.Steps.All() {
				switch sig := st.sig.(type) {
				case signal.Decide:
					if sig.Choice == signal.Rerun && sig.Call == step.Call.ID {
						spare[sig.Call]--
					}
				case signal.BeginStep:
					if spare[step.Call.ID]++; spare[step.Call.ID] > 1 && !step.Idempotent {
						t.Fatalf("step %s began again unasked", step.Call.ID)
					}
				}
			}
		}
	})
}

// At every point of a session, a token is good for one result of its own step.
func TestACompletionCountsOnceWheneverItComes(t *testing.T) {
	forWorkflows(t, func(t *rapid.T, steps []step) {
		refused := func(what string, s snapshot.Snapshot, sig signal.Complete, codes ...effect.Code) {
			next, effects := fsm.Step(s, sig)
			if reject, _ := first[effect.Reject](effects); next != s || !slices.Contains(codes, reject.Code) {
				t.Fatalf("%s of %s got %v, in %s", what, sig.Step, reject, s)
			}
		}
		for _, st := range steps {
			for step := range st.after.Steps() {
				refused("a guess", st.after, signal.Complete{Step: step.Call.ID, Token: "guessed", Text: "1"}, effect.Unknown)
				refused("no token", st.after, signal.Complete{Step: step.Call.ID, Text: "1"}, effect.Unknown)
				for token := range step.Tokens.All() {
					sig, hold := signal.Complete{Step: step.Call.ID, Token: token, Text: "1"}, &step.Call.Hold
					if step.Call.Stage == snapshot.StageDone || hold.State == snapshot.HoldPending && fsm.Expired(*hold, st.after.Session().Now) {
						refused("a late completion", st.after, sig, effect.Decided, effect.Expired)
						continue
					}
					done, effects := fsm.Step(st.after, sig)
					if now, _ := done.Step(sig.Step); now.Call.Result.Text != "1" {
						t.Fatalf("a completion of %s got %v, in %s", sig.Step, effects, st.after)
					}
					if err := pawltest.CheckStep(st.after, sig, done, effects); err != nil {
						t.Fatal(err)
					}
					refused("the same completion", done, sig, effect.Duplicate)
					sig.Text = "2"
					refused("another completion", done, sig, effect.Decided)
				}
			}
		}
	})
}
