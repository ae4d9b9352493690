package retention

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pawl/pawl/internal/changes"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

type set map[string]bool

// A stub is as much of a turn, input, call or checkpoint as says whether it is dead.
type stub struct {
	ID     string              `json:"id"`
	Run    string              `json:"run"`
	Parent string              `json:"parent"`
	Head   string              `json:"head"`
	Into   string              `json:"into"`
	Call   string              `json:"call"`
	State  snapshot.InputState `json:"state"`
	Stage  snapshot.Stage      `json:"stage"`
	Result struct {
		Outcome snapshot.Outcome `json:"outcome"`
	} `json:"result"`
}

// An outerStub is the same for a detached call or a step.
type outerStub struct {
	Call       stub              `json:"call"`
	Delivery   snapshot.Delivery `json:"delivery"`
	Remembered bool              `json:"remembered"`
}

// A sweep finds what died with the runs that were invalidated below the floor.
// A run is dropped whole or not at all.
type sweep struct {
	journal.Journal
	floor int64

	runs, turns, calls set // ids of the dead
	keys               set // their records
}

// sweep deletes the dead records, in one commit.
func (p *pruning) sweep(ctx context.Context) error {
	s := sweep{Journal: p.Journal, floor: p.mark.seq, runs: set{}, turns: set{}, calls: set{}, keys: set{}}
	err := each(ctx, s.Journal, journal.KeyRun, func(r store.Record, run snapshot.Run) {
		if run.Invalidated != 0 && r.Seq <= s.floor {
			s.runs[run.ID] = true
		}
	})
	if err == nil && len(s.runs) > 0 {
		err = s.find(ctx, p.state.Snapshot.Session())
	}
	if err == nil && len(s.calls) > 0 {
		err = s.children(ctx, func(charges []journal.Charge) error {
			p.writer.Adopt(charges)
			return p.commit(ctx, mark{})
		})
	}
	if err == nil {
		err = s.blobs(ctx)
	}
	if err != nil {
		return err
	}
	for key := range s.keys {
		p.writer.Put(key, nil)
	}
	if err := p.commit(ctx, mark{}); err != nil {
		return err
	}
	p.dropped.Runs += len(s.runs)
	p.dropped.Turns += len(s.turns)
	return nil
}

func each[T any](ctx context.Context, j journal.Journal, prefix string, visit func(store.Record, T)) error {
	d := j.Decoder()
	for r, err := range j.Records(ctx, prefix) {
		var v T
		if err == nil {
			err = d.Record(ctx, r, &v)
		}
		if err != nil {
			return err
		}
		visit(r, v)
	}
	return nil
}

func (s *sweep) find(ctx context.Context, now snapshot.Session) error {
	floor, err := s.Floor(ctx)
	if err != nil {
		return err
	}
	var then journal.Head
	if i := slices.IndexFunc(floor.Records, func(r store.Record) bool { return r.Key == journal.KeyHead }); i >= 0 {
		err = s.Decoder().Record(ctx, floor.Records[i], &then)
	}
	delete(s.runs, now.Run)
	delete(s.runs, then.Session.Run)
	if err == nil {
		err = s.spareUnresolved(ctx)
	}
	if err == nil {
		err = s.spareNeeded(ctx, now.Head, then.Session.Head)
	}
	if err == nil {
		err = s.collect(ctx)
	}
	return err
}

// spareUnresolved keeps a run if nobody knows what one of its calls did, or if one that
// it detached still counted at the floor.
func (s *sweep) spareUnresolved(ctx context.Context) error {
	answered := set{}
	err := each(ctx, s.Journal, journal.KeyLate, func(r store.Record, late snapshot.LateResult) {
		answered[late.Call] = r.Seq <= s.floor && late.Result.Outcome != snapshot.OutcomeUnknown
	})
	if err != nil {
		return err
	}
	spare := func(call stub, counts bool) {
		root, _, _ := strings.Cut(call.ID, ":") // a tool's late result is the last word on its steps
		if counts || call.Stage != snapshot.StageDone || call.Result.Outcome == snapshot.OutcomeUnknown && !answered[call.ID] && !answered[root] {
			delete(s.runs, call.Run)
		}
	}
	return cmp.Or(
		each(ctx, s.Journal, journal.KeyCall, func(_ store.Record, call stub) { spare(call, false) }),
		each(ctx, s.Journal, journal.KeyStep, func(_ store.Record, step outerStub) { spare(step.Call, false) }),
		each(ctx, s.Journal, journal.KeyDetached, func(r store.Record, x outerStub) {
			spare(x.Call, x.Delivery == "" || x.Remembered || r.Seq > s.floor)
		}),
	)
}

// spareNeeded keeps a run if a turn that stays, or a head, descends from one of
// its turns. The turns of the other runs are dead.
func (s *sweep) spareNeeded(ctx context.Context, needed ...string) error {
	type node struct{ parent, run string }
	doomed, ofRun := map[string]node{}, map[string][]string{}
	err := each(ctx, s.Journal, journal.KeyTurn, func(r store.Record, turn stub) {
		if !s.runs[turn.Run] {
			needed = append(needed, turn.Parent)
			return
		}
		doomed[turn.ID], ofRun[turn.Run] = node{turn.Parent, turn.Run}, append(ofRun[turn.Run], turn.ID)
		if r.Seq > s.floor { // its branch was returned to
			needed = append(needed, turn.ID)
		}
	})
	for i := 0; i < len(needed); i++ {
		if turn, ok := doomed[needed[i]]; ok {
			needed = append(append(needed, turn.parent), ofRun[turn.run]...)
			delete(doomed, needed[i])
			delete(ofRun, turn.run)
			delete(s.runs, turn.run)
		}
	}
	for id := range doomed {
		s.turns[id] = true
	}
	return err
}

