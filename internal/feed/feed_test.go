package feed_test

import (
	"context"
	"flag"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/feed"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/inmem"
)

// TestMain fixes the seed, unless -rapid.seed gives another. Zero means a random one.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

// A puppet is a model that does as it is told: emit a delta, fail, or end on nil.
type puppet chan any

func (puppet) Describe() snapshot.Model { return snapshot.Model{Name: "puppet"} }

func (p puppet) Stream(ctx context.Context, _ snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	for {
		select {
		case <-ctx.Done():
			return snapshot.Completion{}, ctx.Err()
		case order := <-p:
			delta, ok := order.(snapshot.Delta)
			if !ok {
				err, _ := order.(error)
				return snapshot.Completion{Finish: snapshot.FinishStop}, err
			}
			emit(delta)
		}
	}
}

func (p puppet) tell(order any) {
	select {
	case p <- order:
	default:
	}
}

// A reader keeps what a client would, and checks each event against it.
type reader struct {
	t        *rapid.T
	id       string
	turns    []string
	ended    []string
	streamed map[snapshot.BlockType]string
	discards int
	state    view.Session
}

func (r *reader) take(event feed.Event) {
	r.id = string(event.Cursor.Append(nil))
	switch e := event.Data.(type) {
	case feed.Delta:
		r.streamed[e.Type] += e.Text
	case feed.Discard:
		r.discards++
		clear(r.streamed)
	case feed.Reset:
		r.turns = r.turns[:e.Depth]
		clear(r.streamed)
	case view.Run:
		if r.ended = append(r.ended, e.ID); e.Number != len(r.ended) {
			r.t.Fatalf("ending %d is of run %d", len(r.ended), e.Number)
		}
	case view.Session:
		if cmp.Equal(e, r.state) {
			r.t.Fatalf("a state was repeated: %v", e)
		}
		r.state = e
	case view.Turn:
		if r.turns = append(r.turns, e.ID); e.Depth != len(r.turns) {
			r.t.Fatalf("turn %d has depth %d", len(r.turns), e.Depth)
		}
		whole := map[snapshot.BlockType]string{}
		for _, block := range e.Blocks {
			if e.Role == snapshot.RoleAssistant && block.Text != nil && *block.Text != "" {
				whole[block.Type] += *block.Text
			}
		}
		if e.Status == snapshot.TurnInterrupted {
			delete(r.streamed, snapshot.BlockReasoning)
		}
		if diff := cmp.Diff(whole, r.streamed); diff != "" {
			r.t.Fatalf("the deltas do not add up to turn %d:\n%s", e.Depth, diff)
		}
		clear(r.streamed)
	}
}

// A reader that loses its connection at any event, and goes on with either of
// two agents, gets everything once and in order.
func TestResumeAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, resumeAnywhere) })
}

