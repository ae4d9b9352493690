package snapshot

// A Session is the record of a session as a whole.
type Session struct {
	ID string `json:"id,omitzero"`

	// Version rises when an input is accepted or withdrawn, a turn is added,
	// or the session is rebased or configured. It is zero in a new session.
	Version int64 `json:"version,omitzero"`

	Created Time `json:"created,omitzero"`
	Now     Time `json:"now,omitzero"`     // the latest time in a signal that changed anything
	WakeAt  Time `json:"wake_at,omitzero"` // when it next needs a tick

	Run        string `json:"run,omitzero"`  // the current or latest run
	Head       string `json:"head,omitzero"` // the last turn of the live branch
	Depth      int    `json:"depth,omitzero"`
	Checkpoint string `json:"checkpoint,omitzero"`

	Mode     Mode     `json:"mode,omitzero"`
	Metadata Metadata `json:"metadata,omitzero"`
	Parent   Parent   `json:"parent,omitzero"`

	Counters Counters `json:"counters,omitzero"`
}

// Parent names the call that runs a session as a sub-agent.
type Parent struct {
	Session string `json:"session,omitzero"`
	Call    string `json:"call,omitzero"`
	Nesting int    `json:"nesting,omitzero"` // 1 for the child of an ordinary session
}

// Counters is Step's notes on a session. Like [Work], hosts have no need to
// read them.
type Counters struct {
	Tickets Ticket `json:"tickets,omitzero"`
	Calls   int64  `json:"calls,omitzero"`
	Rebound int    `json:"rebound,omitzero"` // see [Request]

	// Drift is the last reported input count less the estimate of that request.
	Drift int64 `json:"drift,omitzero"`

	// Orphans are the latest calls that were running when their run ended.
	// Only ID and Ticket are set.
	Orphans List[Call] `json:"orphans,omitzero"`
}
