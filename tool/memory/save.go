package memory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Save is a change to a set, made all at once or not at all.
type Save struct {
	// Base is the revision that the author has seen. Zero will do for paths
	// that were never written.
	Base int64

	Write  map[string]string // text, of any bytes, by path
	Delete []string

	Author  string // who
	Source  string // from where, such as a session
	Message string // why

	// Key, if set, makes the save idempotent: the same changes under the same
	// key give the first revision again.
	Key string
}

// A ConflictError says that a save would undo what was saved after its base.
type ConflictError struct {
	Paths    []string // written or deleted since, sorted
	Revision int64    // the latest
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("memory: %s changed after the base revision; read again, merge, and save with the base %d", strings.Join(e.Paths, ", "), e.Revision)
}

// Save adds a revision. It fails with a [*ConflictError] if one of its own paths
// has changed since its base; changes to other paths do not matter.
func (s *Set) Save(ctx context.Context, save Save) (Revision, error) {
	versions, err := save.versions()
	if err != nil {
		return Revision{}, err
	}
	rev := revision{Author: save.Author, Source: save.Source, Message: save.Message, Versions: versions}
	err = s.journal.Update(ctx, func(store.Lease) ([]store.Record, error) {
		if repeated, err := s.repeated(ctx, &save, &rev); repeated || err != nil {
			return nil, err
		}
		h, err := s.admit(ctx, save.Base, versions)
		if err != nil {
			return nil, err
		}
		return save.records(h, &rev), nil
	})
	if err != nil {
		return Revision{}, err
	}
	return rev.exported(), nil
}

// versions checks a save by itself, and returns its changes in order of path.
func (save *Save) versions() ([]version, error) {
	var versions []version
	for path, text := range save.Write {
		versions = append(versions, version{Path: path, Size: len(text)})
	}
	for _, path := range save.Delete {
		versions = append(versions, version{Path: path, Deleted: true})
	}
	slices.SortFunc(versions, func(a, b version) int { return strings.Compare(a.Path, b.Path) })
	for i, v := range versions {
		limit := maxFileBytes
		if v.Path == notesPath {
			limit = maxNotesBytes
		}
		switch err := checkPath(v.Path); {
		case err != nil:
			return nil, err
		case i > 0 && v.Path == versions[i-1].Path:
			return nil, invalid("the save names %s twice", v.Path)
		case v.Size > limit:
			return nil, invalid("%s would have %d bytes, but may have %d; move some to another file", v.Path, v.Size, limit)
		}
	}
	switch {
	case len(versions) == 0:
		return nil, invalid("the save has nothing to write or delete")
	case max(len(save.Author), len(save.Source), len(save.Message)) > maxLabelBytes:
		return nil, invalid("an author, a source and a message may have %d bytes each", maxLabelBytes)
	}
	return versions, nil
}

func checkPath(path string) error {
	odd := func(r rune) bool { return r == '\\' || r == ':' || unicode.IsControl(r) }
	if !fs.ValidPath(path) || path == "." || len(path) > maxPathBytes || strings.ContainsFunc(path, odd) {
		return invalid(`%.300q is not a clean relative path of up to %d bytes, such as "projects/plan.md"`, path, maxPathBytes)
	}
	return nil
}

func (save *Save) digest() string {
	return codec.Hash("save", struct {
		Write  map[string]string `json:"write"`
		Delete []string          `json:"delete"`
	}{save.Write, slices.Sorted(slices.Values(save.Delete))})
}

// repeated reads into rev the revision that the save's key has already made.
func (s *Set) repeated(ctx context.Context, save *Save, rev *revision) (bool, error) {
	if save.Key == "" {
		return false, nil
	}
	var first prior
	if found, err := s.journal.Read(ctx, hashed(keySave, save.Key), &first); err != nil || !found {
		return false, err
	}
	if first.Digest != save.digest() {
		return false, invalid("the key was used for other changes, in revision %d", first.Revision)
	}
	*rev = revision{}
	return s.journal.Read(ctx, numbered(keyRevision, first.Revision), rev)
}

// admit checks changes against the set, and returns the head that follows them.
func (s *Set) admit(ctx context.Context, base int64, versions []version) (head, error) {
	keys := []string{keyHead}
	for _, v := range versions {
		keys = append(keys, hashed(keyFile, v.Path))
	}
	records, err := s.journal.Backend.Get(ctx, store.GetRequest{Ref: s.journal.Ref, Keys: keys})
	if err != nil {
		return head{}, err
	}
	var h head
	d := s.journal.Decoder()
	if err := d.Record(ctx, records[0], &h); err != nil {
		return head{}, err
	}
	if base < 0 || base > h.Revision {
		return head{}, absent("there is no revision %d to use as the base; the latest is %d", base, h.Revision)
	}
	conflict := ConflictError{Revision: h.Revision}
	var missing error
	for i, v := range versions {
		var was version
		if err := d.Record(ctx, records[1+i], &was); err != nil {
			return head{}, err
		}
		if was.Revision > base {
			conflict.Paths = append(conflict.Paths, v.Path)
		} else if v.Deleted && !was.exists() {
			missing = errors.Join(missing, absent("there is no file %s to delete", v.Path))
		}
		versions[i].Revision = h.Revision + 1
		h.Bytes += versions[i].cost() - was.cost()
	}
	switch {
	case len(conflict.Paths) > 0:
		return head{}, &conflict
	case missing == nil && h.Bytes > maxSetBytes:
		return head{}, invalid("the files would have %d bytes in all, but may have %d; delete or shorten some", h.Bytes, maxSetBytes)
	}
	// Time never goes back, or a read as of a time would have no one answer.
	h.Revision, h.At = h.Revision+1, max(h.At, snapshot.TimeOf(time.Now()))
	return h, missing
}

// records completes the revision, and returns its commit.
func (save *Save) records(h head, rev *revision) []store.Record {
	rev.Number, rev.At = h.Revision, h.At
	records := []store.Record{record(keyHead, &h), record(numbered(keyRevision, rev.Number), rev)}
	for _, v := range rev.Versions {
		if records = append(records, record(hashed(keyFile, v.Path), &v)); !v.Deleted {
			records = append(records, record(v.textKey(), save.Write[v.Path]))
		}
	}
	if save.Key != "" {
		records = append(records, record(hashed(keySave, save.Key), &prior{rev.Number, save.digest()}))
	}
	return records
}
