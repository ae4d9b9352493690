package durabilitytest

import (
	"os"
	"syscall"
)

// syncData is the cheapest sync that makes an append durable.
func syncData(file *os.File) error { return syscall.Fdatasync(int(file.Fd())) }
