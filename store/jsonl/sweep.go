package jsonl

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pawl/pawl/store"
)

const (
	// A file that is overwritten in place leaves no trace in its folder. So a process
	// looks at every file now and then, after this long for each journal, which
	// costs the same share of its time in a store of any size.
	sweepPause = 10 * time.Millisecond

	// headStart makes a new process look at every file of a store of up to 1,000.
	headStart = 1000 * sweepPause

	// settled is the age after which any change to a folder changes its time too.
	settled = 3 * time.Second
)

// check looks for the changes that no writer has logged.
func (u *update) check(ctx context.Context, s scope) error {
	reading := s.one || s.all
	if u.swept.IsZero() && reading && bootID() != "" {
		u.swept = time.Now().Add(-headStart)
	}
	overdue := time.Since(u.swept) >= time.Duration(u.Journals-minIndexed)*sweepPause
	if unlogged := u.log == nil && u.olderWriters(); !u.Complete || unlogged || reading && overdue {
		u.found = u.found || !u.Complete
		if err := u.sweep(ctx, "", true); err != nil {
			u.quiet = 0
			return err
		}
		u.Complete, u.seenFolders, u.swept = true, true, time.Now()
	} else if reading {
		if err := u.checkFolders(ctx, s); err != nil {
			return err
		}
	}
	return u.checkDoubtful(ctx)
}

// olderWriters reports whether anything may have been written, to a store that has
// no log, since this was last asked. Every release's writers hold a lock file.
func (u *update) olderWriters() bool {
	dir, last := u.b.private("locks"), u.quiet
	u.quiet = 0
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		u.quiet = -1
	} else if locks, unread := readDir(dir); err == nil && unread == nil && len(locks) == 0 && time.Since(info.ModTime()) > settled {
		u.quiet = info.ModTime().UnixNano()
	}
	return u.quiet == 0 || u.quiet != last
}

// checkFolders sweeps the folders in which someone else has added, renamed or
// removed a file. A process looks at all the namespaces' folders only once.
func (u *update) checkFolders(ctx context.Context, s scope) error {
	folders := []string{s.folder}
	if s.all && !u.seenFolders {
		known, err := u.names(folderKeys)
		if err != nil {
			return err
		}
		folders = append(folders, known...)
	}
	for _, folder := range folders {
		if err := u.checkFolder(ctx, folder); err != nil {
			return err
		}
	}
	u.seenFolders = u.seenFolders || s.all
	return nil
}

func (u *update) checkFolder(ctx context.Context, folder string) error {
	stamp := u.b.folderStamp(folder)
	changed := func() (bool, error) {
		known, err := u.knownStamp(folder)
		return err == nil && u.unexplained(folder, known, stamp, time.Now().UnixNano()), err
	}
	if yes, err := changed(); !yes {
		return err
	}
	// A write that began just now may be in the stamp. If so, it is in the log by now.
	if err := u.replay(ctx); err != nil {
		return err
	}
	if yes, err := changed(); !yes {
		return err
	}
	return u.sweep(ctx, folder, false)
}

// checkDoubtful looks at the journals whose writers may have died in mid-write,
// and at those that could not be read.
func (u *update) checkDoubtful(ctx context.Context) error {
	for path, w := range u.Writing {
		if err := u.compare(ctx, path); err != nil {
			return err
		}
		if time.Since(time.Unix(0, w.At)) > longestWrite {
			delete(u.Writing, path)
		}
	}
	for _, path := range slices.Collect(maps.Keys(u.Unreadable)) {
		known, err := u.file(path)
		switch {
		case err != nil:
		case known.stamp != u.b.fileStamp(path):
			err = u.compare(ctx, path)
		case !isDamage(u.failures[path]): // the failure may have passed, or only another process has met it
			err = u.reread(ctx, path, known.at)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sweep compares each file of a folder with the index. In the store's own folder it
// goes on to the namespaces' folders: all of them if deep, or else those that changed.
func (u *update) sweep(ctx context.Context, folder string, deep bool) error {
	stamp := u.b.folderStamp(folder)
	entries, err := readDir(filepath.Join(u.b.dir, folder))
	if err != nil {
		return err
	}
	files, err := u.names(fileKeys + folder + "/")
	var folders []string
	if err == nil && folder == "" {
		folders, err = u.names(folderKeys)
	}
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !entry.IsDir() && strings.HasSuffix(name, journalSuffix):
			files = append(files, name)
		case entry.IsDir() && folder == "" && strings.HasPrefix(name, namespacePrefix):
			folders = append(folders, name)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(files))) {
		if err := u.compare(ctx, folder+"/"+name); err != nil {
			return err
		}
	}
	for _, inner := range slices.Compact(slices.Sorted(slices.Values(folders))) {
		known, err := u.knownStamp(inner)
		if err == nil && inner != "" && (deep || known != u.b.folderStamp(inner)) {
			err = u.sweep(ctx, inner, deep)
		}
		if err != nil {
			return err
		}
	}
	known, err := u.knownStamp(folder)
	if err == nil && known != stamp {
		u.setNumbers(folderKeys+folder, stamp)
		u.found = true
	}
	return err
}

// names returns what follows a prefix in the keys that have it.
func (u *update) names(prefix string) (names []string, err error) {
	err = u.tail.ascend(u.tree, prefix, prefix, math.MaxInt, func(key string, _ []byte) { names = append(names, key[len(prefix):]) })
	return names, err
}

// compare reads a journal again if its file is not as the index last saw it.
func (u *update) compare(ctx context.Context, path string) error {
	known, err := u.file(path)
	if err != nil || known.stamp == u.b.fileStamp(path) {
		return err
	}
	if _, err := u.b.refAt(path); errors.Is(err, errNoJournal) && known == (indexedFile{}) {
		return nil
	}
	if _, writing := u.Writing[path]; u.log != nil && u.Complete {
		// The consumers of other processes learn of it from the log. A file that has
		// gone does not concern them, and its name may have been scrubbed.
		if u.b.fileStamp(path) != (stamp{}) {
			u.b.log(logNoticed, path)
		}
		u.found = u.found || !writing
	}
	return u.reread(ctx, path, u.header.Base+u.Offset)
}

func isDamage(err error) bool {
	_, ok := errors.AsType[*store.DamageError](err)
	return ok
}
