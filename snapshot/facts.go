package snapshot

// Facts are records that came into being or changed. A later record replaces
// an earlier one with the same id. They are all that needs storing: a snapshot
// is its facts, plus the reply being streamed.
type Facts struct {
	Session     Session           `json:"session,omitzero"` // zero if unchanged
	Runs        List[Run]         `json:"runs,omitzero"`
	Inputs      List[Input]       `json:"inputs,omitzero"`
	Turns       List[Turn]        `json:"turns,omitzero"`
	Calls       List[Call]        `json:"calls,omitzero"`
	Checkpoints List[Checkpoint]  `json:"checkpoints,omitzero"`
	Late        List[LateResult]  `json:"late,omitzero"`
	Whole       List[WholeResult] `json:"whole,omitzero"`
	Detached    List[Detached]    `json:"detached,omitzero"`
	Steps       List[CallStep]    `json:"steps,omitzero"`
}

// Apply returns the snapshot with the facts taken in. It decides nothing and
// checks nothing: Step makes facts, and a store uses Apply to assemble a
// snapshot from them.
func (s Snapshot) Apply(f Facts) Snapshot {
	for i := range f.Turns.values() {
		turn := &f.Turns.values()[i]
		s.context = s.context.through(turn.Depth - 1)
		if turn.Status != TurnSuperseded && turn.Status != TurnEmpty && turn.Status != TurnRefused {
			s.context = s.context.Append(f.Turns.values()[i : i+1]...)
		}
	}
	if f.Session.Version == 0 && f.Runs.Len()+f.Inputs.Len()+f.Calls.Len()+f.Checkpoints.Len()+f.Detached.Len()+f.Steps.Len() == 0 {
		return s
	}

	was := s.read()
	r := *was
	if f.Session.Version != 0 {
		if r.now = f.Session.Now; !r.session.sameButForNow(&f.Session) {
			r.session = new(f.Session)
		}
		s.context = s.context.through(r.session.Depth)
		if r.session.Checkpoint == "" {
			r.checkpoint = none.checkpoint
		}
	}
	for i := range f.Checkpoints.values() {
		if c := &f.Checkpoints.values()[i]; c.ID == r.session.Checkpoint {
			r.checkpoint, s.context = c, c.context(s.context)
		}
	}
	for i := range f.Runs.values() {
		if run := &f.Runs.values()[i]; run.ID == r.session.Run {
			r.run = run
		}
	}
	if r.run.Work.Ticket != was.run.Work.Ticket {
		s.reply = Reply{}
	}
	if r.run.Work.Round != was.run.Work.Round {
		r.calls = round{}
	}
	for i := range f.Calls.values() {
		if call := &f.Calls.values()[i]; call.Turn != "" && call.Turn == r.run.Work.Round && call.Index >= 0 {
			r.calls.put(call, &was.calls)
		}
	}
	r.applyInputs(f.Inputs.values())
	r.applyLater(&f)
	s.records = &r
	return s
}

func (r *records) applyInputs(inputs []Input) {
	if len(inputs) == 0 {
		return
	}
	waiting, scheduled := r.later.waiting.with(inputs, InputWaiting), r.later.scheduled.with(inputs, InputScheduled)
	if waiting != r.later.waiting || scheduled != r.later.scheduled {
		r.later = &later{waiting, scheduled, r.later.detached, r.later.steps}
	}
	for i := range inputs {
		if input := &inputs[i]; input.State == InputStarted && input.Run == r.session.Run {
			r.input = input
		}
	}
}

// Fold returns the snapshot with a delta added to its reply. Like Apply, it
// decides nothing.
func (s Snapshot) Fold(d Delta) Snapshot {
	s.reply = s.reply.fold(&d)
	return s
}
