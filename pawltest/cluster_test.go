package pawltest

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

var (
	inputs = flag.Int("inputs", 100_000, "how many inputs TestOwnersMeetEverything gives the owner machines")
	from   = flag.Uint64("from", 1<<32, "the seed of its first session")
)

// The checks say little unless the simulation gets everywhere.
func TestOwnersMeetEverything(t *testing.T) {
	missing := []string{
		"crashes", "before it hears", "has lost the lease", "is told that it failed", "fails to commit", "has its clock set to -", "has its clock set to 1h",
		"begins to close", "no more time", "is told to stop", "mail", "sub-agent", "nested twice", "child_ended", "nested decision", "nested expiry",
		"no place for a detached call", "not the agent of a detached call", "between two steps", "begin_step", "end_step", "complete",
		"detached work beside a run", "detached work with no run", "recovery of a detached call", "outcome delivered", "outcome dropped",
		"sub-agent of a step", "step in a child", "step cut short", "scheduled input due", "invoked tool",
		"finds a place after a wait", "no place after a wait",
	}
	reach := func(what string) {
		missing = slices.DeleteFunc(missing, func(m string) bool { return strings.Contains(what, m) })
	}
	given, signals, sessions := 0, 0, 0
	for seed := *from; given < *inputs; seed++ {
		c := Simulation{}.play(t.Context(), seed, movesOf(seed))
		if c.err != nil {
			t.Fatal(Simulation{}.report(t.Context(), seed, movesOf(seed)))
		}
		given, sessions = given+c.inputs, sessions+1
		if len(c.sessions[0].mail) > 0 {
			reach("mail")
		}
		for _, e := range c.trace {
			if signals += count(e.sig != nil); len(missing) == 0 {
				continue
			}
			reach(e.note + signal.Name(e.sig))
			for _, what := range reachedBy(&e) {
				reach(what)
			}
			nesting := e.after.Session().Parent.Nesting
			reach([]string{"", "sub-agent", "nested twice"}[nesting])
			if decide, ok := e.sig.(signal.Decide); ok && nesting > 0 {
				reach([]string{"nested decision", "nested expiry"}[count(decide.Choice == signal.Expire)])
			}
		}
	}
	t.Logf("%d inputs to owners, %d signals stepped, %d moves", given, signals, sessions*sessionSteps)
	if len(missing) > 0 {
		t.Errorf("never reached: %q", missing)
	}
}

// reachedBy names what an owner's step has done with the work that is not a run's own.
func reachedBy(e *entry) (reached []string) {
	note := func(ok bool, what string) {
		if ok {
			reached = append(reached, what)
		}
	}
	started, _ := e.sig.(signal.ToolStarted)
	call, _ := e.after.Call(started.Ticket)
	recovery, _ := e.sig.(signal.Recover)
	note(call.Detached && hasWork(e.after, signal.OnlyRun), "detached work beside a run")
	note(call.Detached && !e.after.Phase().Active(), "detached work with no run")
	note(call.ID != "" && e.after.Input().Invoke != "", "invoked tool")
	note(recovery.Only != "" && recovery.Only != signal.OnlyRun, "recovery of a detached call")
	for _, persist := range only[effect.Persist](e.effects) {
		for x := range persist.Facts.Detached.All() {
			note(true, "outcome "+string(x.Delivery))
		}
		for step := range persist.Facts.Steps.All() {
			note(step.Call.Child.Reported != 0, "sub-agent of a step")
			note(e.after.Session().Parent.Session != "", "step in a child")
			note(is[signal.Recover](e.sig) && runsCode(&step), "step cut short")
		}
		for input := range persist.Facts.Inputs.All() {
			note(is[signal.Tick](e.sig) && input.State == snapshot.InputWaiting && input.NotBefore != 0, "scheduled input due")
		}
	}
	return reached
}
