package codec

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"reflect"
	"sync"
)

// version is the first byte of everything that is hashed.
const version = 1

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Hash returns SHA-256, in hex, over the version, the domain and the canonical
// form of v. The domain keeps equal values of different meaning apart.
//
// In the canonical form, with lengths as unsigned varints:
//
//   - a string is its length and its bytes;
//   - an integer is a signed varint, and a boolean is one byte;
//   - a list is its length and its elements;
//   - a map is its length and its keys and values, in order of key;
//   - a member of a union is its name and its value;
//   - a struct is the name and value of each field that is not zero, in order
//     of name, and then a zero byte. So adding a field changes no old hash.
func Hash(domain string, v any) string {
	return HashForm(domain, func(f Form) Form { return appendCanonical(f, v) })
}

// HashForm is [Hash] for a value that writes its own canonical form.
func HashForm(domain string, write func(Form) Form) string {
	buf := buffers.Get().(*[]byte) //nolint:forcetypeassert // nothing else is stored
	data := write(appendCounted(append((*buf)[:0], version), domain))
	sum := sha256.Sum256(data)
	reuse(buf, data)
	var text [2 * sha256.Size]byte
	hex.Encode(text[:], sum[:])
	return string(text[:])
}

// Equal reports whether a and b have the same canonical form.
func Equal[T any](a, b T) bool {
	buf := buffers.Get().(*[]byte) //nolint:forcetypeassert // nothing else is stored
	first := appendCanonical((*buf)[:0], a)
	both := appendCanonical(first, b)
	defer reuse(buf, both)
	return bytes.Equal(both[:len(first)], both[len(first):])
}

// reuse returns a buffer to the pool with what it has grown to, unless that is large.
func reuse(buf *[]byte, grown []byte) {
	if cap(grown) <= 1<<20 {
		*buf = grown
		buffers.Put(buf)
	}
}

func appendCanonical(b []byte, v any) []byte {
	return planOf(reflect.TypeOf(v)).canonical(b, reflect.ValueOf(v))
}

func appendCounted(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func (p *plan) canonical(b []byte, v reflect.Value) []byte {
	if p.wrapped {
		return p.elem.canonical(b, unwrap(v))
	}
	switch p.kind {
	case reflect.String:
		return appendCounted(b, v.String())
	case reflect.Int, reflect.Int64:
		return binary.AppendVarint(b, v.Int())
	case reflect.Bool:
		if v.Bool() {
			return append(b, 1)
		}
		return append(b, 0)
	case reflect.Pointer:
		return p.elem.canonical(b, v.Elem())
	case reflect.Interface:
		if p.union != nil {
			b = appendCounted(b, p.union.names[v.Elem().Type()])
		}
		return appendCanonical(b, v.Interface())
	case reflect.Slice:
		b = binary.AppendUvarint(b, uint64(v.Len())) //nolint:gosec // a length
		for i := range v.Len() {
			b = p.elem.canonical(b, v.Index(i))
		}
		return b
	case reflect.Map:
		b = binary.AppendUvarint(b, uint64(v.Len())) //nolint:gosec // a length
		for _, key := range sortedKeys(v) {
			b = p.elem.canonical(appendCounted(b, key.String()), v.MapIndex(key))
		}
		return b
	case reflect.Struct:
		if len(p.fields) == 0 && p.json {
			// An opaque value has only its JSON to show.
			return appendCounted(b, string((&encoder{}).own(nil, v)))
		}
		for i := range p.sorted {
			f := &p.sorted[i]
			if value := v.Field(f.index); !f.plan.isZero(value) {
				b = f.plan.canonical(appendCounted(b, f.name), value)
			}
		}
		return append(b, 0)
	default:
		panic("codec: no canonical form for " + v.Type().String())
	}
}
