package snapshot

// Phase says where a run stands.
type Phase string

// The phases.
const (
	Idle        Phase = "idle"        // no run yet
	Invoking    Phase = "invoking"    // the model was asked and has sent nothing, or a retry is due
	Streaming   Phase = "streaming"   // the reply is arriving
	Dispatching Phase = "dispatching" // calls are held, queued or running
	Compacting  Phase = "compacting"  // old turns are being summarised
	Settled     Phase = "settled"     // over, with a Reason
	Faulted     Phase = "faulted"     // over, with an Error
)

// Active reports whether a run is under way.
func (p Phase) Active() bool {
	return p == Invoking || p == Streaming || p == Dispatching || p == Compacting
}

// Reason says why a run settled.
type Reason string

// The reasons.
const (
	ReasonStop          Reason = "stop" // Run.Detail is "empty_reply" if the model added nothing to its calls
	ReasonLength        Reason = "length"
	ReasonContentFilter Reason = "content_filter" // Run.Detail has the provider's word or message
	ReasonOther         Reason = "other"          // Run.Detail has the provider's word, or "empty_reply" if the model did nothing
	ReasonPolicy        Reason = "policy"         // Run.Detail is "max_steps", "max_tokens", "max_cost", "max_transfers", "tool:NAME" or the host's name
)

// ErrorKind says why a run faulted. It is an error itself, for [errors.Is].
type ErrorKind string

// The kinds of fault.
const (
	Aborted           ErrorKind = "aborted"
	Interrupted       ErrorKind = "interrupted"
	Superseded        ErrorKind = "superseded"
	Timeout           ErrorKind = "timeout"
	Shutdown          ErrorKind = "shutdown"  // closed with no durable store
	Abandoned         ErrorKind = "abandoned" // recovered too often
	ModelFailed       ErrorKind = "model_failed"
	ContextOverflow   ErrorKind = "context_overflow"
	CompactionFailed  ErrorKind = "compaction_failed"
	ToolIndeterminate ErrorKind = "tool_indeterminate"
	ToolFailed        ErrorKind = "tool_failed" // the tool that the run invoked did not succeed
	Refused           ErrorKind = "refused"     // by a hook, or because a hook failed
)

func (k ErrorKind) Error() string { return string(k) }

// An Error is why a run faulted. It matches its Kind in [errors.Is].
type Error struct {
	Kind    ErrorKind `json:"kind"`
	Message string    `json:"message"`

	// Status and RequestID are the provider's, if a model call failed.
	Status    int    `json:"status,omitzero"`
	RequestID string `json:"request_id,omitzero"`
}

func (e Error) Error() string { return string(e.Kind) + ": " + e.Message }

// Unwrap returns the kind.
func (e Error) Unwrap() error { return e.Kind }

// A Run is the record of one run: an input, and all that the agent did for it.
type Run struct {
	ID     string `json:"id,omitzero"`
	Number int    `json:"number,omitzero"` // in the session, from 1

	// Agent is the name of the run's agent, if that has one.
	Agent string `json:"agent,omitzero"`

	Phase Phase `json:"phase,omitzero"`
	Steps int   `json:"steps,omitzero"` // complete replies so far
	Usage Usage `json:"usage,omitzero"` // failed attempts, summaries and sub-agents included
	Mode  Mode  `json:"mode,omitzero"`  // set if an approval loosened the mode

	// ModeBy is the principal who loosened the mode.
	ModeBy string `json:"mode_by,omitzero"`

	// Checks holds the checks that were added to those of the config.
	Checks Checks `json:"checks,omitzero"`

	Reason Reason `json:"reason,omitzero"`
	Detail string `json:"detail,omitzero"`
	Error  Error  `json:"error,omitzero"`

	Base  int    `json:"base,omitzero"`  // depth of the branch before the run's first turn
	Reply string `json:"reply,omitzero"` // id of its latest assistant turn

	Started     Time `json:"started,omitzero"`
	Ended       Time `json:"ended,omitzero"`
	Invalidated Time `json:"invalidated,omitzero"` // when a revision replaced it

	Work Work `json:"work,omitzero"`
}

// Err returns the run's Error if it faulted, and otherwise nil.
func (r Run) Err() error {
	if r.Phase != Faulted {
		return nil
	}
	return r.Error
}

// Work is Step's notes on an active run. They are part of the record so that
// the run can resume; hosts have no need to read them.
type Work struct {
	Ticket  Ticket  `json:"ticket,omitzero"`   // of the model call, compaction or check in progress
	Check   Subject `json:"check,omitzero"`    // what that ticket asks, if it is a check
	RetryAt Time    `json:"retry_at,omitzero"` // when to ask the model again
	Round   string  `json:"round,omitzero"`    // the reply whose calls are pending

	// Trace is the trace context of the latest decision since the last reply.
	Trace string `json:"trace,omitzero"`

	// Next names the agent that the run is moving to, until the run has that agent's
	// config.
	Next string `json:"next,omitzero"`

	// Plan holds the plan of the latest model call, if the host made one. It has one
	// element or none.
	Plan List[Plan] `json:"plan,omitzero"`

	Model      int `json:"model,omitzero"` // 0 for the config's model, n for its nth fallback
	Retries    int `json:"retries,omitzero"`
	Repairs    int `json:"repairs,omitzero"`
	SentBack   int `json:"sent_back,omitzero"`
	Recoveries int `json:"recoveries,omitzero"`

	Trigger Trigger           `json:"trigger,omitzero"` // of the compaction in progress
	Cut     int               `json:"cut,omitzero"`     // how many turns it summarises
	Mended  List[FailureKind] `json:"mended,omitzero"`  // refusals that this model call has had another try for
}

// A Plan says how one model call differs from its run's config.
type Plan struct {
	// Model, if it has a name, answers with its own settings in place of the config's.
	// Once the run has fallen back, it counts only if it has that fallback's name.
	Model Model `json:"model,omitzero"`

	// Narrow says that only the tools named in Tools are offered, and can be called.
	Narrow bool         `json:"narrow,omitzero"`
	Tools  List[string] `json:"tools,omitzero"`

	// Added is Step's estimate of the context that the host added, in tokens. Only Step
	// sets it.
	Added int64 `json:"added,omitzero"`
}

// Subject says what the host is asked to check.
type Subject string

// The subjects.
const (
	CheckCalls  Subject = "calls"  // may the queued calls run?
	CheckStop   Subject = "stop"   // should the run stop here?
	CheckOutput Subject = "output" // does the last reply match Config.Output?
	CheckModel  Subject = "model"  // should the next model call be made, and how?
	CheckAgent  Subject = "agent"  // what is the config of the agent that the run has moved to?
)
