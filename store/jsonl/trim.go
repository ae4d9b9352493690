package jsonl

import (
	"bufio"
	"context"
	"errors"
	"os"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/btree"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/line"
)

// Trim rewrites the journal beside itself and then renames it, so a crash
// leaves either the old file or the new. At the present floor, it frees the
// records from below it that have since been replaced or deleted.
func (b *backend) Trim(_ context.Context, req store.TrimRequest) error {
	w, err := b.held(req.Lease)
	if err != nil {
		return err
	}
	defer w.mu.Unlock()
	if err := contract.CheckFloor(req.Floor, w.seq); err != nil {
		return err
	}
	defer b.announce(w, true)()
	var size int64
	var staging error
	err = b.read(w.ref, func(r *reader) error {
		oldest, err := r.ascend(commitKeys, commitKeys, 1)
		if err != nil || len(oldest) == 0 || oldest[0].at.seq > req.Floor || req.Floor <= 1 {
			return err
		}
		staging = stage(w.path, func(file *os.File) error {
			size, err = r.rewrite(file, req.Floor, w.seq)
			return err
		})
		if _, damaged := errors.AsType[*store.DamageError](err); damaged || errors.Is(err, btree.ErrBroken) {
			return err
		}
		return nil
	})
	if err != nil {
		return err
	}
	if staging != nil || size == 0 {
		return describe("trim", w.path, staging)
	}
	w.closeFile()
	if err := btree.Remove(indexPath(w.path)); err != nil {
		return describe("trim", w.path, err)
	}
	if err := os.Rename(stagedPath(w.path), w.path); err != nil {
		return describe("trim", w.path, err)
	}
	w.end = size - 1
	b.views.remove(w.ref)
	b.index(w, 0)
	return describe("trim", w.path, syncDir(b.namespaceDir(w.ref.Namespace)))
}

// rewrite copies the commits from floor to last, after the records of earlier
// ones that are still current. It returns the size of the copy.
func (r *reader) rewrite(file *os.File, floor, last int64) (size int64, err error) {
	out := bufio.NewWriterSize(file, 64<<10)
	var written int64
	for f, err := range r.lines(position{}) {
		if err != nil {
			return 0, err
		}
		l := f.Line
		if l.Seq < floor {
			l = line.Line{Seq: l.Seq}
			if l.Records, err = r.current(f.Records); err != nil {
				return 0, err
			}
		}
		if l.Seq > last || l.Body == nil && len(l.Records) == 0 {
			continue
		}
		if written == 0 {
			l.Ref = label(r.ref)
		}
		l.Skips, written = l.Seq-written-1, l.Seq
		text, err := l.Encode()
		if err != nil {
			return 0, err
		}
		if _, err := out.Write(text); err != nil {
			return 0, err
		}
		size += int64(len(text))
	}
	return size, out.Flush()
}

// current returns the records that no later commit has replaced or deleted.
func (r *reader) current(records []store.Record) (kept []store.Record, err error) {
	for _, record := range records {
		at, ok, err := r.locate(recordKeys + record.Key)
		if err != nil {
			return nil, err
		}
		if ok && at.seq == record.Seq {
			kept = append(kept, record)
		}
	}
	return kept, nil
}
