// Package memory gives an agent files that outlast its sessions. They are kept
// in a store, as one versioned set for each principal or for each namespace.
//
//	mem := memory.PerPrincipal(backend)
//	agent := pawl.New(model, pawl.Store(backend), pawl.Tools(mem.Tools()...), pawl.Notes(mem.Notes))
//
// A file holds up to 256 KiB and a set 4 MiB, paths included. The file
// MEMORY.md, of up to 16 KiB, is what [Memory.Notes] puts into the context.
//
// A request that is malformed or over a limit fails as [fs.ErrInvalid], and one
// for a file or revision that does not exist as [fs.ErrNotExist].
package memory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

const (
	notesPath = "MEMORY.md"

	maxNotesBytes = 16 << 10
	maxFileBytes  = 256 << 10
	maxSetBytes   = 4 << 20
	maxPathBytes  = 255
	maxLabelBytes = 4 << 10 // of an author, a source or a message
)

// ErrPruned says that [Prune] has dropped versions that a read would need.
var ErrPruned = errors.New("memory: that revision has been pruned")

// A Memory is the sets in a store. It is safe for concurrent use.
type Memory struct {
	backend store.Backend
	shared  bool
}

// PerPrincipal returns a memory in which each principal of each namespace has a
// set that no other sees. Inputs without a principal share one.
func PerPrincipal(backend store.Backend) *Memory { return &Memory{backend, false} }

// PerNamespace returns a memory in which a namespace's principals share one set.
func PerNamespace(backend store.Backend) *Memory { return &Memory{backend, true} }

// A Set is a handle on one versioned set of files, which is empty at revision 0.
// Any number of handles, in any number of processes, may share a set.
type Set struct{ journal journal.Journal }

// Set returns the set that a principal's runs use.
func (m *Memory) Set(namespace, principal string) *Set {
	if m.shared {
		return &Set{journal.Plain(m.backend, namespace, "shared-memory", "")}
	}
	return &Set{journal.Memory(m.backend, namespace, principal)}
}

// Notes returns MEMORY.md under a heading, or nothing if it is missing or blank.
// Give it to pawl.Notes.
func (m *Memory) Notes(ctx context.Context, namespace, principal string) (string, error) {
	file, err := m.Set(namespace, principal).Read(ctx, notesPath, AsOf{})
	if errors.Is(err, errNoFile) || err == nil && strings.TrimSpace(file.Text) == "" {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("# Your memory: %s, as of revision %d\n\n%s", notesPath, file.Revision, file.Text), nil
}

// Delete removes the set with all of its history. The next save is revision 1.
func (s *Set) Delete(ctx context.Context) error { return s.journal.Delete(ctx) }

// A Revision is the record of one save.
type Revision struct {
	Number                  int64 // from 1
	Time                    time.Time
	Author, Source, Message string
	Written, Deleted        []string // paths, sorted
}

// The keys of a set's records.
const (
	keyHead     = "memory"    // head; listed
	keyRevision = "revision/" // by number: revision
	keyFile     = "file/"     // by hash of a path: its latest version, a deletion included
	keyText     = "text/"     // by revision and hash of a path: what was written
	keySave     = "key/"      // by hash of an idempotency key: prior
)

type head struct {
	Revision int64         `json:"revision"`
	At       snapshot.Time `json:"at"`
	Bytes    int           `json:"bytes,omitzero"`
	Floor    int64         `json:"floor,omitzero"` // the oldest revision that is whole
}

type revision struct {
	Number   int64         `json:"number"`
	At       snapshot.Time `json:"at"`
	Author   string        `json:"author,omitzero"`
	Source   string        `json:"source,omitzero"`
	Message  string        `json:"message,omitzero"`
	Versions []version     `json:"versions"`
}

// A version is what one revision did to one path.
type version struct {
	Path     string `json:"path"`
	Revision int64  `json:"revision"`
	Size     int    `json:"size,omitzero"`
	Deleted  bool   `json:"deleted,omitzero"`
}

type prior struct {
	Revision int64  `json:"revision"`
	Digest   string `json:"digest"`
}

func (v version) exists() bool { return v.Revision != 0 && !v.Deleted }

// cost is what the version counts for against the limit of a set.
func (v version) cost() int {
	if !v.exists() {
		return 0
	}
	return len(v.Path) + v.Size
}

func (v version) textKey() string { return hashed(numbered(keyText, v.Revision)+"/", v.Path) }

func (r revision) exported() Revision {
	e := Revision{Number: r.Number, Time: r.At.Time(), Author: r.Author, Source: r.Source, Message: r.Message}
	for _, v := range r.Versions {
		if v.Deleted {
			e.Deleted = append(e.Deleted, v.Path)
		} else {
			e.Written = append(e.Written, v.Path)
		}
	}
	return e
}

func numbered(prefix string, n int64) string { return fmt.Sprintf("%s%019d", prefix, n) }

func hashed(prefix, text string) string { return prefix + codec.Hash("key", text)[:32] }

// record encodes one of this package's own types, which cannot fail.
func record(key string, v any) store.Record {
	value, _ := codec.Marshal(v)
	return store.Record{Key: key, Value: value, Listed: key == keyHead}
}

// A refusal is an error in its own words that matches one of package fs's.
type refusal struct {
	message string
	kind    error
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.kind }

// errNoFile is told from a store's own trouble with files.
var errNoFile = fmt.Errorf("%w", fs.ErrNotExist)

func invalid(format string, args ...any) error {
	return refusal{"memory: " + fmt.Sprintf(format, args...), fs.ErrInvalid}
}

func absent(format string, args ...any) error {
	return refusal{"memory: " + fmt.Sprintf(format, args...), errNoFile}
}
