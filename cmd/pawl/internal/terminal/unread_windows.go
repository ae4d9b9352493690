package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

// hasKeys drops what a console has unread, since not all of that is keys, and a read might wait.
func hasKeys(f *os.File) bool {
	_ = windows.FlushConsoleInputBuffer(windows.Handle(f.Fd())) // it fails only if the console has gone
	return false
}

// drained cannot tell here, so any pipe may have more.
func drained(*os.File) bool { return false }
