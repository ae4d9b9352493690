// Package textfile reads text that people wrote, whatever their editor made of it.
//
// The result has LF line ends and no byte-order mark. Text is UTF-8 unless a
// mark says that it is UTF-16: no encoding is guessed.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBytes is the most text that [Read] and [ReadAll] take.
const maxBytes = 64 << 20

var errTooLarge = fmt.Errorf("the text is over the limit of %d MiB", maxBytes>>20)

// Read is [ReadAll] for a file. Its errors name the file.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := ReadAll(file)
	if _, named := errors.AsType[*os.PathError](err); err != nil && !named {
		err = &os.PathError{Op: "read", Path: path, Err: err}
	}
	return text, err
}

// ReadAll returns the text in r. It refuses more than 64 MiB, and what [Check] refuses.
func ReadAll(r io.Reader) ([]byte, error) {
	// In UTF-16, a CRLF has four bytes for the one that is kept.
	if file, ok := r.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > 4*maxBytes+2 {
			return nil, errTooLarge
		}
	}
	text, err := io.ReadAll(io.LimitReader(NewReader(r), maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxBytes {
		return nil, errTooLarge
	}
	if err := Check(text); err != nil {
		return nil, err
	}
	return text, nil
}

// Check says why decoded text cannot be what its author meant, so that the
// reader is told about the encoding and not about a parser's symptom.
func Check(text []byte) error {
	number := 0
	for line := range bytes.Lines(text) {
		switch number++; {
		case bytes.IndexByte(line, 0) >= 0:
			return fmt.Errorf("line %d has a zero byte, as in binary data, UTF-32, or UTF-16 without a byte-order mark; save the text as UTF-8", number)
		case !utf8.Valid(line):
			return fmt.Errorf("line %d is in an encoding other than UTF-8, such as Windows-1252; save the text as UTF-8", number)
		}
	}
	return nil
}

// NewReader returns a reader of the text in r, which uses constant memory.
// Bytes that are not UTF-8 pass unchanged.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, transform.Chain(unicode.BOMOverride(transform.Nop), toLF{}))
}

// toLF turns CRLF into LF.
type toLF struct{ transform.NopResetter }

func (toLF) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	if len(dst) >= len(src) && bytes.IndexByte(src, '\r') < 0 {
		return copy(dst, src), len(src), nil
	}
	for ; read < len(src); read++ {
		switch last := read == len(src)-1; {
		case src[read] == '\r' && last && !atEOF:
			return written, read, transform.ErrShortSrc
		case src[read] == '\r' && !last && src[read+1] == '\n':
		case written == len(dst):
			return written, read, transform.ErrShortDst
		default:
			dst[written] = src[read]
			written++
		}
	}
	return written, read, nil
}
