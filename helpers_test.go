package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// bubble runs a test with a fake clock and a store. It fails if a goroutine is
// left over, or if any session in the store does not replay.
func bubble(t *testing.T, test func(*testing.T, store.Backend)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		backend := inmem.New()
		test(t, backend)
		synctest.Wait()
		for o, err := range pawl.New(nil, pawl.Store(backend)).Sessions(t.Context(), "") {
			ok(t, err)
			_, err = replay.Stored(backend, store.Ref{Name: o.Session.ID}).Verify(t.Context())
			ok(t, err)
		}
	})
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must(f())(t) returns f's value, and fails the test on its error.
func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		ok(t, err)
		return v
	}
}

func errOf[T any](_ T, err error) error { return err }

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
}

func collect[T any](t testing.TB, items func(func(T, error) bool)) (all []T) {
	t.Helper()
	for item, err := range items {
		ok(t, err)
		all = append(all, item)
	}
	return all
}

func submit(t testing.TB, s *pawl.Session, text string) *pawl.Run {
	t.Helper()
	return must(s.Submit(t.Context(), pawl.Input{Text: text}))(t)
}

// ask submits text and waits for its run to settle.
func ask(t testing.TB, s *pawl.Session, text string) pawl.Result {
	t.Helper()
	return must(submit(t, s, text).Wait(t.Context()))(t)
}

// transcript describes each turn of the live branch in a line.
func transcript(t testing.TB, s *pawl.Session) (lines []string) {
	t.Helper()
	for _, turn := range collect(t, s.Transcript(t.Context(), 0)) {
		var parts []string
		for b := range turn.Blocks.All() {
			switch {
			case b.Type == snapshot.BlockToolCall:
				parts = append(parts, b.Name+b.Text)
			case b.Outcome != "" && b.Outcome != snapshot.OutcomeSuccess:
				parts = append(parts, "<"+string(b.Outcome)+">")
			default:
				parts = append(parts, b.Text)
			}
		}
		lines = append(lines, fmt.Sprintf("%s: %s", turn.Role, strings.Join(parts, " | ")))
	}
	return lines
}

// echo is a model that repeats the last turn. To "wait" it says a word and then
// nothing more until it is cancelled, and to "use NAME" it calls that tool.
func echo() *script.Model {
	return &script.Model{Answer: func(ctx context.Context, req snapshot.Request) (script.Reply, error) {
		last := req.Turns.Last()
		if name, ok := strings.CutPrefix(last.Text(), "use "); ok {
			return script.Use(name, "{}"), nil
		}
		if last.Text() == "wait" {
			<-ctx.Done()
		}
		return script.Say("re " + last.Blocks.At(0).Text), ctx.Err()
	}}
}

// A probe is a tool that counts its calls. While its gate is set, each waits
// for that to close, and ignores its context.
type probe struct {
	tool.Tool
	gate chan struct{}

	mu     sync.Mutex
	inputs []string
}

func newProbe(name string, opts ...tool.Option) *probe {
	p := &probe{}
	p.Tool = tool.New(name, "", func(ctx context.Context, _ map[string]int) (string, error) {
		p.mu.Lock()
		p.inputs = append(p.inputs, tool.Request(ctx).Call.Input)
		p.mu.Unlock()
		if p.gate != nil {
			<-p.gate
		}
		return "done", nil
	}, opts...)
	return p
}

func (p *probe) gated() *probe {
	p.gate = make(chan struct{})
	return p
}

func (p *probe) calls() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inputs
}

// record subscribes, and returns a function that lists the events so far by
// name, without snapshots, and with the text of adjacent deltas joined.
func record(t testing.TB, s *pawl.Session) func() []string {
	var mu sync.Mutex
	var names []string
	t.Cleanup(s.Subscribe(func(event effect.Event) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case effect.Changed, effect.ArgumentDelta:
		case effect.TextDelta:
			if n := len(names) - 1; n >= 0 && strings.HasPrefix(names[n], "> ") {
				names[n] += e.Text
			} else {
				names = append(names, "> "+e.Text)
			}
		case effect.ToolProgress:
			names = append(names, "progress "+e.Text)
		default:
			names = append(names, effect.Name(e))
		}
	}))
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(names)
	}
}

// elapse lets time pass on the bubble's fake clock, which takes none.
func elapse(d time.Duration) { <-time.After(d) }
