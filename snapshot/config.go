package snapshot

import "time"

// Config is everything that governs a run. It comes with the submit, and only a
// transfer to another agent replaces it. The zero Config is valid: it asks for no
// retries, compaction or checks, and has the default limits.
type Config struct {
	// Agent names the agent that drives the run, and no other does. Without a
	// name, any unnamed agent that has the run's model may.
	Agent string `json:"agent,omitzero"`

	// FormerNames and FormerTools say what the agent and its tools were once called, so that
	// what a session has on record under those names still counts.
	FormerNames List[string]     `json:"former_names,omitzero"`
	FormerTools List[FormerTool] `json:"former_tools,omitzero"`

	Model     Model       `json:"model,omitzero"`
	Fallbacks List[Model] `json:"fallbacks,omitzero"` // tried in order once Model has failed for good
	System    string      `json:"system,omitzero"`
	Tools     List[Tool]  `json:"tools,omitzero"`
	Output    Output      `json:"output,omitzero"`

	// Transfers lists the tools that move the session to another agent.
	Transfers List[Transfer] `json:"transfers,omitzero"`

	// Then names the agent that the session moves to once this one has given its final
	// reply.
	Then string `json:"then,omitzero"`

	// Detach names the tools whose calls are detached; see [Detached].
	Detach List[string] `json:"detach,omitzero"`

	Limits     Limits     `json:"limits,omitzero"`
	Retry      Retry      `json:"retry,omitzero"`
	Compaction Compaction `json:"compaction,omitzero"`
	Approval   Approval   `json:"approval,omitzero"`
	Checks     Checks     `json:"checks,omitzero"`

	Deferred     Deferred     `json:"deferred,omitzero"`
	LargeResults LargeResults `json:"large_results,omitzero"`

	// Indeterminate says what to do when nobody knows whether a tool did its work.
	Indeterminate Indeterminate `json:"indeterminate,omitzero"`
}

// Model describes a model. It never holds a key.
type Model struct {
	Name          string   `json:"name,omitzero"`           // "protocol:model", such as "anthropic:claude-sonnet-5-5"
	ContextWindow int64    `json:"context_window,omitzero"` // in tokens; zero if unknown
	Settings      Settings `json:"settings,omitzero"`
	Prices        Prices   `json:"prices,omitzero"`
}

// Settings tune a model call. A zero field leaves the choice to the provider.
type Settings struct {
	Temperature     string       `json:"temperature,omitzero"` // a decimal number, such as "0.2"
	MaxOutputTokens int64        `json:"max_output_tokens,omitzero"`
	Stop            List[string] `json:"stop,omitzero"`
	ReasoningEffort string       `json:"reasoning_effort,omitzero"` // such as "low", "medium" or "high"
	ToolChoice      string       `json:"tool_choice,omitzero"`      // "auto", "none", "required" or a tool's name
	ExtraBody       string       `json:"extra_body,omitzero"`       // a JSON object, merged into the request body
}

// Class says how much harm a tool can do. The zero Class is ClassFree.
type Class string

// The classes.
const (
	ClassFree Class = "free" // only reads
	ClassEdit Class = "edit" // changes things that can be changed back
	ClassAct  Class = "act"  // does anything else
)

// Tool describes a tool.
type Tool struct {
	Name        string `json:"name,omitzero"`
	Description string `json:"description,omitzero"`
	Schema      string `json:"schema,omitzero"` // JSON Schema of the arguments; empty means any object

	Class      Class         `json:"class,omitzero"`
	Idempotent bool          `json:"idempotent,omitzero"` // may be run again after a crash
	Exclusive  bool          `json:"exclusive,omitzero"`  // runs alone
	Timeout    time.Duration `json:"timeout,omitzero"`    // zero for none

	// Steps says that the tool's calls may record steps; see [CallStep].
	Steps bool `json:"steps,omitzero"`

	// Client says that the host does not run the tool. Each call is held, after any approval,
	// until a client such as a browser answers it.
	Client bool `json:"client,omitzero"`

	// KeepsApprovals lets a call that was made under an earlier Schema run, if
	// its arguments fit this one.
	KeepsApprovals bool `json:"keeps_approvals,omitzero"`
}

// A FormerTool says that the tool which was called Name is now called Today.
type FormerTool struct {
	Name  string `json:"name,omitzero"`
	Today string `json:"today,omitzero"`
}

// A Transfer says that a successful call to a tool moves the session to an agent.
type Transfer struct {
	Tool  string `json:"tool,omitzero"`
	Agent string `json:"agent,omitzero"`
}

