// Package textfile reads text that people wrote, whatever their editor made of it.
//
// The result is UTF-8 with LF line ends: a byte-order mark is dropped, UTF-16
// is decoded, and CRLF becomes LF. Everything else passes unchanged.
package textfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"unicode/utf16"
	"unicode/utf8"
)

var (
	errUTF32 = errors.New("the text is UTF-32; save it as UTF-8")
	errUTF16 = errors.New("the text looks like UTF-16 but is damaged or cut short; save it as UTF-8")
)

// Read returns the text of a file. Its errors name the file.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(NewReader(bytes.NewReader(data)))
	if err != nil {
		return nil, &os.PathError{Op: "read", Path: path, Err: err}
	}
	return text, nil
}

// NewReader returns a reader of the text in r, which uses constant memory.
func NewReader(r io.Reader) io.Reader { return &reader{source: r} }

type reader struct {
	source io.Reader
	text   *bufio.Reader // nil until the first Read, so that NewReader does not block
}

func (r *reader) Read(p []byte) (int, error) {
	if r.text == nil {
		r.text = decoded(bufio.NewReader(&sticky{r: r.source}))
	}
	n, err := r.text.Read(p)
	if bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	n = copy(p, bytes.ReplaceAll(p[:n], []byte("\r\n"), []byte("\n")))
	if p[n-1] == '\r' && startsWith(r.text, "\n") {
		p[n-1], _ = r.text.ReadByte()
	}
	return n, err
}

// sticky repeats its first error, which a Peek would otherwise swallow.
type sticky struct {
	r   io.Reader
	err error
}

func (s *sticky) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	return n, s.err
}

// decoded returns the UTF-8 of what r holds. UTF-16 without a byte-order mark
// is known by the zero byte of its first character, which is usually ASCII.
func decoded(r *bufio.Reader) *bufio.Reader {
	var order binary.ByteOrder
	head, _ := r.Peek(2)
	if len(head) < 2 {
		return r
	}
	switch first, second := head[0], head[1]; {
	case startsWith(r, "\xff\xfe\x00\x00"), startsWith(r, "\x00\x00\xfe\xff"):
		return bufio.NewReader(&sticky{err: errUTF32})
	case first == 0xff && second == 0xfe, first != 0 && second == 0:
		order = binary.LittleEndian
	case first == 0xfe && second == 0xff, first == 0 && second != 0:
		order = binary.BigEndian
	}
	if order != nil {
		r = bufio.NewReader(&sticky{r: &utf16Reader{r: r, order: order}})
	}
	if mark := "\uFEFF"; startsWith(r, mark) {
		_, _ = r.Discard(len(mark)) // it is buffered
	}
	return r
}

// startsWith waits for no more bytes than it takes to tell.
func startsWith(r *bufio.Reader, prefix string) bool {
	for n := 1; n <= len(prefix); n++ {
		if head, _ := r.Peek(n); string(head) != prefix[:n] {
			return false
		}
	}
	return true
}

// A utf16Reader must be read through a buffer with room for a character.
type utf16Reader struct {
	r     *bufio.Reader
	order binary.ByteOrder
}

func (u *utf16Reader) Read(p []byte) (n int, err error) {
	for len(p)-n >= utf8.UTFMax && (n == 0 || u.r.Buffered() > 0) {
		char, err := u.unit()
		if err == nil && utf16.IsSurrogate(char) {
			char, err = u.pair(char)
		}
		if err != nil {
			return n, err
		}
		n += utf8.EncodeRune(p[n:], char)
	}
	return n, nil
}

func (u *utf16Reader) pair(high rune) (rune, error) {
	low, err := u.unit()
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	char := utf16.DecodeRune(high, low)
	if char == utf8.RuneError {
		return 0, errUTF16
	}
	return char, nil
}

func (u *utf16Reader) unit() (rune, error) {
	b, err := u.r.Peek(2)
	switch {
	case len(b) == 1 && errors.Is(err, io.EOF):
		return 0, errUTF16
	case err != nil:
		return 0, err
	}
	unit := u.order.Uint16(b)
	_, err = u.r.Discard(2)
	return rune(unit), err
}
