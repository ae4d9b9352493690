// Package jsonl keeps journals in a folder, one readable JSON Lines file each.
//
//	backend, err := jsonl.Open("sessions")
//	if err != nil {
//		return err
//	}
//	defer backend.Close()
//
// Any number of processes on one machine may share the folder. A lease is a
// file lock, so it ends the moment that its process does. The files are
// described in docs/storage.md.
package jsonl

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/filelock"
	"github.com/pawl/pawl/store/internal/line"
)

const identityFile = "store.json"

// Open returns the store in dir. Nothing is created until something is written,
// and then only the current user can read it.
func Open(dir string) (store.Backend, error) {
	if dir == "" {
		return nil, errors.New("jsonl: no folder was given; name one, such as \"sessions\"")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, describe("open", "the store", err)
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("jsonl: %s is a file; name the folder that holds the sessions", dir)
	}
	b := &backend{dir: dir, id: rand.Text(), writers: map[store.Ref]*writer{}}
	b.listings.turn = make(chan struct{}, 1)
	b.listings.reset()
	if _, err := b.identify(); err != nil {
		return nil, describe("open", dir, err)
	}
	return b, nil
}

type backend struct {
	dir    string
	closed atomic.Bool
	views  cache[*view]

	listings   storeIndex
	unlogged   atomic.Int64 // files that were added or replaced while there was no log
	updating   atomic.Bool  // the index is being updated in the background
	background sync.WaitGroup

	identity   sync.Mutex
	id         string
	identified bool // id is on disk

	mu      sync.Mutex
	writers map[store.Ref]*writer
	epoch   int64
}

// describe says what could not be done, unless err is one that the contract names.
func describe(verb, place string, err error) error {
	_, damaged := errors.AsType[*store.DamageError](err)
	_, newer := errors.AsType[*store.FormatError](err)
	if err == nil || damaged || newer || errors.Is(err, store.ErrClosed) {
		return err
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok && inner.Error() == err.Error() {
		place, err = inner.Path, inner.Err
	}
	return fmt.Errorf("jsonl: cannot %s %s: %w", verb, place, err)
}

func (b *backend) Info() store.Info {
	b.identity.Lock()
	defer b.identity.Unlock()
	if !b.identified {
		_, _ = b.identify() // the next write reports it
	}
	return store.Info{ID: b.id, Durable: true}
}

// identify reads the store's id and returns its format, which is zero until some
// process has written to it.
func (b *backend) identify() (format int, err error) {
	l, err := readLine(store.Ref{Name: identityFile}, b.private(identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err == nil {
		b.id, b.identified = l.ID, true
	}
	return l.Format, err
}

// create makes the store ready for writing. It reads the format each time, since
// a newer release may have migrated the store meanwhile.
//
// Each line names its own format, so a migration only replaces the identity
// file, by one rename.
func (b *backend) create(ctx context.Context) error {
	if b.closed.Load() {
		return store.ErrClosed
	}
	b.identity.Lock()
	defer b.identity.Unlock()
	if err := makeDir(b.private("locks")); err != nil {
		return err
	}
	if format, err := b.identify(); err != nil || format == store.Format {
		return err
	}
	lock, err := filelock.Wait(ctx, b.private("locks", "store"))
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if format, err := b.identify(); err != nil || format == store.Format {
		return err
	}
	err = writeLine(b.private(identityFile), line.Line{ID: b.id})
	b.identified = b.identified || err == nil
	return err
}

func (b *backend) Close() error {
	b.mu.Lock()
	b.closed.Store(true)
	writers := maps.Clone(b.writers)
	b.mu.Unlock()
	for _, w := range writers {
		w.mu.Lock()
		b.end(w)
		w.mu.Unlock()
	}
	b.background.Wait()
	return nil
}