// Output asks for a final reply that is JSON of a given shape.
type Output struct {
	Name    string `json:"name,omitzero"`
	Schema  string `json:"schema,omitzero"`  // JSON Schema; empty for free text
	Repairs int    `json:"repairs,omitzero"` // how often the model may correct an invalid reply
}

// Limits bound a run. A zero field has the default in its comment.
type Limits struct {
	Steps       int           `json:"steps,omitzero"`         // model replies: 64
	Tokens      int64         `json:"tokens,omitzero"`        // input and output together: no limit
	Cost        int64         `json:"cost,omitzero"`          // as in [Usage]: no limit
	Timeout     time.Duration `json:"timeout,omitzero"`       // from the run's start: no limit
	StopOnTools List[string]  `json:"stop_on_tools,omitzero"` // settle once one of these has succeeded

	Calls         int `json:"calls,omitzero"`          // in one reply: 128
	ArgumentBytes int `json:"argument_bytes,omitzero"` // of one call: 1 MiB
	ResultBytes   int `json:"result_bytes,omitzero"`   // text of one result: 64 KiB
	RoundBytes    int `json:"round_bytes,omitzero"`    // text of all results of one reply: 512 KiB
	Recoveries    int `json:"recoveries,omitzero"`     // in a row, with no progress between: 5

	// Transfers bounds a run's moves to other agents. The default is 8.
	Transfers int `json:"transfers,omitzero"`

	// SendBacks bounds the replies in a row that the host may send back. The default is 2.
	SendBacks int `json:"send_backs,omitzero"`

	// Detached bounds the session's calls whose outcome is still to come. The default is
	// 32.
	Detached int `json:"detached,omitzero"`

	// Chain bounds the runs in a row that each began with an outcome of the one before. The
	// default is 32.
	Chain int `json:"chain,omitzero"`
}

// Retry says how to try a model again after a transient failure.
type Retry struct {
	Max      int           `json:"max,omitzero"`       // retries for each model call and model
	Delay    time.Duration `json:"delay,omitzero"`     // before the first, doubling after; default 500 ms
	MaxDelay time.Duration `json:"max_delay,omitzero"` // cap on the doubling; default 30 s
}

// Compaction says how to summarise old turns when the context fills up.
type Compaction struct {
	Enabled    bool  `json:"enabled,omitzero"`
	Model      Model `json:"model,omitzero"`       // the summariser; default the run's model
	Percent    int   `json:"percent,omitzero"`     // of the context window that triggers it; default 80
	KeepTurns  int   `json:"keep_turns,omitzero"`  // default 8
	KeepTokens int64 `json:"keep_tokens,omitzero"` // budget of the kept turns; default a quarter of the free window

	// StubResults replaces the results of old turns with stubs, in place of a summary,
	// whenever that makes enough room. It needs no model.
	StubResults bool `json:"stub_results,omitzero"`

	// ByHost says that the host's own code writes summaries, so a failure is no reason to
	// try another model. The option pawl.SummariserFunc sets it.
	ByHost bool `json:"by_host,omitzero"`

	// Prompt tells the summariser what to keep, in place of the default instructions.
	Prompt string `json:"prompt,omitzero"`
}

// Mode says which classes of tool wait for approval.
type Mode string

// The modes, from the strictest. Where none is set, ModeManual applies.
const (
	ModeManual      Mode = "manual"       // holds edit and act
	ModeAcceptEdits Mode = "accept-edits" // holds act
	ModeAuto        Mode = "auto"         // holds nothing
)

// Approval says which calls wait for a person, and for how long.
type Approval struct {
	Mode   Mode          `json:"mode,omitzero"`   // the session's own mode overrides it
	Expiry time.Duration `json:"expiry,omitzero"` // default 7 days

	// FixedMode forbids an approval to loosen the mode.
	FixedMode bool `json:"fixed_mode,omitzero"`
}

// Checks says which questions the host wants to be asked.
type Checks struct {
	Held  bool `json:"held,omitzero"`  // check a reply's calls if any would be held, or would be but for a loosened mode
	Calls bool `json:"calls,omitzero"` // check every reply's calls
	Stop  bool `json:"stop,omitzero"`  // after each round, ask whether to stop
	Model bool `json:"model,omitzero"` // ask before each model call
}

// Indeterminate is a policy for a call whose outcome nobody knows: it was
// running at a crash, or it acts and then timed out or panicked.
type Indeterminate string

// The policies. The zero value is IndeterminateFault.
const (
	IndeterminateFault Indeterminate = "fault" // the run faults
	IndeterminateHold  Indeterminate = "hold"  // a person settles the call
	IndeterminateTell  Indeterminate = "tell"  // the model is told, and goes on
)
