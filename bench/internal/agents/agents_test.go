package agents

import (
	"testing"

	"github.com/pawl/pawl/bench/internal/trial"
)

var (
	runtimes = []Runtime{Pawl, Fantasy, FantasyParallel, Eino}
	works    = map[string]Work{"delta": Reply(10_000), "turn": Turns(50), "history": History(10_000), "fanout": Fanout(64)}
)

func TestAllDoTheSameWork(t *testing.T) {
	for _, r := range runtimes {
		for name, w := range works {
			if _, err := r.Timed(w).Sample(); err != nil {
				t.Errorf("%s, %s: %v", r.Name, name, err)
			}
		}
		if _, err := r.Parked(20).Sample(); err != nil {
			t.Errorf("%s, parked: %v", r.Name, err)
		}
	}
}

func TestSkippedWorkIsNoticed(t *testing.T) {
	for name, got := range map[string]seen{"no events": {}, "events without work": {text: 21 * len(piece), results: 1}} {
		idle := Runtime{name, func(*script) (agent, error) {
			return agent{run: func() (seen, error) { return got, nil }}, nil
		}}
		if _, err := idle.Timed(Turns(1)).Sample(); err == nil {
			t.Errorf("%s passed", name)
		}
	}
}

// BenchmarkWork is for profiling one runtime on one row.
func BenchmarkWork(b *testing.B) {
	for _, r := range runtimes {
		for name, w := range works {
			b.Run(r.Name+"/"+name, func(b *testing.B) { trial.Report(b, r.Timed(w)) })
		}
		b.Run(r.Name+"/parked", func(b *testing.B) { trial.Report(b, r.Parked(5000)) })
	}
}
