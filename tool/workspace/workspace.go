// Package workspace gives a model the files of one folder, and a shell.
//
//	ws, err := workspace.Open("project")
//	...
//	defer ws.Close()
//	tools := append(ws.Tools(), ws.Shell(2*time.Minute))
//
// The file tools cannot leave the folder, by ".." or by a symbolic link. The
// shell only starts there: it can do whatever the program's user can.
package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/pawl/pawl/internal/fileedit"
	"github.com/pawl/pawl/internal/realpath"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// maxOutput bounds the text of a result. It is below a run's default limit,
// so that a tool's note on how to get the rest is not cut.
const maxOutput = 48 << 10

// A Workspace is an open folder. It is safe for concurrent use.
type Workspace struct {
	root *os.Root
	dir  string // absolute
	real string // dir without symbolic links, as a shell reports it

	changing sync.Mutex // so that edits from two runs do not undo each other
}

// Open opens a folder that exists.
func Open(dir string) (*Workspace, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("the workspace must be an existing folder: %w", err)
	}
	w := &Workspace{root: root}
	if w.dir, err = filepath.Abs(dir); err == nil {
		w.real, err = realpath.Of(dir)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("workspace: %w", err), root.Close())
	}
	w.dir = w.path()
	return w, nil
}

// path returns the folder by the name that it was given, unless a link in that
// name leads elsewhere by now.
func (w *Workspace) path() string {
	if now, err := realpath.Of(w.dir); err == nil && now == w.real {
		return w.dir
	}
	return w.real
}

// Close releases the folder, after which the file tools fail.
func (w *Workspace) Close() error { return w.root.Close() }

// Tools returns the file tools: read_file, list_files and search_files, of
// class free, and write_file and edit_file, of class edit.
func (w *Workspace) Tools() []tool.Tool {
	edits := tool.Class(snapshot.ClassEdit)
	return []tool.Tool{
		tool.New("read_file", "Read a text file, an image or a PDF in the workspace. Long text comes in parts.",
			w.read, tool.Idempotent()),
		tool.New("list_files", "List a folder of the workspace. Folders end in /.",
			w.list, tool.Idempotent()),
		tool.New("search_files", "Find the lines that match a regular expression in the workspace's text files, as path:line:text.",
			w.search, tool.Idempotent()),
		tool.New("write_file", "Create a file in the workspace, with any folders that it needs, or replace all that it holds.",
			w.write, edits, tool.Exclusive(), tool.Idempotent()),
		tool.New("edit_file", "Replace an exact piece of text in a file of the workspace.",
			w.edit, edits, tool.Exclusive()),
	}
}

func (w *Workspace) local(path string) (string, error) { return fileedit.Local(path, w.dir, w.real) }

// statFile refuses all but regular files. Opening a pipe would block.
func (w *Workspace) statFile(name string) (fs.FileInfo, error) {
	info, err := w.root.Stat(name)
	switch {
	case err != nil:
		return nil, plain(name, err)
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder; list_files shows what it holds", name)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return info, nil
}

// plain words an error without the name of a system call.
func plain(name string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", name, failed.Err)
	}
	return err
}
