// Command rounds measures the CPU time that Pawl and fantasy spend on a round
// over HTTP, each with its own providers. It prints the medians as JSON, for the
// command in the folder above.
//
// It is a module of its own because fantasy's providers need an older openai-go
// than the one that Pawl is compared with there.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/bench/internal/trial"
	"github.com/pawl/pawl/store/sqlite"
)

func main() {
	serveIfAsked()
	samples := flag.Int("rounds", 15, "how many samples each median is taken from")
	durable := flag.Bool("sqlite", false, "keep Pawl's sessions in SQLite")
	if flag.Parse(); flag.NArg() > 0 || *samples < 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*samples, *durable); err != nil {
		fmt.Fprintln(os.Stderr, "rounds:", err)
		os.Exit(1)
	}
}

func run(samples int, durable bool) (err error) {
	url, stop, err := startServer()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()
	var options []pawl.Option
	if durable {
		option, remove, failed := onSQLite()
		if failed != nil {
			return failed
		}
		defer func() { err = errors.Join(err, remove()) }()
		options = append(options, option)
	}

	medians := map[string][]trial.Sample{} // Pawl's and fantasy's, by protocol
	for _, p := range protocols {
		medians[p.name], err = trial.Compare(samples, timed("pawl", p.pawl(url, options...)), timed("fantasy", p.fantasy(url)))
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return json.NewEncoder(os.Stdout).Encode(medians)
}

// onSQLite opens a store in a temporary folder. It stays open for all samples,
// so that they pay for its checkpoints.
func onSQLite() (option pawl.Option, remove func() error, err error) {
	dir, err := os.MkdirTemp("", "pawl-bench")
	if err != nil {
		return option, nil, err
	}
	backend, err := sqlite.Open(context.Background(), filepath.Join(dir, "sessions.db"))
	if err != nil {
		return option, nil, errors.Join(err, os.RemoveAll(dir))
	}
	return pawl.Store(backend), func() error { return errors.Join(backend.Close(), os.RemoveAll(dir)) }, nil
}
