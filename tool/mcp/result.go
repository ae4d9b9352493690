package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/snapshot"
)

// A reply is a server's answer to a call. Its parts are decoded one by one, so
// that a bad one costs only itself, and its numbers are never decoded at all.
type reply struct {
	Type       string            `json:"resultType"`
	Content    []json.RawMessage `json:"content"`
	Structured json.RawMessage   `json:"structuredContent"`
	IsError    bool              `json:"isError"`
	inputNeed
}

// A block is any kind of content, or the resource within one.
type block struct {
	Type, Text, MIMEType   string
	Name, URI, Description string
	Data, Blob             []byte
	Resource               *block
}

func (r *reply) result() snapshot.Result {
	var parts resultParts
	for _, content := range r.Content {
		parts.add(content)
	}
	parts.addStructured(r)
	result := snapshot.Result{Outcome: snapshot.OutcomeSuccess, Text: strings.Join(parts.lines, "\n"), Files: snapshot.ListOf(parts.files...)}
	if r.IsError {
		result.Outcome = snapshot.OutcomeError
	}
	return result
}

type resultParts struct {
	lines []string
	files []snapshot.Block
}

func (p *resultParts) add(content json.RawMessage) {
	var b block
	switch err := json.Unmarshal(content, &b); {
	case err != nil:
		p.lines = append(p.lines, "[A part of the result was left out, since it cannot be decoded.]")
	case b.Type == "text":
		p.lines = append(p.lines, b.Text)
	case b.Type == "image", b.Type == "audio":
		p.files = append(p.files, snapshot.File(b.MIMEType, b.Data))
	case b.Type == "resource_link":
		p.lines = append(p.lines, strings.TrimSpace(fmt.Sprintf("[%s](%s) %s", b.Name, b.URI, b.Description)))
	case b.Type == "resource" && b.Resource != nil:
		p.addResource(b.Resource)
	default:
		p.lines = append(p.lines, fmt.Sprintf("[A part of the result was left out, of type %q.]", clip.Head(b.Type, 64)))
	}
}

func (p *resultParts) addResource(r *block) {
	switch {
	case len(r.Blob) == 0:
		p.lines = append(p.lines, r.Text)
	case strings.HasPrefix(r.MIMEType, "text/") && utf8.Valid(r.Blob):
		p.lines = append(p.lines, string(r.Blob))
	default:
		file := snapshot.File(cmp.Or(r.MIMEType, "application/octet-stream"), r.Blob)
		file.Name = r.URI
		p.files = append(p.files, file)
	}
}

// addStructured adds structured content as the server wrote it, unless the rest
// already says the same. A server should repeat it as text, but need not, and
// many put a plain result, or the content itself, into an object with one field.
func (p *resultParts) addStructured(r *reply) {
	data := exactly(string(r.Structured))
	if data == nil || string(r.Structured) == "{}" && len(r.Content) > 0 {
		return
	}
	forms := []any{data}
	if object, ok := data.(map[string]any); ok && len(object) == 1 {
		for _, value := range object {
			forms = append(forms, value)
		}
	}
	said := func(line string) bool {
		value := exactly(line)
		return slices.ContainsFunc(forms, func(form any) bool { return form == line || value != nil && reflect.DeepEqual(form, value) })
	}
	if content, _ := json.Marshal(r.Content); !slices.ContainsFunc(p.lines, said) && !said(string(content)) {
		var compact bytes.Buffer
		_ = json.Compact(&compact, r.Structured) // it is valid
		p.lines = append(p.lines, compact.String())
	}
}

// exactly decodes JSON without rounding its numbers. It returns nil for other text.
func exactly(text string) (value any) {
	if !json.Valid([]byte(text)) {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // it is valid
	return value
}
