//go:build unix

package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

// persist repeats a call for as long as the store is unavailable, as an owner does.
func persist(call func() error) error {
	for tick := time.Tick(20 * time.Millisecond); ; <-tick {
		if err := call(); !errors.Is(err, store.ErrUnavailable) {
			return err
		}
	}
}

func acquire(ctx context.Context, b store.Backend, ref store.Ref) error {
	_, err := b.Acquire(ctx, store.AcquireRequest{Ref: ref})
	return err
}

// await waits until a query on the store returns true.
func await(t *testing.T, s teststore.Store, query string) {
	conn := must(pgx.Connect(t.Context(), s.Location))
	defer conn.Close(t.Context())
	for tick, holds := time.Tick(20*time.Millisecond), false; !holds; <-tick {
		check(conn.QueryRow(t.Context(), query).Scan(&holds))
	}
}

const allExpired = `SELECT bool_and(expires < clock_timestamp()) FROM pawl_journals`

func TestAnOwnerThatWasCutOffKeepsItsLease(t *testing.T) {
	t.Parallel()
	s, ctx, dead := teststore.New(t, "postgres"), t.Context(), store.Ref{Name: "dead"}
	shared, network := s.Proxied(t)
	owner := shared.Open(t, postgres.LeaseTTL(300*time.Millisecond))
	lease := must(owner.Acquire(ctx, store.AcquireRequest{Ref: chat}))
	apart, power := s.Proxied(t)
	check(acquire(ctx, apart.Open(t, postgres.LeaseTTL(300*time.Millisecond)), dead))
	t.Cleanup(power.Restore)

	// The rivals are patient enough for the owner to renew on a busy machine.
	patient := postgres.LeaseTTL(time.Hour)
	cutOff := shared.Open(t, patient)
	power.Cut()
	network.Cut()
	if err := acquire(ctx, cutOff, chat); !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("with the network down: got %v", err)
	}
	await(t, s, allExpired)

	// A process that knows nothing of the outage reaches the database first.
	newcomer, refused := s.Open(t, patient), make(chan error)
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	if err := acquire(brief, newcomer, chat); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("before the owner is back: got %v", err)
	}
	network.Restore()
	for _, rival := range []store.Backend{cutOff, newcomer} {
		go func() { refused <- acquire(ctx, rival, chat) }()
	}
	for range 2 {
		if err := <-refused; !errors.Is(err, store.ErrLeased) {
			t.Errorf("after the outage: got %v", err)
		}
	}
	check(persist(func() error { return add(t, owner, lease, 1) }))

	// The owner that never came back loses its lease, even to one who saw the outage.
	check(acquire(ctx, owner, dead))
}

func TestALeaseThatExpiredLongAgoIsTakenAtOnce(t *testing.T) {
	t.Parallel()
	s, ctx, patient := teststore.New(t, "postgres"), t.Context(), postgres.LeaseTTL(24*time.Hour)
	check(acquire(ctx, s.Open(t, patient), chat))
	await(t, s, `UPDATE pawl_journals SET expires = now() - interval '16 minutes' RETURNING true`)
	check(acquire(ctx, s.Open(t, patient), chat))
}

func TestAFailedReleaseCanBeRepeatedOrLeftToExpire(t *testing.T) {
	t.Parallel()
	s, ctx := teststore.New(t, "postgres"), t.Context()
	proxied, network := s.Proxied(t)
	b := proxied.Open(t, postgres.LeaseTTL(300*time.Millisecond))
	release := store.ReleaseRequest{Lease: must(b.Acquire(ctx, store.AcquireRequest{Ref: chat}))}
	network.Cut()
	if err := b.Release(ctx, release); !errors.Is(err, store.ErrUnavailable) {
		t.Fatalf("with the network down: got %v", err)
	}
	network.Restore()
	await(t, s, allExpired)

	check(s.Open(t).Post(ctx, chat, store.Mail{ID: "m", Body: []byte("1")}))
	if err := persist(func() error { return b.Release(ctx, release) }); !errors.Is(err, store.ErrMail) {
		t.Fatalf("the second time: got %v", err)
	}
	await(t, s, `SELECT NOT (`+allExpired+`)`)
}

// fill makes a pool open several connections, by keeping their reads waiting.
func fill(t *testing.T, s teststore.Store, b store.Backend) {
	const n = 4
	conn := must(pgx.Connect(t.Context(), s.Location))
	defer conn.Close(t.Context())
	must(conn.Exec(t.Context(), `BEGIN; LOCK pawl_mail`))
	done := make(chan error)
	for range n {
		go func() {
			_, err := b.Inboxes(t.Context())
			done <- err
		}()
	}
	await(t, s, fmt.Sprint(`SELECT count(*) >= `, n, ` FROM pg_locks WHERE relation = 'pawl_mail'::regclass AND NOT granted`))
	must(conn.Exec(t.Context(), `COMMIT`))
	for range n {
		check(<-done)
	}
}

