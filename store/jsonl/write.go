package jsonl

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/btree"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/filelock"
	"github.com/pawl/pawl/store/internal/line"
)

const (
	// maxTail bounds the bytes of a journal that its index does not cover.
	maxTail = 256 << 10

	// restingTail is the bound for an indexed journal that was released, which
	// keeps the next opening cheap.
	restingTail = 8 << 10
)

// A writer is a live lease. It only appends: readers, its own process included,
// learn what it wrote from the file.
type writer struct {
	mu    sync.Mutex
	ref   store.Ref
	path  string
	epoch int64
	lock  *filelock.Lock // nil once the lease has ended
	file  *os.File       // nil until it is needed, and after a failure

	seq     int64
	id      string
	end     int64    // of the last commit, before its newline
	indexed int64    // end, when the index was last seen to
	unswept []string // mail that is consumed but whose files may remain
	damage  error    // set if the lease is only good for deleting
}

// removeFolder removes the folder of the journal's namespace if that is empty.
func (w *writer) removeFolder() {
	if w.ref.Namespace != "" {
		_ = os.Remove(filepath.Dir(w.path))
	}
}

func (w *writer) closeFile() {
	if w.file != nil {
		_ = w.file.Close() // all that was acknowledged is synced
		w.file = nil
	}
}

// open opens the file, and makes it end with its last commit and a newline.
func (w *writer) open() error {
	if w.file != nil {
		return nil
	}
	var err error
	if w.seq > 0 {
		w.file, err = os.OpenFile(w.path, os.O_WRONLY, 0)
	} else {
		w.file, err = createFile(w.path)
	}
	if err != nil {
		return err
	}
	info, err := w.file.Stat()
	if err == nil && info.Size() > w.size() {
		err = w.file.Truncate(w.size())
	}
	if err == nil && w.seq > 0 {
		_, err = w.file.WriteAt([]byte{'\n'}, w.end)
	}
	// Whoever wrote a first commit may have died before this.
	if err == nil && w.seq <= 1 {
		err = syncDir(filepath.Dir(w.path))
	}
	if err != nil {
		w.closeFile()
	}
	return err
}

func createFile(path string) (file *os.File, err error) {
	// Deleting a namespace's last journal removes its folder, perhaps just now.
	for range 10 {
		if err = makeDir(filepath.Dir(path)); err == nil {
			file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
		}
		if !errors.Is(err, os.ErrNotExist) {
			break
		}
	}
	return file, err
}

// size is the length of the file up to and with its last commit's newline.
func (w *writer) size() int64 {
	if w.seq == 0 {
		return 0
	}
	return w.end + 1
}

// write durably adds text. If it fails, the file is left as it was.
func (b *backend) write(w *writer, text []byte) error {
	defer b.announce(w, w.seq == 0)()
	if err := w.open(); err != nil {
		return err
	}
	_, err := w.file.WriteAt(text, w.size())
	if err == nil {
		err = syncFile(w.file)
	}
	if err != nil {
		_ = w.file.Truncate(w.size()) // if this fails too, open tries again
		w.closeFile()
	}
	return err
}

func (b *backend) Append(_ context.Context, req store.AppendRequest) error {
	w, err := b.held(req.Lease)
	if err != nil {
		return err
	}
	defer w.mu.Unlock()
	if w.damage != nil {
		return w.damage
	}
	fresh, err := contract.Follows(req, w.seq, w.id)
	if err != nil {
		return err
	}
	if !fresh {
		// The writer before this one may have died between writing and syncing.
		return describe("append to", w.path, b.write(w, nil))
	}
	commit, err := contract.Encode(req)
	if err != nil {
		return err
	}
	return describe("append to", w.path, b.append(w, commit, req.Consumes))
}

func (b *backend) append(w *writer, commit store.Commit, consumes []string) error {
	// A nil body would read as a trimmed commit; an empty one is refused.
	l := line.Line{Seq: commit.Seq, ID: commit.ID, Consumes: slices.Clip(w.unswept), Body: commit.Body, Records: commit.Records}
	if l.Body == nil {
		l.Body = []byte{}
	}
	if w.seq == 0 {
		l.Ref = label(w.ref)
	}
	if len(consumes) > 0 {
		letters, err := b.letters(w.ref)
		if err != nil {
			return err
		}
		for _, letter := range letters {
			if slices.Contains(consumes, letter.ID) {
				l.Consumes = append(l.Consumes, letter.file)
			}
		}
	}
	text, err := l.Encode()
	if err != nil {
		return err
	}
	if err := b.write(w, text); err != nil {
		return err
	}
	w.end = w.size() + int64(len(text)) - 1
	w.seq, w.id, w.unswept = l.Seq, l.ID, l.Consumes
	b.sweep(w)
	if w.end-w.indexed >= maxTail {
		b.index(w, 0)
	}
	return nil
}

// index brings the index up to date if it lags by more than allowed. A failure
// only makes reading slower until the next try.
func (b *backend) index(w *writer, allowed int64) {
	w.indexed = w.end
	_ = b.read(w.ref, func(r *reader) error {
		if r.End.Offset != w.end || w.end < maxTail || w.end-r.indexed < allowed {
			return nil
		}
		defer b.announce(w, true)()
		return r.flush()
	})
}

func (b *backend) Delete(ctx context.Context, lease store.Lease) error {
	w, err := b.held(lease)
	if err != nil {
		return err
	}
	defer w.mu.Unlock()
	guard, err := b.guardInbox(ctx, w.ref)
	if err != nil {
		return describe("delete", w.path, err)
	}
	defer guard.Unlock()
	done := b.announce(w, true)
	w.closeFile()
	// The journal goes last, so that a delete that was cut short can be repeated.
	err = errors.Join(os.RemoveAll(b.inboxDir(w.ref)), btree.Remove(indexPath(w.path)), os.RemoveAll(stagedPath(w.path)))
	if err == nil {
		err = os.RemoveAll(w.path)
	}
	if err != nil {
		done()
		return describe("delete", w.path, err)
	}
	if w.seq > 0 {
		if err = syncDir(filepath.Dir(w.path)); errors.Is(err, os.ErrNotExist) {
			err = nil
		}
	}
	w.seq = 0
	b.views.remove(w.ref)
	w.removeFolder()
	done() // under the lease, or it could be taken for the end of the next writer's write
	b.end(w)
	return describe("delete", w.path, err)
}
