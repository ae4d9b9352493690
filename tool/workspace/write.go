package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const (
	maxEditBytes = 32 << 20
	maxLinks     = 8 // as in os.Root
)

type writeArguments struct {
	Path    string `json:"path" jsonschema:"Relative to the workspace."`
	Content string `json:"content"`
}

func (w *Workspace) write(_ context.Context, in writeArguments) (string, error) {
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

type editArguments struct {
	Path string `json:"path" jsonschema:"Relative to the workspace."`
	Old  string `json:"old" jsonschema:"The exact text to replace, with enough around it to occur only once."`
	New  string `json:"new" jsonschema:"The text to put in its place."`
	All  bool   `json:"all,omitzero" jsonschema:"Replace every occurrence."`
}

func (w *Workspace) edit(_ context.Context, in editArguments) (string, error) {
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
	if old.Size() > maxEditBytes {
		return "", fmt.Errorf("%s is too large to edit: the limit is 32 MiB", name)
	}
	data, err := w.root.ReadFile(name)
	if err != nil {
		return "", plain(name, err)
	}
	text, count, err := in.apply(string(data))
	if err != nil {
		return "", fmt.Errorf("%s was not changed: %w", name, err)
	}
	return fmt.Sprintf("Edited %s; replacements: %d.", name, count), plain(name, w.replace(name, text, old))
}

func (in editArguments) apply(text string) (edited string, count int, err error) {
	// read_file shows every line end as LF, and the file should keep its own.
	if crlf := strings.Count(text, "\r\n"); crlf > 0 && (crlf == strings.Count(text, "\n") || !strings.Contains(text, in.Old)) {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		in.Old, in.New = toCRLF.Replace(in.Old), toCRLF.Replace(in.New)
	}
	switch count = strings.Count(text, in.Old); {
	case strings.Contains(text, "\x00"):
		return "", 0, errors.New("it is binary or UTF-16; write_file can replace all of it")
	case in.Old == "":
		return "", 0, errors.New("old is empty; write_file can replace all of it")
	case !isUTF8(text) && !in.isSafeInAnyEncoding(text):
		return "", 0, errEncoding
	case count == 0:
		return "", 0, errors.New("old does not occur; read the file again and copy the text exactly")
	case !in.All && strings.Index(text, in.Old) != strings.LastIndex(text, in.Old):
		return "", 0, errors.New("old occurs more than once; include more of the text around it, or set all")
	case len(text)+count*(len(in.New)-len(in.Old)) > maxEditBytes:
		return "", 0, errors.New("it would grow beyond 32 MiB")
	}
	return strings.ReplaceAll(text, in.Old, in.New), count, nil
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
