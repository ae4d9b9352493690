package agent

import (
	"context"
	"regexp"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/tool"
)

// A Transfer declares an agent to which this one may move its session.
type Transfer struct{ To, Description string }

// MayTransfer reports whether the agent's runs can move to another.
func (d *Definition) MayTransfer() bool { return len(d.Transfers) > 0 || d.Config.Then != "" }

const maxToolName = 64

var unfitForToolName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// tool returns the tool that makes the transfer. It does nothing: Step moves the
// session when a call succeeds, and the next agent finds the message in the call.
func (t Transfer) tool() tool.Tool {
	type arguments struct {
		Message string `json:"message,omitempty" jsonschema:"What the next agent should know or do. It also sees this conversation."`
	}
	description := paragraphs("Hands the conversation over to the agent "+t.To+", which answers from then on.", t.Description)
	done := func(context.Context, arguments) (string, error) {
		return "Transferred. You are now the agent " + t.To + ".", nil
	}
	return tool.New(t.toolName(), description, done, tool.Idempotent())
}

func (t Transfer) toolName() string {
	return clip.Head("transfer_to_"+unfitForToolName.ReplaceAllString(t.To, "_"), maxToolName)
}
