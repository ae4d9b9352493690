package workspace

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/pawl/pawl/internal/clip"
)

// excerptBytes is how much of a matching line is shown.
const excerptBytes = 400

type listArguments struct {
	Path      string `json:"path,omitzero" jsonschema:"Relative to the workspace; by default all of it."`
	Recursive bool   `json:"recursive,omitzero" jsonschema:"Also list the folders within, except .git and node_modules."`
}

func (w *Workspace) list(ctx context.Context, in listArguments) (string, error) {
	var found report
	err := w.walk(ctx, in.Path, in.Recursive, func(name string, entry fs.DirEntry) bool {
		if entry.IsDir() {
			name += "/"
		}
		return found.add(name)
	})
	return cmp.Or(found.String(), "[The folder is empty.]"), err
}

type searchArguments struct {
	Pattern string `json:"pattern" jsonschema:"A regular expression (RE2). Start it with (?i) to ignore case."`
	Path    string `json:"path,omitzero" jsonschema:"A file or folder; by default the whole workspace, except .git and node_modules."`
	Glob    string `json:"glob,omitzero" jsonschema:"Only files whose name, without its folder, matches this, such as *.go."`
}

func (w *Workspace) search(ctx context.Context, in searchArguments) (string, error) {
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return "", err
	}
	glob := cmp.Or(strings.TrimPrefix(in.Glob, "**/"), "*")
	if _, err := path.Match(glob, ""); err != nil || strings.Contains(glob, "/") {
		return "", fmt.Errorf("the glob %q must be a pattern for a file's name, such as *.go; give the folder as the path", in.Glob)
	}
	var found report
	err = w.walk(ctx, in.Path, true, func(name string, entry fs.DirEntry) bool {
		if wanted, _ := path.Match(glob, entry.Name()); wanted && entry.Type().IsRegular() {
			w.searchFile(ctx, name, pattern, &found)
		}
		return !found.full
	})
	return cmp.Or(found.String(), "[Nothing matches.]"), cmp.Or(err, ctx.Err())
}

// searchFile passes over a file that is unreadable or not text, as grep -I does.
func (w *Workspace) searchFile(ctx context.Context, name string, pattern *regexp.Regexp, found *report) {
	file, err := w.root.Open(name)
	if err != nil {
		return
	}
	defer file.Close()
	_ = eachLine(ctx, file, func(number int, line []byte) bool {
		line = bytes.TrimSuffix(line, []byte("\n"))
		at := pattern.FindIndex(line)
		return at == nil || found.add(fmt.Sprintf("%s:%d:%s", name, number, excerpt(string(line), at[0])))
	})
}

// excerpt returns a line, or the part of a long one around the byte at.
func excerpt(line string, at int) string {
	if len(line) <= excerptBytes {
		return line
	}
	before := clip.Head(line, at-excerptBytes/4)
	return "[...]" + clip.Head(line[len(before):], excerptBytes) + "[...]"
}

// walk calls visit with what the folder holds, or with the file, in order of
// name, until it returns false. It follows no symbolic link below the start.
func (w *Workspace) walk(ctx context.Context, from string, recursive bool, visit func(string, fs.DirEntry) bool) error {
	start, err := w.local(from)
	if err != nil {
		return err
	}
	return fs.WalkDir(w.root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case name == start && (err != nil || entry.IsDir()):
			return plain(name, err)
		case err != nil:
			return fs.SkipDir // one unreadable folder should not hide the rest
		case !visit(name, entry):
			return fs.SkipAll
		case entry.IsDir() && (!recursive || entry.Name() == ".git" || entry.Name() == "node_modules"):
			return fs.SkipDir
		}
		return nil
	})
}

// A report collects lines up to the limit of a result.
type report struct {
	strings.Builder
	full bool
}

func (r *report) add(line string) (room bool) {
	if r.full = r.Len()+len(line) >= maxOutput; r.full {
		line = "[There is more: ask for less at a time.]"
	}
	r.WriteString(strings.ToValidUTF8(line, "\uFFFD") + "\n")
	return !r.full
}
