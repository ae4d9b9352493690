package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/bench/internal/agents"
	"github.com/pawl/pawl/bench/internal/trial"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/store/postgres"
	"github.com/pawl/pawl/store/sqlite"
)

// stores measures what each journal adds to the same work.
func (s suite) stores() (t table, err error) {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "pawl-bench")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	runtimes := []agents.Runtime{
		agents.Pawl,
		agents.PawlOn("jsonl", func() (store.Backend, error) { return jsonl.Open(filepath.Join(dir, "sessions")) }),
		agents.PawlOn("sqlite", func() (store.Backend, error) { return sqlite.Open(ctx, filepath.Join(dir, "sessions.db")) }),
	}
	runtimes[0].Name = "inmem"
	if server := os.Getenv("PAWL_TEST_POSTGRES"); server != "" {
		address, drop, failed := newSchema(ctx, server)
		if failed != nil {
			return nil, fmt.Errorf("PAWL_TEST_POSTGRES: %w", failed)
		}
		defer func() { err = errors.Join(err, drop()) }()
		runtimes = append(runtimes, agents.PawlOn("postgres", func() (store.Backend, error) { return postgres.Open(ctx, address) }))
	}

	t = table{{"Store", "delta", "turn", "fanout"}}
	for _, r := range runtimes {
		t = append(t, []string{r.Name})
	}
	for _, w := range []agents.Work{agents.Reply(10_000), agents.Turns(50), agents.Fanout(64)} {
		medians, err := trial.Compare(min(s.rounds, 5), timed(w, runtimes...)...)
		if err != nil {
			return nil, err
		}
		for i, median := range medians {
			t[1+i] = append(t[1+i], figure(median.Value, "ns"))
		}
	}
	return t, nil
}

// newSchema returns the address of a schema of its own on a server.
func newSchema(ctx context.Context, server string) (address string, drop func() error, err error) {
	u, err := url.Parse(server)
	if err != nil {
		return "", nil, errors.New("not a URL")
	}
	execute := func(statement string) error {
		conn, err := pgx.Connect(ctx, server)
		if err != nil {
			return err
		}
		_, err = conn.Exec(ctx, statement)
		return errors.Join(err, conn.Close(ctx))
	}
	name, query := "bench_"+strings.ToLower(rand.Text()), u.Query()
	query.Set("search_path", name)
	u.RawQuery = query.Encode()
	return u.String(), func() error { return execute("DROP SCHEMA " + name + " CASCADE") }, execute("CREATE SCHEMA " + name)
}
