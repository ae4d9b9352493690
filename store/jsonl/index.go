package jsonl

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/btree"
	"github.com/pawl/pawl/store/internal/filelock"
)

const (
	indexFile = "index"

	// minIndexed is the number of journals from which the index is kept in files.
	minIndexed = 64

	saveStep       = 32 << 10 // of the log, after which the index is saved
	maxIndexWeight = 16 << 20 // of changes in memory, if they can be saved

	// A writer that has been silent in mid-write for so long is taken to be dead.
	longestWrite = 10 * time.Minute

	// For so long after a write began, a change to its folder is taken to be its own.
	folderWrite = 2 * time.Second
)

// A storeIndex knows which journals have which listed keys, and the order in which
// they last changed. It is a tree in a file, with changes in memory on top. Any
// process may bring it up to date from the log and save it, and one that cannot
// write keeps all that it learns in memory.
//
// It has no values: it only says which journals are worth reading.
type storeIndex struct {
	turn chan struct{} // held while the rest is in use

	progress
	seen  btree.Version // of the file, when it was last opened
	based bool          // the tail lies on that version
	saved int64         // the Offset of that version
	tail  tail

	failures map[string]error // why the journals in Unreadable are, if this process knows

	swept       time.Time // when this process last looked at every file
	seenFolders bool      // it has looked at every folder
	quiet       int64     // see olderWriters
}

// progress is saved with the tree, and says how far that has come.
type progress struct {
	Format     int
	Log        string // the ID of its header
	Offset     int64
	Complete   bool // every file has been looked at since that log was started
	Journals   int
	Writing    map[string]logEntry // by path, the writes that have begun and not ended
	Unreadable map[string]bool     // by path
}

func (x *storeIndex) reset() {
	x.progress = progress{Format: store.Format, Writing: map[string]logEntry{}, Unreadable: map[string]bool{}}
	x.based, x.saved, x.tail, x.failures = false, 0, newTail(), map[string]error{}
}

// A scope is the part of the store that a caller is about to read. The zero scope
// is none of it.
type scope struct {
	folder string
	one    bool // only that folder
	all    bool

	tracked bool // positions are needed, so even a small store has a log
}

// An update is one use of the index, with its files open.
type update struct {
	*storeIndex
	b         *backend
	tree      *btree.Tree // nil if the tail is all there is
	log       *source     // nil if there is none
	header    header
	lock      *filelock.Lock // taken when something is first written
	wantedLog bool           // it has tried to start a log
	found     bool           // the index has learnt something that the log does not say
}

