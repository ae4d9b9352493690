package workspace

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/pawl/pawl/internal/textfile"
)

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
func (in editArguments) isSafeInAnyEncoding(text string) bool {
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
	old, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), maxEditBytes))
	if err == nil && !utf8.Valid(old) {
		return fmt.Errorf("%s was not changed: it is not UTF-8, and the content has \uFFFD in place of its characters; convert it first, as with iconv", name)
	}
	return err
}
