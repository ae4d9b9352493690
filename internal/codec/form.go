package codec

import (
	"encoding/binary"
)

// A Form is a canonical form being written by hand; see [Hash]. The methods
// that take a field's value leave the field out if that is zero.
type Form []byte

// Field starts a field, whose value must follow.
func (f Form) Field(name string) Form { return appendCounted(f, name) }

// String writes a field that is a string.
func (f Form) String(name, value string) Form {
	if value == "" {
		return f
	}
	return f.pair(name, value)
}

func (f Form) pair(name, value string) Form { return appendCounted(appendCounted(f, name), value) }

// Int writes a field that is an integer.
func (f Form) Int(name string, value int64) Form {
	if value == 0 {
		return f
	}
	return binary.AppendVarint(f.Field(name), value)
}

// Map writes a field that is a map.
func (f Form) Map(name string, value map[string]string) Form {
	if len(value) == 0 {
		return f
	}
	return appendCanonical(f.Field(name), value)
}

// List starts a field that is a list, whose n elements must follow.
func (f Form) List(name string, n int) Form {
	if n == 0 {
		return f
	}
	return binary.AppendUvarint(f.Field(name), uint64(n))
}

// End ends a struct.
func (f Form) End() Form { return append(f, 0) }
