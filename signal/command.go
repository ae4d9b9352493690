package signal

import "github.com/pawl/pawl/snapshot"

// Submit offers an input. It starts a run, or follows its Busy policy if one
// is under way.
type Submit struct {
	At      snapshot.Time `json:"at,omitzero"`
	Session string        `json:"session,omitzero"` // names a new session; afterwards empty or the same
	Run     string        `json:"run,omitzero"`     // required, and unique in the session

	Blocks  snapshot.List[snapshot.Block] `json:"blocks,omitzero"`  // text and files
	Compact bool                          `json:"compact,omitzero"` // instead of Blocks: a run that only compacts
	Config  snapshot.Config               `json:"config,omitzero" codec:"blob"`
	Busy    snapshot.BusyPolicy           `json:"busy,omitzero"`

	// Continue, in place of Blocks, asks the model about the context as it is, such as one
	// that a [Rebase] has made. The session must be idle, and its context must not end with
	// a reply.
	Continue bool `json:"continue,omitzero"`

	// Turns come before the turn that Blocks make. Each has the user's or the
	// assistant's role and Blocks, and a user turn may have the status TurnRuntime.
	Turns snapshot.List[snapshot.Turn] `json:"turns,omitzero"`

	// Runtime marks the turn that Blocks make as one that no person said.
	Runtime bool `json:"runtime,omitzero"`

	// NotBefore keeps the input out of the queue until then. Its Busy policy must be to queue.
	NotBefore snapshot.Time `json:"not_before,omitzero"`

	// Invoke names one of Config's tools. The run then calls that tool and no model, and
	// Blocks is one text: the JSON arguments.
	Invoke string `json:"invoke,omitzero"`

	// Root is for the task of a sub-agent; see [snapshot.Input.Root].
	Root string `json:"root,omitzero"`

	// Follow says that the input is for whichever agent has the session when the input
	// starts. After a transfer, that may not be the agent in Config.
	Follow bool `json:"follow,omitzero"`

	Principal  string            `json:"principal,omitzero"`
	Attributes snapshot.Metadata `json:"attributes,omitzero"` // for tools and hooks
	Metadata   snapshot.Metadata `json:"metadata,omitzero"`   // kept on the input and its turn

	// Notes join the system prompt if this is the session's first input, and
	// stay until a compaction brings newer ones.
	Notes string `json:"notes,omitzero"`

	// NotesRead says that the host has read its notes, even if they are empty now. If it is
	// set, Notes count in a later input too, as long as none were ever read for the
	// session; see fsm.WantsNotes.
	NotesRead bool `json:"notes_read,omitzero"`

	Expect Expect `json:"expect,omitzero"`

	// Key makes the submit idempotent. A snapshot remembers only the current
	// and waiting inputs, so a host with a store looks the key up and passes
	// what it finds as Prior.
	Key   string `json:"key,omitzero"`
	Prior Prior  `json:"prior,omitzero"`

	// Trace is the sender's trace context; see [snapshot.Input.Trace].
	Trace string `json:"trace,omitzero"`
}

// Expect makes a command depend on the session's version, if Set.
type Expect struct {
	Set     bool  `json:"set,omitzero"`
	Version int64 `json:"version,omitzero"`
}

// Prior is the Run and Digest of the input that first used a key.
type Prior struct {
	Run    string `json:"run,omitzero"`
	Digest string `json:"digest,omitzero"`
}

// Abort ends the named run at once, or withdraws it if it is still waiting.
type Abort struct {
	At       snapshot.Time      `json:"at,omitzero"`
	Run      string             `json:"run,omitzero"`
	Kind     snapshot.ErrorKind `json:"kind,omitzero"`     // Aborted (the default), Timeout or Shutdown
	Withdraw bool               `json:"withdraw,omitzero"` // the waiting inputs too, but for the outcomes of detached calls

	// Reason is added to the message of the run's error. It is cut to 16 KiB.
	Reason string `json:"reason,omitzero"`
}

// Withdraw takes back an input, if it is still waiting.
type Withdraw struct {
	At  snapshot.Time `json:"at,omitzero"`
	Run string        `json:"run,omitzero"`
}

// Cancel ends a detached call, whose outcome then says so, or a call of the round that is held.
type Cancel struct {
	At   snapshot.Time `json:"at,omitzero"`
	Call string        `json:"call,omitzero"`

	// By is the principal who cancels the call.
	By string `json:"by,omitzero"`

	// Reason is told to the model.
	Reason string `json:"reason,omitzero"`

	// All, in place of Call, leaves nothing that could start a run later: it ends every
	// detached call, drops their outcomes and withdraws the scheduled inputs.
	All bool `json:"all,omitzero"`

	// Principal, if set with All, limits the cancellation to what this principal began.
	Principal string `json:"principal,omitzero"`

	// Copied, if set with All, also ends the calls of the round that wait for a time or for
	// a token. It is for a copy of a session whose original goes on elsewhere.
	Copied bool `json:"copied,omitzero"`

	Expect Expect `json:"expect,omitzero"`
}

// Choice is what a person decides about a held call.
type Choice string

