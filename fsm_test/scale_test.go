package fsmtest

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

var reader = snapshot.Config{Tools: snapshot.ListOf(snapshot.Tool{Name: "read"}), Limits: snapshot.Limits{Steps: 1 << 30}}

func windowed(window int64) snapshot.Config {
	config := reader
	config.Model.ContextWindow, config.Compaction.Enabled = window, true
	return config
}

// started returns a session with that many turns, whose model has been asked.
func started(turns int, config snapshot.Config) snapshot.Snapshot {
	history := make([]snapshot.Turn, turns)
	for i := range history {
		history[i] = snapshot.Turn{Role: []snapshot.Role{snapshot.RoleUser, snapshot.RoleAssistant}[i%2], Blocks: snapshot.ListOf(snapshot.Text("Some words."))}
	}
	s, _ := fsm.Step(snapshot.Snapshot{}, signal.Rebase{Turns: snapshot.ListOf(history...)})
	s, _ = fsm.Step(s, signal.Submit{Run: "r1", Blocks: snapshot.ListOf(snapshot.Text("Go.")), Config: config})
	return s
}

// round has the model make some calls, and gives each the same result.
func round(s snapshot.Snapshot, calls int, result string) (_ snapshot.Snapshot, effects []effect.Effect) {
	_, ticket := s.Receiving()
	for i := range calls {
		s, _ = fsm.Step(s, signal.Emission{Ticket: ticket, Delta: snapshot.Delta{Index: i, Block: snapshot.Block{Type: snapshot.BlockToolCall, Name: "read", Text: "{}"}}})
	}
	s, effects = fsm.Step(s, signal.StreamEnd{Ticket: ticket})
	for _, ticket := range s.Tickets() {
		s, _ = fsm.Step(s, signal.ToolStarted{Ticket: ticket})
		s, effects = fsm.Step(s, signal.ToolSettled{Ticket: ticket, Result: snapshot.Result{Text: result}})
	}
	return s, effects
}

func TestASmallSubmitFollowsAnythingHuge(t *testing.T) {
	huge := strings.Repeat("0123456789", 10<<20)
	reply := func(block snapshot.Block) func(snapshot.Snapshot) snapshot.Snapshot {
		return func(s snapshot.Snapshot) snapshot.Snapshot {
			s, _ = fsm.Step(s, signal.Emission{Ticket: 1, Delta: snapshot.Delta{Block: block}})
			s, _ = fsm.Step(s, signal.StreamEnd{Ticket: 1})
			return s
		}
	}
	for name, befall := range map[string]func(snapshot.Snapshot) snapshot.Snapshot{
		"10,000 calls":    func(s snapshot.Snapshot) snapshot.Snapshot { s, _ = round(s, 10_000, huge[:1<<20]); return s },
		"100 MB result":   func(s snapshot.Snapshot) snapshot.Snapshot { s, _ = round(s, 1, huge); return s },
		"10 MB arguments": reply(snapshot.Block{Type: snapshot.BlockToolCall, Name: "read", Text: `{"a":"` + huge[:10<<20] + `"}`}),
		"10 MB reply":     reply(snapshot.Text(huge[:10<<20])),
	} {
		for _, window := range []int64{8000, 200_000} {
			t.Run(fmt.Sprintf("%s/%d", name, window), func(t *testing.T) {
				request := smallSubmit(t, befall(started(0, windowed(window))), windowed(window))
				if tokens := request.Turns.Tokens(); tokens > window {
					t.Errorf("the request has %d tokens", tokens)
				}
			})
		}
	}
}

