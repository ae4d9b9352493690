package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-faster/jx"
)

// The limits on what is kept of one text. What is skipped may nest 10,000 deep.
const (
	maxDepth  = 128
	maxValues = 1 << 20
)

// ErrLimit is wrapped by the error for a text that is beyond a limit.
var ErrLimit = errors.New("the limit")

var (
	errTooDeep  = fmt.Errorf("JSON nests deeper than %w of %d levels", ErrLimit, maxDepth)
	errTooMany  = fmt.Errorf("JSON holds more than %w of %d values", ErrLimit, maxValues)
	errTrailing = errors.New("text follows the JSON value")
)

// A Reader walks through one JSON text. It is lenient about shape, because
// servers that imitate a protocol are: a value of the wrong type reads as zero,
// and one that a loop leaves unread is skipped. After a syntax error everything
// reads as zero, and Err reports it.
type Reader struct {
	d      jx.Decoder
	err    error
	values int    // kept so far
	unread bool   // nothing has consumed the current value
	high   []byte // the escape of half a character, which ended the last Fragment
}

// Reset starts on a new text.
func (r *Reader) Reset(data []byte) {
	r.d.ResetBytes(data)
	r.err, r.values = nil, 0
}

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// End reports the first error, or that another value follows the one that was read.
func (r *Reader) End() error {
	if r.err == nil && r.d.Next() != jx.Invalid {
		return errTrailing
	}
	return r.err
}

func (r *Reader) check(err error) bool {
	if err == nil {
		return true
	}
	if r.err == nil {
		// The decoder adds a phrase for each level, so only the cause is kept.
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err)
		}
		if r.err = err; strings.HasPrefix(err.Error(), "depth:") {
			r.err = errTooDeep
		}
	}
	return false
}

// at reports whether the next value has type t, and skips it if not.
func (r *Reader) at(t jx.Type) bool {
	r.unread = false
	if r.err != nil {
		return false
	}
	if r.d.Next() == t {
		return true
	}
	r.check(r.d.Skip())
	return false
}

// IsArray reports whether the next value is an array.
func (r *Reader) IsArray() bool { return r.d.Next() == jx.Array }

// IsString reports whether the next value is a string.
func (r *Reader) IsString() bool { return r.d.Next() == jx.String }

// Members iterates over an object's keys. The loop must not end early.
func (r *Reader) Members(yield func(key []byte) bool) {
	if !r.at(jx.Object) {
		return
	}
	r.check(r.d.ObjBytes(func(d *jx.Decoder, key []byte) error {
		r.unread = true
		if yield(key); r.unread {
			return d.Skip()
		}
		return r.err
	}))
	r.unread = false
}

// Elements iterates over an array. The loop must not end early.
func (r *Reader) Elements(yield func() bool) {
	if !r.at(jx.Array) {
		return
	}
	r.check(r.d.Arr(func(d *jx.Decoder) error {
		r.unread = true
		if yield(); r.unread {
			return d.Skip()
		}
		return r.err
	}))
	r.unread = false
}

// Bytes reads a string. The result may share memory with the text.
func (r *Reader) Bytes() []byte {
	if !r.at(jx.String) {
		return nil
	}
	b, err := r.d.StrBytes()
	r.check(err)
	return b
}

// String reads a string.
func (r *Reader) String() string { return string(r.Bytes()) }