// The choices. See [snapshot.HoldKind] for which suits which hold.
const (
	Approve Choice = "approve"
	Deny    Choice = "deny"
	Answer  Choice = "answer"
	Rerun   Choice = "rerun" // apart from Approve, so that a repeated approval never runs a call twice

	// Expire is not a person's choice. With it, a parent tells a sub-agent that one of the
	// sub-agent's holds has run out.
	Expire Choice = "expire"
)

// Decide settles a held call. It counts from At, so a decision that was stored
// before the hold expired is good even if it is stepped later.
type Decide struct {
	At     snapshot.Time `json:"at,omitzero"`
	Call   string        `json:"call,omitzero"`
	Choice Choice        `json:"choice,omitzero"`
	Text   string        `json:"text,omitzero"` // the answer, or the reason
	By     string        `json:"by,omitzero"`   // the principal who decides

	// Input, on an approval, holds the JSON arguments to run in place of the call's own.
	Input string `json:"input,omitzero"`

	// Mode, on an approval, loosens the mode for the rest of the run, and
	// approves the other calls that the new mode would not have held.
	Mode snapshot.Mode `json:"mode,omitzero"`

	// Withheld names the held calls that Mode must not approve, because By may
	// not decide them. The ids are parted by spaces, which keeps a Decide comparable.
	// For later calls, see [Checked].
	Withheld string `json:"withheld,omitzero"`

	// Trace is the sender's trace context; see [snapshot.Input.Trace].
	Trace string `json:"trace,omitzero"`
}

// AddChecks has the run under way ask for more checks than its config does. A
// host sends it when it takes up a run that began before it had those hooks.
type AddChecks struct {
	At     snapshot.Time   `json:"at,omitzero"`
	Run    string          `json:"run,omitzero"`
	Checks snapshot.Checks `json:"checks,omitzero"`
}

// Configure sets the session's own properties. Zero fields stay as they are.
type Configure struct {
	At        snapshot.Time     `json:"at,omitzero"`
	Session   string            `json:"session,omitzero"` // as in Submit
	Mode      snapshot.Mode     `json:"mode,omitzero"`
	ClearMode bool              `json:"clear_mode,omitzero"` // let each run's config choose the mode again
	Metadata  snapshot.Metadata `json:"metadata,omitzero"`
	Parent    snapshot.Parent   `json:"parent,omitzero"`

	// Inherited is ignored unless Parent is set.
	Inherited snapshot.Inherited `json:"inherited,omitzero"`

	ClearMetadata bool `json:"clear_metadata,omitzero"`
}

// Rebase moves the session to another branch: the live branch through depth
// Base, whose last turn is Parent, followed by Turns.
//
// Step gives the turns their ids and repairs what no provider would accept,
// so it closes any call left open. Turns from a store keep the ids they have.
//
// Step can keep only context that it has. So either Checkpoint is the one in
// force and Base is no less than its HeadDepth, or Base is no more than its
// BoundaryDepth and Turns bring the rest.
//
// Only a revision may rebase a session that has a run or waiting inputs.
type Rebase struct {
	At      snapshot.Time `json:"at,omitzero"`
	Session string        `json:"session,omitzero"` // as in Submit
	Expect  Expect        `json:"expect,omitzero"`

	Base       int                          `json:"base,omitzero"`
	Parent     string                       `json:"parent,omitzero"`
	Turns      snapshot.List[snapshot.Turn] `json:"turns,omitzero"`
	Checkpoint snapshot.Checkpoint          `json:"checkpoint,omitzero"` // zero for none

	// Whole has the large results of Turns that come from another session.
	Whole snapshot.List[snapshot.WholeResult] `json:"whole,omitzero"`

	Revision Revision `json:"revision,omitzero"`
}

// A Revision replaces a user turn and all that followed it. It ends the
// current run, withdraws the waiting inputs, and submits the replacement.
type Revision struct {
	Turn        string                      `json:"turn,omitzero"` // that is replaced
	Replacement Submit                      `json:"replacement,omitzero"`
	Runs        snapshot.List[snapshot.Run] `json:"runs,omitzero"` // to mark invalidated

	// Effects is a digest of the calls that those runs made, if they made any.
	// The revision is refused unless Confirm is the same.
	Effects string `json:"effects,omitzero"`
	Confirm string `json:"confirm,omitzero"`
}

// Tick says that time has passed. It answers an effect.Wake; one that comes
// too early gets the same Wake again.
type Tick struct {
	At snapshot.Time `json:"at,omitzero"`
}

// Recover says that whoever was performing the session's effects is gone, and
// will answer none of its tickets. Step asks again for what is safe to repeat.
type Recover struct {
	At snapshot.Time `json:"at,omitzero"`

	// Unbegun says that the host knows that nobody began the model call or check, as when
	// the run was still waiting for its turn. The recovery then does not count as a crash.
	Unbegun bool `json:"unbegun,omitzero"`

	// Only, if set, limits the recovery to the detached call with this id, or to the run if
	// it is [OnlyRun]. It is for a host that cannot be the agent of all the session's work.
	Only string `json:"only,omitzero"`
}

// OnlyRun is the value of [Recover.Only] that recovers the run, and leaves detached
// calls as they are.
const OnlyRun = "run"
