//go:build unix

package sqlite

import "golang.org/x/sys/unix"

// writable does not open the file, as closing it would drop the locks that SQLite
// holds in this process.
func writable(path string) bool {
	return unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK, unix.AT_EACCESS) == nil
}
