package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/internal/schema"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

var (
	errRemoved = errors.New("the server no longer offers this tool")
	errChanged = errors.New("the server has changed this tool since it was described")
)

// An offer is one tool of one server.
type offer struct {
	link *link
	tool *sdk.Tool
}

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

func (r remote) Run(ctx context.Context, req dispatch.Request) (dispatch.Response, error) {
	res, err := r.Tool.Run(ctx, req)
	if question, ok := errors.AsType[held](err); ok {
		return question.Response, nil
	}
	return res, err
}

func (o offer) as(name string) tool.Tool {
	spec := snapshot.Tool{Name: name, Description: cmp.Or(o.tool.Description, o.tool.Title), Schema: o.schema(), Timeout: o.link.server.Timeout}
	spec.Class, spec.Idempotent = o.harm()
	checked := spec.Schema
	if _, err := schema.Parse(checked); err != nil {
		checked = `{"type":"object"}` // such as a pattern with look-ahead; the server will check it
	}
	run := func(ctx context.Context, arguments json.RawMessage) (snapshot.Result, error) {
		result, err := (&conversation{offer: o, arguments: arguments}).run(ctx)
		switch {
		case errors.Is(err, errRemoved), errors.Is(err, errChanged):
			return snapshot.Result{Outcome: snapshot.OutcomeNotRun, Text: "Not run: " + err.Error() + "."}, nil
		case err != nil:
			return result, o.link.blame(err)
		}
		return result, nil
	}
	return remote{tool.New(name, spec.Description, run, tool.Schema(checked)), spec}
}

// stillOffered checks that the tool can do no more harm than it could when the
// call was approved, and that it takes the arguments. Any other change must not
// stop it, since an agent keeps its tools while the server's schemas move on.
func (o offer) stillOffered(arguments json.RawMessage) error {
	tools := o.link.listing().tools
	i := slices.IndexFunc(tools, func(t *sdk.Tool) bool { return t.Name == o.tool.Name })
	if i < 0 {
		return errRemoved
	}
	now := offer{o.link, tools[i]}
	class, idempotent := o.harm()
	classNow, idempotentNow := now.harm()
	if classNow != class && classNow != snapshot.ClassFree && class != snapshot.ClassAct || idempotent && !idempotentNow {
		return errChanged
	}
	if now.tool == o.tool {
		return nil
	}
	if checked, err := schema.Parse(now.schema()); err == nil {
		if err := checked.Validate(string(arguments)); err != nil {
			return fmt.Errorf("%w, and now %w", errChanged, err)
		}
	}
	return nil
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
