package jsonl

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
	opening     = `{"format":`
	trailerSize = len(`,"crc":"01234567"}`)
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// A line is the unit of every file in the store. It is written and read by
// hand, in one fixed order of fields, so that values come back byte for byte
// and their offsets are known.
type line struct {
	seq      int64
	skips    int64 // how many trimmed commits lie between it and the line before
	ref      string
	id       string
	consumes []string // names of mail files
	body     []byte   // nil in what is left of a trimmed commit
	records  []store.Record
	offsets  []int // of each record's value; set by parse
}

func appendTrailer(b []byte, sum uint32) []byte {
	var raw [4]byte
	binary.BigEndian.PutUint32(raw[:], sum)
	return append(hex.AppendEncode(append(b, `,"crc":"`...), raw[:]), `"}`...)
}

// encode returns the line with its newline.
func (l *line) encode() ([]byte, error) {
	size := 128 + len(l.id) + len(l.body)
	for _, r := range l.records {
		size += 40 + len(r.Key) + len(r.Value)
	}
	b := strconv.AppendInt(append(make([]byte, 0, size), opening...), store.Format, 10)
	if l.seq != 0 {
		b = strconv.AppendInt(append(b, `,"seq":`...), l.seq, 10)
	}
	if l.skips != 0 {
		b = strconv.AppendInt(append(b, `,"skips":`...), l.skips, 10)
	}
	if l.ref != "" {
		b = appendString(append(b, `,"ref":`...), l.ref)
	}
	if l.id != "" {
		b = appendString(append(b, `,"id":`...), l.id)
	}
	b = appendList(b, `,"consumes":[`, l.consumes, appendString)
	if l.body != nil {
		if !oneValue(l.body) {
			return nil, errors.New("the body is not compact JSON")
		}
		b = append(append(b, `,"body":`...), l.body...)
	}
	for _, r := range l.records {
		if r.Value != nil && !oneValue(r.Value) {
			return nil, fmt.Errorf("the value of %q is not compact JSON", r.Key)
		}
	}
	b = appendList(b, `,"records":[`, l.records, appendRecord)
	return append(appendTrailer(b, checksum(b)), '\n'), nil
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

// parse reads a line that has no space around it. The result shares its bytes.
// The error is a [*store.FormatError] without a place, or the cause of damage.
func parse(text []byte) (line, error) {
	p := parser{text: text}
	if !p.skip(opening) {
		return line{}, errors.New("the line is not one that Pawl writes")
	}
	// A newer format may check its lines in another way, so this comes first.
	format := p.number()
	if format > store.Format {
		return line{}, &store.FormatError{Format: int(format)}
	}
	end := len(text) - trailerSize
	var trailer [trailerSize]byte
	if end < p.at || !bytes.Equal(text[end:], appendTrailer(trailer[:0], checksum(text[:end]))) {
		return line{}, errors.New("the checksum does not match")
	}
	p.text = text[:end]
	l := p.fields()
	if p.failed || p.at != end || format < 1 {
		return line{}, errors.New("the fields are not those that Pawl writes")
	}
	return l, nil
}

type parser struct {
	text   []byte
	at     int
	failed bool
}

func (p *parser) fields() (l line) {
	if p.skip(`,"seq":`) {
		l.seq = p.number()
	}
	if p.skip(`,"skips":`) {
		l.skips = p.number()
	}
	if p.skip(`,"ref":`) {
		l.ref = p.string()
	}
	if p.skip(`,"id":`) {
		l.id = p.string()
	}
	p.list(`,"consumes":[`, func() { l.consumes = append(l.consumes, p.string()) })
	if p.skip(`,"body":`) {
		l.body = p.value()
	}
	p.list(`,"records":[`, func() {
		p.need(`{"key":`)
		r := store.Record{Key: p.string(), Listed: p.skip(`,"listed":true`), Seq: l.seq}
		if p.skip(`,"value":`) {
			r.Value = p.value()
		}
		l.records, l.offsets = append(l.records, r), append(l.offsets, p.at-len(r.Value))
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
