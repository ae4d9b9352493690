package wire

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/internal/jsonvalue"
	"github.com/pawl/pawl/snapshot"
)

// Arguments gathers the arguments of one call, which a server may state more
// than once: whole, cumulatively, or first as a placeholder. The last statement
// replaces the others.
//
// Text that has been emitted cannot be taken back. So only the first statement
// is emitted as it arrives, and only if it comes in pieces. The rest waits for
// the end of the reply.
type Arguments struct {
	stream *Stream
	block  int

	text  []byte // the latest statement
	shape jsonShape
	whole []byte // the last complete statement before it
	outer []byte // an unfinished one before it, which it may turn out to continue
	shown []byte // what has been emitted
	held  bool   // nothing more is emitted until the end
}

// NewArguments returns the arguments of the call in the given block.
func (s *Stream) NewArguments(block int) *Arguments {
	a := &Arguments{stream: s, block: block, held: s.revises.Load()}
	s.arguments = append(s.arguments, a)
	return a
}

// Begun reports whether an object or an array has been opened.
func (a *Arguments) Begun() bool { return a.shape.begun }

// Complete reports whether all that was opened has been closed.
func (a *Arguments) Complete() bool { return a.shape.begun && a.shape.depth <= 0 }

// Agrees reports whether text says the same as the arguments so far, or either
// is a placeholder.
func (a *Arguments) Agrees(text string) bool {
	return placeholder(a.text) || strings.TrimSpace(text) == "{}" || sameJSON(a.text, []byte(text))
}

// Add takes a piece that continues the arguments, or else states them again.
func (a *Arguments) Add(piece string) {
	if a.shape.begun && strings.HasPrefix(strings.TrimSpace(piece), "{") {
		if a.closed() {
			a.Restart()
		} else if _, cumulative := cutLoosely([]byte(piece), a.text); cumulative {
			mayNest := !a.shape.inString && strings.IndexByte(":[,", a.shape.last) >= 0
			if a.Restart(); !mayNest {
				a.drop(&a.outer)
			}
		}
	}
	a.text = append(a.text, piece...)
	a.shape.scan(piece)
	a.stream.Hold(len(piece))
	switch {
	case a.held:
	case len(a.shown) > 0:
		a.show(piece)
	case a.Complete():
		a.held = true
	case !placeholder(a.text):
		a.show(string(a.text))
	}
}

// Set takes text that is known to be all of the arguments.
func (a *Arguments) Set(text string) {
	if text != "" {
		a.Restart()
		a.drop(&a.outer)
		a.held = true
		a.Add(text)
	}
}

// Restart says that the pieces to come may begin again from the start.
func (a *Arguments) Restart() {
	switch {
	case len(a.text) == 0:
		return
	case !a.closed():
		a.outer = append(a.outer, a.text...)
	case placeholder(a.text):
		a.drop(&a.text)
	default:
		a.drop(&a.outer)
		a.drop(&a.whole)
		a.whole = a.text
	}
	a.text, a.shape, a.held = nil, jsonShape{}, len(a.shown) > 0 || a.stream.revises.Load()
}

// closed reports whether the text ends where no object could follow in JSON.
func (a *Arguments) closed() bool { return a.Complete() && !a.shape.inString && a.shape.last == '}' }

// drop forgets a statement, so that it no longer counts towards the limit on a reply.
func (a *Arguments) drop(statement *[]byte) {
	a.stream.Hold(-len(*statement))
	*statement = nil
}

func (a *Arguments) show(text string) {
	if text != "" {
		a.shown = append(a.shown, text...)
		a.stream.emit(snapshot.Delta{Index: a.block, Block: snapshot.Block{Type: snapshot.BlockToolCall, Text: text}})
	}
}

// final returns the statement that stands at the end of the reply.
func (a *Arguments) final() []byte {
	if len(a.outer) > 0 {
		// A reply that was cut short may have ended just after a nested object.
		joined := slices.Concat(a.outer, a.text)
		if jsontree.Valid(joined) || !jsontree.Valid(a.text) || a.stream.Finish == snapshot.FinishLength {
			return joined
		}
	}
	if _, repeats := cutLoosely(a.whole, a.text); a.whole != nil && (repeats && !a.Complete() || placeholder(a.text)) {
		return a.whole
	}
	return a.text
}

// finish emits what was held back. If that contradicts what was emitted, the
// attempt fails, and the model holds all arguments back from then on.
func (a *Arguments) finish() error {
	final := a.final()
	rest, extends := bytes.CutPrefix(final, a.shown)
	if !extends {
		rest, _ = cutLoosely(final, a.shown)
		if !sameJSON(slices.Concat(a.shown, rest), final) && (jsontree.Valid(final) || jsontree.Valid(a.shown)) {
			a.stream.revises.Store(true)
			return transient("the server streamed a call's arguments, and then replaced them with others")
		}
		if !jsontree.Valid(final) {
			return nil // neither statement can run
		}
	}
	a.show(string(rest))
	return nil
}

const space = " \t\r\n"

// placeholder reports whether text is an empty object, or the start of one.
func placeholder(text []byte) bool {
	const longest = 16
	return len(text) <= longest && len(bytes.Trim(text, "{}"+space)) == 0
}

// cutLoosely is bytes.CutPrefix with no regard for white space. It returns nil
// if text does not have the prefix.
func cutLoosely(text, prefix []byte) (rest []byte, found bool) {
	for _, c := range prefix {
		if strings.IndexByte(space, c) >= 0 {
			text = bytes.TrimPrefix(text, []byte{c})
		} else if text, found = bytes.CutPrefix(bytes.TrimLeft(text, space), []byte{c}); !found {
			return nil, false
		}
	}
	return text, true
}

// sameJSON reports whether two texts are valid, and have the same value.
func sameJSON(a, b []byte) bool {
	return jsontree.Valid(a) && jsontree.Valid(b) && jsonvalue.Equal(string(a), string(b))
}

// A jsonShape follows the nesting of JSON text as it arrives.
type jsonShape struct {
	depth                    int
	begun, inString, escaped bool
	last                     byte // outside strings, and not white space
}

func (s *jsonShape) scan(text string) {
	for i := range len(text) {
		c := text[i]
		switch {
		case s.escaped:
			s.escaped = false
		case c == '"':
			s.inString = !s.inString
		case s.inString:
			s.escaped = c == '\\'
		case c == '{' || c == '[':
			s.begun = true
			s.depth++
		case c == '}' || c == ']':
			s.depth--
		}
		if !s.inString && c > ' ' {
			s.last = c
		}
	}
}
