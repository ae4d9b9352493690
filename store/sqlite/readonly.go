package sqlite

import (
	"os"
	"path/filepath"
	"runtime"
)

const readWrite = "mode=rw"

// accessMode returns the parameters with which to open file.
//
// Even to read a database in WAL mode, SQLite makes two files beside it. In a
// read-only folder it cannot, and beside a read-only file it leaves them behind.
// If they are not there, no process has the database open, so it can do without.
func accessMode(file string) string {
	file, err := filepath.EvalSymlinks(file)
	inUse := present(file+"-wal") && present(file+"-shm") || present(file+"-journal")
	switch {
	case err != nil || writable(file) && (inUse || writable(filepath.Dir(file))):
		return readWrite
	case inUse:
		return "mode=ro"
	case !present(file + "-wal"):
		return "mode=ro&immutable=1"
	case runtime.GOOS == "windows":
		return "mode=ro&vfs=win32-none&_pragma=locking_mode(exclusive)"
	}
	// The log holds commits. In exclusive mode its index is kept in memory, and the
	// lock for that mode is one that only a writer can take, so none is taken.
	return "mode=ro&vfs=unix-none&_pragma=locking_mode(exclusive)"
}

func present(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
