// Package filelock takes locks that end with their process, and whose files
// exist only while they are held or after a crash.
package filelock

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

// A Lock is an exclusive lock, held until [Lock.Unlock].
type Lock struct{ file *flock.Flock }

// maxWait is how long Try waits for callers of Held to let go of a file. They
// keep it for an instant, unless their process is stopped.
const maxWait = time.Second

// Held reports whether the lock at path is held. It writes nothing, and asks for
// a shared lock, which is how [Try] tells it from a holder.
func Held(path string) (bool, error) {
	file := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := file.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return !free, file.Unlock()
}

// Try takes the lock at path. It returns nil if the lock is held, even by this
// process.
func Try(path string) (*Lock, error) {
	for start := time.Now(); ; {
		file := flock.New(path, flock.SetPermissions(0o600))
		if ok, err := file.TryLock(); err != nil {
			return nil, err
		} else if !ok {
			if held, err := Held(path); held || err != nil || time.Since(start) > maxWait {
				return nil, err
			}
			time.Sleep(50 * time.Microsecond)
			continue
		}
		// The last holder may have removed the file after it was opened here.
		locked, err := file.Stat()
		if err != nil {
			return nil, errors.Join(err, file.Unlock())
		}
		named, err := os.Stat(path)
		if err == nil && os.SameFile(locked, named) {
			return &Lock{file}, nil
		}
		_ = file.Unlock() // nothing depends on a file that has no name
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
}

// Wait takes a lock that others hold only briefly.
func Wait(ctx context.Context, path string) (*Lock, error) {
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		if lock, err := Try(path); lock != nil || err != nil {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// Unlock removes the file and ends the lock. A file that stays does no harm.
func (l *Lock) Unlock() {
	// Windows cannot remove an open file, which also makes it safe to try late.
	if runtime.GOOS == "windows" {
		_ = l.file.Unlock()
		_ = os.Remove(l.file.Path())
		return
	}
	_ = os.Remove(l.file.Path())
	_ = l.file.Unlock()
}
