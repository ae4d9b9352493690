package snapshot

import "github.com/pawl/pawl/internal/clip"

// Outcome says how a call ended.
type Outcome string

// The outcomes.
const (
	OutcomeSuccess Outcome = "success"
	OutcomeError   Outcome = "error"
	OutcomeDenied  Outcome = "denied"
	OutcomeNotRun  Outcome = "not_run"
	OutcomeUnknown Outcome = "unknown" // it started, and may or may not have done its work
)

// A Result is what the model reads about a call.
type Result struct {
	Outcome Outcome     `json:"outcome,omitzero"` // empty means success
	Text    string      `json:"text,omitzero"`
	Files   List[Block] `json:"files,omitzero"`
}

// Bounds on the files of one result, which every provider accepts.
const (
	maxFiles     = 16
	maxFileBytes = 5 << 20
)

// Cap returns the result with at most limit bytes of text: the head and the
// tail, cut on character boundaries, around a marker. Files beyond 16, or
// beyond 5 MiB in all, give way to a note. Capping twice changes nothing.
func (r Result) Cap(limit int) Result {
	var files []Block
	size := 0
	for file := range r.Files.All() {
		n := len(file.Data) + len(file.URL) + len(file.Name) + len(file.MediaType)
		if file.Type == BlockFile && len(file.Data)+len(file.URL) > 0 && len(files) < maxFiles && size+n <= maxFileBytes {
			size += n
			files = append(files, Block{Type: BlockFile, Name: file.Name, MediaType: file.MediaType, Data: file.Data, URL: file.URL})
		}
	}
	if len(files) < r.Files.Len() {
		r.Text = clip.Middle(r.Text, limit) + "\n[Some files were left out: empty, too large or too many.]"
	}
	r.Text, r.Files = clip.Middle(r.Text, limit), own(files)
	return r
}

// Stage says how far a call has come.
type Stage string

// The stages.
const (
	StageHeld    Stage = "held"   // waiting for its hold to end, or else for one of its steps
	StageQueued  Stage = "queued" // waiting for the host's check, or for a slot
	StageRunning Stage = "running"
	StageDone    Stage = "done"
)

// A Call is the record of one tool call.
type Call struct {
	ID    string `json:"id,omitzero"` // such as "c1"; unique in the session
	Run   string `json:"run,omitzero"`
	Turn  string `json:"turn,omitzero"`  // the reply that asked for it
	Index int    `json:"index,omitzero"` // among that reply's calls; -1 outside the round

	// Detached is set on a call of a round whose result is only a receipt. It is also set
	// on the copy of that call which goes on apart from the round, and on its parts; see
	// [Detached].
	Detached bool `json:"detached,omitzero"`

	Name  string `json:"name,omitzero"`
	Input string `json:"input,omitzero"` // the JSON arguments that will run, after any rewrite

	// Proposed holds the arguments that the approver was shown, if the approver edited
	// them.
	Proposed string `json:"proposed,omitzero"`

	Stage   Stage  `json:"stage,omitzero"`
	Ticket  Ticket `json:"ticket,omitzero"` // while it is with the scheduler
	Hold    Hold   `json:"hold,omitzero"`   // the latest, if it was ever held
	Child   Child  `json:"child,omitzero"`
	Result  Result `json:"result,omitzero"`
	Started Time   `json:"started,omitzero"`
	Ended   Time   `json:"ended,omitzero"`
}

// RootID returns the call's own id. For a step or a sub-agent's call, it returns the id
// of the session's call that it is part of.
func (c Call) RootID() string { return rootOf(c.ID) }

// Child is what a call knows of the session that it runs as a sub-agent.
type Child struct {
	Session string `json:"session,omitzero"`

	// Held is the child's calls that wait for a person or a time. Each has the ID by
	// which it is decided on the parent, such as "c1.c3".
	Held List[Call] `json:"held,omitzero"`

	// Usage is the child's total so far; it has one element or none.
	Usage List[Usage] `json:"usage,omitzero"`

	// Reported is the ticket that the call had when the host last reported the child's
	// progress. If it is set, the total of the parent's run already includes Usage.
	// Otherwise Usage is added when the call ends.
	Reported Ticket `json:"reported,omitzero"`
}

// HoldKind says why a call is held.
type HoldKind string

// The kinds of hold.
const (
	HoldApproval      HoldKind = "approval"      // approve or deny it
	HoldQuestion      HoldKind = "question"      // answer it, or deny to decline
	HoldIndeterminate HoldKind = "indeterminate" // answer with its result, deny if it failed, or rerun it
	HoldChild         HoldKind = "child"         // decide the calls in Child.Held
	HoldResumed       HoldKind = "resumed"       // a question with Resume whose wait is over; its call runs again
	HoldClient        HoldKind = "client"        // the client runs it: answer with its result, or deny if it failed
	HoldSleep         HoldKind = "sleep"         // a step that ends when the hold expires
	HoldOutside       HoldKind = "outside"       // a step that is completed by a token
)

// ForPerson reports whether a hold of this kind is ended by a decision.
func (k HoldKind) ForPerson() bool {
	return k != "" && k != HoldChild && k != HoldSleep && k != HoldOutside
}

// HoldState says what became of a hold. It leaves HoldPending once.
type HoldState string

// The states of a hold.
const (
	HoldPending    HoldState = "pending"
	HoldApproved   HoldState = "approved"
	HoldAnswered   HoldState = "answered"
	HoldDenied     HoldState = "denied"
	HoldExpired    HoldState = "expired"
	HoldCancelled  HoldState = "cancelled"  // its run ended, or it was cancelled
	HoldSuperseded HoldState = "superseded" // another input took its run's place
)

// A Hold is a call's wait for a person, a time or the outside.
type Hold struct {
	Kind   HoldKind  `json:"kind,omitzero"`
	State  HoldState `json:"state,omitzero"`
	Prompt string    `json:"prompt,omitzero"`  // the question, or why the call is held
	ByHook bool      `json:"by_hook,omitzero"` // it stands in every mode

	// Resume is what a tool noted when it asked a question. If it is set, the
	// answer is not the call's result. Once the question is answered, denied or
	// expired, the call runs again, and the tool reads this hold to go on.
	Resume string `json:"resume,omitzero"`

	AskedBy   string `json:"asked_by,omitzero"`
	AskedAt   Time   `json:"asked_at,omitzero"`
	ExpiresAt Time   `json:"expires_at,omitzero"`

	DecidedBy string `json:"decided_by,omitzero"`
	DecidedAt Time   `json:"decided_at,omitzero"`
	Text      string `json:"text,omitzero"` // the answer, or the reason given

	// Trace is the trace context of the decision, in the same form as [Input.Trace].
	Trace string `json:"trace,omitzero"`
}

// A LateResult arrived after its run had ended. It is on record, but the model
// has already been told that the outcome is unknown.
type LateResult struct {
	Call   string `json:"call,omitzero"`
	At     Time   `json:"at,omitzero"`
	Result Result `json:"result,omitzero"`
}
