package durabilitytest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/changes"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// A tally counts a consumer's reads of sessions, and all writes.
type tally struct {
	store.Backend
	store.Tracker
	reads, writes atomic.Int32
	failing       atomic.Value // the name of a session that cannot be read
}

func tallied(backend store.Backend) *tally {
	return &tally{Backend: backend, Tracker: backend.(store.Tracker)}
}

func (c *tally) Get(ctx context.Context, req store.GetRequest) ([]store.Record, error) {
	if !strings.HasPrefix(req.Ref.Name, "@") {
		c.reads.Add(1)
	}
	if c.failing.Load() == req.Ref.Name {
		return nil, &store.DamageError{Ref: req.Ref}
	}
	return c.Backend.Get(ctx, req)
}

func (c *tally) Append(ctx context.Context, req store.AppendRequest) error {
	c.writes.Add(1)
	return c.Backend.Append(ctx, req)
}

// crowd makes more sessions than a consumer visits without asking what changed.
func crowd(agent *pawl.Agent) (runs []string) {
	for i := range 12 {
		runs = append(runs, say(agent.Session(fmt.Sprint("s", i)), "Hello.").Run.ID)
	}
	return runs
}

func TestAConsumerVisitsOnlyWhatChanged(t *testing.T) {
	teststore.Each(t, func(t *testing.T, s teststore.Store) {
		ctx, backend := t.Context(), s.Open(t)
		counted := tallied(backend)
		writer, reader := newAgent(t, backend, okay), newAgent(t, counted, nil)
		runs := crowd(writer)
		equal(t, "the first changes", len(texts(consume(reader, "c"), snapshot.RoleUser)), len(runs))
		consume(reader, "c")
		counted.reads.Store(0)
		counted.writes.Store(0)
		consume(reader, "c")
		equal(t, "reads and writes when idle", []int32{counted.reads.Load(), counted.writes.Load()}, []int32{0, 0})

		// A session that cannot be read is not forgotten, though it changes no more.
		say(writer.Session("s1"), "One.")
		say(writer.Session("s2"), "Two.")
		counted.failing.Store("s1")
		var got []pawl.Change
		for range 2 {
			err := reader.Consume(ctx, "c", func(_ context.Context, c pawl.Change) error { got = append(got, c); return nil })
			if damage, ok := errors.AsType[*store.DamageError](err); !ok || damage.Ref.Name != "s1" {
				t.Fatalf("got %v", err)
			}
		}
		counted.failing.Store("")
		equal(t, "the changes", texts(append(got, consume(reader, "c")...), snapshot.RoleUser), []string{"Two.", "One."})

		check(writer.Session("s0").Delete(ctx, runs[:1]))
		for range len(runs) + 1 {
			say(writer.Session("s1"), "More.")
			equal(t, "the changes", texts(consume(reader, "c"), snapshot.RoleUser), []string{"More."})
		}
		equal(t, "cursors left", len(must(collect(changes.Consumer(backend, "", "c").Records(ctx, "cursor/")))), len(runs)-1)
	})
}

// watch starts a consumer, and returns the texts of the users' turns and its error.
func watch(ctx context.Context, agent *pawl.Agent) (<-chan string, <-chan error) {
	said, ended := make(chan string, 100), make(chan error, 1)
	go func() {
		ended <- agent.Watch(ctx, "c", func(_ context.Context, c pawl.Change) error {
			for _, text := range texts([]pawl.Change{c}, snapshot.RoleUser) {
				if text == "Refuse." {
					return fmt.Errorf("the handler's own store: %w", store.ErrUnavailable)
				}
				said <- text
			}
			return nil
		})
	}()
	return said, ended
}

func TestWatchHearsOtherProcesses(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		said, ended := watch(t.Context(), newAgent(t, s.Open(t), nil))
		writer := newAgent(t, s.Open(t), okay)
		for i, id := range []string{"a", "a", "b"} {
			say(writer.Session(id), fmt.Sprint(i))
			equal(t, "the next turn", <-said, fmt.Sprint(i))
		}
		say(writer.Session("a"), "Refuse.")
		wantErr(t, <-ended, store.ErrUnavailable)
	})
}

