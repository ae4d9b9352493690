package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/store/postgres"
	"github.com/pawl/pawl/store/sqlite"
)

// An app is the flags that every command takes, and the standard streams.
type app struct {
	store     string
	listenURL string
	namespace string
	principal string
	json      bool
	verbose   bool // only some commands take it

	stdin, stdout, stderr *os.File
}

func newApp() *app { return &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr} }

func (a *app) register(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&a.store, "store", "", "the `STORE` of sessions: a folder, sqlite:FILE or postgres://… (default: pawl in your data folder)")
	flags.StringVar(&a.listenURL, "store-listen", "", "a direct PostgreSQL `URL` on which to hear other processes, if --store goes through a pooler")
	flags.StringVar(&a.namespace, "namespace", "", "the `NAME` of the tenant whose sessions to use")
	flags.StringVar(&a.principal, "as", "", "the `PRINCIPAL` on record as asking or deciding")
	flags.BoolVar(&a.json, "json", false, "print results as JSON")
}

// openStore opens the store that --store names. It creates nothing: the first
// write does.
func (a *app) openStore(ctx context.Context, options ...postgres.Option) (store.Backend, error) {
	file, isSQLite := strings.CutPrefix(a.store, "sqlite:")
	scheme, _, isURL := strings.Cut(a.store, "://")
	path, err := a.storePath()
	switch {
	case a.onPostgres():
		return opened(postgres.Open(ctx, a.store, append(options, postgres.ListenURL(a.listenURL))...))
	case a.listenURL != "":
		return nil, usagef("--store-listen is only for --store postgres://…")
	case isSQLite && file == "":
		return nil, usagef("--store sqlite: needs a file, as in sqlite:pawl.db")
	case isSQLite:
		return opened(sqlite.Open(ctx, path))
	case isURL:
		return nil, usagef("--store cannot be a %s:// address; give a folder, sqlite:FILE or postgres://…", scheme)
	case err != nil:
		return nil, usagef("there is no default store (%v); pass --store", err)
	}
	return opened(jsonl.Open(path))
}

// storePath returns the file or folder of a store that is not on PostgreSQL.
func (a *app) storePath() (string, error) {
	if file, isSQLite := strings.CutPrefix(a.store, "sqlite:"); isSQLite {
		return strings.TrimPrefix(file, "//"), nil
	} else if a.store != "" {
		return a.store, nil
	}
	dir, err := dataDir()
	return filepath.Join(dir, "pawl"), err
}

func opened(backend store.Backend, err error) (store.Backend, error) {
	if err != nil {
		return nil, fmt.Errorf("%w; check --store", err)
	}
	return backend, nil
}

func (a *app) onPostgres() bool {
	return strings.HasPrefix(a.store, "postgres://") || strings.HasPrefix(a.store, "postgresql://")
}

// dataDir returns the folder in which the user's programs keep their data.
func dataDir() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share"), err
}

// records is an open store, and an agent that only reads it and records commands.
type records struct {
	backend store.Backend
	agent   *pawl.Agent
}

// withRecords makes a command out of a function that needs no model.
func (a *app) withRecords(do func(ctx context.Context, r records, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		backend, err := a.openStore(ctx)
		if err != nil {
			return err
		}
		r := a.records(backend)
		err = do(ctx, r, args)
		return cmp.Or(err, errors.Join(r.agent.Close(ctx), backend.Close()))
	}
}

func (a *app) records(backend store.Backend) records {
	return records{backend, pawl.New(nil, pawl.Store(backend), quiet()).In(a.namespace)}
}

// quiet turns an agent's log off, for commands that report its errors themselves.
func quiet() pawl.Option { return pawl.Logger(slog.New(slog.DiscardHandler)) }

func (a *app) ref(session string) store.Ref { return store.Ref{Namespace: a.namespace, Name: session} }

// notef writes one line to standard error.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, plain.Line(fmt.Sprintf(format, args...)))
}

// printJSON writes a value to standard output.
func (a *app) printJSON(v any) error {
	data, err := plain.JSON(v)
	if err == nil {
		_, err = a.stdout.Write(data)
	}
	return err
}

// print writes a command's result: v with --json, and otherwise a line of text.
func (a *app) print(v any, format string, args ...any) error {
	if a.json {
		return a.printJSON(v)
	}
	_, err := fmt.Fprintln(a.stdout, plain.Line(fmt.Sprintf(format, args...)))
	return err
}
