//go:build unix

package driver

import "syscall"

// fileLimit returns how many files the process may have open, up to maxFiles.
func fileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return maxFiles
	}
	return int(min(limit.Cur, maxFiles))
}
