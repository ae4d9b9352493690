// Package realpath finds where a path leads.
package realpath

import (
	"os"
	"path/filepath"
)

// Of returns the absolute path, without symbolic links, of a file that exists.
// It follows a link before the ".." after it, as the system does and
// [filepath.Abs] does not.
func Of(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	if filepath.IsAbs(resolved) || os.IsPathSeparator(resolved[0]) || filepath.VolumeName(resolved) != "" {
		return filepath.Abs(resolved)
	}
	working, err := os.Getwd()
	if err == nil {
		working, err = filepath.EvalSymlinks(working) // it may have been entered by a link
	}
	return filepath.Join(working, resolved), err
}