// collect gathers the keys of all that belongs to the dead runs and turns.
func (s *sweep) collect(ctx context.Context) error {
	for id := range s.runs {
		s.keys[journal.Key(journal.KeyRun, id)] = true
	}
	for id := range s.turns {
		s.keys[journal.Key(journal.KeyTurn, id)] = true
	}
	deadCall := func(call stub) bool {
		if s.runs[call.Run] {
			s.calls[call.ID], s.keys[journal.Key(journal.KeyLate, call.ID)] = true, true
			s.keys[journal.Key(journal.KeyWhole, call.ID)] = true
		}
		return s.runs[call.Run]
	}
	deadOuter := func(outer outerStub) bool { return deadCall(outer.Call) }
	deadInput := func(in stub) bool {
		return s.runs[in.Run] || in.State == snapshot.InputAbsorbed && s.runs[in.Into] || in.State == snapshot.InputWithdrawn && s.calls[in.Call]
	}
	return cmp.Or(
		condemn(ctx, s, journal.KeyCall, deadCall), // first, since an outcome's input dies with its call
		condemn(ctx, s, journal.KeyDetached, deadOuter),
		condemn(ctx, s, journal.KeyStep, deadOuter),
		condemn(ctx, s, journal.KeyInput, deadInput),
		condemn(ctx, s, journal.KeyApproval, func(call stub) bool { return s.runs[call.Run] }),
		condemn(ctx, s, journal.KeyCheckpoint, func(checkpoint stub) bool { return s.turns[checkpoint.Head] }),
		condemn(ctx, s, journal.KeyNumber, func(run string) bool { return s.runs[run] }),
		condemn(ctx, s, journal.KeyPath, func(turn string) bool { return s.turns[turn] }),
	)
}

func condemn[T any](ctx context.Context, s *sweep, prefix string, dead func(T) bool) error {
	return each(ctx, s.Journal, prefix, func(r store.Record, v T) {
		if dead(v) {
			s.keys[r.Key] = true
		}
	})
}

// blobs adds the blobs that no commit and no living record refers to.
func (s *sweep) blobs(ctx context.Context) error {
	var stored []string
	used := set{}
	for r, err := range s.Records(ctx, "") {
		switch {
		case err != nil:
			return err
		case strings.HasPrefix(r.Key, journal.KeyBlob):
			stored = append(stored, r.Key)
		case !s.keys[r.Key]:
			used.addBlobs(r.Value)
		}
	}
	for c, err := range s.Commits(ctx, 0) {
		if err != nil {
			return err
		}
		used.addBlobs(c.Body)
		for _, r := range c.Records {
			used.addBlobs(r.Value)
		}
	}
	for _, key := range stored {
		if !used[key] {
			s.keys[key] = true
		}
	}
	return nil
}

// addBlobs adds the key of each blob that encoded data refers to. It looks at
// the text, and so also finds those in records that a later release added.
func (keys set) addBlobs(data []byte) {
	for found := true; found; {
		if _, data, found = bytes.Cut(data, []byte(`{"blob":"`)); found {
			hash, _, _ := bytes.Cut(data, []byte(`"`))
			keys[journal.KeyBlob+string(hash)] = true
		}
	}
}

// children deletes the sessions that the dead calls ran as sub-agents, with
// their descendants. Those go first, so that a crash leaves none without a parent.
// Before that it gives their charges to keep.
func (s *sweep) children(ctx context.Context, keep func([]journal.Charge) error) error {
	var leases []store.Lease
	var charges []journal.Charge
	defer func() {
		for _, lease := range leases {
			s.Release(ctx, lease)
		}
	}()
	for queue := []journal.Journal{s.Journal}; len(queue) > 0; queue = queue[1:] {
		for listing, err := range queue[0].Children(ctx) {
			child := journal.Journal{Backend: s.Backend, Ref: listing.Ref}
			var head journal.Head
			if err == nil {
				head, err = child.Head(ctx)
			}
			if err != nil {
				return err
			}
			if queue[0].Ref == s.Ref && !s.calls[head.Session.Parent.Call] {
				continue
			}
			lease, err := acquire(ctx, child)
			if err != nil {
				return err
			}
			leases, queue = append(leases, lease), append(queue, child)
			if err := allRead(ctx, child); err != nil {
				return err
			}
			own, err := child.Charges(ctx)
			if err != nil {
				return err
			}
			charges = append(charges, own...)
		}
	}
	if err := keep(charges); err != nil {
		return err
	}
	for ; len(leases) > 0; leases = leases[:len(leases)-1] {
		if err := s.Backend.Delete(ctx, leases[len(leases)-1]); err != nil {
			return err
		}
	}
	return nil
}

// allRead fails unless every consumer has had all that a session has to tell.
func allRead(ctx context.Context, j journal.Journal) error {
	head, err := j.Head(ctx)
	if err != nil {
		return err
	}
	lag, err := changes.Slowest(ctx, j, head)
	if err != nil {
		return err
	}
	for change, err := range changes.Changes(ctx, j, lag.Seq, head.Seq) {
		if err != nil {
			return err
		}
		if !change.Empty() {
			return unread(lag)
		}
	}
	return nil
}
