package fileedit

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/pawl/pawl/internal/realpath"
)

// maxShown is the size of the largest file that a preview shows.
const maxShown = 1 << 20

// A Change is the whole text of a file before and after a call.
type Change struct {
	Path     string // within the workspace, with slashes
	Old, New string
	Created  bool
}

// Preview returns what a call would do now to a file of the workspace in dir. It reports
// false for other tools, for an edit that does not apply, and for a file that is large or
// is not text. Show the call's arguments then.
func Preview(dir, tool, arguments string) (Change, bool) {
	var in struct {
		Edit
		Content string `json:"content"`
	}
	if dir == "" || tool != "write_file" && tool != "edit_file" || json.Unmarshal([]byte(arguments), &in) != nil {
		return Change{}, false
	}
	c, err := read(dir, in.Path)
	switch {
	case tool == "write_file" && errors.Is(err, fs.ErrNotExist) && c.Path != "":
		c.New, c.Created, err = in.Content, true, nil
	case tool == "write_file":
		c.New = in.Content
	case err == nil:
		c.New, _, err = in.Apply(c.Old)
	}
	if err != nil || len(c.New) > maxShown {
		return Change{}, false
	}
	return c, true
}

var errNotShown = errors.New("not a small text file")

// read returns a change with its Path and Old.
func read(dir, path string) (c Change, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return c, err
	}
	defer root.Close()
	absolute, _ := filepath.Abs(dir) // a name that is unknown matches no path
	resolved, _ := realpath.Of(dir)
	if c.Path, err = Local(path, absolute, resolved); err != nil {
		return c, err
	}
	if info, err := root.Stat(c.Path); err != nil {
		return c, err
	} else if !info.Mode().IsRegular() || info.Size() > maxShown { // opening a pipe would block
		return c, errNotShown
	}
	data, err := root.ReadFile(c.Path)
	if c.Old = string(data); !utf8.ValidString(c.Old) || strings.Contains(c.Old, "\x00") {
		return c, errNotShown
	}
	return c, err
}
