package ledger_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/ledger"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

func TestHandlersAreThoseOfPublishTimeInOrder(t *testing.T) {
	var log strings.Builder
	l := ledger.Ledger{Logger: slog.New(slog.NewTextHandler(&log, nil))}
	var got string
	say := func(word string) func(effect.Event) { return func(effect.Event) { got += word } }
	var dropA, dropC func()
	dropA = l.Subscribe(func(effect.Event) {
		got += "a"
		dropA()
		dropA()
		dropC()
		l.Subscribe(say("d"))
	})
	l.Subscribe(func(effect.Event) { panic("b is broken") })
	dropC = l.Subscribe(say("c"))

	l.Publish(effect.Held{})
	l.Publish(effect.Held{})
	if got != "acd" || strings.Count(log.String(), "b is broken") != 2 {
		t.Errorf("called %q, logged %s", got, &log)
	}
}

func TestALedgerIsCountedAndCleared(t *testing.T) {
	var l ledger.Ledger
	calls := 0
	count := func(effect.Event) { calls++ }
	unsubscribe := l.Subscribe(func(effect.Event) { l.Clear() })
	l.Subscribe(count)
	before := l.Len()
	l.Publish(effect.Held{})
	l.Publish(effect.Held{})
	cleared := l.Len()
	l.Subscribe(count)
	unsubscribe()
	if diff := cmp.Diff([]int{2, 1, 0, 1}, []int{before, calls, cleared, l.Len()}); diff != "" {
		t.Error(diff)
	}
}

func TestAnAccumulatorThatIsResetFollowsAnotherSession(t *testing.T) {
	var a ledger.Accumulator
	s, _ := fsm.Step(snapshot.Snapshot{}, signal.Submit{Run: "r", Blocks: snapshot.ListOf(snapshot.Text("hi"))})
	_, ticket := s.Receiving()
	for _, text := range []string{"a long reply", "short"} { // both sessions have the same ticket
		delta := effect.TextDelta{Ticket: ticket, Offset: len(text), Text: text}
		a.Add(effect.Changed{Snapshot: s})
		a.Add(delta)
		if got := a.Snapshot().Reply().Text(); got != text {
			t.Errorf("got %q, want %q", got, text)
		}
		a.Reset()
		if a.Add(delta); !a.Snapshot().Equal(snapshot.Snapshot{}) {
			t.Error("something is left after a reset")
		}
	}
}

// drain returns what a buffer holds now.
func drain(b *ledger.Buffer) []effect.Event {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return slices.Collect(b.All(ended))
}

func TestABufferMergesTheDeltasOfOneBlock(t *testing.T) {
	var b ledger.Buffer
	for _, event := range []effect.Event{
		effect.ReasoningDelta{Offset: 1, Text: "a"}, effect.ReasoningDelta{Offset: 2, Text: "b"},
		effect.TextDelta{Offset: 3, Text: "c"}, effect.TextDelta{Index: 1, Offset: 4, Text: "d"},
		effect.ArgumentDelta{Text: "e"}, effect.ArgumentDelta{Ticket: 2, Text: "f"}, effect.ArgumentDelta{Ticket: 2, Text: "g"},
	} {
		b.Add(event)
	}
	want := []effect.Event{
		effect.ReasoningDelta{Offset: 2, Text: "ab"}, effect.TextDelta{Offset: 3, Text: "c"}, effect.TextDelta{Index: 1, Offset: 4, Text: "d"},
		effect.ArgumentDelta{Text: "e"}, effect.ArgumentDelta{Ticket: 2, Text: "fg"},
	}
	if diff := cmp.Diff(want, drain(&b)); diff != "" {
		t.Error(diff)
	}
}

func TestABufferThatIsNotReadStaysBoundedAndKeepsEndings(t *testing.T) {
	for name, flood := range map[string]effect.Event{
		"events": effect.ToolStarted{},
		"bytes":  effect.TextDelta{Text: strings.Repeat("x", 1000)},
	} {
		t.Run(name, func(t *testing.T) {
			var b ledger.Buffer
			for _, ending := range []effect.Event{effect.Settled{}, effect.Faulted{}, effect.InputEnded{}, effect.Changed{}} {
				b.Add(ending)
				for range 20_000 {
					b.Add(flood)
				}
			}
			events := drain(&b)
			var names []string
			size := 0
			for _, event := range events {
				names = append(names, effect.Name(event))
				if delta, ok := event.(effect.TextDelta); ok {
					size += len(delta.Text)
				}
			}
			want := []string{"lagged", "settled", "faulted", "input_ended", "changed", effect.Name(flood)}
			if diff := cmp.Diff(want, slices.Compact(names)); diff != "" || len(events) > 4200 || size > 9<<20 {
				t.Errorf("%d events, %d bytes\n%s", len(events), size, diff)
			}
		})
	}
}

func TestAReaderWaitsForEventsUntilItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b ledger.Buffer
		ctx, cancel := context.WithCancel(t.Context())
		got := make(chan []effect.Event)
		go func() { got <- slices.Collect(b.All(ctx)) }()
		want := []effect.Event{effect.TextDelta{Text: "a"}, effect.TextDelta{Text: "b"}}
		for _, event := range want {
			synctest.Wait()
			b.Add(event)
		}
		cancel()
		if diff := cmp.Diff(want, <-got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAnAccumulatorKeepsUpThroughABuffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b ledger.Buffer
		var a ledger.Accumulator
		var s snapshot.Snapshot
		step := func(sig signal.Signal) {
			var effects []effect.Effect
			s, effects = fsm.Step(s, sig)
			for _, e := range effects {
				if event, ok := e.(effect.Event); ok {
					b.Add(event)
				}
			}
		}
		prompt := snapshot.ListOf(snapshot.Text("hi"))
		step(signal.Submit{Run: "r", Blocks: prompt})
		for i := range rapid.IntRange(1, 20).Draw(t, "steps") {
			if _, ticket := s.Receiving(); rapid.IntRange(0, 5).Draw(t, "kind") > 0 {
				block := snapshot.Text(rapid.StringN(1, 5, -1).Draw(t, "text"))
				step(signal.Emission{Ticket: ticket, Delta: snapshot.Delta{Index: rapid.IntRange(0, 1).Draw(t, "index"), Block: block}})
			} else {
				step(signal.Submit{Run: fmt.Sprint(i), Blocks: prompt})
			}
			if rapid.Bool().Draw(t, "read") {
				for _, event := range drain(&b) {
					a.Add(event)
				}
				if !a.Snapshot().Equal(s) {
					t.Fatalf("got %q, want %q", a.Snapshot().Reply().Text(), s.Reply().Text())
				}
			}
		}
	})
}

func ExampleLedger() {
	var l ledger.Ledger
	unsubscribe := l.Subscribe(func(event effect.Event) { fmt.Println(effect.Name(event)) })
	l.Publish(effect.TextDelta{Text: "Hello"})
	unsubscribe()
	l.Publish(effect.Settled{})
	// Output: text_delta
}
