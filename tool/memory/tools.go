package memory

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// maxOutput bounds the text of a result. It is below a run's default limit,
// so that the note on how to get the rest is not cut.
const maxOutput = 48 << 10

// Tools returns list_memory and read_memory, of class free, and save_memory, of
// class edit. Each works on the set of the run's namespace and principal, which
// the model cannot choose. A call that a crash interrupted saves once.
func (m *Memory) Tools() []tool.Tool {
	return []tool.Tool{
		tool.New("list_memory", "List the files in your memory, which lasts from one conversation to the next.",
			m.list, tool.Idempotent()),
		tool.New("read_memory", "Read a file in your memory. Long text comes in parts.",
			m.read, tool.Idempotent()),
		tool.New("save_memory", "Write or delete files in your memory, all at once. MEMORY.md (16 KiB at most) is shown to you at the "+
			"start of each conversation: keep it to the essentials, and name in it the other files (256 KiB each) that have the details.",
			m.save, tool.Class(snapshot.ClassEdit), tool.Exclusive(), tool.Idempotent()),
	}
}

func (m *Memory) setOf(ctx context.Context) *Set {
	req := tool.Request(ctx)
	return m.Set(req.Namespace, req.Caller.Principal)
}

type listArguments struct {
	After string `json:"after,omitzero" jsonschema:"List only the paths that sort after this one."`
}

func (m *Memory) list(ctx context.Context, in listArguments) (string, error) {
	files, revision, err := m.setOf(ctx).List(ctx, AsOf{})
	if err != nil {
		return "", err
	}
	var out strings.Builder
	fmt.Fprintf(&out, "[Revision %d. Files: %d.]", revision, len(files))
	for i, file := range files {
		if out.Len() > maxOutput {
			fmt.Fprintf(&out, "\n[There are more. List again with after=%q.]", files[i-1].Path)
			break
		}
		if file.Path > in.After {
			fmt.Fprintf(&out, "\n%s (%d bytes)", file.Path, file.Size)
		}
	}
	return out.String(), nil
}

type readArguments struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitzero" jsonschema:"The byte to start from."`
}

func (m *Memory) read(ctx context.Context, in readArguments) (string, error) {
	file, err := m.setOf(ctx).Read(ctx, in.Path, AsOf{})
	if err != nil {
		return "", err
	}
	if in.Offset < 0 || in.Offset > file.Size {
		return "", invalid("%s has %d bytes, so the offset cannot be %d", in.Path, file.Size, in.Offset)
	}
	text, more := file.Text[in.Offset:], ""
	if end := maxOutput; len(text) > end {
		for end > maxOutput-utf8.UTFMax && !utf8.RuneStart(text[end]) {
			end--
		}
		text, more = text[:end], fmt.Sprintf("\n[There is more. Read again with offset=%d.]", in.Offset+end)
	}
	return fmt.Sprintf("[Revision %d.]\n%s%s", file.Revision, text, more), nil
}

type saveArguments struct {
	Base    int64  `json:"base" jsonschema:"The highest revision that you have seen, or 0. The save is refused if its files have changed since."`
	Message string `json:"message" jsonschema:"Why, in one line."`
	Write   []struct {
		Path string `json:"path" jsonschema:"Relative, such as projects/plan.md."`
		Text string `json:"text" jsonschema:"All that the file is to hold."`
	} `json:"write,omitzero"`
	Delete []string `json:"delete,omitzero" jsonschema:"Paths."`
}

func (m *Memory) save(ctx context.Context, in saveArguments) (string, error) {
	req := tool.Request(ctx)
	save := Save{
		Base: in.Base, Write: make(map[string]string, len(in.Write)), Delete: in.Delete,
		Author: req.Caller.Principal, Source: req.Key(), Message: in.Message,
	}
	if req.Call.ID != "" {
		save.Key = req.Key()
	}
	for _, file := range in.Write {
		if _, twice := save.Write[file.Path]; twice {
			return "", invalid("the save names %s twice", file.Path)
		}
		save.Write[file.Path] = file.Text
	}
	revision, err := m.setOf(ctx).Save(ctx, save)
	if errors.Is(err, journal.ErrUnsure) {
		return "", fmt.Errorf("the save may or may not have been stored; read the files to see: %w", err)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Saved as revision %d.", revision.Number), nil
}