func TestALongLoopInASmallWindowStaysFlat(t *testing.T) {
	live := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	s, compactions := started(0, windowed(8000)), 0
	var early uint64
	for i := range 1000 {
		var effects []effect.Effect
		s, effects = round(s, 1+i%3, strings.Repeat(strconv.Itoa(i%10), 2000+i%7*4000))
		if compact, ok := first[effect.Compact](effects); ok {
			compactions++
			s, effects = fsm.Step(s, signal.Compacted{Ticket: compact.Ticket, Summary: "Much was read."})
		}
		invoke, _ := first[effect.InvokeModel](effects)
		if err := pawltest.CheckRequest(invoke.Request); err != nil || fsm.Estimate(s) > 8000 {
			t.Fatalf("round %d: %s, %d tokens: %v", i, s, fsm.Estimate(s), err)
		}
		if i == 100 {
			early = live()
		}
	}
	// The results come to 28 MB.
	if late := live(); late > early+1<<20 || compactions < 100 {
		t.Errorf("live memory went from %d to %d bytes, over %d compactions", early, late, compactions)
	}
	runtime.KeepAlive(s)
}

var published effect.Effect

func TestADeltaCostsAtMostTwoAllocations(t *testing.T) {
	s := started(10, reader)
	var sig signal.Signal = text(1, "hello")
	const deltas = 1000
	allocations := testing.AllocsPerRun(5, func() {
		for range deltas {
			var effects []effect.Effect
			s, effects = fsm.Step(s, sig)
			published = effects[0]
		}
	}) / deltas
	if allocations > 2 {
		t.Errorf("a delta costs %.2f allocations", allocations)
	}
}

func TestARoundAllocatesTheSameAtAnyLength(t *testing.T) {
	cost := func(turns int) uint64 {
		s := started(turns, windowed(1<<40))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range 100 {
			s, _ = round(s, 2, "ok")
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if short, long := cost(10), cost(10_000); long > short*5/4 {
		t.Errorf("rounds allocate %d bytes after 10 turns, and %d after 10,000", short, long)
	}
}

func TestOneHeldCallDoesNotMakeARoundDearer(t *testing.T) {
	config := reader
	config.Tools = config.Tools.Append(snapshot.Tool{Name: "pay", Class: snapshot.ClassAct})
	bytesWith := func(first string) uint64 {
		s := started(0, config)
		_, ticket := s.Receiving()
		for i := range 64 {
			s, _ = fsm.Step(s, signal.Emission{Ticket: ticket, Delta: snapshot.Delta{Index: i, Block: snapshot.Block{Type: snapshot.BlockToolCall, Name: first}}})
			first = "read"
		}
		s, _ = fsm.Step(s, signal.StreamEnd{Ticket: ticket})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for _, ticket := range s.Tickets() {
			s, _ = fsm.Step(s, signal.ToolStarted{Ticket: ticket})
			s, _ = fsm.Step(s, signal.ToolSettled{Ticket: ticket})
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if held, free := bytesWith("pay"), bytesWith("read"); held > free*5/4 {
		t.Errorf("a round of 64 calls allocates %d bytes with one held, and %d with none", held, free)
	}
}

func BenchmarkDelta(b *testing.B) {
	for _, turns := range []int{10, 100_000} {
		b.Run(fmt.Sprint("turns=", turns), func(b *testing.B) {
			start := started(turns, reader)
			var sig signal.Signal = text(1, "hello")
			b.ReportAllocs()
			b.ResetTimer()
			// Not b.Loop, which would keep Step from being inlined as it is in hosts.
			for i, s := 0, start; i < b.N; i++ {
				if i%10_000 == 0 {
					s = start
				}
				var effects []effect.Effect
				s, effects = fsm.Step(s, sig)
				published = effects[0]
			}
		})
	}
}

func BenchmarkRound(b *testing.B) {
	for _, size := range []struct{ turns, calls int }{{10, 1}, {100_000, 1}, {10, 64}} {
		b.Run(fmt.Sprintf("turns=%d/calls=%d", size.turns, size.calls), func(b *testing.B) {
			s := started(size.turns, windowed(1<<40))
			b.ReportAllocs()
			for b.Loop() {
				round(s, size.calls, "ok")
			}
		})
	}
}
