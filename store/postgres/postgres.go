// Package postgres keeps journals in PostgreSQL, for processes on any number of
// machines.
//
//	backend, err := postgres.Open(ctx, "postgres://app@db.example/app")
//	if err != nil {
//		return err
//	}
//	defer backend.Close()
//
// A lease lasts for a time on the database's clock, and the back end renews it.
// The back end is also a [store.Bus]. Its tables start with "pawl_", are made in
// the connection's current schema by the first write, and are described in
// docs/storage.md.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/tables"
)

const (
	defaultTTL = 15 * time.Second
	minTTL     = 10 * time.Millisecond

	// minPool lets appends share the server's syncs, even from a small machine.
	minPool = 10

	// patience bounds connecting, and the calls that have no context of their own.
	patience = 10 * time.Second
)

// An Option configures a back end.
type Option func(*backend)

// LeaseTTL sets how long a lease outlasts a process that has died or stalled.
// The default is 15 seconds. Leases are renewed three times as often. After an
// outage of the database, owners get as long again to renew theirs.
func LeaseTTL(ttl time.Duration) Option { return func(b *backend) { b.ttl = ttl } }

// Open connects to the database at url, which may be anything that
// [pgxpool.ParseConfig] takes. No error repeats the password.
func Open(ctx context.Context, url string, options ...Option) (store.Backend, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, fmt.Errorf("postgres: cannot make a pool: %w", err)
	}
	b, err := start(ctx, pool, true, options)
	if err != nil {
		pool.Close()
	}
	return b, err
}

// parse never quotes url: where it is malformed, any part might be the password.
func parse(url string) (*pgxpool.Config, error) {
	if url == "" {
		return nil, errors.New("postgres: no URL was given; use one such as postgres://user@host/database")
	}
	_, rest, isURL := strings.Cut(url, "://")
	at := strings.LastIndexByte(rest, '@')
	ambiguous := isURL && at >= 0 && strings.ContainsAny(rest[:at], "/?#@")
	config, err := pgxpool.ParseConfig(url)
	if err != nil || ambiguous {
		return nil, errors.New("postgres: the URL is not valid; use postgres://user:password@host:port/database, " +
			"percent-encode any of @ / ? # % in its parts, and check its parameters and the files that they name")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = patience
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = max(config.MaxConns, minPool)
	}
	// A statement finds out for itself that its connection is dead, and frees its
	// place in the pool sooner than the pool's own ping would.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	return config, nil
}

// New returns the store in the database of the host's own pool. Close leaves it
// open. When a connection goes silent or read-only, the back end has the pool
// replace them all, with [pgxpool.Pool.Reset]. Give the pool a connect timeout,
// or an attempt to connect during an outage can hold a place in it for minutes.
func New(ctx context.Context, pool *pgxpool.Pool, options ...Option) (store.Backend, error) {
	if pool == nil {
		return nil, errors.New("postgres: no pool was given")
	}
	return start(ctx, pool, false, options)
}

func start(ctx context.Context, conns *pgxpool.Pool, owned bool, options []Option) (store.Backend, error) {
	config := conns.Config().ConnConfig
	place := fmt.Sprintf("database %q at %s", config.Database, net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))))
	db := &database{pool: &pool{Pool: conns}, place: place}
	b := &backend{Reader: tables.NewReader(db, place), db: db, owned: owned, ttl: defaultTTL, leases: map[int64]grant{}}
	for _, option := range options {
		option(b)
	}
	if b.ttl < minTTL {
		return nil, fmt.Errorf("postgres: a lease TTL of %v is too short; use at least %v", b.ttl, minTTL)
	}
	db.life, b.end = context.WithCancel(context.WithoutCancel(ctx))
	if _, err := b.Exists(ctx); err != nil {
		b.end()
		return nil, err
	}
	b.heart.Go(b.heartbeat)
	return b, nil
}

type backend struct {
	*tables.Reader
	db    *database
	owned bool
	ttl   time.Duration
	end   context.CancelFunc // ends db.life
	heart sync.WaitGroup

	contact contact

	mu     sync.Mutex
	leases map[int64]grant // by epoch
}

func (b *backend) Info() store.Info {
	ctx, cancel := context.WithTimeout(b.db.life, patience)
	defer cancel()
	return b.Reader.Info(ctx)
}

func (b *backend) Close() error {
	if !b.Reader.Close() {
		return nil
	}
	b.end()
	b.heart.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := b.releaseAll(ctx)
	if b.owned {
		b.db.pool.Close()
	}
	if err != nil {
		return fmt.Errorf("postgres: cannot end the leases in %s, which will expire instead: %w", b.db.place, err)
	}
	return nil
}
