package replay

import (
	"context"
	"io"
	"strings"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay/internal/exportfile"
	"github.com/pawl/pawl/store"
)

// Export writes a session and those of its sub-agents to w, as JSON Lines that
// [Import] and [File] read. It takes no lease, so the session may be running.
// Mail that the session's owner has not read yet is left out. A session of newer
// rules is copied like any other.
//
// After an error, what was written has no end marker and will be refused.
func Export(ctx context.Context, w io.Writer, backend store.Backend, ref store.Ref) error {
	return exportFamily(ctx, exportfile.NewWriter(w, false), journal.Journal{Backend: backend, Ref: ref}, copySession)
}

// exportFamily has write export each session. A parent comes before its
// children, so no child is older than what its parent says of it.
func exportFamily(ctx context.Context, w *exportfile.Writer, root journal.Journal, write func(context.Context, *exportfile.Writer, journal.Journal) error) error {
	switch last, err := lastSeq(ctx, root); {
	case err != nil:
		return err
	case last == 0:
		return noSession(root.Ref)
	}
	seen := map[store.Ref]bool{root.Ref: true}
	for queue := []journal.Journal{root}; len(queue) > 0; queue = queue[1:] {
		j := queue[0]
		if err := w.Session(j.Ref.Name); err != nil {
			return err
		}
		if err := write(ctx, w, j); err != nil {
			return err
		}
		for child, err := range j.Children(ctx) {
			if err != nil {
				return err
			}
			if !seen[child.Ref] {
				seen[child.Ref] = true
				queue = append(queue, journal.Journal{Backend: j.Backend, Ref: child.Ref})
			}
		}
	}
	return w.End()
}

// lastSeq returns the Seq of a session's last commit, whatever its rules, since
// a copy need not understand what it holds.
func lastSeq(ctx context.Context, j journal.Journal) (int64, error) {
	head, err := j.Head(ctx)
	if journal.Newer(err) {
		err = nil
	}
	return head.Seq, err
}

func copySession(ctx context.Context, w *exportfile.Writer, j journal.Journal) error {
	first, err := j.Floor(ctx)
	if err != nil {
		return err
	}
	floor := first.Seq
	if floor > 1 {
		for r, err := range j.Records(ctx, "") {
			// A blob that was written again may be needed before that.
			if err == nil && (r.Seq < floor || strings.HasPrefix(r.Key, journal.KeyBlob)) {
				err = w.Record(r)
			}
			if err != nil {
				return err
			}
		}
	}
	// The head is read last, so that the commits include any that replaced an
	// old record before the scan came to it.
	last, err := lastSeq(ctx, j)
	if err != nil {
		return err
	}
	seq := floor
	for c, err := range commitsThrough(ctx, j, last) {
		if err == nil && c.Seq != seq {
			err = errTrimmed
		}
		if seq++; err == nil {
			err = w.Commit(c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