func resumeAnywhere(t *rapid.T) {
	ctx, backend, model := context.Background(), inmem.New(), make(puppet)
	// A calm run gives no cause to take anything back, not even the retry of a reply that is only reasoning.
	calm, retry := rapid.Bool().Draw(t, "calm"), snapshot.Retry{Max: 100, Delay: time.Millisecond, MaxDelay: time.Millisecond}
	if calm {
		retry.Max = 0
	}
	owner := pawl.New(model, pawl.Store(backend), pawl.Retry(retry))
	other := pawl.New(nil, pawl.Store(backend))
	now, stop := context.WithCancel(ctx)
	stop()
	defer owner.Close(now)
	defer other.Close(now)
	session := owner.Session("s")
	if _, err := session.Submit(ctx, pawl.Input{Text: "go"}); err != nil {
		t.Fatal(err)
	}

	r := &reader{t: t, streamed: map[snapshot.BlockType]string{}}
	f := feed.Open(session, feed.Cursor{})
	defer func() { f.Close() }()
	read := func(limit int) {
		if err := f.Next(ctx, func(e feed.Event) {
			if limit--; limit >= 0 {
				r.take(e)
			}
		}); err != nil {
			t.Fatal(err)
		}
	}
	reconnect := func(agent *pawl.Agent) {
		at, err := feed.Parse(r.id)
		if err != nil && r.id != "" {
			t.Fatal(err)
		}
		f.Close()
		f = feed.Open(agent.Session("s"), at)
	}

	index := 0
	for range rapid.IntRange(1, 80).Draw(t, "steps") {
		snap, _ := session.Snapshot(ctx)
		switch step := rapid.IntRange(0, 19).Draw(t, "step"); {
		case step < 7:
			index += rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "next block")
			at, words := index, []string{"a", "bc ", "é", strings.Repeat("long ", 900)}
			if !calm {
				at, words = rapid.IntRange(0, 3).Draw(t, "block"), append(words, " ", "")
			}
			kind := []snapshot.BlockType{snapshot.BlockText, snapshot.BlockReasoning, snapshot.BlockText, snapshot.BlockToolCall}[at%4]
			block := snapshot.Block{Type: kind, Text: rapid.SampledFrom(words).Draw(t, "text")}
			if kind == snapshot.BlockToolCall {
				block.Name = "missing"
			}
			model.tell(snapshot.Delta{Index: at, Block: block})
		case step < 9:
			model.tell(nil)
		case step == 9:
			_, _ = session.Submit(ctx, pawl.Input{Text: "more"})
		case step < 13:
			read(1 << 30)
		case step < 16:
			read(rapid.IntRange(0, 4).Draw(t, "events before the cut"))
			reconnect(rapid.SampledFrom([]*pawl.Agent{owner, other}).Draw(t, "agent"))
		case step == 16 || calm:
			time.Sleep(time.Second)
		case step == 17:
			model.tell(snapshot.Failure{Kind: snapshot.FailureTransient, Message: "overloaded"})
		case step == 18:
			_ = session.Run(snap.Run().ID).Abort(ctx)
		default:
			revision := pawl.Revision{Run: snap.Run().ID}
			_, err := session.Revise(ctx, revision)
			if reject, ok := err.(effect.Reject); ok { //nolint:errorlint // a rejection is never wrapped
				revision.Confirm = reject.Digest
				_, _ = session.Revise(ctx, revision)
			}
		}
		time.Sleep(5 * time.Millisecond)
		synctest.Wait()
	}

	reconnect(owner)
	read(1 << 30)
	var turns, ended []string
	for turn := range session.Transcript(ctx, 0) {
		turns = append(turns, turn.ID)
	}
	for run := range session.Runs(ctx, 0) {
		if !run.Phase.Active() {
			ended = append(ended, run.ID)
		}
	}
	snap, _ := session.Snapshot(ctx)
	switch {
	case !slices.Equal(turns, r.turns) || !slices.Equal(ended, r.ended):
		t.Fatalf("the reader has turns %v and endings %v, want %v and %v", r.turns, r.ended, turns, ended)
	case !cmp.Equal(view.SessionOf(snap), r.state):
		t.Fatalf("the reader's state is behind:\n%s", cmp.Diff(view.SessionOf(snap), r.state))
	case calm && (r.discards > 0 || r.streamed[snapshot.BlockText] != snap.Reply().Text()):
		t.Fatalf("after %d discards the reader has %q of %q", r.discards, r.streamed, snap.Reply().Text())
	}
}

func FuzzParse(f *testing.F) {
	f.Add(string(feed.Cursor{}.Append(nil)))
	f.Add("Aaj2t9LD7pgDAwHs6_bnqg4AAAAAE8yG5_QJAAA")
	f.Add("Af______________")
	f.Fuzz(func(t *testing.T, id string) {
		if at, err := feed.Parse(id); err == nil {
			if again, err := feed.Parse(string(at.Append(nil))); err != nil || again != at {
				t.Errorf("%v came back as %v, %v", at, again, err)
			}
		}
	})
}
