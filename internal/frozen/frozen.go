// Package frozen holds what a snapshot.List is made of, so that Pawl's own
// packages can turn a slice that they have built into a list without copying it.
package frozen

// A List hides a slice from every package but this one.
type List[T any] struct {
	items[T] `codec:"wrapped"`
}

// The field is exported so that the codec can fill it. A snapshot.List hides it
// behind a method of the same name.
type items[T any] struct{ Slice []T }

// Of returns a list that shares values, which must never change again.
func Of[T any](values []T) List[T] {
	if len(values) == 0 {
		return List[T]{}
	}
	return List[T]{items[T]{values}}
}

// Values returns the list's own slice, which must not be changed.
func Values[T any](l List[T]) []T { return l.Slice }
