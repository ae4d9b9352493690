package fsm_test

import (
	"strings"
	"testing"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func TestATraceThatIsTooLongFailsNothing(t *testing.T) {
	for length, kept := range map[int]int{1024: 1024, 1025: 0} {
		s, _ := fsm.Step(snapshot.Snapshot{}, signal.Submit{
			Run: "r1", Blocks: snapshot.ListOf(snapshot.Text("Hi.")), Trace: strings.Repeat("t", length),
			Config: snapshot.Config{Model: snapshot.Model{Name: "m"}},
		})
		if got := len(s.Input().Trace); s.Phase() != snapshot.Invoking || got != kept {
			t.Errorf("with a trace of %d bytes the run is %s, and keeps %d", length, s.Phase(), got)
		}
	}
}