func TestSilentConnectionsAreReplaced(t *testing.T) {
	t.Parallel()
	s, ctx := teststore.New(t, "postgres"), t.Context()
	proxied, network := s.Proxied(t)
	pool := must(pgxpool.New(ctx, proxied.Location+"&pool_max_conns=4"))
	defer pool.Close()
	defer network.Cut() // or the pool waits to say goodbye on its silent connections
	hosted := must(postgres.New(ctx, pool))
	defer hosted.Close()

	calls := map[string]func() error{}
	for name, b := range map[string]store.Backend{"its own pool": must(postgres.Open(ctx, proxied.Location)), "the host's pool": hosted} {
		defer b.Close()
		ref := store.Ref{Name: name}
		lease, notices := must(b.Acquire(ctx, store.AcquireRequest{Ref: ref})), listen(t, b)
		fill(t, s, b)
		calls["append with "+name] = func() error { return add(t, b, lease, 1) }
		calls["post with "+name] = func() error { return b.Post(ctx, ref, store.Mail{ID: "m", Body: []byte("1")}) }
		calls["listen with "+name] = func() error {
			if n := <-notices; !n.Missed {
				return errors.New("the listener did not say that it had missed notices")
			}
			return nil
		}
	}
	network.Silence()
	network.Restore()

	done := make(chan struct{})
	for name, call := range calls {
		go func() {
			if err := persist(call); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			done <- struct{}{}
		}()
	}
	for range calls {
		<-done
	}
	await(t, s, `SELECT (SELECT count(*) FROM pawl_commits) = 2 AND (SELECT count(*) FROM pawl_mail) = 2`)
}

func TestASilentServerIsUnavailable(t *testing.T) {
	t.Parallel()
	proxied, network := teststore.New(t, "postgres").Proxied(t)
	b := proxied.Open(t)
	lease := must(b.Acquire(t.Context(), store.AcquireRequest{Ref: chat}))
	network.Silence()
	released := make(chan error)
	go func() { released <- b.Release(t.Context(), store.ReleaseRequest{Lease: lease}) }()
	_, err := b.Inboxes(t.Context())
	for _, err := range []error{err, <-released} {
		if !errors.Is(err, store.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := b.Inboxes(ended); !errors.Is(err, context.Canceled) || errors.Is(err, store.ErrUnavailable) {
		t.Errorf("for a caller who has given up: got %v", err)
	}
}

func TestLeasesAreRenewedWhileThePoolIsExhausted(t *testing.T) {
	t.Parallel()
	s, ctx := teststore.New(t, "postgres"), t.Context()
	pool := must(pgxpool.New(ctx, s.Location+"&pool_max_conns=1"))
	defer pool.Close()
	b := must(postgres.New(ctx, pool, postgres.LeaseTTL(300*time.Millisecond)))
	defer b.Close()
	check(acquire(ctx, b, chat))
	defer must(pool.Acquire(ctx)).Release()
	await(t, s, `UPDATE pawl_journals SET expires = '2000-01-01' RETURNING true`)
	await(t, s, `SELECT expires > '2000-01-01' FROM pawl_journals`)
}

func TestReadOnlyConnectionsAreReplaced(t *testing.T) {
	t.Parallel()
	server, ctx := teststore.NewServer(t), t.Context()
	s := teststore.Store{Location: server.URL()}
	b, admin := s.Open(t), must(pgx.Connect(ctx, server.URL()))
	defer admin.Close(ctx)
	lease := must(b.Acquire(ctx, store.AcquireRequest{Ref: chat}))

	// A connection keeps the setting that it began with, as if it stayed with the old primary.
	must(admin.Exec(ctx, `ALTER DATABASE postgres SET default_transaction_read_only = on`))
	must(admin.Exec(ctx, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
		WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`))
	for _, err := range []error{add(t, b, lease, 1), b.Post(ctx, chat, store.Mail{ID: "m", Body: []byte("1")})} {
		if !errors.Is(err, store.ErrUnavailable) || !strings.Contains(err.Error(), "read-only") {
			t.Fatalf("during the failover: got %v", err)
		}
	}
	notices := listen(t, s.Open(t))
	must(admin.Exec(ctx, `ALTER DATABASE postgres RESET default_transaction_read_only`))
	check(persist(func() error { return add(t, b, lease, 1) }))
	if n := <-notices; !n.Missed {
		t.Errorf("the listener stayed with the old server, and heard %+v", n)
	}
}

func TestOnlyWhatWillPassIsUnavailable(t *testing.T) {
	t.Parallel()
	server, ctx := teststore.NewServer(t), t.Context()
	admin := must(pgx.Connect(ctx, server.URL()))
	defer admin.Close(ctx)
	must(admin.Exec(ctx, `CREATE ROLE crowded LOGIN CONNECTION LIMIT 0; CREATE ROLE powerless LOGIN`))
	must(admin.Exec(ctx, `REVOKE CREATE ON SCHEMA public FROM PUBLIC`))
	write := func(user, database string) error {
		location := must(url.Parse(server.URL()))
		location.User, location.Path = url.User(user), database
		b, err := postgres.Open(ctx, location.String())
		if err != nil {
			return err
		}
		defer b.Close()
		return acquire(ctx, b, chat)
	}
	for name, err := range map[string]error{
		"an unknown role":     write("stranger", "postgres"),
		"an unknown database": write("postgres", "missing"),
		"a missing right":     write("powerless", "postgres"),
	} {
		if err == nil || errors.Is(err, store.ErrUnavailable) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if err := write("crowded", "postgres"); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("too many connections: got %v", err)
	}
	server.Crash()
	if err := write("postgres", "postgres"); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("a server that is down: got %v", err)
	}
}
