// Package exportfile reads and writes the lines of an export.
//
// The first line is a header that names a session. Then come the records that
// outlived that session's trimmed commits, and its commits. Each further
// session starts with a line that names it. The last line marks the end.
//
// Every line ends with a "sum": the CRC-32C of all lines so far, each up to its
// own sum. So a line that is changed, lost or moved is noticed where it happens.
package exportfile

import (
	"bufio"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/store"
)

// Kind says what a line holds.
type Kind string

// The kinds of line.
const (
	header  Kind = "pawl_export" // a Session line to the reader's caller
	Session Kind = "session"
	Record  Kind = "record"
	Commit  Kind = "commit"
	end     Kind = "end"
)

type line struct {
	Type     Kind            `json:"type"`
	Format   int             `json:"format,omitzero"`
	Session  string          `json:"session,omitzero"`
	Redacted bool            `json:"redacted,omitzero"`
	Seq      int64           `json:"seq,omitzero"`
	ID       string          `json:"id,omitzero"`
	Body     json.RawMessage `json:"body,omitzero"`
	Records  []record        `json:"records,omitzero"`
}

type record struct {
	Key    string          `json:"key"`
	Value  json.RawMessage `json:"value,omitzero"` // absent if the record is deleted
	Listed bool            `json:"listed,omitzero"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

const (
	sumFormat = `,"sum":"%08x"}`
	sumLen    = len(`,"sum":"00000000"}`)
)

// The limits of a line. Its elements are counted down to the list of its records.
const (
	maxLine      = 256 << 20
	recordLevels = 2
	maxElements  = 2_000_000
)

var errLongLine = fmt.Errorf("the line is over the limit of %d MiB", maxLine>>20)

// A Writer writes an export. Once a method has failed, all do.
type Writer struct {
	out      *bufio.Writer
	redacted bool
	begun    bool
	sum      uint32
	buf      []byte
}

// NewWriter returns a writer to w, whose header will say whether it is redacted.
func NewWriter(w io.Writer, redacted bool) *Writer {
	return &Writer{out: bufio.NewWriter(w), redacted: redacted}
}

// Session starts a session.
func (w *Writer) Session(name string) error {
	if w.begun {
		return w.write(&line{Type: Session, Session: name})
	}
	w.begun = true
	return w.write(&line{Type: header, Format: store.Format, Session: name, Redacted: w.redacted})
}

// Record adds a record from below the floor.
func (w *Writer) Record(r store.Record) error {
	return w.write(&line{Type: Record, Records: []record{{r.Key, r.Value, r.Listed}}})
}

// Commit adds a commit.
func (w *Writer) Commit(c store.Commit) error {
	l := line{Type: Commit, Seq: c.Seq, ID: c.ID, Body: c.Body, Records: make([]record, len(c.Records))}
	for i, r := range c.Records {
		l.Records[i] = record{r.Key, r.Value, r.Listed}
	}
	return w.write(&l)
}

// End marks the export as complete, and flushes it.
func (w *Writer) End() error {
	if err := w.write(&line{Type: end}); err != nil {
		return err
	}
	return w.out.Flush()
}

func (w *Writer) write(l *line) error {
	data, err := codec.Append(w.buf[:0], l, nil)
	if err != nil {
		return err
	}
	if len(data)+sumLen > maxLine {
		return fmt.Errorf("replay: commit %d could not be imported again: %w", l.Seq, errLongLine)
	}
	data = data[:len(data)-1]
	w.sum = crc32.Update(w.sum, castagnoli, data)
	w.buf = fmt.Appendf(data, sumFormat+"\n", w.sum)
	_, err = w.out.Write(w.buf)
	return err
}
