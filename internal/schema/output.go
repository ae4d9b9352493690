package schema

import (
	"fmt"
	"strings"

	"github.com/pawl/pawl/snapshot"
)

const outputRepairs = 2

// An Output is the shape of a reply that holds a T.
type Output[T any] struct {
	Shape   *Schema
	wrapped bool // providers want an object at the top, and a T is none
}

type wrapper[T any] struct {
	Value T `json:"value"`
}

// OutputOf infers the shape of a reply that holds a T.
func OutputOf[T any]() (out Output[T], err error) {
	if out.Shape, err = For[T](); err != nil {
		return out, fmt.Errorf("%T has no JSON Schema: %w", *new(T), err)
	}
	if out.wrapped = !out.Shape.IsObject(); out.wrapped {
		out.Shape, err = For[wrapper[T]]()
	}
	return out, err
}

// Asked returns what a run's config says to ask for such a reply.
func (o Output[T]) Asked() snapshot.Output {
	return snapshot.Output{Name: "output", Schema: o.Shape.String(), Repairs: outputRepairs}
}

// Read returns the T in a whole reply.
func (o Output[T]) Read(reply string) (T, error) { return o.decode(Unfenced(reply), o.Shape.Decode) }

// ReadPartial returns the T so far, from what [Closed] has made of a part of a reply.
func (o Output[T]) ReadPartial(closed string) (T, error) { return o.decode(closed, DecodePartial) }

func (o Output[T]) decode(text string, decode func(string, any) error) (T, error) {
	var w wrapper[T]
	var into any = &w.Value
	if o.wrapped {
		into = &w
	}
	err := decode(text, into)
	return w.Value, err
}

// Unfenced removes the Markdown fence that some models put around JSON.
func Unfenced(text string) string {
	text = strings.TrimSpace(text)
	if rest, ok := strings.CutPrefix(text, "```"); ok {
		return strings.TrimSuffix(strings.TrimPrefix(rest, "json"), "```")
	}
	return text
}
