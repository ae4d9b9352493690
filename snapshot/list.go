package snapshot

import (
	"iter"
	"maps"
	"slices"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/frozen"
)

// A List is an immutable sequence. The zero List is empty.
type List[T any] frozen.List[T]

// own returns a list of values that nothing will change.
func own[T any](values []T) List[T] { return List[T](frozen.Of(values)) }

func (l List[T]) values() []T { return frozen.Values(frozen.List[T](l)) }

// ListOf returns a list of the given values. It copies them.
func ListOf[T any](values ...T) List[T] {
	copied := make([]T, len(values))
	copy(copied, values)
	return own(copied)
}

// Len returns the number of values.
func (l List[T]) Len() int { return len(l.values()) }

// At returns the value at index i. It panics if i is out of range.
func (l List[T]) At(i int) T { return l.values()[i] }

// All iterates over the values in order.
func (l List[T]) All() iter.Seq[T] { return slices.Values(l.values()) }

// Slice returns a copy of the values.
func (l List[T]) Slice() []T { return slices.Clone(l.values()) }

// Append returns a list with values added at the end.
func (l List[T]) Append(values ...T) List[T] {
	return own(slices.Concat(l.values(), values))
}

// Equal reports whether both lists hold equal values.
func (l List[T]) Equal(m List[T]) bool {
	a, b := l.values(), m.values()
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || codec.Equal(a, b))
}

// IsZero reports whether the list is empty.
func (l List[T]) IsZero() bool { return l.Len() == 0 }

// MarshalJSON encodes the list as an array.
func (l List[T]) MarshalJSON() ([]byte, error) { return codec.Marshal(l.values()) }

// UnmarshalJSON decodes an array.
func (l *List[T]) UnmarshalJSON(data []byte) error {
	var values []T
	err := codec.Unmarshal(data, &values)
	*l = own(values)
	return err
}

// Metadata is an immutable set of the host's own keys and values. The model
// never sees it. The zero Metadata is empty.
type Metadata struct {
	pairs `codec:"wrapped"`
}

// The field is exported so that the codec can fill it, and is hidden from
// everyone else by the method of the same name.
type pairs struct{ Map map[string]string }

// MetadataOf returns a copy of m as Metadata.
func MetadataOf(m map[string]string) Metadata {
	if len(m) == 0 {
		return Metadata{}
	}
	return Metadata{pairs{maps.Clone(m)}}
}

// Get returns the value of key, or "" if there is none.
func (m Metadata) Get(key string) string { return m.pairs.Map[key] }

// Map returns a copy of the keys and values.
func (m Metadata) Map() map[string]string { return maps.Clone(m.pairs.Map) }

// Equal reports whether both hold the same keys and values.
func (m Metadata) Equal(n Metadata) bool { return maps.Equal(m.pairs.Map, n.pairs.Map) }

// IsZero reports whether there are no keys.
func (m Metadata) IsZero() bool { return len(m.pairs.Map) == 0 }

// MarshalJSON encodes the metadata as an object with sorted keys.
func (m Metadata) MarshalJSON() ([]byte, error) { return codec.Marshal(m.pairs.Map) }

// UnmarshalJSON decodes an object of strings.
func (m *Metadata) UnmarshalJSON(data []byte) error {
	*m = Metadata{}
	return codec.Unmarshal(data, &m.pairs.Map)
}
