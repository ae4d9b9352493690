package jsonl

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/line"
)

// The log tells the store's index which journals to read again. Writers append to
// it without a lock or a sync. Where there is no log they write none, and whoever
// starts one then looks at every file.
const (
	logFile = "index.log"

	maxLog     = 32 << 20  // at this size a new log is started
	updateStep = 128 << 10 // the writer that takes the log past a multiple of this updates the index
)

// The kinds of entry in the log.
const (
	logBegin   = "begin" // the journal may change, even if its writer dies and says no more
	logEnd     = "end"
	logNoticed = "noticed" // it changed, and no writer said so
)

// A logEntry is the body of a line of the log, whose Ref is a journal's path in
// the store and whose ID is the kind.
type logEntry struct {
	At int64 `json:"at"`

	// Folders has the stamps of the folders above the journal, if the write adds,
	// renames or removes a file. That is how a person's changes are told from ours.
	Folders map[string]int64 `json:"folders,omitzero"`
}

// A header is the first line of a log.
type header struct {
	ID   string
	Base int64 // added to offsets, so that they go on rising from one log to the next
	End  int64
}

var bootID = sync.OnceValue(readBootID)

// fingerprint is in a log's header, and no longer matches if the log may have lost
// lines: when the machine has restarted, or the file is a copy.
func fingerprint(info fs.FileInfo) string {
	_, inode := changeTimeAndInode(info)
	return fmt.Sprint(bootID(), "/", inode)
}

// openLog returns the log, or nil if there is none that can be trusted.
func (b *backend) openLog() (*source, header) {
	src, err := openSource(store.Ref{}, b.private(logFile))
	if err != nil {
		return nil, header{}
	}
	first := *src
	first.size = min(first.size, 256)
	for l, err := range first.lines(position{}) {
		if err == nil && l.Ref == fingerprint(src.info) {
			return src, header{l.ID, l.Seq, l.end()}
		}
		break
	}
	src.close()
	return nil, header{}
}

// startLog replaces the log by an empty one. The caller holds the index's lock.
func (b *backend) startLog() error {
	path := b.private(logFile)
	_ = os.Remove(stagedPath(path)) // another user may have left it
	err := stage(path, func(file *os.File) error {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		text, err := (&line.Line{Seq: time.Now().UnixNano(), Ref: fingerprint(info), ID: rand.Text()}).Encode()
		if err == nil {
			_, err = file.Write(text)
		}
		return err
	})
	if err != nil {
		return err
	}
	return os.Rename(stagedPath(path), path)
}

// log adds an entry about the journal at a path in the store, and reports whether
// the index is due for an update. A log that cannot take an entry is removed, which
// works even on a full disk.
func (b *backend) log(kind, path string, folders ...string) (due bool) {
	file, err := os.OpenFile(b.private(logFile), os.O_WRONLY|os.O_APPEND, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return kind == logEnd && len(folders) > 0 && b.unlogged.Add(1)%minIndexed == 0
	}
	if err == nil {
		defer file.Close()
		entry := logEntry{At: time.Now().UnixNano()}
		if len(folders) > 0 {
			entry.Folders = map[string]int64{}
		}
		for _, folder := range folders {
			entry.Folders[folder] = b.folderStamp(folder)
		}
		body, _ := json.Marshal(entry) // numbers always encode
		text, _ := (&line.Line{Ref: path, ID: kind, Body: body}).Encode()
		if _, err = file.Write(text); err == nil {
			end, _ := file.Seek(0, io.SeekCurrent)
			return end%updateStep < int64(len(text))
		}
	}
	_ = os.Remove(b.private(logFile))
	return false
}

// announce logs that a journal is being written, and returns the function that
// logs the end of that. With files set, files may come or go meanwhile.
func (b *backend) announce(w *writer, files bool) (done func()) {
	folder := folderOf(w.ref.Namespace)
	var folders []string
	if files {
		folders = []string{"", folder} // a namespace's folder comes and goes too
	}
	path := folder + "/" + filepath.Base(w.path)
	due := b.log(logBegin, path, folders...)
	return func() {
		if b.log(logEnd, path, folders...) || due {
			b.updateSoon()
		}
	}
}

// updateSoon updates the index in the background, so that the next reader has
// little to catch up on.
func (b *backend) updateSoon() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed.Load() && !b.updating.Swap(true) {
		b.background.Go(func() {
			defer b.updating.Store(false)
			_ = b.withIndex(context.Background(), scope{}, func(*update) error { return nil }) // a reader meets the failure again
		})
	}
}

// folderStamp returns when a file last came to or left a folder of the store, or
// zero if there is no such folder.
func (b *backend) folderStamp(folder string) int64 {
	info, err := os.Stat(filepath.Join(b.dir, folder))
	if err != nil {
		return 0
	}
	stamp, _ := changeTimeAndInode(info)
	return stamp
}
