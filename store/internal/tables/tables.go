// Package tables holds what the SQL back ends share: the form of their rows,
// and every query that only reads.
package tables

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/line"
)

// Scan copies the columns of one row.
type Scan func(into ...any) error

// A Database is what differs between the back ends' reads.
type Database interface {
	// Query runs one statement and passes its rows to read. It may do so again
	// from the start, after a passing failure.
	Query(ctx context.Context, query string, args []any, read func(Rows) error) error

	// Version returns the store's format and id. Format 0 means no tables yet.
	Version(ctx context.Context) (format int, id string, err error)

	// Among returns a condition on a text column, and its argument $3.
	Among(values []string) (condition string, arg any)
}

// Rows is the part of a result that database/sql and pgx have in common.
type Rows interface {
	Next() bool
	Scan(into ...any) error
}

// A Reader implements the methods of [store.Backend] that do not write.
type Reader struct {
	db      Database
	place   string
	newID   string
	id      atomic.Pointer[string] // set once the tables are known to exist
	current atomic.Bool            // the tables are known to have the current format
	closed  atomic.Bool
}

// NewReader returns a reader of db, which errors call place.
func NewReader(db Database, place string) *Reader {
	return &Reader{db: db, place: place, newID: rand.Text()}
}

// Close makes later reads fail, and reports whether it is the first to.
func (r *Reader) Close() bool { return !r.closed.Swap(true) }

// Closed reports whether Close was called.
func (r *Reader) Closed() bool { return r.closed.Load() }

// Exists reports whether the tables exist. Every query that reads works on each
// format up to the current one, so it does not matter which they have.
func (r *Reader) Exists(ctx context.Context) (bool, error) {
	if r.id.Load() != nil && !r.Closed() {
		return true, nil
	}
	_, err := r.Current(ctx)
	return err == nil && r.id.Load() != nil, err
}

// Current reports whether the tables have the current format, as writes need.
func (r *Reader) Current(ctx context.Context) (bool, error) {
	if r.Closed() {
		return false, store.ErrClosed
	}
	if r.current.Load() {
		return true, nil
	}
	format, id, err := r.db.Version(ctx)
	switch {
	case err != nil:
		return false, err
	case format > store.Format:
		return false, &store.FormatError{Place: r.place, Format: format}
	case format > 0:
		r.id.Store(&id)
	}
	if format == store.Format {
		r.current.Store(true)
	}
	return format == store.Format, nil
}

// NewID is the id to give a store that has none.
func (r *Reader) NewID() string { return r.newID }

// Info describes the store.
func (r *Reader) Info(ctx context.Context) store.Info {
	_, _ = r.Exists(ctx) // the next read or write reports it
	if id := r.id.Load(); id != nil {
		return store.Info{ID: *id, Durable: true}
	}
	return store.Info{ID: r.newID, Durable: true}
}

// Named reports whether err is nil or one that the contract names, and so needs
// no more words.
func Named(err error) bool {
	_, damaged := errors.AsType[*store.DamageError](err)
	_, newer := errors.AsType[*store.FormatError](err)
	return err == nil || damaged || newer || errors.Is(err, store.ErrClosed)
}

// Args returns ref as the arguments $1 and $2, and then the rest.
func Args(ref store.Ref, rest ...any) []any {
	return append([]any{[]byte(ref.Namespace), []byte(ref.Name)}, rest...)
}

// EncodeCommit returns the commit that req appends, and the text of its row.
func EncodeCommit(req store.AppendRequest) (store.Commit, []byte, error) {
	c, err := contract.Encode(req)
	if err != nil {
		return c, nil, err
	}
	text, err := encode(line.Line{Seq: c.Seq, ID: c.ID, Body: c.Body, Records: c.Records})
	return c, text, err
}

// EncodeMail returns the text of mail's row.
func EncodeMail(ref store.Ref, mail store.Mail) (string, error) {
	if err := contract.CheckMail(ref, mail); err != nil {
		return "", err
	}
	text, err := encode(line.Line{ID: mail.ID, Body: mail.Body})
	return string(text), err
}

func encode(l line.Line) ([]byte, error) {
	text, err := l.Encode()
	if err != nil {
		return nil, fmt.Errorf("store: %w", err)
	}
	return text[:len(text)-1], nil
}

// Checksum covers all that a read returns of a record, if seq wrote it.
func Checksum(r store.Record, seq int64) int64 {
	head := binary.BigEndian.AppendUint32(make([]byte, 0, 16+len(r.Key)), line.Checksum(r.Value))
	head = binary.BigEndian.AppendUint64(head, uint64(seq))
	if head = append(head, 0); r.Listed {
		head[len(head)-1] = 1
	}
	return int64(line.Checksum(append(head, r.Key...)))
}

func (r *Reader) damage(ref store.Ref, row, cause string) error {
	return &store.DamageError{Ref: ref, Place: row + " in " + r.place, Cause: cause}
}

func (r *Reader) parse(ref store.Ref, text []byte, kind string, name any) (line.Line, error) {
	l, err := line.Parse(text)
	if err == nil {
		return l, nil
	}
	row := fmt.Sprint(kind, " ", name)
	if newer, ok := errors.AsType[*store.FormatError](err); ok {
		newer.Place = fmt.Sprintf("%s of %q in %s", row, ref.Name, r.place)
		return l, newer
	}
	return l, r.damage(ref, row, err.Error())
}