func TestWatchWaitsQuietlyAndOutlastsDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := inmem.New()
		counted := tallied(backend)
		writer := newAgent(t, backend, okay)
		runs := crowd(writer)
		counted.failing.Store("s3")
		said, ended := watch(t.Context(), newAgent(t, counted, nil))
		time.Sleep(time.Minute)
		equal(t, "turns beside the damage", len(said), len(runs)-1)
		counted.failing.Store("")
		time.Sleep(time.Minute)
		equal(t, "turns once it is mended", len(said), len(runs))

		before := counted.reads.Load() + counted.writes.Load()
		time.Sleep(time.Minute)
		equal(t, "reads and writes in an idle minute", counted.reads.Load()+counted.writes.Load()-before, 0)
		say(writer.Session("new"), "Hello.")
		time.Sleep(time.Second / 4)
		equal(t, "turns soon after another", len(said), len(runs)+1)
		check(backend.Close())
		wantErr(t, <-ended, store.ErrClosed)
	})
}

func TestWatchWorksWithAnyStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		agent := newAgent(t, struct{ store.Backend }{inmem.New()}, okay)
		said, ended := watch(ctx, agent)
		for range crowd(agent) {
			<-said
		}
		say(agent.Session("s0"), "Again.")
		equal(t, "the next turn", <-said, "Again.")
		cancel()
		wantErr(t, <-ended, context.Canceled)
	})
}

func TestASessionThatIsRestoredAndGrowsPastACursor(t *testing.T) {
	for _, after := range [][]string{{"Other."}, {"Other.", "Further."}} {
		ctx, s := t.Context(), teststore.New(t, "jsonl")
		path, agent := filepath.Join(s.Location, "chat.jsonl"), newAgent(t, s.Open(t), okay)
		crowd(agent)
		say(agent.Session("chat"), "Kept.")
		older := must(os.ReadFile(path))
		say(agent.Session("chat"), "Lost.")
		consume(agent, "c")
		all := cursors(must(collect(agent.Session("chat").Changes(ctx, ""))))
		check(agent.Close(ctx))

		check(os.WriteFile(path, older, 0o600))
		agent = newAgent(t, s.Open(t), okay)
		session := agent.Session("chat")
		for _, text := range after {
			say(session, text)
		}
		wantErr(t, errOf(collect(session.Changes(ctx, all[3]))), effect.Expired)
		released := all[1][:strings.LastIndexByte(all[1], '-')] // as the first release wrote it
		for _, cursor := range []string{all[1], released} {
			equal(t, "after a cursor that the copy has", texts(must(collect(session.Changes(ctx, cursor))), snapshot.RoleUser), after)
		}
		equal(t, "sessions that retention leaves", pruneAll(agent).Unread, 1)
		equal(t, "the changes", texts(consume(agent, "c"), snapshot.RoleUser), append([]string{"Kept."}, after...))
	}
}

func TestAConsumerGetsAllOfAnImportThatItPassedHalfway(t *testing.T) {
	backend := inmem.New()
	agent := newAgent(t, backend, okay)
	crowd(agent)
	consume(agent, "c")
	var got []pawl.Change
	importing := &mortal{Backend: backend, appended: func(store.Ref) { got = append(got, consume(agent, "c")...) }}
	export := must(os.ReadFile("../internal/formats/testdata/1/chat.export")) // a session and its sub-agent's
	must(replay.Import(t.Context(), bytes.NewReader(export), importing, ""))
	want := slices.DeleteFunc(consume(agent, "fresh"), func(c pawl.Change) bool { return c.Session.ID != "chat" && c.Session.Parent.Session == "" })
	equal(t, "the changes", cursors(got), cursors(want))
}
