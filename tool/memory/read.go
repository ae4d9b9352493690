package memory

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/store"
)

// AsOf names a moment in a set's history, by one of its fields. The zero AsOf
// is now.
type AsOf struct {
	Revision int64
	Time     time.Time
}

// A File is one version of a file.
type File struct {
	Path     string
	Size     int
	Revision int64  // that wrote it
	Text     string // left out by [Set.List]
}

// List returns a set's files in order of path, and the revision that it was at.
func (s *Set) List(ctx context.Context, at AsOf) (files []File, revision int64, err error) {
	versions, revision, err := s.versions(ctx, at)
	if err != nil {
		return nil, 0, err
	}
	for _, v := range versions {
		if v.exists() {
			files = append(files, File{Path: v.Path, Size: v.Size, Revision: v.Revision})
		}
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files, revision, nil
}

// Read returns one file.
func (s *Set) Read(ctx context.Context, path string, at AsOf) (File, error) {
	if err := checkPath(path); err != nil {
		return File{}, err
	}
	for missed := (version{}); ; {
		v, err := s.version(ctx, path, at)
		switch {
		case err != nil:
			return File{}, err
		case !v.exists():
			return File{}, absent("there is no file %s", path)
		case v == missed:
			return File{}, &store.DamageError{Ref: s.journal.Ref, Place: "record " + v.textKey(), Cause: "it is missing"}
		}
		file := File{Path: path, Size: v.Size, Revision: v.Revision}
		if found, err := s.journal.Read(ctx, v.textKey(), &file.Text); found || err != nil {
			return file, err
		}
		missed = v // it may just have been pruned, or the set deleted
	}
}

// Revisions iterates over the revisions whose Number is greater than after,
// oldest first. Pruning leaves their records. An error is the last item.
func (s *Set) Revisions(ctx context.Context, after int64) iter.Seq2[Revision, error] {
	return func(yield func(Revision, error) bool) {
		const page = 128
		req := store.ScanRequest{Ref: s.journal.Ref, Prefix: keyRevision, After: numbered(keyRevision, max(after, 0)), Limit: page}
		for n := page; n == page; {
			records, err := s.journal.Backend.Scan(ctx, req)
			if n = len(records); err != nil {
				yield(Revision{}, err)
				return
			}
			for _, r := range records {
				var rev revision
				err := s.journal.Decoder().Record(ctx, r, &rev)
				if req.After = r.Key; !yield(rev.exported(), err) || err != nil {
					return
				}
			}
		}
	}
}

func (s *Set) head(ctx context.Context) (h head, err error) {
	_, err = s.journal.Read(ctx, keyHead, &h)
	return h, err
}

func (at AsOf) now() bool { return at.Revision == 0 && at.Time.IsZero() }

func (s *Set) version(ctx context.Context, path string, at AsOf) (v version, err error) {
	if at.now() {
		_, err = s.journal.Read(ctx, hashed(keyFile, path), &v)
		return v, err
	}
	versions, _, err := s.versions(ctx, at)
	return versions[path], err
}

// versions returns each path's version at a moment, and that revision.
func (s *Set) versions(ctx context.Context, at AsOf) (map[string]version, int64, error) {
	h, err := s.head(ctx)
	switch {
	case err != nil:
		return nil, 0, err
	case at.Revision != 0 && !at.Time.IsZero():
		return nil, 0, invalid("read as of a revision or as of a time, not both")
	case at.Revision < 0 || at.Revision > h.Revision:
		return nil, 0, absent("there is no revision %d; the latest is %d", at.Revision, h.Revision)
	case !at.now():
		return s.fold(ctx, h, at)
	}
	versions := map[string]version{}
	for v, err := range journal.Scan[version](ctx, s.journal, keyFile) {
		if err != nil {
			return nil, 0, err
		}
		if v.Revision > h.Revision { // a save came between two reads
			return s.versions(ctx, AsOf{Revision: v.Revision})
		}
		versions[v.Path] = v
	}
	return versions, h.Revision, nil
}

// fold finds the versions at an earlier moment from the records of revisions.
func (s *Set) fold(ctx context.Context, h head, at AsOf) (map[string]version, int64, error) {
	versions, number := map[string]version{}, int64(0)
	for rev, err := range journal.Scan[revision](ctx, s.journal, keyRevision) {
		if err != nil {
			return nil, 0, err
		}
		if at.Revision != 0 && rev.Number > at.Revision || at.Revision == 0 && rev.At.Time().After(at.Time) {
			break
		}
		number = rev.Number
		for _, v := range rev.Versions {
			versions[v.Path] = v
		}
	}
	if number != 0 && number < h.Floor {
		return nil, 0, fmt.Errorf("%w; the oldest that can be read is %d", ErrPruned, h.Floor)
	}
	return versions, number, nil
}
