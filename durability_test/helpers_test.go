package durabilitytest

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/store"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func errOf[T any](_ T, err error) error { return err }

func collect[T any](items iter.Seq2[T, error]) (all []T, err error) {
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantErr(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

var (
	chat  = store.Ref{Name: "chat"}
	quiet = pawl.Logger(slog.New(slog.DiscardHandler))
)

func newAgent(t testing.TB, backend store.Backend, model driver.Model, opts ...pawl.Option) *pawl.Agent {
	agent := pawl.New(model, append(opts, pawl.Store(backend), quiet)...)
	t.Cleanup(func() { kill(agent) })
	return agent
}

// kill closes an agent with no grace.
func kill(agent *pawl.Agent) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_ = agent.Close(ctx)
}

func finish(run *pawl.Run, err error) pawl.Result {
	return must(must(run, err).Wait(context.Background()))
}

func say(s *pawl.Session, text string) pawl.Result {
	return finish(s.Submit(context.Background(), pawl.Input{Text: text}))
}

// replays checks every session of the default namespace.
func replays(t testing.TB, backend store.Backend) {
	t.Helper()
	for _, o := range must(collect(newAgent(t, backend, nil).Sessions(t.Context(), ""))) {
		if _, err := replay.Stored(backend, store.Ref{Name: o.Session.ID}).Verify(t.Context()); err != nil {
			t.Fatalf("session %s does not replay: %v", o.Session.ID, err)
		}
	}
}

// A moment says how far a write gets before its process dies.
type moment string

const (
	before moment = "before" // it is not stored
	during moment = "during" // it is stored, and the writer never learns that
	after  moment = "after"  // it is stored and acknowledged
)

var (
	moments  = []moment{before, during, after}
	errCrash = errors.New("the store is gone")
)

// A mortal is one process's view of a store. From its nth write on, no write
// gets through, and it gives up no lease until it is buried.
type mortal struct {
	store.Backend
	n       int // zero for never
	moment  moment
	revives bool // only the nth write fails

	appended func(store.Ref) // if set, is told of each commit
	died     func()          // if set, is called whenever the process meets its death

	mu     sync.Mutex
	writes int
	dead   bool
	leases []store.Lease
}

func (m *mortal) Info() store.Info { return store.Info{ID: m.Backend.Info().ID, Durable: true} }

func (m *mortal) write(do func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.dead {
		return m.crash()
	}
	if m.writes++; m.writes != m.n {
		return do()
	}
	if m.dead = !m.revives; m.moment == before {
		return m.crash()
	}
	if err := do(); err != nil || m.moment == after {
		return err
	}
	return m.crash()
}

func (m *mortal) crash() error {
	if m.died != nil {
		m.died()
	}
	return errCrash
}

func (m *mortal) Append(ctx context.Context, req store.AppendRequest) error {
	return m.write(func() error {
		err := m.Backend.Append(ctx, req)
		if err == nil && m.appended != nil {
			m.appended(req.Lease.Ref)
		}
		return err
	})
}

func (m *mortal) Post(ctx context.Context, ref store.Ref, mail store.Mail) error {
	return m.write(func() error { return m.Backend.Post(ctx, ref, mail) })
}

func (m *mortal) Trim(ctx context.Context, req store.TrimRequest) error {
	return m.write(func() error { return m.Backend.Trim(ctx, req) })
}

func (m *mortal) Delete(ctx context.Context, lease store.Lease) error {
	return m.write(func() error { return m.Backend.Delete(ctx, lease) })
}

func (m *mortal) Acquire(ctx context.Context, req store.AcquireRequest) (store.Lease, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.dead {
		return store.Lease{}, m.crash()
	}
	lease, err := m.Backend.Acquire(ctx, req)
	if err == nil {
		m.leases = append(m.leases, lease)
	}
	return lease, err
}

func (m *mortal) Release(ctx context.Context, req store.ReleaseRequest) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.dead {
		return m.crash()
	}
	return m.Backend.Release(ctx, req)
}

// bury ends the process, and reports whether it came as far as its nth write.
func (m *mortal) bury(agent *pawl.Agent) bool {
	m.mu.Lock()
	m.dead = true
	leases, reached := m.leases, m.writes >= m.n
	m.mu.Unlock()
	kill(agent)
	for _, lease := range leases {
		check(m.Backend.Release(context.Background(), store.ReleaseRequest{Lease: lease, Force: true}))
	}
	return reached
}
