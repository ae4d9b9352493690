package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/line"
)

const byteOrderMark = "\xef\xbb\xbf"

// A source is a file of lines, as long as it was when it was opened.
type source struct {
	ref  store.Ref
	path string
	file interface {
		io.ReaderAt
		io.Closer
	}
	size int64
	info fs.FileInfo
}

func openSource(ref store.Ref, path string) (*source, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &source{ref, path, file, info.Size(), info}, nil
}

func (s *source) close() { _ = s.file.Close() }

func (s *source) place(newlines int64) string { return fmt.Sprintf("%s line %d", s.path, newlines+1) }

func (s *source) damage(newlines int64, cause string) error {
	return &store.DamageError{Ref: s.ref, Place: s.place(newlines), Cause: cause}
}

// A position is a place in a file, and the number of newlines before it.
type position struct {
	Offset   int64
	Newlines int64
}

// A found line is valid until the next one is read.
type found struct {
	line.Line
	at   position
	text []byte // without its newline
}

// end returns the offset of the line's newline.
func (f *found) end() int64 { return f.at.Offset + int64(len(f.text)) }

// lines yields the whole lines after from, and stops quietly at a torn last one.
func (s *source) lines(from position) iter.Seq2[found, error] {
	return func(yield func(found, error) bool) {
		left := s.size - from.Offset
		reader := bufio.NewReaderSize(io.NewSectionReader(s.file, from.Offset, left), int(min(left+1, 32<<10)))
		for at := from; at.Offset < s.size; at.Newlines++ {
			raw, err := s.readRaw(reader, at.Offset)
			if err != nil {
				yield(found{}, err)
				return
			}
			f, err := s.decode(raw, at)
			if err != nil {
				yield(found{}, err)
				return
			}
			if len(raw) == 0 || f.text != nil && !yield(f, nil) {
				return
			}
			at.Offset += int64(len(raw))
		}
	}
}

// readRaw reads through the next newline, however far away, or to the end. A line
// that the reader cannot hold is measured and then read again, so that it is held once.
func (s *source) readRaw(reader *bufio.Reader, offset int64) ([]byte, error) {
	raw, err := reader.ReadSlice('\n')
	size := len(raw)
	for errors.Is(err, bufio.ErrBufferFull) {
		raw, err = reader.ReadSlice('\n')
		size += len(raw)
	}
	if size > len(raw) && (err == nil || errors.Is(err, io.EOF)) {
		raw = make([]byte, size)
		size, err = s.file.ReadAt(raw, offset)
		raw = raw[:size]
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return raw, err
}

// decode parses raw. The result has no text if raw is blank or torn.
func (s *source) decode(raw []byte, at position) (found, error) {
	const space = " \t\r\n"
	text := raw
	if at.Offset == 0 {
		if isUTF16(raw) {
			return found{}, s.damage(0, "the file was saved as UTF-16, and can be converted back to UTF-8")
		}
		text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	}
	text = bytes.TrimLeft(text, space)
	at.Offset += int64(len(raw) - len(text))
	open := !bytes.HasSuffix(raw, []byte("\n"))
	if open {
		// After a power cut, some file systems fill the rest with zeros.
		text = bytes.TrimRight(text, "\x00")
	}
	text = bytes.TrimRight(text, space)
	if len(text) == 0 || open && isTorn(text) {
		return found{}, nil
	}
	l, err := line.Parse(text)
	if newer, ok := errors.AsType[*store.FormatError](err); ok {
		newer.Place = s.place(at.Newlines)
		return found{}, newer
	}
	if err != nil {
		return found{}, s.damage(at.Newlines, err.Error())
	}
	return found{l, at, text}, nil
}

func isUTF16(b []byte) bool {
	for _, start := range []string{"\xff\xfe", "\xfe\xff", "{\x00\"\x00", "\x00{\x00\""} {
		if bytes.HasPrefix(b, []byte(start)) {
			return true
		}
	}
	return false
}

// isTorn reports whether text is the start of a line and not all of one.
func isTorn(text []byte) bool {
	return bytes.HasPrefix([]byte(byteOrderMark), text) || line.IsPrefix(text)
}
