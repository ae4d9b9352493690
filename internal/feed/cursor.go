package feed

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"hash/fnv"
	"math"
)

// A Cursor says how much of a session a reader has. It describes the session,
// not a connection, so any process can go on from it. The zero Cursor is the
// session's start.
type Cursor struct {
	created int64 // tells a session from a deleted one of the same name
	version int64
	depth   int64 // of the last turn sent
	head    int64 // that turn's digest
	runs    int64 // the number of the last run whose ending was sent
	state   int64 // the digest of the last state sent
	reply   position
}

// A position is how far a reader has come in a reply that is not yet a turn.
type position struct {
	ticket, offset  int64
	text, reasoning mark
}

// A mark is the length and checksum of what has been sent of some text. With
// it the rest can be found in a finished turn, which has no offsets.
type mark struct{ length, sum int64 }

func (m *mark) add(text string) {
	m.length, m.sum = m.length+int64(len(text)), int64(crc32.Update(uint32(m.sum), crc32.IEEETable, []byte(text)))
}

// begins reports whether text starts with what has been sent.
func (m mark) begins(text string) bool {
	return m.length <= int64(len(text)) && m.sum == int64(crc32.ChecksumIEEE([]byte(text[:m.length])))
}

// digest is zero for no data, which is the id of the turn before the first.
func digest[T string | []byte](data T) int64 {
	if len(data) == 0 {
		return 0
	}
	h := fnv.New64a()
	h.Write([]byte(data))
	return int64(h.Sum64() >> 22)
}

const cursorFormat = 1

func (c *Cursor) fields() [12]*int64 {
	r := &c.reply
	return [...]*int64{
		&c.created, &c.version, &c.depth, &c.head, &c.runs, &c.state,
		&r.ticket, &r.offset, &r.text.length, &r.text.sum, &r.reasoning.length, &r.reasoning.sum,
	}
}

// Append appends the cursor as an event's id.
func (c Cursor) Append(id []byte) []byte {
	raw := append(make([]byte, 0, 128), cursorFormat)
	for _, field := range c.fields() {
		raw = binary.AppendUvarint(raw, uint64(*field))
	}
	return base64.RawURLEncoding.AppendEncode(id, raw)
}

var errCursor = errors.New("not the id of an event")

// Parse reads what [Cursor.Append] wrote.
func Parse(id string) (c Cursor, err error) {
	raw, err := base64.RawURLEncoding.DecodeString(id)
	if err != nil || len(raw) == 0 || raw[0] != cursorFormat {
		return Cursor{}, errCursor
	}
	raw = raw[1:]
	for _, field := range c.fields() {
		value, n := binary.Uvarint(raw)
		if n <= 0 || value > math.MaxInt64 {
			return Cursor{}, errCursor
		}
		*field, raw = int64(value), raw[n:]
	}
	if len(raw) > 0 {
		return Cursor{}, errCursor
	}
	return c, nil
}
