// Package line writes and reads the checksummed line of JSON in which the
// durable back ends keep a commit or a piece of mail.
package line

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/pawl/pawl/store"
)

const (
	opening = `{"format":`

	// TrailerSize is the length of the checksum field that ends a line.
	TrailerSize = len(`,"crc":"01234567"}`)
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum is the CRC-32C of b.
func Checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// A Line is written and read by hand, in one fixed order of fields, so that
// values come back byte for byte and their offsets are known.
type Line struct {
	Format   int // set by Parse; Encode always writes the current one
	Seq      int64
	Skips    int64 // how many trimmed commits lie between it and the line before
	Ref      string
	ID       string
	Consumes []string // names of mail files
	Body     []byte   // nil in what is left of a trimmed commit
	Records  []store.Record
	Offsets  []int // of each record's value; set by Parse
}

func appendTrailer(b []byte, sum uint32) []byte {
	var raw [4]byte
	binary.BigEndian.PutUint32(raw[:], sum)
	return append(hex.AppendEncode(append(b, `,"crc":"`...), raw[:]), `"}`...)
}

// Encode returns the line with its newline.
func (l *Line) Encode() ([]byte, error) {
	size := 128 + len(l.ID) + len(l.Body)
	for _, r := range l.Records {
		size += 40 + len(r.Key) + len(r.Value)
	}
	b := strconv.AppendInt(append(make([]byte, 0, size), opening...), store.Format, 10)
	if l.Seq != 0 {
		b = strconv.AppendInt(append(b, `,"seq":`...), l.Seq, 10)
	}
	if l.Skips != 0 {
		b = strconv.AppendInt(append(b, `,"skips":`...), l.Skips, 10)
	}
	if l.Ref != "" {
		b = appendString(append(b, `,"ref":`...), l.Ref)
	}
	if l.ID != "" {
		b = appendString(append(b, `,"id":`...), l.ID)
	}
	b = appendList(b, `,"consumes":[`, l.Consumes, appendString)
	if l.Body != nil {
		if !oneValue(l.Body) {
			return nil, errors.New("the body is not compact JSON")
		}
		b = append(append(b, `,"body":`...), l.Body...)
	}
	for _, r := range l.Records {
		if r.Value != nil && !oneValue(r.Value) {
			return nil, fmt.Errorf("the value of %q is not compact JSON", r.Key)
		}
	}
	b = appendList(b, `,"records":[`, l.Records, appendRecord)
	return append(appendTrailer(b, Checksum(b)), '\n'), nil
}

func appendList[T any](b []byte, open string, items []T, add func([]byte, T) []byte) []byte {
	if len(items) == 0 {
		return b
	}
	b = append(b, open...)
	for _, item := range items {
		b = append(add(b, item), ',')
	}
	b[len(b)-1] = ']'
	return b
}

// appendString quotes printable ASCII.
func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	for _, c := range []byte(s) {
		if c == '"' || c == '\\' {
			b = append(b, '\\')
		}
		b = append(b, c)
	}
	return append(b, '"')
}

func appendRecord(b []byte, r store.Record) []byte {
	b = appendString(append(b, `{"key":`...), r.Key)
	if r.Listed {
		b = append(b, `,"listed":true`...)
	}
	if r.Value != nil {
		b = append(append(b, `,"value":`...), r.Value...)
	}
	return append(b, '}')
}

// oneValue reports whether value can be put in a line and found again.
func oneValue(value []byte) bool {
	return len(value) > 0 && valueSize(value) == len(value) && bytes.IndexByte(value, '\n') < 0
}

