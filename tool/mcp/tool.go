package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pawl/pawl/internal/schema"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// remote is a tool whose description is the server's, even where the schema
// that is checked here is a looser one.
type remote struct {
	tool.Tool
	spec snapshot.Tool
}

func (r remote) Describe() snapshot.Tool { return r.spec }

// Repair passes on the method of the tool that [tool.New] made.
func (r remote) Repair(input string) (repaired string, ok bool) {
	if inner, can := r.Tool.(interface {
		Repair(input string) (string, bool)
	}); can {
		return inner.Repair(input)
	}
	return "", false
}

func (o offer) as(name string) tool.Tool {
	spec := snapshot.Tool{Name: name, Description: cmp.Or(o.tool.Description, o.tool.Title), Schema: o.schema()}
	spec.Class, spec.Idempotent = o.harm()
	checked := spec.Schema
	if _, err := schema.Parse(checked); err != nil {
		checked = `{"type":"object"}` // such as a pattern with look-ahead; the server will check it
	}
	run := func(ctx context.Context, arguments json.RawMessage) (snapshot.Result, error) {
		reply, err := o.link.call(ctx, o.tool.Name, arguments, spec.Idempotent)
		if err != nil {
			return snapshot.Result{}, o.link.blame(err)
		}
		return resultOf(reply), nil
	}
	return remote{tool.New(name, spec.Description, run, tool.Schema(checked)), spec}
}

// schema returns the tool's schema with the keywords that providers insist on.
func (o offer) schema() string {
	keywords := map[string]any{"properties": map[string]any{}}
	if given, ok := o.tool.InputSchema.(map[string]any); ok {
		maps.Copy(keywords, given)
	}
	keywords["type"] = "object"
	text, _ := json.Marshal(keywords) // it was decoded from JSON
	return string(text)
}

// harm applies the protocol's defaults: unless it says otherwise, a tool is
// destructive and reaches the outside world.
func (o offer) harm() (class snapshot.Class, idempotent bool) {
	denied := func(hint *bool) bool { return hint != nil && !*hint }
	switch hints := o.tool.Annotations; {
	case !o.link.server.Trust || hints == nil:
		return snapshot.ClassAct, false
	case hints.ReadOnlyHint:
		return snapshot.ClassFree, true
	case denied(hints.DestructiveHint) && denied(hints.OpenWorldHint):
		return snapshot.ClassEdit, hints.IdempotentHint
	default:
		return snapshot.ClassAct, hints.IdempotentHint
	}
}

func resultOf(reply *sdk.CallToolResult) snapshot.Result {
	var parts resultParts
	for _, content := range reply.Content {
		parts.add(content)
	}
	// A server should repeat structured content as text, but need not.
	if len(parts.lines) == 0 && reply.StructuredContent != nil {
		text, _ := json.Marshal(reply.StructuredContent) // it was decoded from JSON
		parts.lines = append(parts.lines, string(text))
	}
	result := snapshot.Result{Outcome: snapshot.OutcomeSuccess, Text: strings.Join(parts.lines, "\n"), Files: snapshot.ListOf(parts.files...)}
	if reply.IsError {
		result.Outcome = snapshot.OutcomeError
	}
	return result
}

type resultParts struct {
	lines []string
	files []snapshot.Block
}

func (p *resultParts) add(content sdk.Content) {
	switch c := content.(type) {
	case *sdk.TextContent:
		p.lines = append(p.lines, c.Text)
	case *sdk.ImageContent:
		p.files = append(p.files, snapshot.File(c.MIMEType, c.Data))
	case *sdk.AudioContent:
		p.files = append(p.files, snapshot.File(c.MIMEType, c.Data))
	case *sdk.ResourceLink:
		p.lines = append(p.lines, strings.TrimSpace(fmt.Sprintf("[%s](%s) %s", c.Name, c.URI, c.Description)))
	case *sdk.EmbeddedResource:
		switch r := c.Resource; {
		case r == nil:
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
}
