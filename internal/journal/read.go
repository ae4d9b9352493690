package journal

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// pageSize is how many records one read of a list asks for.
const pageSize = 128

// ErrMoved says that the session changed branch, or was deleted, during a read.
var ErrMoved = errors.New("the session moved to another branch while it was being read; read it again")

// paged iterates over what next returns, until that is nothing or an error.
func paged[T any](next func() ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			page, err := next()
			if err != nil {
				var zero T
				yield(zero, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// Transcript iterates once over the live branch's turns after a depth, as of
// the given head.
func (j Journal) Transcript(ctx context.Context, head Head, after int) iter.Seq2[snapshot.Turn, error] {
	return j.path(ctx, j.Decoder(), head, max(after, 0))
}

func (j Journal) path(ctx context.Context, d *Decoder, head Head, after int) iter.Seq2[snapshot.Turn, error] {
	var parent string
	return paged(func() ([]snapshot.Turn, error) {
		turns, err := readIndexed[snapshot.Turn](ctx, j, d, KeyPath, KeyTurn, after, head.Session.Depth)
		for _, turn := range turns {
			after++
			if parent != "" && turn.Parent != parent || turn.Depth != after || after == head.Session.Depth && turn.ID != head.Session.Head {
				err = j.offPath(after)
			}
			parent = turn.ID
		}
		return turns, j.orMoved(ctx, head, err)
	})
}

// Backward is [Journal.Transcript] for the turns before a depth, newest first. Its
// pages start small, since most callers want only the last few.
func (j Journal) Backward(ctx context.Context, head Head, before int) iter.Seq2[snapshot.Turn, error] {
	d, depth, size, id := j.Decoder(), min(before-1, head.Session.Depth), 4, ""
	if depth == head.Session.Depth {
		id = head.Session.Head
	}
	return paged(func() ([]snapshot.Turn, error) {
		size = min(2*size, pageSize)
		turns, err := readIndexed[snapshot.Turn](ctx, j, d, KeyPath, KeyTurn, max(depth-size, 0), depth)
		slices.Reverse(turns)
		for _, turn := range turns {
			if id != "" && turn.ID != id || turn.Depth != depth {
				err = j.offPath(depth)
			}
			id, depth = turn.Parent, depth-1
		}
		return turns, j.orMoved(ctx, head, err)
	})
}

func (j Journal) offPath(depth int) error {
	return &store.DamageError{Ref: j.Ref, Place: "record " + numbered(KeyPath, depth), Cause: "its turn is not on the live branch"}
}

// orMoved returns ErrMoved in place of damage that a later commit can explain.
func (j Journal) orMoved(ctx context.Context, head Head, err error) error {
	if Damaged(err) {
		if now, err := j.Head(ctx); err == nil && now.Seq != head.Seq {
			return ErrMoved
		}
	}
	return err
}

// readIndexed reads a page of the records that an index numbers after+1 to last.
func readIndexed[T any](ctx context.Context, j Journal, d *Decoder, index, prefix string, after, last int) ([]T, error) {
	if after >= last {
		return nil, nil
	}
	keys := make([]string, min(last-after, pageSize))
	for i := range keys {
		keys[i] = numbered(index, after+1+i)
	}
	ids, err := readAll[string](ctx, j, d, keys)
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		keys[i] = Key(prefix, id)
	}
	return readAll[T](ctx, j, d, keys)
}

// Runs iterates once over the runs after a number, oldest first. It reads no turns.
func (j Journal) Runs(ctx context.Context, after int) iter.Seq2[snapshot.Run, error] {
	position, d := numbered(KeyNumber, max(after, 0)), j.Decoder()
	return paged(func() ([]snapshot.Run, error) {
		var missed string
		for {
			records, err := j.Backend.Scan(ctx, store.ScanRequest{Ref: j.Ref, Prefix: KeyNumber, After: position, Limit: pageSize})
			if err != nil || len(records) == 0 {
				return nil, err
			}
			keys, err := decodeAll[string](ctx, j, d, records)
			if err != nil {
				return nil, err
			}
			for i, id := range keys {
				keys[i] = Key(KeyRun, id)
			}
			runs, err := readAll[snapshot.Run](ctx, j, d, keys)
			if damage, ok := errors.AsType[*store.DamageError](err); ok && damage.Place != missed {
				missed = damage.Place // retention may have dropped the run between the two reads
				continue
			}
			position = records[len(records)-1].Key
			return runs, err
		}
	})
}

// Scan iterates once over the values of the records with a prefix, in order of key.
func Scan[T any](ctx context.Context, j Journal, prefix string) iter.Seq2[T, error] {
	req, d := store.ScanRequest{Ref: j.Ref, Prefix: prefix, Limit: pageSize}, j.Decoder()
	return paged(func() ([]T, error) {
		records, err := j.Backend.Scan(ctx, req)
		if err != nil || len(records) == 0 {
			return nil, err
		}
		req.After = records[len(records)-1].Key
		return decodeAll[T](ctx, j, d, records)
	})
}

// Commits iterates once over the commits after a Seq, or from the floor.
func (j Journal) Commits(ctx context.Context, after int64) iter.Seq2[store.Commit, error] {
	return paged(func() ([]store.Commit, error) {
		commits, err := j.Backend.Commits(ctx, store.CommitsRequest{Ref: j.Ref, After: after, Limit: pageSize})
		if len(commits) > 0 {
			after = commits[len(commits)-1].Seq
		}
		return commits, err
	})
}

// Prior returns the input that first used an idempotency key, if any did.
func (j Journal) Prior(ctx context.Context, key string) (prior signal.Prior, err error) {
	_, err = j.Read(ctx, hashed(KeyPrior, key), &prior)
	return prior, err
}

// OnPath reports whether a turn is on the live branch, as of the given head.
func (j Journal) OnPath(ctx context.Context, head Head, depth int, turn string) (bool, error) {
	if depth > head.Session.Depth {
		return false, nil
	}
	var id string
	_, err := j.Read(ctx, numbered(KeyPath, depth), &id)
	return id == turn, err
}

// A Node is a turn's place in the tree, without its content.
type Node struct {
	ID     string        `json:"id"`
	Parent string        `json:"parent"`
	At     snapshot.Time `json:"at"`
}

// Nodes returns every turn's place, on all branches.
func (j Journal) Nodes(ctx context.Context) (nodes []Node, err error) {
	for node, err := range Scan[Node](ctx, j, KeyTurn) {
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// Tip returns the Seq and CommitID of the last commit, if the back end can tell
// them at no cost. The one in memory can, and would encode the whole journal to
// read its head.
func (j Journal) Tip() (tip store.Lease, known bool) {
	if b, ok := j.Backend.(interface {
		Tip(ref store.Ref) (store.Lease, bool)
	}); ok {
		return b.Tip(j.Ref)
	}
	return tip, false
}
