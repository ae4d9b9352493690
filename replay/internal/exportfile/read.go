package exportfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"slices"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/jsonsize"
	"github.com/pawl/pawl/internal/textfile"
	"github.com/pawl/pawl/store"
)

// An Entry is a line that has passed its checks.
type Entry struct {
	Kind    Kind
	Session string       // that it starts or belongs to
	Commit  store.Commit // for a Record line, only Records is set
}

var errNotExport = errors.New("replay: this is not a Pawl export, whose first line starts with {\"type\":\"" + string(header) + "\"")

// Read iterates once over an export. It ends with an error unless the export
// is whole and in order.
func Read(r io.Reader) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		rd := reader{in: bufio.NewReaderSize(textfile.NewReader(r), 64<<10), names: map[string]bool{}}
		for {
			entry, err := rd.next()
			if errors.Is(err, errDone) || !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

var errDone = errors.New("the export has ended")

type reader struct {
	in     *bufio.Reader
	number int // of the line
	sum    uint32

	names   map[string]bool
	session string
	seq     int64 // of the session's last commit
}

func (r *reader) damage(format string, args ...any) error {
	return &store.DamageError{
		Ref: store.Ref{Name: r.session}, Place: fmt.Sprintf("line %d of the export", r.number), Cause: fmt.Sprintf(format, args...),
	}
}

// text returns the next line that is not blank, or nil at the end.
func (r *reader) text() ([]byte, error) {
	for {
		text, err := r.raw()
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return nil, fmt.Errorf("replay: reading line %d of the export: %w", r.number+1, err)
		}
		r.number++
		if text = bytes.TrimSpace(text); len(text) > 0 {
			return text, nil
		}
		if last {
			return nil, nil
		}
	}
}

// raw reads through the next line end. It joins the pieces only at the end, so that
// a line which is too long takes no more memory than the limit.
func (r *reader) raw() ([]byte, error) {
	var pieces [][]byte
	for size := 0; ; {
		piece, err := r.in.ReadSlice('\n')
		if size += len(piece); size > maxLine {
			return nil, errLongLine
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return slices.Concat(append(pieces, piece)...), err
		}
		pieces = append(pieces, bytes.Clone(piece))
	}
}

func (r *reader) line() (l line, err error) {
	text, err := r.text()
	if err != nil {
		return l, err
	}
	if err := jsonsize.Check(text, recordLevels, maxElements); err != nil {
		return l, fmt.Errorf("replay: reading line %d of the export: %w", r.number, err)
	}
	malformed := codec.Unmarshal(text, &l)
	if len(r.names) == 0 {
		if r.session = l.Session; l.Type != header {
			if err := textfile.Check(text); err != nil {
				return l, fmt.Errorf("%w: %w", errNotExport, err)
			}
			return l, errNotExport
		}
		if l.Format > store.Format {
			return l, &store.FormatError{Place: "the export", Format: l.Format}
		}
	}
	if text == nil {
		return l, r.damage("it ends before its end marker, so it was cut short")
	}
	summed := max(len(text)-sumLen, 0)
	r.sum = crc32.Update(r.sum, castagnoli, text[:summed])
	switch {
	case malformed != nil:
		return l, r.damage("the line was changed or cut short (%v)", malformed)
	case string(text[summed:]) != fmt.Sprintf(sumFormat, r.sum):
		return l, r.damage("the checksum is wrong, so the line was changed or one before it is missing")
	}
	return l, nil
}

func (r *reader) next() (Entry, error) {
	l, err := r.line()
	if err != nil {
		return Entry{}, err
	}
	first := len(r.names) == 0
	if !first && r.seq == 0 && (l.Type == Session || l.Type == end) {
		return Entry{}, r.damage("the session has no commits")
	}
	switch {
	case first || l.Type == Session:
		if r.names[l.Session] {
			return Entry{}, r.damage("session %q comes twice", l.Session)
		}
		r.names[l.Session], r.session, r.seq, l.Type = true, l.Session, 0, Session
	case l.Type == Record && r.seq == 0:
	case l.Type == Commit && l.Seq > 0 && len(l.Body) > 0 && (r.seq == 0 || l.Seq == r.seq+1):
		r.seq = l.Seq
	case l.Type == end:
		return Entry{}, r.finish()
	default:
		return Entry{}, r.damage("a line of type %q cannot come here", l.Type)
	}
	commit := store.Commit{Seq: l.Seq, ID: l.ID, Body: l.Body, Records: make([]store.Record, len(l.Records))}
	for i, rec := range l.Records {
		commit.Records[i] = store.Record{Key: rec.Key, Value: rec.Value, Listed: rec.Listed, Seq: l.Seq}
	}
	return Entry{Kind: l.Type, Session: r.session, Commit: commit}, nil
}

func (r *reader) finish() error {
	switch text, err := r.text(); {
	case err != nil:
		return err
	case text != nil:
		return r.damage("there is more after the end marker; keep each export in a file of its own")
	default:
		return errDone
	}
}
