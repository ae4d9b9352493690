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
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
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
// [pgxpool.ParseConfig] takes. No error repeats the password. Behind a pooler, such
// as PgBouncer, it prepares no statements unless url sets default_query_exec_mode.
func Open(ctx context.Context, url string, options ...Option) (store.Backend, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	var unprepared atomic.Bool
	config.BeforeConnect = func(_ context.Context, config *pgx.ConnConfig) error {
		if unprepared.Load() {
			config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		}
		return nil
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, fmt.Errorf("postgres: cannot make a pool: %w", err)
	}
	b := newBackend(ctx, pool, options)
	b.owned = true
	err = b.start(ctx, func() {
		unprepared.Store(!strings.Contains(url, "default_query_exec_mode"))
		pool.Reset()
	})
	if err != nil {
		pool.Close()
		return nil, err
	}
	return b, nil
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
// Behind a pooler in transaction mode, it must be one that prepares no statements,
// such as with [pgx.QueryExecModeCacheDescribe].
func New(ctx context.Context, pool *pgxpool.Pool, options ...Option) (store.Backend, error) {
	if pool == nil {
		return nil, errors.New("postgres: no pool was given")
	}
	b := newBackend(ctx, pool, options)
	if err := b.start(ctx, func() {}); err != nil {
		return nil, err
	}
	return b, nil
}

func newBackend(ctx context.Context, conns *pgxpool.Pool, options []Option) *backend {
	config := conns.Config().ConnConfig
	place := fmt.Sprintf("database %q at %s", config.Database, net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))))
	db := &database{pool: &pool{Pool: conns}, place: place}
	b := &backend{Reader: tables.NewReader(db, place), db: db, ttl: defaultTTL, leases: map[int64]grant{}}
	for _, option := range options {
		option(b)
	}
	db.life, b.end = context.WithCancel(context.WithoutCancel(ctx))
	return b
}

// start checks the options and the database, and starts the heartbeat. If there is
// a pooler in between, it calls adapt before any statement is prepared.
func (b *backend) start(ctx context.Context, adapt func()) (err error) {
	if b.ttl < minTTL {
		return fmt.Errorf("postgres: a lease TTL of %v is too short; use at least %v", b.ttl, minTTL)
	}
	if b.pooled, err = b.db.pooled(ctx); err != nil {
		return err
	} else if b.pooled {
		adapt()
	}
	if _, err := b.Exists(ctx); err != nil {
		return err
	}
	if err := b.checkListenURL(ctx); err != nil {
		return err
	}
	b.heart.Go(b.heartbeat)
	return nil
}

type backend struct {
	*tables.Reader
	db    *database
	owned bool
	ttl   time.Duration
	end   context.CancelFunc // ends db.life
	heart sync.WaitGroup

	pooled    bool   // there is a pooler between the pool and the server
	listenURL string // empty to listen on a connection like the pool's
	contact   contact
	groups    groups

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
