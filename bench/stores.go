package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pawl/pawl/bench/internal/agents"
	"github.com/pawl/pawl/bench/internal/trial"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/jsonl"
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
	if s.postgres != "" {
		schema, failed := agents.NewSchema(s.postgres)
		if failed != nil {
			return nil, fmt.Errorf("PAWL_TEST_POSTGRES: %w", failed)
		}
		defer func() { err = errors.Join(err, schema.Drop()) }()
		runtimes = append(runtimes, agents.PawlOnPostgres(schema))
		runtimes[len(runtimes)-1].Name = "postgres"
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
