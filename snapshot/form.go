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
	Context    History    `json:"context,omitzero"`
	Reply      []Delta    `json:"reply,omitzero"`
}

// form returns all but the context and the reply.
func (r *records) form() form {
	return form{
		Session: r.session, Run: *r.run, Input: *r.input, Checkpoint: *r.checkpoint,
		Calls: slices.Collect(Snapshot{records: r}.Calls()), Waiting: slices.Collect(values(r.waiting.inputs)),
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
	*s = Snapshot{
		records: &records{f.Session, &f.Run, &f.Input, &f.Checkpoint, calls, queueOf(f.Waiting)},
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
	if len(r.waiting.inputs) > 0 {
		fmt.Fprintf(&b, " waiting=%d", len(r.waiting.inputs))
	}
	return b.String()
}
