package pawltest

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/pawl/pawl/signal"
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
