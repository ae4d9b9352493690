package jsonl

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/btree"
	"github.com/pawl/pawl/store/internal/filelock"
)

// Scrub implements [store.Scrubber]. It replaces the log and the index, which name
// deleted journals. A store that has neither is left without them.
func (b *backend) Scrub(ctx context.Context) error {
	// Only a store of this format has those files, and any other is left as it is.
	if identity, err := readLine(store.Ref{}, b.private(identityFile)); errors.Is(err, fs.ErrNotExist) || err == nil && identity.Format < store.Format {
		return nil
	}
	if err := b.create(ctx); err != nil {
		return describe("write to", b.dir, err)
	}
	path := b.private(indexFile)
	return b.withIndex(ctx, scope{}, func(u *update) (err error) {
		if u.lock == nil {
			if u.lock, err = filelock.Wait(ctx, b.private("locks", indexFile)); err != nil {
				return err
			}
		}
		u.closeTree()
		u.openTree() // another process may have saved it meanwhile
		if err := u.replay(ctx); err != nil {
			return err
		}
		if _, err := os.Stat(b.private(logFile)); errors.Is(err, fs.ErrNotExist) {
			u.closeTree()
			return btree.Remove(path)
		}
		if err := b.startLog(); err != nil {
			return err
		}
		if err := u.catchUp(ctx, scope{}); err != nil {
			return err
		}
		maps.DeleteFunc(u.Writing, func(file string, _ logEntry) bool { return b.fileStamp(file) == stamp{} })
		if err := u.save(); err != nil {
			return err
		}
		if u.found { // it could not be saved
			u.closeTree()
			return btree.Remove(path)
		}
		return btree.Compact(path, u.tree)
	})
}
