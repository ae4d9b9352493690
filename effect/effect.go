// Package effect lists everything that Step can ask for. Each effect's comment
// is its contract: what to do, and what to answer.
//
//	for _, e := range effects {
//		switch e := e.(type) {
//		case effect.RunTool:
//			answers = append(answers, signal.ToolSettled{Ticket: e.Ticket, Result: run(e)})
//		case effect.TextDelta:
//			fmt.Print(e.Text)
//		}
//	}
//
// A host performs effects in order. The smallest one answers [InvokeModel] and
// [RunTool] and ignores the rest: the other effects that need an answer appear
// only if the config asks for them, or if inputs are left waiting.
package effect

import (
	"errors"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot"
)

// An Effect is one of the structs in this package. One that is an [Event] asks
// to be published.
type Effect interface{ effect() }

// InvokeModel asks for a reply. Answer with a signal.Emission for each piece
// and then a signal.StreamEnd, or with a signal.Fault at any point.
type InvokeModel struct {
	Ticket  snapshot.Ticket  `json:"ticket,omitzero"`
	Request snapshot.Request `json:"request,omitzero"`
}

// RunTool asks for a call to be run. Answer with a signal.ToolSettled. A host
// that can crash first sends signal.ToolStarted, and runs the tool only once
// that is accepted and persisted. A detached call, or a step that asks a sub-agent,
// may still be running when the session's run is over.
type RunTool struct {
	Ticket      snapshot.Ticket `json:"ticket,omitzero"`
	Caller      snapshot.Caller `json:"caller,omitzero"`
	Tool        snapshot.Tool   `json:"tool,omitzero"`
	Call        snapshot.Call   `json:"call,omitzero"`
	ResultBytes int             `json:"result_bytes,omitzero"` // the result is capped to this

	// WholeBytes is how much of the result is kept, though the model reads less; see
	// [snapshot.LargeResults].
	WholeBytes int `json:"whole_bytes,omitzero"`
}

// Compact asks for a summary of Turns, of about MaxTokens at most. Answer with
// a signal.Compacted or a signal.Fault. The turns may not fit the model.
type Compact struct {
	Ticket    snapshot.Ticket  `json:"ticket,omitzero"`
	Caller    snapshot.Caller  `json:"caller,omitzero"`
	Model     snapshot.Model   `json:"model,omitzero"`
	Turns     snapshot.History `json:"turns,omitzero"`
	MaxTokens int64            `json:"max_tokens,omitzero"`

	// Prompt is the config's [snapshot.Compaction.Prompt], if it has one.
	Prompt string `json:"prompt,omitzero"`
}

// Check asks the host's code for a verdict. Answer with a signal.Checked.
type Check struct {
	Ticket   snapshot.Ticket   `json:"ticket,omitzero"`
	Caller   snapshot.Caller   `json:"caller,omitzero"`
	Subject  snapshot.Subject  `json:"subject,omitzero"`
	Snapshot snapshot.Snapshot `json:"snapshot,omitzero"` // has the queued calls, or the reply as its last turn
}

// Cancel says that the answers to Tickets are no longer wanted: stop that
// work. Abort the runs of the Children, which are sub-agents' sessions. A host
// that can crash finds them again in [snapshot.Snapshot.ChildrenToAbort].
type Cancel struct {
	Tickets  snapshot.List[snapshot.Ticket] `json:"tickets,omitzero"`
	Children snapshot.List[string]          `json:"children,omitzero"`
}

// Wake asks for a signal.Tick at a time, which may have come already. It
// replaces any earlier Wake.
type Wake struct {
	At snapshot.Time `json:"at,omitzero"`
}

// Persist asks for facts to be stored, and needs no answer. It is a barrier:
// perform no later effect until they are durable.
type Persist struct {
	Facts snapshot.Facts `json:"facts,omitzero"`
}

func (InvokeModel) effect() {}
func (RunTool) effect()     {}
func (Compact) effect()     {}
func (Check) effect()       {}
func (Cancel) effect()      {}
func (Wake) effect()        {}
func (Persist) effect()     {}
func (Reject) effect()      {}

var name = codec.Union(map[string]Effect{
	"invoke_model": InvokeModel{}, "run_tool": RunTool{}, "compact": Compact{}, "check": Check{},
	"cancel": Cancel{}, "wake": Wake{}, "persist": Persist{}, "reject": Reject{},

	"changed": Changed{}, "text_delta": TextDelta{}, "reasoning_delta": ReasoningDelta{},
	"argument_delta": ArgumentDelta{}, "reply_discarded": ReplyDiscarded{},
	"tool_started": ToolStarted{}, "tool_progress": ToolProgress{}, "tool_finished": ToolFinished{},
	"held": Held{}, "compacted": Compacted{}, "settled": Settled{}, "faulted": Faulted{},
	"input_ended": InputEnded{}, "lagged": Lagged{}, "stopped": Stopped{}, "call_changed": CallChanged{},
})

// Name returns the effect's "type" in JSON, such as "run_tool".
func Name(e Effect) string { return name(e) }

// Marshal returns the effect's JSON form: its fields, and its [Name] as "type".
// Any bytes in its text survive.
func Marshal(e Effect) ([]byte, error) { return codec.Marshal(&e) }

// Unmarshal decodes what [Marshal] encodes.
func Unmarshal(data []byte) (Effect, error) {
	var e Effect
	if err := codec.Unmarshal(data, &e); err != nil {
		return nil, err
	}
	if e == nil {
		return nil, errors.New("null is not an effect")
	}
	return e, nil
}
