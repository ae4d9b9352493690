//go:build !linux

package durabilitytest

import "os"

func syncData(file *os.File) error { return file.Sync() }
