package replay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay/internal/exportfile"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/store"
)

// Import adds the sessions of an export to a namespace, under the names they
// had, and returns the first. The file may have a byte-order mark, CRLF line
// ends or blank lines, and may be UTF-16.
//
// Import checks the whole file before it writes, and adds all of its sessions or
// none, even if the process is killed. One that was cut short can be repeated.
// If one of the sessions is there already, the error matches [ErrExists]. If
// newer rules wrote one, it is a [*store.FormatError].
//
// An imported run does nothing until it is resumed by name. What would go on by itself
// is left to the source: the import ends detached calls, scheduled inputs, and calls
// that wait for a time or a token, in one more step of the journal.
//
// A reader that cannot seek is copied to a temporary file.
func Import(ctx context.Context, r io.Reader, backend store.Backend, namespace string) (store.Ref, error) {
	names, again, done, err := survey(ctx, r)
	defer done()
	if err != nil {
		return store.Ref{}, err
	}
	im := importer{names: names, targets: map[string]*target{}}
	for _, name := range names {
		if err == nil {
			err = im.claim(ctx, journal.Journal{Backend: backend, Ref: store.Ref{Namespace: namespace, Name: name}})
		}
	}
	if err == nil {
		err = im.copy(ctx, again)
	}
	// The root comes last, and its commit reveals them all.
	for _, name := range slices.Backward(names) {
		if err == nil {
			err = im.seal(ctx, im.targets[name])
		}
	}
	if im.finish(context.WithoutCancel(ctx), err != nil); err != nil {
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
		os.Remove(temp.Name()) // where an open file can be removed, a kill then leaves nothing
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
	names   []string // the root first
	targets map[string]*target
}

// A target is a session that is being imported.
type target struct {
	journal.Journal
	lease  store.Lease // its Seq and CommitID follow the commits
	floor  int64       // of its first commit from the export
	head   store.Record
	listed map[string]store.Record // stored as unlisted until it is sealed
}

// How long to wait for a lease on a session that does not exist, and how often to
// ask. The lease of an import that was killed may take a while to lapse.
const (
	claimWait  = time.Minute
	claimPause = 50 * time.Millisecond
)

// claim leases an empty journal, and discards what an earlier import left there.
func (im *importer) claim(ctx context.Context, j journal.Journal) error {
	if j.Ref.Name == "" || strings.HasPrefix(j.Ref.Name, "@") {
		return fmt.Errorf("replay: the export has a session named %q, which no session can be", j.Ref.Name)
	}
	exists := fmt.Errorf("%w: %q; delete it, or import into another namespace or store", ErrExists, j.Ref.Name)
	for range claimWait / claimPause {
		lease, err := j.Backend.Acquire(ctx, store.AcquireRequest{Ref: j.Ref})
		switch {
		case errors.Is(err, store.ErrLeased):
			if last, err := lastSeq(ctx, j); last > 0 || err != nil {
				return cmp.Or(err, exists)
			}
			err = journal.Pause(ctx, claimPause)
		case err != nil:
		case lease.Seq == 0:
			im.targets[j.Ref.Name] = &target{Journal: j, lease: lease, listed: map[string]store.Record{}}
			return nil
		default:
			var deleted bool
			if deleted, err = j.DiscardImport(ctx, lease); !deleted {
				j.Release(ctx, lease)
				return cmp.Or(err, exists)
			}
		}
		if err != nil {
			return err
		}
	}
	return exists
}

// carryBytes is about how much of the records from below the floor goes into one commit.
const carryBytes = 1 << 20

// copy appends the export's commits. A store numbers commits from 1, so the
// records from below a floor go first, in commits that are then trimmed.
func (im *importer) copy(ctx context.Context, r io.Reader) error {
	var carried []store.Record
	size, sessions := 0, 0
	for entry, err := range exportfile.Read(r) {
		if err != nil {
			return err
		}
		if entry.Kind == exportfile.Session {
			if sessions == len(im.names) || im.names[sessions] != entry.Session {
				return errors.New("replay: the export changed while it was being imported")
			}
			sessions++
		}
		t := im.targets[entry.Session]
		if entry.Kind == exportfile.Record {
			for _, r := range entry.Commit.Records {
				carried, size = append(carried, r), size+len(r.Key)+len(r.Value)
			}
		}
		if len(carried) > 0 && (size >= carryBytes || entry.Kind == exportfile.Commit) {
			err = im.stage(ctx, t, store.Commit{ID: rand.Text(), Body: []byte("{}"), Records: carried})
			carried, size = nil, 0
		}
		if err == nil && entry.Kind == exportfile.Commit {
			t.floor = cmp.Or(t.floor, t.lease.Seq+1)
			err = im.stage(ctx, t, entry.Commit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stage appends a commit in such a way that no list or read finds it yet.
func (im *importer) stage(ctx context.Context, t *target, c store.Commit) error {
	c.Records = slices.DeleteFunc(c.Records, func(r store.Record) bool {
		return strings.HasPrefix(r.Key, journal.KeyDue) || r.Key == journal.KeyImport
	})
	for i, r := range c.Records {
		if delete(t.listed, r.Key); r.Listed && r.Value != nil {
			t.listed[r.Key] = r
		}
		if r.Key == journal.KeyHead {
			t.head = r
		}
		c.Records[i].Listed = false
	}
	if t.lease.Seq == 0 {
		c.Records = append(c.Records, journal.ImportMark(im.names, t.Ref.Name))
	}
	return t.append(ctx, c)
}

func (t *target) append(ctx context.Context, c store.Commit) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t.lease.Seq, t.lease.CommitID = t.lease.Seq+1, c.ID
	return t.Backend.Append(ctx, store.AppendRequest{Lease: t.lease, Seq: t.lease.Seq, ID: c.ID, Content: c})
}

// seal gives a session its floor, makes sure that it opens, and then lists it, in a
// commit without steps.
func (im *importer) seal(ctx context.Context, t *target) error {
	if t.floor > 1 {
		if err := t.Backend.Trim(ctx, store.TrimRequest{Lease: t.lease, Floor: t.floor}); err != nil {
			return err
		}
	}
	state, err := t.Unhidden().Open(ctx)
	if err != nil {
		return err
	}
	if state.Head.Seq == 0 {
		return &store.DamageError{Ref: t.Ref, Place: "the export", Cause: "it has no head record"}
	}
	if err := im.disarm(ctx, t, &state); err != nil {
		return err
	}
	t.listed[journal.KeyHead] = t.head // as every commit does
	if t.Ref.Name == im.names[0] {
		t.listed[journal.KeyImport] = store.Record{Key: journal.KeyImport}
	}
	return t.append(ctx, store.Commit{
		ID:      t.lease.CommitID + "+",
		Body:    encode(nil, &journal.Body{Rules: max(state.Head.Rules, 1), Digest: state.Head.Digest}),
		Records: slices.SortedFunc(maps.Values(t.listed), func(a, b store.Record) int { return strings.Compare(a.Key, b.Key) }),
	})
}

// disarm stages a commit that ends whatever the source may still fire, if there is anything,
// and moves the state's head on to it. The signal has no time, so that it changes no other.
func (im *importer) disarm(ctx context.Context, t *target, state *journal.State) error {
	sig := signal.Cancel{All: true, Copied: true, Reason: "The session was imported."}
	next, effects := fsm.Step(state.Snapshot, sig)
	if !journal.Persists(effects) {
		return nil
	}
	writer := journal.NewWriter(*state, fsm.Rules)
	writer.Record(state.Snapshot, sig, next, effects)
	c := writer.Take(next)
	body, records := c.Encode()
	state.Head.Rules, state.Head.Digest = fsm.Rules, journal.Digest(state.Head.Digest, effects)
	return im.stage(ctx, t, store.Commit{ID: c.ID, Body: body, Records: records})
}

// finish ends the leases. After a failure it deletes what was written. Whatever
// it cannot delete stays hidden, until the next import or pruning does.
func (im *importer) finish(ctx context.Context, failed bool) {
	for i, name := range slices.Backward(im.names) {
		if t := im.targets[name]; t != nil {
			if failed && i == 0 {
				_, _ = t.DiscardImport(ctx, t.lease)
			}
			t.Release(ctx, t.lease)
		}
	}
}
