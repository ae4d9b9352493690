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

	Blocks  List[Block] `json:"blocks,omitzero"` // until they are in a turn
	Turns   List[Turn]  `json:"turns,omitzero"`  // that come before it, likewise
	Turn    string      `json:"turn,omitzero"`   // that turn
	Runtime bool        `json:"runtime,omitzero"`
	Follow  bool        `json:"follow,omitzero"`
	Compact bool        `json:"compact,omitzero"`
	Bound   bool        `json:"bound,omitzero"` // by a transfer, to a stricter mode than its agent's own
	Config  Config      `json:"config,omitzero" codec:"blob"`

	NotBefore Time   `json:"not_before,omitzero"`
	Invoke    string `json:"invoke,omitzero"` // the tool that its run calls, in place of a model

	// Call is the detached call whose outcome the input tells, if any. Chain then counts
	// the outcomes that have led to it, this one included.
	Call  string `json:"call,omitzero"`
	Chain int    `json:"chain,omitzero"`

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

// Size is about how many bytes of memory the input's sender has chosen to fill:
// all of its blocks, turns, metadata, attributes, principal and key, but not its config.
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
}