// Fragment reads a string that is one piece of a longer one. If it ends in the
// first half of a surrogate pair, that half waits for the next piece.
func (r *Reader) Fragment() string {
	if !r.at(jx.String) {
		return ""
	}
	raw, err := r.d.Raw()
	if !r.check(err) || len(raw) <= len(`""`) {
		return ""
	}
	if r.high == nil && bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1])
	}
	if r.high != nil && surrogate(raw[1:], "cdefCDEF") {
		raw = append(r.high, raw[1:]...)
	}
	r.high = nil
	if at := len(raw) - len(`\ud800"`); at > 0 && surrogate(raw[at:], "89abAB") &&
		(at-len(bytes.TrimRight(raw[:at], `\`)))%2 == 0 {
		r.high = append([]byte{'"'}, raw[at:len(raw)-1]...)
		raw = append(raw[:at:at], '"')
	}
	var d jx.Decoder
	d.ResetBytes(raw)
	text, err := d.StrAppend(make([]byte, 0, len(raw)))
	r.check(err)
	return string(text)
}

// surrogate reports whether text begins with \ud and then one of digits.
func surrogate(text []byte, digits string) bool {
	return len(text) > 3 && string(text[:2]) == `\u` && text[2]|0x20 == 'd' && strings.IndexByte(digits, text[3]) >= 0
}

// Int reads a whole number that is not negative, and reports whether it was one.
func (r *Reader) Int() (int64, bool) {
	if !r.at(jx.Number) {
		return 0, false
	}
	raw, err := r.d.Raw()
	r.check(err)
	return whole(raw)
}

// Int returns a member if it is a whole number that is not negative.
func (o Object) Int(key string) (int64, bool) {
	number, _ := o.Get(key).(Raw)
	return whole([]byte(number))
}

func whole(number []byte) (n int64, ok bool) {
	const maxDigits = 15 // so that sums cannot overflow
	if end := len(number) - len(".0"); end > 0 && string(number[end:]) == ".0" {
		number = number[:end]
	}
	if len(number) == 0 || len(number) > maxDigits {
		return 0, false
	}
	for _, c := range number {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, true
}

// Raw reads any value as text, or nil for null. The result shares memory with
// the text.
func (r *Reader) Raw() []byte {
	r.unread = false
	if r.err != nil {
		return nil
	}
	kind := r.d.Next() // which also passes any space before the value
	raw, err := r.d.Raw()
	if !r.check(err) || kind == jx.Null {
		return nil
	}
	return raw
}

// Present reads any value, and reports whether it is more than null, false or empty.
func (r *Reader) Present() bool {
	raw := bytes.Trim(r.Raw(), "\"{}[] \t\r\n")
	return len(raw) > 0 && string(raw) != "false"
}

// Value reads any value. Of members with the same key, the last one counts.
func (r *Reader) Value() any { return r.value(0) }

// Object reads an object, or returns nil.
func (r *Reader) Object() Object { o, _ := r.Value().(Object); return o }

func (r *Reader) value(depth int) any {
	if r.values++; r.err == nil && depth > maxDepth {
		r.err = errTooDeep
	} else if r.err == nil && r.values > maxValues {
		r.err = errTooMany
	}
	if r.err != nil {
		r.unread = false
		return nil
	}
	switch r.d.Next() {
	case jx.String:
		return r.String()
	case jx.Object:
		return r.object(depth)
	case jx.Array:
		array := []any{}
		for range r.Elements {
			array = append(array, r.value(depth+1))
		}
		return array
	case jx.Bool:
		return string(r.Raw()) == "true"
	default:
		if raw := r.Raw(); raw != nil {
			return Raw(raw)
		}
		return nil
	}
}

func (r *Reader) object(depth int) Object {
	object, places := make(Object, 0, 8), map[string]int{}
	for raw := range r.Members {
		key := strings.ToValidUTF8(string(raw), "\uFFFD")
		value := r.value(depth + 1)
		if i, ok := places[key]; ok {
			object[i] = value
			continue
		}
		object = append(object, key, value)
		places[key] = len(object) - 1
	}
	return object
}

// Parse reads a text that holds exactly one value.
func Parse(data []byte) (any, error) {
	var r Reader
	r.Reset(data)
	value := r.Value()
	if r.err == nil && !Valid(data) {
		r.err = errTrailing
	}
	if r.err != nil {
		return nil, r.err
	}
	return value, nil
}

// Valid reports whether data holds exactly one value.
func Valid(data []byte) bool { return jx.Valid(data) }

// CutString returns the string, with its quotes, that follows a prefix of data, and what
// follows that. It gives up on a string with an escaped quote, and checks nothing else.
func CutString(data []byte, prefix string) (quoted, rest []byte, ok bool) {
	if len(data) <= len(prefix) || string(data[:len(prefix)]) != prefix || data[len(prefix)] != '"' {
		return nil, nil, false
	}
	data = data[len(prefix):]
	end := 1 + bytes.IndexByte(data[1:], '"')
	return data[:end+1], data[end+1:], end > 0 && data[end-1] != '\\'
}

// Unfinished reports whether data ends before the value that it begins.
func Unfinished(data []byte) bool {
	err := jx.DecodeBytes(data).Skip()
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

// ParseObject returns the object that text holds, or nil if it holds anything else.
func ParseObject(text string) Object {
	if text == "" {
		return nil
	}
	value, _ := Parse([]byte(text))
	object, _ := value.(Object)
	return object
}
