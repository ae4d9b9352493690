package durabilitytest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// silent is a model that never answers.
var silent = &script.Model{Answer: func(ctx context.Context, _ snapshot.Request) (script.Reply, error) {
	<-ctx.Done()
	return script.Reply{}, ctx.Err()
}}

// A weighed store counts the bytes of its commits.
type weighed struct {
	store.Backend
	bytes atomic.Int64
}

func (w *weighed) Info() store.Info { return store.Info{ID: "weighed", Durable: true} }

func (w *weighed) Append(ctx context.Context, req store.AppendRequest) error {
	body, records := req.Content.Encode()
	for _, r := range records {
		w.bytes.Add(int64(len(r.Key) + len(r.Value)))
	}
	w.bytes.Add(int64(len(body)))
	return w.Backend.Append(ctx, req)
}

// queueUp submits a run, and inputs that wait behind it.
func queueUp(ctx context.Context, session *pawl.Session, waiting int) (runs []*pawl.Run) {
	for range waiting + 1 {
		runs = append(runs, must(session.Submit(ctx, pawl.Input{Text: "Next."})))
	}
	return runs
}

func isFull(err error) bool {
	reject, _ := errors.AsType[effect.Reject](err)
	return reject.Full && errors.Is(err, effect.Busy)
}

func TestALongQueueIsStoredInLinearSpace(t *testing.T) {
	stored := func(waiting int) int64 {
		ctx, backend := t.Context(), &weighed{Backend: inmem.New()}
		session := newAgent(t, backend, silent).Session("chat")
		runs := queueUp(ctx, session, waiting)
		if _, err := session.Submit(ctx, pawl.Input{Text: "Next."}); isFull(err) != (waiting == 1024) {
			t.Fatalf("behind %d inputs, a submit gave %v", waiting, err)
		}
		check(runs[waiting/2].Withdraw(ctx))
		reopened := must(newAgent(t, backend, silent).Session("chat").Snapshot(ctx))
		equal(t, "the queue", slices.Collect(reopened.Waiting()), slices.Collect(must(session.Snapshot(ctx)).Waiting()))
		replays(t, backend)
		return backend.bytes.Load() / int64(waiting)
	}
	if short, long := stored(100), stored(1024); long > short*11/10 {
		t.Errorf("an input stores %d bytes in a short queue, and %d in a long one", short, long)
	}
}

func TestMailIsBoundedInBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := inmem.New()
		must(backend.Acquire(t.Context(), store.AcquireRequest{Ref: chat})) // an owner that has stalled
		session := newAgent(t, backend, silent).Session("chat")
		submit := func(size int) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return errOf(session.Submit(ctx, pawl.Input{Text: strings.Repeat("a", size)}))
		}
		wantErr(t, submit(20<<20), context.DeadlineExceeded)
		if err := submit(20 << 20); !isFull(err) {
			t.Fatalf("got %v, want a full mailbox", err)
		}
		wantErr(t, submit(100), context.DeadlineExceeded)
		equal(t, "the letters", len(must(backend.Inbox(t.Context(), chat))), 2)
	})
}

func BenchmarkQueue(b *testing.B) {
	for _, kind := range []string{"inmem", "jsonl"} {
		for name, waiting := range map[string]int{"100": 100, "1000": 1000} {
			b.Run(kind+"/"+name, func(b *testing.B) {
				b.ReportAllocs()
				agent := newAgent(b, teststore.New(b, kind).Open(b), silent)
				for b.Loop() {
					runs := queueUp(b.Context(), agent.NewSession(), waiting)
					check(runs[0].AbortAll(b.Context()))
				}
			})
		}
	}
}
