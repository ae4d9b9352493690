package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay/internal/exportfile"
	"github.com/pawl/pawl/store"
)

// Import adds the sessions of an export to a namespace, under the names they
// had, and returns the first. The file may have a byte-order mark, CRLF line
// ends or blank lines, and may be UTF-16.
//
// Import checks the whole file before it writes, and removes what it wrote if
// it fails even so. If one of the sessions is there already, the error matches
// [ErrExists]. If newer rules wrote one, it is a [*store.FormatError]. An
// imported run does nothing until it is resumed by name.
//
// A reader that cannot seek is copied to a temporary file.
func Import(ctx context.Context, r io.Reader, backend store.Backend, namespace string) (store.Ref, error) {
	names, again, done, err := survey(ctx, r)
	defer done()
	if err != nil {
		return store.Ref{}, err
	}
	im := importer{backend: backend, targets: map[string]*target{}}
	for _, name := range names {
		if err == nil {
			err = im.claim(ctx, store.Ref{Namespace: namespace, Name: name})
		}
	}
	if err == nil {
		err = im.copy(ctx, again)
	}
	if err = im.finish(context.WithoutCancel(ctx), err); err != nil {
		return store.Ref{}, err
	}
	return store.Ref{Namespace: namespace, Name: names[0]}, nil
}

// survey checks an export. It returns the names of its sessions, and a reader
// of the same bytes that is good until done is called.
func survey(ctx context.Context, r io.Reader) (names []string, again io.Reader, done func(), err error) {
	done = func() {}
	var start int64
	file, seeks := r.(io.ReadSeeker)
	if seeks {
		start, err = file.Seek(0, io.SeekCurrent)
	}
	if !seeks || err != nil {
		temp, err := os.CreateTemp("", "pawl-import-")
		if err != nil {
			return nil, nil, done, err
		}
		file, start, r = temp, 0, io.TeeReader(r, temp)
		done = func() {
			temp.Close()
			os.Remove(temp.Name())
		}
	}
	for entry, err := range exportfile.Read(r) {
		if err == nil {
			err = ctx.Err()
		}
		for _, record := range entry.Commit.Records {
			err = cmp.Or(err, journal.CheckRules(store.Ref{Name: entry.Session}, record))
		}
		if err != nil {
			return nil, nil, done, err
		}
		if entry.Kind == exportfile.Session {
			names = append(names, entry.Session)
		}
	}
	_, err = file.Seek(start, io.SeekStart)
	return names, file, done, err
}

type importer struct {
	backend store.Backend
	targets map[string]*target
}

// A target is a session that is being imported.
type target struct {
	lease store.Lease
	seq   int64 // of the last commit that it may have
	floor int64 // of its first commit from the export
}

func (im *importer) claim(ctx context.Context, ref store.Ref) error {
	if ref.Name == "" || strings.HasPrefix(ref.Name, "@") {
		return fmt.Errorf("replay: the export has a session named %q, which no session can be", ref.Name)
	}
	lease, err := im.backend.Acquire(ctx, store.AcquireRequest{Ref: ref})
	if err == nil {
		im.targets[ref.Name] = &target{lease: lease}
	}
	if errors.Is(err, store.ErrLeased) || err == nil && lease.Seq > 0 {
		return fmt.Errorf("%w: %q; delete it, or import into another namespace or store", ErrExists, ref.Name)
	}
	return err
}

// carryBytes is about how much of the records from below the floor goes into one commit.
const carryBytes = 1 << 20

// copy appends the export's commits. A store numbers commits from 1, so the
// records from below a floor go first, in commits that are then trimmed.
func (im *importer) copy(ctx context.Context, r io.Reader) error {
	var carried []store.Record
	size := 0
	for entry, err := range exportfile.Read(r) {
		if err != nil {
			return err
		}
		t := im.targets[entry.Session]
		if t == nil {
			return errors.New("replay: the export changed while it was being imported")
		}
		if entry.Kind == exportfile.Record {
			for _, r := range entry.Commit.Records {
				carried, size = append(carried, r), size+len(r.Key)+len(r.Value)
			}
		}
		if len(carried) > 0 && (size >= carryBytes || entry.Kind == exportfile.Commit) {
			err = im.append(ctx, t, store.Commit{ID: rand.Text(), Body: []byte("{}"), Records: carried})
			carried, size = nil, 0
		}
		if err == nil && entry.Kind == exportfile.Commit {
			if t.floor == 0 {
				t.floor = t.seq + 1
			}
			err = im.append(ctx, t, entry.Commit)
		}
		if err != nil {
			return err
		}
	}
	for _, t := range im.targets {
		if err := im.seal(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) append(ctx context.Context, t *target, c store.Commit) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.Records = slices.DeleteFunc(c.Records, func(r store.Record) bool { return strings.HasPrefix(r.Key, journal.KeyDue) })
	t.seq++
	return im.backend.Append(ctx, store.AppendRequest{Lease: t.lease, Seq: t.seq, ID: c.ID, Content: c})
}

// seal gives a session its floor, and makes sure that it opens.
func (im *importer) seal(ctx context.Context, t *target) error {
	if t.floor > 1 {
		if err := im.backend.Trim(ctx, store.TrimRequest{Lease: t.lease, Floor: t.floor}); err != nil {
			return err
		}
	}
	state, err := journal.Journal{Backend: im.backend, Ref: t.lease.Ref}.Open(ctx)
	if err == nil && state.Head.Seq == 0 {
		return &store.DamageError{Ref: t.lease.Ref, Place: "the export", Cause: "it has no head record"}
	}
	return err
}

// finish ends the leases. After a failure it deletes what was written.
func (im *importer) finish(ctx context.Context, failure error) error {
	errs := []error{failure}
	for name, t := range im.targets {
		if failure != nil && t.seq > 0 {
			err := im.backend.Delete(ctx, t.lease)
			if err == nil {
				continue
			}
			errs = append(errs, fmt.Errorf("replay: part of session %q is left in the store; delete it: %w", name, err))
		}
		// What was committed stands even if the release fails: the lease lapses.
		_ = im.backend.Release(ctx, store.ReleaseRequest{Lease: t.lease, Force: true})
	}
	return errors.Join(errs...)
}
