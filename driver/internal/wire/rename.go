package wire

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/snapshot"
)

// renameMembers returns the JSON text of arguments with their members renamed at
// every depth. Text that is not an object is returned as it is.
func renameMembers(arguments string, names map[string]string) string {
	var rename func(value any) any
	rename = func(value any) any {
		switch v := value.(type) {
		case Object:
			out := Object{}
			for key, member := range v.All() {
				if name, ok := names[key]; ok {
					key = name
				}
				out = append(out, key, rename(member))
			}
			return out
		case []any:
			out := make([]any, len(v))
			for i := range v {
				out[i] = rename(v[i])
			}
			return out
		default:
			return value
		}
	}
	if object := jsontree.ParseObject(arguments); object != nil && len(names) > 0 {
		return jsontree.Text(rename(object))
	}
	return arguments
}

// restoreNames has the arguments of calls held back, if any tool's properties
// were renamed. Once the reply is whole, flush emits them under the host's names.
func (s *Stream) restoreNames() (flush func()) {
	if !s.Request.renames {
		return func() {}
	}
	emit, tools, arguments := s.emit, map[int]string{}, map[int][]byte{}
	s.emit = func(d snapshot.Delta) {
		if b := &d.Block; b.Type == snapshot.BlockToolCall {
			tools[d.Index] = cmp.Or(b.Name, tools[d.Index])
			arguments[d.Index], b.Text = append(arguments[d.Index], b.Text...), ""
		}
		emit(d)
	}
	return func() {
		for _, index := range slices.Sorted(maps.Keys(arguments)) {
			text := renameMembers(string(arguments[index]), s.Request.tool(tools[index]).toHost)
			emit(snapshot.Delta{Index: index, Block: snapshot.Block{Type: snapshot.BlockToolCall, Text: text}})
		}
	}
}
