package snapshot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl/internal/codec"
)

// form is the JSON form of a snapshot.
type form struct {
	Session    Session    `json:"session,omitzero"`
	Run        Run        `json:"run,omitzero"`
	Input      Input      `json:"input,omitzero"`
	Checkpoint Checkpoint `json:"checkpoint,omitzero"`
	Calls      []Call     `json:"calls,omitzero"`
	Waiting    []Input    `json:"waiting,omitzero"`
	Scheduled  []Input    `json:"scheduled,omitzero"`
	Detached   []Detached `json:"detached,omitzero"`
	Steps      []CallStep `json:"steps,omitzero"`
	Context    History    `json:"context,omitzero"`
	Reply      []Delta    `json:"reply,omitzero"`
}

// form returns all but the context and the reply.
func (r *records) form() form {
	return form{
		Session: Snapshot{records: r}.Session(), Run: *r.run, Input: *r.input, Checkpoint: *r.checkpoint,
		Calls: slices.Collect(Snapshot{records: r}.Calls()), Waiting: slices.Collect(values(r.later.waiting.inputs)),
		Scheduled: slices.Collect(values(r.later.scheduled.inputs)),
		Detached:  slices.Collect(values(r.later.detached)), Steps: slices.Collect(values(r.later.steps)),
	}
}

// Equal reports whether two snapshots hold the same state.
func (s Snapshot) Equal(t Snapshot) bool {
	return (s.records == t.records || codec.Equal(s.read().form(), t.read().form())) &&
		s.context.Equal(t.context) && s.reply.Equal(t.reply)
}

// MarshalJSON encodes the snapshot. Any bytes in its text survive.
func (s Snapshot) MarshalJSON() ([]byte, error) {
	f := s.read().form()
	f.Run.Phase, f.Context, f.Reply = s.Phase(), s.context, s.reply.Since(0)
	return codec.Marshal(&f)
}

// UnmarshalJSON decodes what MarshalJSON encodes.
func (s *Snapshot) UnmarshalJSON(data []byte) error {
	f := form{Run: *none.run}
	if err := codec.Unmarshal(data, &f); err != nil {
		return err
	}
	if len(f.Reply) > 0 && f.Run.Phase == Streaming {
		f.Run.Phase = Invoking // Phase derives Streaming from the reply
	}
	var calls round
	for i, call := range pointers(f.Calls) {
		if call.Index != i {
			return fmt.Errorf("snapshot: call %q has index %d at position %d", call.ID, call.Index, i)
		}
		calls.put(call, &round{})
	}
	rest := &later{queueOf(f.Waiting), queueOf(f.Scheduled), pointers(f.Detached), pointers(f.Steps)}
	*s = Snapshot{
		records: &records{&f.Session, f.Session.Now, &f.Run, &f.Input, &f.Checkpoint, calls, rest},
		context: f.Context,
	}
	for _, delta := range f.Reply {
		*s = s.Fold(delta)
	}
	return nil
}

func pointers[T any](values []T) []*T {
	ps := make([]*T, len(values))
	for i := range values {
		ps[i] = &values[i]
	}
	return ps
}

// String sums the snapshot up in one line.
func (s Snapshot) String() string {
	r := s.read()
	var b strings.Builder
	b.WriteString(string(s.Phase()))
	if why := string(r.run.Reason) + string(r.run.Error.Kind); why != "" {
		fmt.Fprintf(&b, "(%s)", strings.TrimSpace(why+" "+r.run.Detail))
	}
	if r.run.ID != "" {
		fmt.Fprintf(&b, " run=%s steps=%d", r.run.ID, r.run.Steps)
	}
	fmt.Fprintf(&b, " turns=%d", s.context.Len())
	for call := range r.calls.each {
		fmt.Fprintf(&b, " %s:%s=%s", call.ID, call.Name, call.Stage)
	}
	for _, detached := range r.later.detached {
		fmt.Fprintf(&b, " detached:%s:%s=%s", detached.Call.ID, detached.Call.Name, detached.Call.Stage)
	}
	for _, step := range r.later.steps {
		fmt.Fprintf(&b, " %s=%s", step.Call.ID, step.Call.Stage)
	}
	if n := len(r.later.scheduled.inputs); n > 0 {
		fmt.Fprintf(&b, " scheduled=%d", n)
	}
	if len(r.later.waiting.inputs) > 0 {
		fmt.Fprintf(&b, " waiting=%d", len(r.later.waiting.inputs))
	}
	return b.String()
}
