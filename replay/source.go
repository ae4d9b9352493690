package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/linediff"
	"github.com/pawl/pawl/replay/internal/exportfile"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A source is one reading of a session's commits.
type source struct {
	decoder *journal.Decoder
	commits func(ctx context.Context) iter.Seq2[store.Commit, error] // in order, with no gap

	// opens, if set, checks that the session opens as the last commit left it.
	opens func(replayed snapshot.Snapshot) error
}

func newStoreSource(backend store.Backend, ref store.Ref) source {
	j := journal.Journal{Backend: backend, Ref: ref}
	var state journal.State
	var unreadable error // held back, so that the steps before its cause can still be seen
	return source{
		decoder: j.Decoder(),
		commits: func(ctx context.Context) iter.Seq2[store.Commit, error] {
			state, unreadable = j.Open(ctx)
			if unreadable == nil && state.Head.Seq == 0 && errors.Is(j.CheckImport(ctx), effect.Conflict) {
				unreadable = noSession(ref)
			}
			if unreadable != nil && !journal.Unreadable(unreadable) {
				return func(yield func(store.Commit, error) bool) { yield(store.Commit{}, unreadable) }
			}
			return commitsThrough(ctx, j, state.Head.Seq)
		},
		opens: func(replayed snapshot.Snapshot) error {
			if unreadable != nil || replayed.Equal(state.Snapshot) {
				return unreadable
			}
			return &store.DamageError{Ref: ref, Place: "its records", Cause: disagreement(snapshotDiff(state.Snapshot, replayed))}
		},
	}
}

func snapshotDiff(stored, replayed snapshot.Snapshot) string {
	return linediff.JSON(encode(nil, &stored), encode(nil, &replayed))
}

// commitsThrough iterates from the floor through a Seq, or to the end if that is zero.
func commitsThrough(ctx context.Context, j journal.Journal, last int64) iter.Seq2[store.Commit, error] {
	return func(yield func(store.Commit, error) bool) {
		var floor, seq int64
		for c, err := range j.Commits(ctx, 0) {
			if err != nil {
				yield(store.Commit{}, err)
				return
			}
			if seq == 0 {
				floor = c.Seq
			}
			if seq != 0 && c.Seq != seq+1 || last != 0 && c.Seq > last {
				yield(store.Commit{}, missing(ctx, j, floor, seq+1))
				return
			}
			if seq = c.Seq; !yield(c, nil) || seq == last {
				return
			}
		}
		switch {
		case last != 0:
			yield(store.Commit{}, missing(ctx, j, floor, seq+1))
		case seq == 0:
			yield(store.Commit{}, noSession(j.Ref))
		}
	}
}

// missing explains a commit that is not there: retention may just have taken it.
func missing(ctx context.Context, j journal.Journal, floor, seq int64) error {
	now, err := j.Floor(ctx)
	switch {
	case err != nil:
		return err
	case now.Seq != floor || seq == 1 && now.Seq > 1:
		return errTrimmed
	default:
		return &store.DamageError{Ref: j.Ref, Place: fmt.Sprintf("commit %d", seq), Cause: "it is missing"}
	}
}

func noSession(ref store.Ref) error { return fmt.Errorf("%w: session %q", ErrNotFound, ref.Name) }

// newFileSource reads an export's first session. A file cannot be asked for a
// blob, so it keeps those that it has passed.
func newFileSource(path string) source {
	blobs := map[string][]byte{}
	decoder := &journal.Decoder{Blob: func(_ context.Context, hash string) ([]byte, error) { return blobs[hash], nil }}
	commits := func(yield func(store.Commit, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(store.Commit{}, err)
			return
		}
		defer file.Close()
		sessions := 0
		for entry, err := range exportfile.Read(file) {
			if err != nil {
				yield(store.Commit{}, err)
				return
			}
			if entry.Kind == exportfile.Session {
				sessions++
			}
			if sessions > 1 {
				continue // to the end marker
			}
			decoder.Ref.Name = entry.Session
			for _, r := range entry.Commit.Records {
				if hash, ok := strings.CutPrefix(r.Key, journal.KeyBlob); ok && r.Value != nil {
					blobs[hash] = r.Value
				}
			}
			if entry.Kind == exportfile.Commit && !yield(entry.Commit, nil) {
				return
			}
		}
	}
	return source{decoder: decoder, commits: func(context.Context) iter.Seq2[store.Commit, error] { return commits }}
}