// valueSize returns the length of the JSON value that b starts with, or -1 if
// it is cut short. It checks nothing else: that is the checksum's job.
func valueSize(b []byte) int {
	depth := 0
	for i := 0; i < len(b); i++ {
		switch b[i] {
		case '"':
			if i = stringEnd(b, i); i < 0 {
				return -1
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth <= 0 {
				return i + 1 + depth
			}
		case ',':
			if depth == 0 {
				return i
			}
		}
	}
	if depth > 0 {
		return -1
	}
	return len(b)
}

// stringEnd returns the index of the quote that closes the one at i, or -1.
func stringEnd(b []byte, i int) int {
	for {
		n := bytes.IndexByte(b[i+1:], '"')
		if n < 0 {
			return -1
		}
		i += n + 1
		before := i - 1
		for b[before] == '\\' {
			before--
		}
		if (i-before)%2 == 1 {
			return i
		}
	}
}

// Parse reads a line that has no space around it. The result shares its bytes.
// The error is a [*store.FormatError] without a place, or the cause of damage.
func Parse(text []byte) (Line, error) {
	p := parser{text: text}
	if !p.skip(opening) {
		return Line{}, errors.New("the line is not one that Pawl writes")
	}
	// A newer format may check its lines in another way, so this comes first.
	format := p.number()
	if format > store.Format && !renumbered(text, p.at) {
		return Line{}, &store.FormatError{Format: int(format)}
	}
	end := len(text) - TrailerSize
	if end < p.at || !intact(text) {
		return Line{}, errors.New("the checksum does not match")
	}
	p.text = text[:end]
	l := p.fields()
	l.Format = int(format)
	if p.failed || p.at != end || format < 1 {
		return Line{}, errors.New("the fields are not those that Pawl writes")
	}
	return l, nil
}

// intact reports whether text ends with the checksum of the rest of it.
func intact(text []byte) bool {
	end := max(len(text)-TrailerSize, 0)
	var trailer [TrailerSize]byte
	return bytes.Equal(text[end:], appendTrailer(trailer[:0], Checksum(text[:end])))
}

// renumbered reports whether text is a line of a known format whose number, which
// ends at the given offset, was damaged so that it looks newer.
func renumbered(text []byte, offset int) bool {
	for format := 1; format <= store.Format; format++ {
		if intact(fmt.Appendf(nil, "%s%d%s", opening, format, text[offset:])) {
			return true
		}
	}
	return false
}

// IsPrefix reports whether text is the start of a line and not all of one.
func IsPrefix(text []byte) bool {
	return bytes.HasPrefix([]byte(opening), text) || bytes.HasPrefix(text, []byte(opening)) && valueSize(text) < 0
}

type parser struct {
	text   []byte
	at     int
	failed bool
}

func (p *parser) fields() (l Line) {
	if p.skip(`,"seq":`) {
		l.Seq = p.number()
	}
	if p.skip(`,"skips":`) {
		l.Skips = p.number()
	}
	if p.skip(`,"ref":`) {
		l.Ref = p.string()
	}
	if p.skip(`,"id":`) {
		l.ID = p.string()
	}
	p.list(`,"consumes":[`, func() { l.Consumes = append(l.Consumes, p.string()) })
	if p.skip(`,"body":`) {
		l.Body = p.value()
	}
	p.list(`,"records":[`, func() {
		p.need(`{"key":`)
		r := store.Record{Key: p.string(), Listed: p.skip(`,"listed":true`), Seq: l.Seq}
		if p.skip(`,"value":`) {
			r.Value = p.value()
		}
		l.Records, l.Offsets = append(l.Records, r), append(l.Offsets, p.at-len(r.Value))
		p.need("}")
	})
	return l
}

func (p *parser) skip(literal string) bool {
	end := p.at + len(literal)
	if end > len(p.text) || string(p.text[p.at:end]) != literal {
		return false
	}
	p.at = end
	return true
}

func (p *parser) need(literal string) { p.failed = !p.skip(literal) || p.failed }

func (p *parser) list(open string, item func()) {
	if !p.skip(open) {
		return
	}
	for more := true; more && !p.failed; more = p.skip(",") {
		item()
	}
	p.need("]")
}

func (p *parser) value() []byte {
	n := valueSize(p.text[p.at:])
	if n <= 0 {
		p.failed = true
		return nil
	}
	p.at += n
	return p.text[p.at-n : p.at : p.at]
}

func (p *parser) number() int64 {
	n, err := strconv.ParseUint(string(p.value()), 10, 62)
	if err != nil {
		p.failed = true
		return 0
	}
	return int64(n)
}

func (p *parser) string() string {
	s, err := strconv.Unquote(string(p.value()))
	p.failed = p.failed || err != nil
	return s
}
