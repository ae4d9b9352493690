package snapshot

// BusyPolicy says what becomes of an input that arrives during a run.
type BusyPolicy string

// The policies. The zero value is BusyQueue.
const (
	BusyQueue     BusyPolicy = "queue"     // runs after those before it
	BusyInject    BusyPolicy = "inject"    // joins the run before its next model call, or else queues
	BusyInterrupt BusyPolicy = "interrupt" // ends the run and goes first; the partial reply stays in the context
	BusySupersede BusyPolicy = "supersede" // the same, but the partial reply leaves the context
	BusyReject    BusyPolicy = "reject"    // is refused
)

// InputState says what became of an input. It leaves InputWaiting once.
type InputState string

// The states of an input.
const (
	InputScheduled InputState = "scheduled" // it begins to wait at its NotBefore
	InputWaiting   InputState = "waiting"
	InputStarted   InputState = "started"  // it became a run
	InputAbsorbed  InputState = "absorbed" // it joined another run
	InputWithdrawn InputState = "withdrawn"
)

// An Input is the record of one accepted submit.
type Input struct {
	Run   string     `json:"run,omitzero"`
	State InputState `json:"state,omitzero"`
	Into  string     `json:"into,omitzero"`  // the run that absorbed it, or that it hopes to join
	Order int64      `json:"order,omitzero"` // waiting inputs start from the lowest
	At    Time       `json:"at,omitzero"`

	Blocks List[Block] `json:"blocks,omitzero"` // until they are in a turn

	// Turns holds the turns that come before the input's own. Like Blocks, it is kept only
	// until the input starts.
	Turns List[Turn] `json:"turns,omitzero"`

	// Turn is the id of the turn that Blocks became.
	Turn string `json:"turn,omitzero"`

	// Runtime says that no person said the input.
	Runtime bool `json:"runtime,omitzero"`

	// Follow says that the input is for whichever agent has the session when it starts.
	Follow bool `json:"follow,omitzero"`

	Compact bool `json:"compact,omitzero"`

	// Bound says that a transfer has bound the run to a stricter mode than its agent's own.
	Bound bool `json:"bound,omitzero"`

	Config Config `json:"config,omitzero" codec:"blob"`

	// NotBefore is when a scheduled input joins the queue.
	NotBefore Time `json:"not_before,omitzero"`

	// Invoke names the tool that the input's run calls in place of a model.
	Invoke string `json:"invoke,omitzero"`

	// Call is the id of the detached call whose outcome the input tells, if there is one.
	Call string `json:"call,omitzero"`

	// Chain counts the outcomes that have led to the input, its own included.
	Chain int `json:"chain,omitzero"`

	// Root is the id of the run that began that chain. It is empty unless the input is an
	// outcome, or the task of a sub-agent of an outcome's run.
	Root string `json:"root,omitzero"`

	// From names the agents that have transferred the run, in order. Config is
	// that of the agent which has it now.
	From List[string] `json:"from,omitzero"`

	Principal  string   `json:"principal,omitzero"`
	Attributes Metadata `json:"attributes,omitzero"`
	Metadata   Metadata `json:"metadata,omitzero"`

	Key    string `json:"key,omitzero"`    // for idempotency
	Digest string `json:"digest,omitzero"` // of what was submitted under Key

	// Trace is the sender's trace context, in a form that only an observer reads.
	// It is not kept if it is longer than 1 KiB.
	Trace string `json:"trace,omitzero"`
}

// itemSize is what a block, a turn or a key of metadata, counts for beside its content.
const itemSize = 256

// Size estimates the bytes of memory that the sender's part of the input takes. It
// counts the blocks, turns, metadata, attributes, principal and key, but not the
// config.
func (in Input) Size() int {
	size := sizeOf(in.Blocks) + in.Attributes.size() + in.Metadata.size() + len(in.Principal) + len(in.Key)
	for _, turn := range in.Turns.values() {
		size += itemSize + sizeOf(turn.Blocks) + turn.Metadata.size()
	}
	return size
}

func sizeOf(blocks List[Block]) (size int) {
	for i := range blocks.values() {
		b := &blocks.values()[i]
		size += itemSize + len(b.Text) + len(b.Data) + len(b.URL) + len(b.Name) + len(b.MediaType) + len(b.Provider.Data) + sizeOf(b.Files)
	}
	return size
}

func (m Metadata) size() (size int) {
	for key, value := range m.pairs.Map {
		size += itemSize + len(key) + len(value)
	}
	return size
}

// A Caller says on whose behalf a tool or a hook runs.
type Caller struct {
	Session    string   `json:"session,omitzero"`
	Run        string   `json:"run,omitzero"`
	Principal  string   `json:"principal,omitzero"`
	Attributes Metadata `json:"attributes,omitzero"`
	Mode       Mode     `json:"mode,omitzero"`    // in force now
	Nesting    int      `json:"nesting,omitzero"` // how many parents the session has

	// Root is set in the run of an outcome, and in its sub-agents; see [Input.Root]. The ids
	// of those runs are the same in every session of one name, and this id is not.
	Root string `json:"root,omitzero"`
}
