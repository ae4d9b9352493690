//go:build !unix

package sqlite

import "os"

// writable goes by the read-only attribute, which means nothing on a folder.
func writable(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.IsDir() || info.Mode()&0o200 != 0
}
