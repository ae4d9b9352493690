// Package fileedit works out what the workspace's write_file and edit_file make of a
// file, both for those tools and for the front ends that show a call before it runs.
package fileedit

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// MaxBytes is the size of the largest file that can be edited.
const MaxBytes = 32 << 20

// Write is the arguments of write_file.
type Write struct {
	Path    string `json:"path" jsonschema:"Relative to the workspace."`
	Content string `json:"content"`
}

// Edit is the arguments of edit_file.
type Edit struct {
	Path string `json:"path" jsonschema:"Relative to the workspace."`
	Old  string `json:"old" jsonschema:"The exact text to replace, with enough around it to occur only once."`
	New  string `json:"new" jsonschema:"The text to put in its place."`
	All  bool   `json:"all,omitzero" jsonschema:"Replace every occurrence."`
}

// Apply returns the edited text, and the number of replacements.
func (in Edit) Apply(text string) (edited string, count int, err error) {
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
	case len(text)+count*(len(in.New)-len(in.Old)) > MaxBytes:
		return "", 0, errors.New("it would grow beyond 32 MiB")
	}
	return strings.ReplaceAll(text, in.Old, in.New), count, nil
}

var errEncoding = errors.New("it is not UTF-8, so only ASCII text that stands apart from its other characters can be edited; " +
	"convert it first, as with iconv")

// isUTF8 also knows ISO-2022, whose escapes make it look like ASCII.
func isUTF8(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x1b$") }

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// isSafeInAnyEncoding reports whether the edit leaves text whole and in one
// encoding, whichever that is. In Shift JIS, GBK and Big5 the second byte of a
// character may look like ASCII from @ up, so a match must not start there.
func (in Edit) isSafeInAnyEncoding(text string) bool {
	if !isASCII(in.Old) || !isASCII(in.New) {
		return false
	}
	for in.Old[0] >= '@' {
		before, after, found := strings.Cut(text, in.Old)
		if !found {
			break
		}
		if before != "" && before[len(before)-1] >= utf8.RuneSelf {
			return false
		}
		text = after
	}
	return true
}

// Local returns a model's path as a path within a folder, which may go by several
// names. It only words the error well: it is [os.Root] that confines.
func Local(path string, dirs ...string) (string, error) {
	name := filepath.Clean(path)
	for _, dir := range dirs {
		if rel, err := filepath.Rel(dir, name); err == nil && filepath.IsLocal(rel) {
			name = rel
		}
	}
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("%s is outside the workspace; use a path relative to it", path)
	}
	return filepath.ToSlash(name), nil
}
