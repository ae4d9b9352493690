package openai

import (
	"cmp"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

// chatCalls sorts fragments into calls. Neither an index nor an id can be
// trusted to tell calls apart, so it also watches where their arguments end.
type chatCalls struct {
	*wire.Stream
	last    *chatCall
	byIndex map[int64]*chatCall
	byID    map[callKey]*chatCall
	late    bool // a fragment came after a finish reason
}

type callKey struct {
	index int64
	id    string
}

type chatCall struct {
	block    int
	id, name string
	shape    jsonShape
	renamed  bool // its name came again after its arguments were complete
}

// A fragment is one element of a delta's tool_calls.
type fragment struct {
	callKey
	name, arguments string
	extra           object
}

const noIndex = -1

func (c *chatCalls) read() {
	f := fragment{callKey: callKey{index: noIndex}}
	r := &c.JSON
	for key := range r.Members {
		switch string(key) {
		case "index":
			if n, ok := r.Int(); ok {
				f.index = n
			}
		case "id":
			f.id = r.String()
		case "extra_content": // where Gemini's compatible endpoint puts a signature
			f.extra = object{}.Maybe("extra_content", r.Value())
		case "function":
			f.readFunction(r)
		}
	}
	c.add(&f)
}

func (f *fragment) readFunction(r *jsontree.Reader) {
	for key := range r.Members {
		switch {
		case string(key) == "name":
			f.name = r.String()
		case string(key) == "arguments" && r.IsString():
			f.arguments = r.Fragment()
		case string(key) == "arguments":
			f.arguments = string(r.Raw())
		}
	}
}

func (c *chatCalls) add(f *fragment) {
	if f.id == "" && f.name == "" && f.arguments == "" && len(f.extra) == 0 || c.Full() {
		return
	}
	call := c.find(f)
	fresh := call == nil || call.endsBefore(f)
	if fresh {
		if call != nil && f.name == "" {
			f.id, f.name = cmp.Or(f.id, call.id), call.name
		}
		call = &chatCall{block: c.NewBlock()}
	}
	if c.byIndex == nil {
		c.byIndex, c.byID = map[int64]*chatCall{}, map[callKey]*chatCall{}
	}
	if fresh || c.byIndex[f.index] != nil {
		c.byIndex[f.index] = call
	}
	c.last, c.late = call, c.ProviderFinish != ""

	id, name := cmp.Or(call.id, f.id), call.name
	if f.name != name && !call.shape.begun {
		name += f.name
	}
	name = cmp.Or(name, f.name)
	call.renamed = call.shape.complete() && (call.renamed || f.name != "")
	call.shape.scan(f.arguments)
	if !fresh && id == call.id && name == call.name && len(f.extra) == 0 {
		c.Text(call.block, snapshot.BlockToolCall, f.arguments)
		return
	}
	call.id, call.name, c.byID[callKey{f.index, id}] = id, name, call
	c.Emit(call.block, snapshot.Block{Type: snapshot.BlockToolCall, ProviderID: id, Name: name, Text: f.arguments}, f.extra)
}

// find returns the call that a fragment most likely continues.
func (c *chatCalls) find(f *fragment) *chatCall {
	if call := c.byID[f.callKey]; call != nil && f.id != "" {
		return call
	}
	if call := c.byIndex[f.index]; call != nil && f.index != noIndex {
		return call
	}
	nameless := f.id == "" && f.name == ""
	if f.index == noIndex || nameless && c.last != nil && !c.last.shape.complete() && !strings.HasPrefix(f.arguments, "{") {
		return c.last
	}
	return nil
}

// endsBefore reports whether a fragment begins the next call instead.
func (c *chatCall) endsBefore(f *fragment) bool {
	otherID := f.id != "" && c.id != "" && f.id != c.id
	switch {
	case c.name == "":
		return false
	case f.name != "" && f.name != c.name:
		// The exception is the rest of a name that comes in pieces.
		return c.shape.begun || f.id != "" || c.id == ""
	case f.name != "" && otherID:
		// Unless the server makes up an id for every fragment.
		return !c.shape.begun || c.shape.complete() || f.arguments == ""
	default:
		return c.shape.complete() && (f.name != "" || c.renamed) && strings.HasPrefix(strings.TrimSpace(f.arguments), "{")
	}
}

// cutAfterFinish reports whether a finish reason came early, and the call that
// followed it is incomplete.
func (c *chatCalls) cutAfterFinish() bool { return c.late && !c.last.shape.complete() }

// A jsonShape follows the nesting of JSON text as it arrives.
type jsonShape struct {
	depth                    int
	begun, inString, escaped bool
}

func (s *jsonShape) complete() bool { return s.begun && s.depth <= 0 }

func (s *jsonShape) scan(text string) {
	for i := range len(text) {
		switch c := text[i]; {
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
	}
}
