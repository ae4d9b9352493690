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

	Mode      Mode      `json:"mode,omitzero"`
	Metadata  Metadata  `json:"metadata,omitzero"`
	Parent    Parent    `json:"parent,omitzero"`
	Inherited Inherited `json:"inherited,omitzero"`

	Counters Counters `json:"counters,omitzero"`
}

// sameButForNow compares every field but Now. A test sees that none is left out.
func (s *Session) sameButForNow(t *Session) bool {
	a, b := &s.Counters, &t.Counters
	return s.Version == t.Version && a.Tickets == b.Tickets && s.WakeAt == t.WakeAt && s.ID == t.ID && s.Created == t.Created &&
		s.Run == t.Run && s.Head == t.Head && s.Depth == t.Depth && s.Checkpoint == t.Checkpoint && s.Mode == t.Mode &&
		s.Parent == t.Parent && s.Inherited == t.Inherited && s.Metadata.Equal(t.Metadata) &&
		a.Calls == b.Calls && a.Rebound == b.Rebound && a.Planned == b.Planned && a.NotesRead == b.NotesRead && a.Drift == b.Drift &&
		a.Orphans.Equal(b.Orphans)
}

// Parent names the call that runs a session as a sub-agent.
type Parent struct {
	Session string `json:"session,omitzero"`
	Call    string `json:"call,omitzero"`
	Nesting int    `json:"nesting,omitzero"` // 1 for the child of an ordinary session
}

// Inherited holds what a sub-agent's session takes from its parent, besides
// [Session.Mode].
type Inherited struct {
	// Mode and ModeBy are those of the parent's [Run], if its mode was loosened.
	Mode   Mode   `json:"mode,omitzero"`
	ModeBy string `json:"mode_by,omitzero"`

	// PassesExpiry says that the session's holds expire only when the parent says
	// so, since a timely decision may still be on its way from there.
	PassesExpiry bool `json:"passes_expiry,omitzero"`

	// Cancelled says that the parent's call ended before the session had its task.
	// It takes no input from then on.
	Cancelled bool `json:"cancelled,omitzero"`
}

// Counters is Step's notes on a session. Like [Work], hosts have no need to
// read them.
type Counters struct {
	Tickets Ticket `json:"tickets,omitzero"`
	Calls   int64  `json:"calls,omitzero"`
	Rebound int    `json:"rebound,omitzero"` // see [Request]

	// Planned is a hash of the last request's [Plan].
	Planned int64 `json:"planned,omitzero"`

	// NotesRead says that the host has been asked for the notes of this branch.
	NotesRead bool `json:"notes_read,omitzero"`

	// Drift is the last reported input count less the estimate of that request.
	Drift int64 `json:"drift,omitzero"`

	// Orphans are the latest calls that were running, or had a sub-agent, when
	// their run ended. Only ID and Ticket are set, and Child.Session until that
	// sub-agent is known to have ended too.
	Orphans List[Call] `json:"orphans,omitzero"`
}
