package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/pawl/pawl/internal/fileedit"
	"github.com/pawl/pawl/internal/textfile"
)

const maxLinks = 8 // as in os.Root

func (w *Workspace) write(_ context.Context, in fileedit.Write) (string, error) {
	name, err := w.local(in.Path)
	if err != nil {
		return "", err
	}
	w.changing.Lock()
	defer w.changing.Unlock()
	old, err := w.statFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = w.root.MkdirAll(path.Dir(name), 0o777)
	} else if err == nil {
		err = w.checkRewrite(name, in.Content)
	}
	if err == nil {
		err = w.replace(name, in.Content, old)
	}
	return fmt.Sprintf("Wrote %d bytes to %s.", len(in.Content), name), plain(name, err)
}

func (w *Workspace) edit(_ context.Context, in fileedit.Edit) (string, error) {
	name, err := w.local(in.Path)
	if err != nil {
		return "", err
	}
	w.changing.Lock()
	defer w.changing.Unlock()
	old, err := w.statFile(name)
	if err != nil {
		return "", err
	}
	if old.Size() > fileedit.MaxBytes {
		return "", fmt.Errorf("%s is too large to edit: the limit is 32 MiB", name)
	}
	data, err := w.root.ReadFile(name)
	if err != nil {
		return "", plain(name, err)
	}
	text, count, err := in.Apply(string(data))
	if err != nil {
		return "", fmt.Errorf("%s was not changed: %w", name, err)
	}
	return fmt.Sprintf("Edited %s; replacements: %d.", name, count), plain(name, w.replace(name, text, old))
}

// checkRewrite refuses to write back the U+FFFD that read_file shows for bytes
// that are not UTF-8, because the characters that they stand for would be lost.
func (w *Workspace) checkRewrite(name, content string) error {
	if !strings.Contains(content, "\uFFFD") {
		return nil
	}
	file, err := w.root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), fileedit.MaxBytes))
	if err == nil && !utf8.Valid(old) {
		return fmt.Errorf("%s was not changed: it is not UTF-8, and the content has \uFFFD in place of its characters; convert it first, as with iconv", name)
	}
	return err
}

// replace gives a file its content all at once, so that a crash or a full disk
// leaves the old content whole. Old describes the file, or is nil if it is new.
func (w *Workspace) replace(name, content string, old fs.FileInfo) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		if mode = old.Mode().Perm(); mode&0o222 == 0 {
			return fmt.Errorf("%s is read-only", name)
		}
	}
	name, err := w.follow(name)
	if err != nil {
		return err
	}
	dir, _ := path.Split(name)
	temp := dir + ".pawl-" + rand.Text()
	file, err := w.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err == nil && old != nil {
		keepOwner(file, old)
		err = file.Chmod(mode) // undoes the umask
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = w.root.Rename(temp, name)
	}
	if err != nil {
		_ = w.root.Remove(temp) // the first error is the one to tell
	}
	return err
}

// follow returns the file that a symbolic link names, because renaming onto
// the link would replace the link.
func (w *Workspace) follow(name string) (string, error) {
	for range maxLinks {
		target, notLink := w.root.Readlink(name)
		if notLink != nil {
			return name, nil //nolint:nilerr // so it is the file, or will be
		}
		dir, _ := path.Split(name)
		name = dir + filepath.ToSlash(target) // not cleaned: dir may hold links too
	}
	return "", fmt.Errorf("%s: too many symbolic links", name)
}
