package codec

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"unicode/utf8"
)

// Marshal returns the JSON form of v.
func Marshal(v any) ([]byte, error) { return Append(nil, v, nil) }

// Append appends the JSON form of v to b. If keep is not nil, each blob is
// written as {"blob":HASH}, and keep gets the hash and the value to store.
func Append(b []byte, v any, keep func(hash string, value any)) ([]byte, error) {
	if v == nil {
		return append(b, "null"...), nil
	}
	e := encoder{keep: keep}
	b = e.value(b, planOf(reflect.TypeOf(v)), reflect.ValueOf(v))
	return b, e.err
}

type encoder struct {
	keep func(hash string, value any)
	err  error
}

func (e *encoder) value(b []byte, p *plan, v reflect.Value) []byte {
	switch {
	case p.wrapped:
		return e.value(b, p.elem, unwrap(v))
	case p.json || p.text:
		return e.own(b, v)
	case p.union != nil:
		return e.member(b, p.union, v)
	}
	switch p.kind {
	case reflect.String:
		return AppendString(b, v.String())
	case reflect.Int, reflect.Int64:
		return strconv.AppendInt(b, v.Int(), 10)
	case reflect.Bool:
		return strconv.AppendBool(b, v.Bool())
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return append(b, "null"...)
		}
		if p.kind == reflect.Pointer {
			return e.value(b, p.elem, v.Elem())
		}
		return e.value(b, planOf(v.Elem().Type()), v.Elem())
	case reflect.Slice:
		b = append(b, '[')
		for i := range v.Len() {
			b = append(e.value(b, p.elem, v.Index(i)), ',')
		}
		return end(b, ']')
	case reflect.Map:
		b = append(b, '{')
		for _, key := range sortedKeys(v) {
			b = append(AppendString(b, key.String()), ':')
			b = append(e.value(b, p.elem, v.MapIndex(key)), ',')
		}
		return end(b, '}')
	case reflect.Struct:
		return e.fields(append(b, '{'), p, v)
	default:
		e.err = fmt.Errorf("codec: cannot encode %s", v.Type())
		return b
	}
}

// fields writes a struct's fields and closes the object that b has open.
func (e *encoder) fields(b []byte, p *plan, v reflect.Value) []byte {
	for i := range p.fields {
		f := &p.fields[i]
		value := v.Field(f.index)
		if f.omitZero && f.plan.isZero(value) {
			continue
		}
		b = append(append(append(b, '"'), f.name...), '"', ':')
		if f.blob && e.keep != nil {
			blob := value.Interface()
			hash := Hash("blob", blob)
			e.keep(hash, blob)
			b = append(AppendString(append(b, blobPrefix...), hash), '}')
		} else {
			b = e.value(b, f.plan, value)
		}
		b = append(b, ',')
	}
	return end(b, '}')
}

const blobPrefix = `{"blob":`

// own encodes a value that has methods for it.
func (e *encoder) own(b []byte, v reflect.Value) []byte {
	var data []byte
	var err error
	switch m := v.Interface().(type) {
	case json.Marshaler:
		data, err = m.MarshalJSON()
		b = append(b, data...)
	case encoding.TextMarshaler:
		data, err = m.MarshalText()
		b = AppendString(b, string(data))
	}
	if err != nil {
		e.err = err
	}
	return b
}

// end closes an array or object, over its last comma if it has one.
func end(b []byte, closer byte) []byte {
	if b[len(b)-1] == ',' {
		b = b[:len(b)-1]
	}
	return append(b, closer)
}

// longString is the length past which room is made for a string and its escapes at once.
const longString = 4 << 10

// AppendString appends s as a JSON string from which every byte can be had back.
func AppendString(b []byte, s string) []byte {
	const hex = "0123456789abcdef"
	if len(s) > longString {
		b = slices.Grow(b, len(s)+len(s)/8) // growing by steps would copy it five times over
	}
	b = append(b, '"')
	start := 0
	for i := 0; i < len(s); {
		c := s[i]
		if c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
			i++
			continue
		}
		if _, size := utf8.DecodeRuneInString(s[i:]); size > 1 {
			i += size
			continue
		}
		b = append(b, s[start:i]...)
		switch {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c == '\n':
			b = append(b, '\\', 'n')
		case c == '\t':
			b = append(b, '\\', 't')
		case c < ' ':
			b = append(b, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			b = append(b, '\\', 'u', 'd', 'c', hex[c>>4], hex[c&15])
		}
		i++
		start = i
	}
	return append(append(b, s[start:]...), '"')
}
