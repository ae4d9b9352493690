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
	listed  bool // the calls are those of a whole message, where each element is one
}

type callKey struct {
	index int64
	id    string
}

type chatCall struct {
	block     int
	index     int64
	id, name  string
	arguments *wire.Arguments
	renamed   bool // its name came again, with no id, after its arguments were complete
}

// A fragment is one element of a delta's tool_calls.
type fragment struct {
	callKey
	name, arguments string
	extra           object
}

const noIndex = -1

func (c *chatCalls) read(position int64) {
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
	if c.listed {
		f.index = position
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
		call = &chatCall{block: c.NewBlock(), index: f.index}
		call.arguments = c.NewArguments(call.block)
	}
	if c.byIndex == nil {
		c.byIndex, c.byID = map[int64]*chatCall{}, map[callKey]*chatCall{}
	}
	if fresh || c.byIndex[f.index] != nil {
		c.byIndex[f.index] = call
	}
	c.last, c.late = call, c.ProviderFinish != ""

	id, name := cmp.Or(call.id, f.id), call.name
	if f.name != name && !call.arguments.Begun() {
		name += f.name
	}
	name = cmp.Or(name, f.name)
	call.renamed = call.arguments.Complete() && (call.renamed || f.name != "" && f.id == "")
	if fresh || id != call.id || name != call.name || len(f.extra) > 0 {
		call.id, call.name = id, name
		c.byID[callKey{f.index, id}], c.byID[callKey{noIndex, id}] = call, call
		c.Emit(call.block, snapshot.Block{Type: snapshot.BlockToolCall, ProviderID: id, Name: name}, f.extra)
	}
	call.arguments.Add(f.arguments)
}

// find returns the call that a fragment most likely continues.
func (c *chatCalls) find(f *fragment) *chatCall {
	if call := c.byID[f.callKey]; call != nil && f.id != "" {
		return call
	}
	if call := c.byID[callKey{noIndex, f.id}]; call != nil && f.id != "" && call.index == noIndex {
		return call
	}
	if call := c.byIndex[f.index]; call != nil && f.index != noIndex {
		return call
	}
	nameless := f.id == "" && f.name == "" && !c.listed
	if f.index == noIndex || nameless && c.last != nil && !c.last.arguments.Complete() && !strings.HasPrefix(f.arguments, "{") {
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
		return c.arguments.Begun() || f.id != "" || c.id == ""
	case f.name != "" && otherID:
		// Unless the server makes up an id for every fragment.
		return !c.arguments.Begun() || c.arguments.Complete() || f.arguments == ""
	case f.id != "" && f.id == c.id:
		return false // whatever it holds, it is about this call
	case !c.arguments.Complete() || f.name == "" && !c.renamed && !otherID || !strings.HasPrefix(strings.TrimSpace(f.arguments), "{"):
		return false
	case !otherID && c.id != "" && !jsontree.Valid([]byte(f.arguments)):
		return false // a server that gave this call an id would give the next one too
	default:
		// With no id to go by, only an index and the same arguments show the same call.
		return otherID || f.index == noIndex && c.id == "" || !c.arguments.Agrees(f.arguments)
	}
}

// cutAfterFinish reports whether a finish reason came early, and the call that
// followed it is incomplete.
func (c *chatCalls) cutAfterFinish() bool { return c.late && !c.last.arguments.Complete() }
