package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/store"
)

// An import takes many commits in several journals, and a store makes only one
// commit atomic. So the first commit of each of its sessions writes an importMark,
// and all of them read as absent until one last commit removes the mark of the root.

// KeyImport is the key of a session's importMark. That of a root is listed.
const KeyImport = "import"

type importMark struct {
	Root   string   `json:"root"`
	Others []string `json:"others,omitzero"` // in the root's mark: the import's other sessions
}

// ImportMark returns the record that hides one of an import's sessions. The first
// of the names is the root, whose mark must be stored before any other.
func ImportMark(names []string, name string) store.Record {
	mark := importMark{Root: names[0]}
	if name == mark.Root {
		mark.Others = names[1:]
	}
	return store.Record{Key: KeyImport, Value: mustEncode(&mark, nil), Listed: name == mark.Root}
}

// get reads records. Those of an unfinished import read as absent.
func (j Journal) get(ctx context.Context, keys ...string) ([]store.Record, error) {
	n := len(keys)
	records, err := j.Backend.Get(ctx, store.GetRequest{Ref: j.Ref, Keys: append(keys[:n:n], KeyImport)})
	if err != nil {
		return nil, err
	}
	_, hidden, err := j.hiddenBy(ctx, records[n])
	if hidden {
		records = make([]store.Record, n)
	}
	return records[:n], err
}

// hiddenBy decodes the journal's mark, and reports whether its import is unfinished.
func (j Journal) hiddenBy(ctx context.Context, r store.Record) (_ importMark, hidden bool, err error) {
	if r.Value == nil {
		return importMark{}, false, nil
	}
	var mark importMark
	if err := codec.Unmarshal(r.Value, &mark); err != nil {
		return mark, false, &store.DamageError{Ref: j.Ref, Place: "record " + KeyImport, Cause: err.Error()}
	}
	if mark.Root == j.Ref.Name {
		return mark, true, nil
	}
	root, err := j.Backend.Get(ctx, store.GetRequest{Ref: j.sibling(mark.Root).Ref, Keys: []string{KeyImport}})
	return mark, err == nil && root[0].Value != nil, err
}

func (j Journal) sibling(name string) Journal {
	return Journal{j.Backend, store.Ref{Namespace: j.Ref.Namespace, Name: name}}
}

func (j Journal) importMark(ctx context.Context) (mark importMark, hidden bool, err error) {
	records, err := j.Backend.Get(ctx, store.GetRequest{Ref: j.Ref, Keys: []string{KeyImport}})
	if err != nil {
		return mark, false, err
	}
	return j.hiddenBy(ctx, records[0])
}

// CheckImport fails as effect.Conflict if the journal holds part of an import.
func (j Journal) CheckImport(ctx context.Context) error {
	_, hidden, err := j.importMark(ctx)
	if hidden {
		return effect.Reject{Code: effect.Conflict, Message: fmt.Sprintf(
			"an import of session %q has not finished; if it was cut short, import the file again, or prune the store to free the name", j.Ref.Name)}
	}
	return err
}

// Unhidden returns the journal as it will read once its import has finished.
func (j Journal) Unhidden() Journal { return Journal{unmarked{j.Backend}, j.Ref} }

type unmarked struct{ store.Backend }

func (b unmarked) Get(ctx context.Context, req store.GetRequest) ([]store.Record, error) {
	records, err := b.Backend.Get(ctx, req)
	if i := slices.Index(req.Keys, KeyImport); i >= 0 && err == nil {
		records = slices.Clone(records)
		records[i].Value = nil
	}
	return records, err
}

// DiscardImport deletes the journal, and so ends its lease, if it holds part of an
// import. A root takes the import's other sessions with it. They go first, since
// only its mark hides them.
func (j Journal) DiscardImport(ctx context.Context, lease store.Lease) (deleted bool, err error) {
	mark, hidden, err := j.importMark(ctx)
	if !hidden {
		return false, err
	}
	for _, name := range mark.Others {
		other := j.sibling(name)
		switch theirs, _, err := other.importMark(ctx); {
		case err != nil:
			return false, err
		case theirs.Root != mark.Root:
			continue // the import did not get that far
		}
		if err := other.discardUnder(ctx, other.Lock); err != nil {
			return false, err
		}
	}
	err = j.Backend.Delete(ctx, lease)
	return err == nil, err
}

func (j Journal) discardUnder(ctx context.Context, lock func(context.Context) (store.Lease, error)) error {
	lease, err := lock(ctx)
	if err != nil {
		return err
	}
	defer j.Release(ctx, lease)
	_, err = j.DiscardImport(ctx, lease)
	return err
}

// DiscardImports deletes what is left of the imports that were cut short.
func DiscardImports(ctx context.Context, backend store.Backend, namespace string, allNamespaces bool) error {
	for listing, err := range List(ctx, backend, store.ListRequest{Namespace: namespace, AllNamespaces: allNamespaces, Prefix: KeyImport}) {
		if j := (Journal{backend, listing.Ref}); err == nil {
			err = j.discardUnder(ctx, j.TryLock)
		}
		if err != nil && !errors.Is(err, store.ErrLeased) && !Damaged(err) {
			return err
		}
	}
	return nil
}
