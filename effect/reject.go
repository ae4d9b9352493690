package effect

// Reject says that a command did not apply and changed nothing. It is an
// error, which matches its Code in [errors.Is].
type Reject struct {
	Code    Code   `json:"code,omitzero"`
	Message string `json:"message,omitzero"`
	Run     string `json:"run,omitzero"`    // for Duplicate and Conflict: the run that first used the key
	Digest  string `json:"digest,omitzero"` // for Unconfirmed: what to confirm

	// Full is set with the code [Busy] if the session's queue or mailbox has no room. The
	// command can be sent again later.
	Full bool `json:"full,omitzero"`
}

func (r Reject) Error() string { return r.Message }

// Unwrap returns the code.
func (r Reject) Unwrap() error { return r.Code }

// Code says why a command was rejected. It is an error itself, for [errors.Is].
type Code string

// The codes.
const (
	Invalid     Code = "invalid"     // the command is malformed
	Busy        Code = "busy"        // a run is under way
	Stale       Code = "stale"       // the session is not at the expected version
	Duplicate   Code = "duplicate"   // the same input was already accepted under this key
	Conflict    Code = "conflict"    // another input was accepted under this key
	Unknown     Code = "unknown"     // there is no such active run, waiting input or held call
	Decided     Code = "decided"     // the call is no longer held
	Expired     Code = "expired"     // the call's hold ran out, or retention has passed a cursor
	Forbidden   Code = "forbidden"   // the host does not let this principal decide
	Unconfirmed Code = "unconfirmed" // a revision would drop calls that were made
)

func (c Code) Error() string { return string(c) }
