package postgres_test

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

var chat = store.Ref{Name: "chat"}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func add(t *testing.T, b store.Backend, lease store.Lease, seq int64) error {
	c := store.Commit{Body: []byte(`"body"`), Records: []store.Record{{Key: "k", Value: []byte(`"value"`), Listed: true}}}
	return b.Append(t.Context(), store.AppendRequest{Lease: lease, Seq: seq, ID: "c", Content: c})
}

// listen returns the notices that b hears, once it has started to.
func listen(t *testing.T, b store.Backend) <-chan store.Notice {
	notices := make(chan store.Notice, 100)
	go func() { _ = b.(store.Bus).Listen(t.Context(), func(n store.Notice) { notices <- n }) }()
	<-notices
	return notices
}

func TestTheHostsPoolWithOneConnection(t *testing.T) {
	ctx := t.Context()
	pool := must(pgxpool.New(ctx, teststore.New(t, "postgres").Location+"&pool_max_conns=1"))
	defer pool.Close()
	b := must(postgres.New(ctx, pool))
	notices := listen(t, b)
	check(add(t, b, must(b.Acquire(ctx, store.AcquireRequest{Ref: chat})), 1))
	check(teststore.New(t, "postgres").Open(t).(store.Bus).Notify(ctx, chat, []byte("another store's")))
	check(b.(store.Bus).Notify(ctx, chat, []byte("ours")))
	if n := <-notices; string(n.Payload) != "ours" {
		t.Errorf("heard %q", n.Payload)
	}
	check(b.Close())
	check(pool.Ping(ctx))
}

func TestTheHeartbeatRenewsAnExpiredLeaseButNotAStolenOne(t *testing.T) {
	s, ctx := teststore.New(t, "postgres"), t.Context()
	pool := must(pgxpool.New(ctx, s.Location))
	defer pool.Close()
	b, other := s.Open(t, postgres.LeaseTTL(60*time.Millisecond)), store.Ref{Name: "other"}
	kept, lost := must(b.Acquire(ctx, store.AcquireRequest{Ref: chat})), must(b.Acquire(ctx, store.AcquireRequest{Ref: other}))
	must(s.Open(t, postgres.LeaseTTL(time.Hour)).Acquire(ctx, store.AcquireRequest{Ref: other, Steal: true}))
	must(pool.Exec(ctx, `UPDATE pawl_journals SET expires = '2000-01-01'`))
	var renewed []int64
	for tick := time.Tick(5 * time.Millisecond); len(renewed) == 0; <-tick {
		check(pool.QueryRow(ctx, `SELECT array_agg(epoch) FROM pawl_journals WHERE expires > '2000-01-01'`).Scan(&renewed))
	}
	if len(renewed) != 1 || renewed[0] != kept.Epoch {
		t.Errorf("renewed the epochs %v, want only %d", renewed, kept.Epoch)
	}
	check(add(t, b, kept, 1))
	if err := add(t, b, lost, 1); !errors.Is(err, store.ErrFenced) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsNeverHoldThePassword(t *testing.T) {
	server := must(net.Listen("tcp", "127.0.0.1:0"))
	defer server.Close()
	go func() {
		for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
			conn.Close()
		}
	}()
	host, port, _ := net.SplitHostPort(server.Addr().String())
	at := "@" + server.Addr().String() + "/db"
	for url, want := range map[string]string{
		"postgres://u:s3cret" + at:                                server.Addr().String(),
		"postgres://u" + at + "?password=s3cret":                  server.Addr().String(),
		"host=" + host + " port=" + port + " password=s3cret":     server.Addr().String(),
		"host=" + host + " port=" + port + " password='s3cret":    "not valid",
		"postgres://u" + at + "?password=s3cret&sslmode=nonsense": "not valid",
		"postgres://u:s3cret%zz" + at:                             "not valid",
		"postgres://u:a@b/s3cret" + at:                            "not valid",
		"postgres://u:1/s3cret" + at:                              "not valid",
		"postgres://u:1#s3cret" + at:                              "not valid",
		"":                                                        "no URL",
	} {
		_, err := postgres.Open(t.Context(), url)
		if err == nil || strings.Contains(err.Error(), "s3cret") || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%q): got %v, want %q", url, err, want)
		}
	}
	if _, err := postgres.Open(t.Context(), "postgres://u"+at, postgres.LeaseTTL(0)); err == nil || !strings.Contains(err.Error(), "too short") {
		t.Errorf("a TTL of 0: got %v", err)
	}
}
