//go:build unix

package terminal

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// hasKeys reports whether a read of a terminal would return at once.
func hasKeys(f *os.File) bool {
	for {
		var fds unix.FdSet // macOS cannot poll a terminal
		fds.Set(int(f.Fd()))
		if n, err := unix.Select(int(f.Fd())+1, &fds, nil, nil, &unix.Timeval{}); !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

// drained reports whether a pipe's writer has gone and left nothing. Only Linux tells here of
// what is left; the others give it as the pipe's size.
func drained(f *os.File) bool {
	const patience = 50 // milliseconds, for a parent that is about to close its end
	fds := []unix.PollFd{{Fd: int32(f.Fd()), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(fds, patience); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents&unix.POLLHUP != 0 && (runtime.GOOS != "linux" || fds[0].Revents&unix.POLLIN == 0)
		}
	}
}
