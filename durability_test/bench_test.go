package durabilitytest

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

const roundsPerRun = 20

// compare takes turns between two jobs, so that both meet the same machine. It
// reports the median time of each for one of so many units, and their ratio.
func compare(b *testing.B, units int, names [2]string, first, second func()) {
	var times [2][]time.Duration
	for b.Loop() {
		for i, job := range []func(){first, second} {
			start := time.Now()
			job()
			times[i] = append(times[i], time.Since(start))
		}
	}
	var medians [2]float64
	for i, name := range names {
		slices.Sort(times[i])
		medians[i] = times[i][len(times[i])/2].Seconds() * 1e6 / float64(units)
		b.ReportMetric(medians[i], "µs-"+name)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medians[1]/medians[0], "ratio")
}

// BenchmarkRound compares a round with one call to two bare writes of a commit's
// size, each with a sync. A run's first and last commits count as a round.
func BenchmarkRound(b *testing.B) {
	for _, kind := range teststore.Durable {
		b.Run(kind, func(b *testing.B) {
			agent, bare := looper(b, teststore.New(b, kind).Open(b), roundsPerRun-1), must(os.Create(filepath.Join(b.TempDir(), "bare")))
			defer bare.Close()
			text, session := make([]byte, 3000), agent.Session("chat")
			say(session, message)
			compare(b, roundsPerRun, [2]string{"bare", "round"}, func() {
				for range 2 * roundsPerRun {
					must(bare.Write(text))
					check(syncData(bare))
				}
			}, func() { say(session, message) })
		})
	}
}

// compacted makes a session of so many turns, all but a few in its summary.
func compacted(b *testing.B, backend store.Backend, length int) {
	agent := newAgent(b, backend, okay)
	session, turns := agent.Session("chat"), make([]snapshot.Turn, length)
	for i := range turns {
		turns[i] = snapshot.Turn{Role: [...]snapshot.Role{snapshot.RoleUser, snapshot.RoleAssistant}[i%2], Blocks: snapshot.ListOf(snapshot.Text(message))}
	}
	check(session.Seed(b.Context(), turns...))
	finish(session.Compact(b.Context()))
	for range 5 {
		say(session, message)
	}
	check(agent.Close(b.Context()))
}

// BenchmarkGrowth compares compacted sessions of 10,000 and 100,000 turns. To
// open one is to connect to its store, read its snapshot and disconnect.
func BenchmarkGrowth(b *testing.B) {
	for _, kind := range teststore.Kinds {
		b.Run(kind, func(b *testing.B) {
			var open, round [2]func()
			for i, length := range []int{10_000, 100_000} {
				s := teststore.New(b, kind)
				backend := s.Open(b)
				compacted(b, backend, length)
				open[i] = func() {
					cold := backend
					if kind != "inmem" {
						cold = must(teststore.Connect(b.Context(), s.Location))
						defer cold.Close()
					}
					if snap := must(pawl.New(nil, pawl.Store(cold)).Session("chat").Snapshot(b.Context())); snap.Session().Depth < length {
						b.Fatal("the session is too short")
					}
				}
				open[i]()
				session := looper(b, backend, roundsPerRun-1).Session("chat")
				round[i] = func() { say(session, message) }
			}
			sizes := [2]string{"10k", "100k"}
			b.Run("open", func(b *testing.B) { compare(b, 1, sizes, open[0], open[1]) })
			b.Run("round", func(b *testing.B) { compare(b, roundsPerRun, sizes, round[0], round[1]) })
		})
	}
}
