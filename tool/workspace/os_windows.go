package workspace

import (
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

const shellName = "cmd.exe"

func shellCommand(line string) *exec.Cmd {
	cmd := exec.Command(shellName)
	// cmd.exe does not undo the quoting that os/exec gives to arguments.
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: shellName + ` /d /s /c "` + line + `"`}
	return cmd
}

// keepOwner does nothing: a new file inherits its folder's access list.
func keepOwner(*os.File, fs.FileInfo) {}
