package terminal

import (
	"io"
	"io/fs"
	"os"
)

// Unread reports whether input has been redirected from a file or a pipe that has more to
// give. It takes none of it.
func Unread(f *os.File) bool {
	info, err := f.Stat()
	switch {
	case err != nil:
		return false
	case info.Mode().IsRegular():
		offset, _ := f.Seek(0, io.SeekCurrent)
		return offset < info.Size()
	default:
		return info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 && (info.Size() > 0 || !drained(f))
	}
}
