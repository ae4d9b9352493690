// Package jsontree reads and writes the JSON that providers speak.
//
// A [Reader] picks members out of a stream's events without allocating. An
// [Object] keeps its members in order, because a request whose keys move
// defeats the provider's prompt cache:
//
//	body := jsontree.Append(nil, jsontree.Object{"role", "user", "content", text})
//
// Whatever bytes go in, valid UTF-8 with no lone surrogate comes out.
package jsontree

import (
	"encoding/base64"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// An Object holds keys and values in turn. A value is nil, a bool, string, int,
// int64, []string, []any, Object, [Raw] or [Base64].
//
// Objects are immutable: the methods that change one return a copy.
type Object []any

// Raw is JSON text that is written as it is. Numbers are read as Raw, so that
// no digit is lost.
type Raw string

// Base64 is written as a string: Prefix, then Data in base64.
type Base64 struct{ Prefix, Data string }

func (o Object) index(key string) int {
	for i := 0; i < len(o); i += 2 {
		if o[i] == key {
			return i
		}
	}
	return -1
}

// All iterates over the members in order.
func (o Object) All() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for i := 0; i < len(o); i += 2 {
			if key, _ := o[i].(string); !yield(key, o[i+1]) {
				return
			}
		}
	}
}

// Get returns a member's value, or nil if there is none.
func (o Object) Get(key string) any {
	if i := o.index(key); i >= 0 {
		return o[i+1]
	}
	return nil
}

// String returns a member if it is a string.
func (o Object) String(key string) string { s, _ := o.Get(key).(string); return s }

// Object returns a member if it is an object.
func (o Object) Object(key string) Object { m, _ := o.Get(key).(Object); return m }

// Array returns a member if it is an array.
func (o Object) Array(key string) []any { a, _ := o.Get(key).([]any); return a }

// Objects iterates over the objects in a member that is an array.
func (o Object) Objects(key string) iter.Seq[Object] {
	return func(yield func(Object) bool) {
		for _, v := range o.Array(key) {
			if m, ok := v.(Object); ok && !yield(m) {
				return
			}
		}
	}
}

// With returns the object with a member set.
func (o Object) With(key string, value any) Object {
	i := o.index(key)
	if i < 0 {
		return append(slices.Clip(o), key, value)
	}
	o = slices.Clone(o)
	o[i+1] = value
	return o
}

// Maybe is like With, but leaves the object alone if value is nil, zero or empty.
func (o Object) Maybe(key string, value any) Object {
	switch v := value.(type) {
	case Object:
		if len(v) == 0 {
			return o
		}
	case []any:
		if len(v) == 0 {
			return o
		}
	case []string:
		if len(v) == 0 {
			return o
		}
	default:
		if v == nil || v == "" || v == Raw("") || v == false || v == int64(0) {
			return o
		}
	}
	return o.With(key, value)
}

// Without returns the object without the named members.
func (o Object) Without(keys ...string) Object {
	kept := make(Object, 0, len(o))
	for key, value := range o.All() {
		if !slices.Contains(keys, key) {
			kept = append(kept, key, value)
		}
	}
	return kept
}

// Merge applies a JSON merge patch, as RFC 7386 defines it.
func (o Object) Merge(patch Object) Object {
	for key, value := range patch.All() {
		switch v := value.(type) {
		case nil:
			o = o.Without(key)
		case Object:
			o = o.With(key, o.Object(key).Merge(v))
		default:
			o = o.With(key, v)
		}
	}
	return o
}

// Text returns the JSON text of a value.
func Text(value any) string { return string(Append(nil, value)) }

// Append appends the JSON text of a value to dst.
func Append(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...)
	case string:
		return appendString(dst, v)
	case bool:
		return strconv.AppendBool(dst, v)
	case int:
		return strconv.AppendInt(dst, int64(v), 10)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case Raw:
		return append(dst, v...)
	case Base64:
		dst = appendString(dst, v.Prefix)
		return append(base64.StdEncoding.AppendEncode(dst[:len(dst)-1], []byte(v.Data)), '"')
	case []string:
		return appendArray(dst, v)
	case []any:
		return appendArray(dst, v)
	case Object:
		dst = append(dst, '{')
		for i := 0; i < len(v); i += 2 {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = Append(append(Append(dst, v[i]), ':'), v[i+1])
		}
		return append(dst, '}')
	default:
		panic(fmt.Sprintf("jsontree: cannot write a %T", v))
	}
}

func appendArray[T any](dst []byte, values []T) []byte {
	dst = append(dst, '[')
	for i, v := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = Append(dst, v)
	}
	return append(dst, ']')
}

func appendString(dst []byte, s string) []byte {
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	w := jx.Writer{Buf: slices.Grow(dst, len(s)+len(`""`))}
	w.Str(s)
	return w.Buf
}
