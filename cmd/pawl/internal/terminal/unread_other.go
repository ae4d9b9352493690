//go:build !unix

package terminal

import "os"

// drained cannot tell here, so any pipe may have more.
func drained(*os.File) bool { return false }
