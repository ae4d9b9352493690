package jsonl

import (
	"errors"
	"os"
	"syscall"
)

// syncData makes a file's content and size durable, without waiting for its times.
func syncData(file *os.File) error {
	for {
		if err := syscall.Fdatasync(int(file.Fd())); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