// withIndex brings the index up to date and calls use. If its file turns out to be
// broken, it does so again without that.
func (b *backend) withIndex(ctx context.Context, s scope, use func(*update) error) error {
	x := &b.listings
	select {
	case x.turn <- struct{}{}:
		defer func() { <-x.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	try := func() error {
		if b.closed.Load() {
			return store.ErrClosed
		}
		u := &update{storeIndex: x, b: b}
		defer u.close()
		if err := u.run(ctx, s); err != nil {
			return err
		}
		return use(u)
	}
	err := try()
	if errors.Is(err, btree.ErrBroken) {
		x.reset()
		err = try()
	}
	return describe("list", b.dir, err)
}

func (u *update) closeTree() {
	if u.tree != nil {
		u.tree.Close()
		u.tree = nil
	}
}

func (u *update) close() {
	u.closeTree()
	if u.log != nil {
		u.log.close()
	}
	if u.lock != nil {
		u.lock.Unlock()
	}
}

func (u *update) run(ctx context.Context, s scope) error {
	u.openTree()
	err := u.catchUp(ctx, s)
	for errors.Is(err, errGrown) {
		err = u.catchUp(ctx, s)
	}
	if err == nil && (u.found || u.Offset-u.saved >= saveStep) {
		err = u.save()
	}
	return err
}

func (u *update) catchUp(ctx context.Context, s scope) error {
	if err := u.replay(ctx); err != nil {
		return err
	}
	u.wantedLog = u.log == nil && (s.tracked || u.Journals >= minIndexed) || u.log != nil && u.log.size > maxLog
	if u.wantedLog && u.mayWrite() {
		_ = u.b.startLog() // without one, reading only takes longer
		if err := u.replay(ctx); err != nil {
			return err
		}
	}
	return u.check(ctx, s)
}

// openTree opens the file, and starts from that if another process has saved it.
func (u *update) openTree() {
	tree, err := btree.Open(u.b.private(indexFile))
	if err != nil {
		if u.seen = (btree.Version{}); u.based {
			u.reset()
		}
		return
	}
	if tree.Version != u.seen {
		u.reset()
		text, err := tree.Note()
		if err != nil || json.Unmarshal(text, &u.progress) != nil || u.Format != store.Format {
			u.reset()
		} else {
			u.based, u.saved = true, u.Offset
		}
		u.seen = tree.Version
	}
	if u.based {
		u.tree = tree
	} else {
		tree.Close()
	}
}

// mayWrite takes the index's lock, unless another process has it or the store is
// one that reading must leave as it is.
func (u *update) mayWrite() bool {
	if u.lock != nil {
		return true
	}
	identity, err := readLine(store.Ref{}, u.b.private(identityFile))
	if err != nil || identity.Format != store.Format {
		return false
	}
	if info, err := os.Stat(u.b.private()); err == nil && info.Mode()&0o200 != 0 && makeDir(u.b.private("locks")) == nil {
		u.lock, _ = filelock.Try(u.b.private("locks", indexFile))
	}
	return u.lock != nil
}

// save moves the tail into the file. If it cannot, the tail stays.
func (u *update) save() error {
	if u.log == nil || !u.mayWrite() {
		return nil
	}
	path := u.b.private(indexFile)
	if now, err := btree.Open(path); err == nil {
		if now.Close(); now.Version != u.seen {
			return nil // another process has just saved it
		}
	}
	note, err := json.Marshal(u.progress)
	if err != nil {
		return err
	}
	_ = os.Remove(stagedPath(path)) // another user may have left it
	err = btree.Write(path, u.tree, u.tail.changes(), note)
	if errors.Is(err, btree.ErrBroken) {
		return err
	}
	if err != nil && u.tree == nil {
		return nil
	}
	// Write may have closed the tree, and may have saved even if it then failed.
	u.closeTree()
	saved := err == nil
	if u.tree, err = btree.Open(path); err != nil {
		return btree.ErrBroken
	}
	if u.seen, u.based = u.tree.Version, true; saved {
		u.tail, u.saved, u.found = newTail(), u.Offset, false
	}
	return nil
}

// replay reads again each journal that the log has named since the last time.
func (u *update) replay(ctx context.Context) error {
	if u.log != nil {
		u.log.close()
	}
	if u.log, u.header = u.b.openLog(); u.header.ID != u.Log {
		u.Log, u.Offset, u.saved, u.Complete = u.header.ID, u.header.End, 0, false
	}
	if u.log == nil {
		return nil
	}
	named, written := map[string]int64{}, map[string]bool{}
	end, sound := u.Offset, u.Offset <= u.log.size
	for l, err := range u.log.lines(position{Offset: min(u.Offset, u.log.size)}) {
		var entry logEntry
		if sound = sound && err == nil && json.Unmarshal(l.Body, &entry) == nil; !sound {
			break
		}
		if end = l.end(); l.ID != logBegin {
			named[l.Ref], written[l.Ref] = u.header.Base+end, written[l.Ref] || l.ID == logEnd
		}
		if err := u.apply(l.ID, l.Ref, entry); err != nil {
			return err
		}
	}
	if !sound {
		u.log.close()
		u.log, u.header, u.Log, u.Offset, u.Complete = nil, header{}, "", 0, false
		return nil
	}
	for _, path := range slices.Sorted(maps.Keys(named)) {
		follow := u.reread
		if !written[path] {
			follow = u.redate // whoever noticed it may have put it in the index already
		}
		if err := follow(ctx, path, named[path]); err != nil {
			return err
		}
	}
	u.Offset = end
	return nil
}

// stale is the stamp of a folder that a writer found changed by someone else.
const stale = -1

// apply notes a write that begins or ends.
func (u *update) apply(kind, path string, entry logEntry) error {
	for folder, stamp := range entry.Folders {
		known, err := u.knownStamp(folder)
		switch {
		case err != nil:
			return err
		case kind == logBegin && u.unexplained(folder, known, stamp, entry.At):
			u.setNumbers(folderKeys+folder, stale)
		case kind == logEnd && known != stale && (stamp > known || stamp == 0):
			u.setNumbers(folderKeys+folder, stamp)
		}
	}
	switch kind {
	case logBegin:
		u.Writing[path] = entry
	case logEnd:
		delete(u.Writing, path)
	}
	return nil
}

// unexplained reports whether a folder's stamp at some time shows a change that no
// writer accounts for.
func (u *update) unexplained(folder string, known, stamp, at int64) bool {
	if stamp == known || stamp != 0 && stamp < known {
		return false
	}
	for _, w := range u.Writing {
		if _, alters := w.Folders[folder]; alters && known != stale && at-w.At < int64(folderWrite) {
			return false
		}
	}
	return true
}
