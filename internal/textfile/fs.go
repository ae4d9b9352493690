package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// ReadFS is [ReadAll] for a regular file of at most limit bytes. Its errors do not
// name the file, since only the caller knows what people call it.
func ReadFS(fsys fs.FS, name string, limit int64) (string, error) {
	text, err := readFS(fsys, name, limit)
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err
	}
	return string(text), err
}

func readFS(fsys fs.FS, name string, limit int64) ([]byte, error) {
	switch info, err := fs.Stat(fsys, name); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular(): // opening a pipe would block
		return nil, errors.New("it is not a regular file")
	case info.Size() > limit:
		return nil, fmt.Errorf("it has %d bytes; the limit is %d", info.Size(), limit)
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(io.LimitReader(file, limit))
}
