//go:build unix

package workspace

import (
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

const shellName = "/bin/sh"

func shellCommand(line string) *exec.Cmd { return exec.Command(shellName, "-c", line) }

// keepOwner gives file the owner of old, if this user may.
func keepOwner(file *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = file.Chown(int(stat.Uid), int(stat.Gid))
	}
}
