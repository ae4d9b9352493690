package durabilitytest

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

var message = strings.Repeat("x", 200)

// looper makes runs of so many rounds, each with one call.
func looper(t testing.TB, backend store.Backend, rounds int) *pawl.Agent {
	var mu sync.Mutex
	asked := 0
	model := &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
		mu.Lock()
		defer mu.Unlock()
		if asked++; asked%(rounds+1) == 0 {
			return script.Say(message), nil
		}
		return script.Reply{Text: message, Calls: []script.Call{{Name: "look"}}}, nil
	}}
	look := tool.New("look", "", func(context.Context, struct{}) (string, error) { return message, nil })
	return newAgent(t, backend, model, pawl.Tools(look), pawl.System(strings.Repeat(message, 20)), pawl.Limits(snapshot.Limits{Steps: rounds + 1}))
}

func TestARoundWithOneCallIsTwoAppends(t *testing.T) {
	teststore.Each(t, func(t *testing.T, s teststore.Store) {
		m := &mortal{Backend: s.Open(t)}
		agent := looper(t, m, 5)
		say(agent.Session("chat"), "Go.")
		m.bury(agent)
		equal(t, "writes: the input, five rounds and the reply", m.writes, 1+5*2+1)
	})
}

// A witness notes the records that are read.
type witness struct {
	store.Backend
	keys []string
}

func (w *witness) Get(ctx context.Context, req store.GetRequest) ([]store.Record, error) {
	w.keys = append(w.keys, req.Keys...)
	return w.Backend.Get(ctx, req)
}

func (w *witness) Scan(ctx context.Context, req store.ScanRequest) ([]store.Record, error) {
	records, err := w.Backend.Scan(ctx, req)
	for _, r := range records {
		w.keys = append(w.keys, r.Key)
	}
	return records, err
}

func (w *witness) Commits(context.Context, store.CommitsRequest) ([]store.Commit, error) {
	panic("commits are for replay")
}

// turns returns the ids of the turns that were read since it was last called.
func (w *witness) turns() (ids []string) {
	for _, key := range w.keys {
		if id, ok := strings.CutPrefix(key, journal.KeyTurn); ok {
			ids = append(ids, id)
		}
	}
	w.keys = nil
	return ids
}

func TestReadsTouchOnlyTheTurnsThatTheyNeed(t *testing.T) {
	ctx, w := t.Context(), &witness{Backend: inmem.New()}
	e := errand{note: func(string) {}}
	writer := e.agent(w.Backend)
	check(e.play(ctx, writer.Session("chat")))
	wantErr(t, errOf(must(writer.Session("chat").Submit(ctx, pawl.Input{Text: "Again."})).Wait(ctx)), pawl.ErrHeld)
	check(writer.Close(ctx))

	reader := newAgent(t, w, nil)
	session := reader.Session("chat")
	runs := must(collect(session.Runs(ctx, 0)))
	equal(t, "active and pending", []int{len(must(collect(reader.Active(ctx, "")))), len(must(collect(reader.Pending(ctx, ""))))}, []int{1, 1})
	equal(t, "turns read for lists", w.turns(), nil)
	equal(t, "the reply", must(session.Run(runs[0].ID).Result(ctx)).Text(), "All is done.")
	equal(t, "turns read for a run", w.turns(), []string{runs[0].Reply})
	snap := must(session.Snapshot(ctx))
	equal(t, "turns read to open", len(w.turns()), snap.Context().Len()-1) // less the summary
}

func diskUse(t testing.TB, s teststore.Store) (size int64) {
	if s.Kind == "postgres" {
		conn := must(pgx.Connect(t.Context(), s.Location))
		defer conn.Close(t.Context())
		const query = `SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'`
		check(conn.QueryRow(t.Context(), query).Scan(&size))
		return size
	}
	dir := os.DirFS(filepath.Dir(strings.TrimPrefix(s.Location, "sqlite:")))
	check(fs.WalkDir(dir, ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			size += must(entry.Info()).Size()
		}
		return err
	}))
	return size
}

func TestDiskUseIsLinear(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		t.Parallel()
		var perRound []float64
		for _, runs := range []int{10, 50} {
			s := teststore.New(t, s.Kind)
			backend := s.Open(t)
			agent := looper(t, backend, 4)
			for range runs {
				say(agent.Session("chat"), message)
			}
			check(agent.Close(t.Context()))
			check(backend.Close())
			perRound = append(perRound, float64(diskUse(t, s))/float64(runs*5))
		}
		if t.Logf("bytes a reply: %.0f", perRound); perRound[1] > 1.3*perRound[0] {
			t.Error("a session five times as long takes more for each reply")
		}
	})
}
