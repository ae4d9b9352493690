package journal

import (
	"cmp"
	"context"
	"math"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot"
)

// This file writes the records by which [Find] chooses sessions.
//
// A group is the sessions of one principal, agent or state, or all of them. Each
// member has two listed records: one whose key is the group's, which a back end lists
// in order of id, and one whose key goes on with the age of the session.
//
// The first release wrote none of these, and listed each session under the bare
// [KeySession]. Indexing a session deletes that record, so those that have yet to be
// indexed can be listed too.

// A group is the key under which its members are listed in order of id.
type group string

const (
	allSessions group = KeySession + "/"

	// The phases of a run under way change at every step, so they have no groups.
	heldSessions    group = "state/held/"
	workingSessions group = "state/working/"
)

func principalGroup(principal string) group { return group("principal/" + short(principal) + "/") }
func agentGroup(agent string) group         { return group("agent/" + short(agent) + "/") }
func phaseGroup(phase snapshot.Phase) group { return group("state/" + phase + "/") }

func short(text string) string { return codec.Hash("key", text)[:20] }

// byAge is the prefix of the keys under which the members are listed newest first.
func (g group) byAge() string { return "age/" + string(g) }

// ageOf returns ageDigits digits that sort later times first.
func ageOf(created snapshot.Time) string { return numbered("", math.MaxInt64-max(created, 0)) }

const ageDigits = 19

// join puts a session in a group. Both records hold the time of its creation.
func (es *entries) join(g group, created snapshot.Time) {
	es.add(entry{string(g), created, true})
	es.add(entry{g.byAge() + ageOf(created), created, true})
}

func (es *entries) leave(g group, created snapshot.Time) {
	es.put(string(g), nil)
	es.put(g.byAge()+ageOf(created), nil)
}

func stateGroup(s snapshot.Snapshot) group {
	switch phase := s.Phase(); {
	case !phase.Active():
		return phaseGroup(phase)
	case s.Held():
		return heldSessions
	default:
		return workingSessions
	}
}

// A summary is what lists show of a session beyond its head and latest run. Only an
// indexed session has one on record.
type summary struct {
	Principal string         `json:"principal,omitzero"` // of the first input that had one
	Earlier   snapshot.Usage `json:"earlier,omitzero"`   // of all runs but the latest, and of detached calls
}

// An index is what a [Writer] knows of a session's groups and usage.
type index struct {
	on      bool // false leaves an unindexed session as it is
	listed  bool // the session is in its groups
	summary summary
	past    *past // of an unindexed session, until a commit has recorded it

	principal string // the last whose group the session joined
	charge    Charge // the last that was written, which may still grow
}

func indexOf(from State) index {
	if from.summary == nil {
		return index{on: from.Snapshot.Session().Version == 0}
	}
	return index{on: true, listed: true, summary: *from.summary, principal: from.summary.Principal}
}

// Index has the next commit index the session, if the first release wrote it. The
// caller holds the lease. After an error the writer can go on, and leaves it unindexed.
func (w *Writer) Index(ctx context.Context, j Journal) error {
	w.chain.mu.Lock()
	on, session := w.chain.index.on, w.chain.state.Session()
	w.chain.mu.Unlock()
	if on {
		return nil
	}
	p, err := j.past(ctx, session)
	if err == nil {
		p.charges, err = j.pastCharges(ctx, session)
	}
	if err != nil {
		return err
	}
	w.chain.mu.Lock()
	defer w.chain.mu.Unlock()
	w.chain.index = index{on: true, summary: p.summary, past: &p}
	return nil
}

// step takes in the facts of one step.
func (ix *index) step(es *entries, before snapshot.Snapshot, f *snapshot.Facts) {
	noteApprovals(es, before, f)
	for input := range f.Inputs.All() {
		if input.Principal == "" || input.Principal == ix.principal {
			continue
		}
		ix.principal = input.Principal
		es.join(principalGroup(input.Principal), cmp.Or(f.Session.Created, before.Session().Created))
		if ix.summary.Principal == "" {
			ix.summary.Principal = input.Principal
			es.put(keySummary, &ix.summary)
		}
	}
	for x := range f.Detached.All() {
		earlier, _ := before.DetachedCall(x.Call.ID)
		if usage, grew := Gained(earlier.Usage, x.Usage); grew {
			ix.summary.Earlier = ix.summary.Earlier.Add(usage)
			es.put(keySummary, &ix.summary)
		}
	}
	was := before.Session().Run
	if f.Session.Version == 0 || f.Session.Run == was {
		return
	}
	// Another run has started, so the usage of the one before is final.
	usage := before.Run().Usage
	for run := range f.Runs.All() {
		if run.ID == was {
			usage = run.Usage
		}
	}
	if usage != (snapshot.Usage{}) {
		ix.summary.Earlier = ix.summary.Earlier.Add(usage)
		es.put(keySummary, &ix.summary)
	}
}

// commit moves the session to the groups that it is in after a commit.
func (ix *index) commit(es *entries, before, after snapshot.Snapshot) {
	session := after.Session()
	if !ix.on || session.Version == 0 {
		return
	}
	if p := ix.past; p != nil {
		es.put(KeySession, nil)
		for _, principal := range p.principals {
			es.join(principalGroup(principal), session.Created)
		}
		for i := range p.charges {
			es.add(p.charges[i].entry())
		}
	}
	var state group
	var agent string
	if ix.listed {
		state, agent = stateGroup(before), before.Run().Agent
	} else {
		es.put(keySummary, &ix.summary)
		es.join(allSessions, session.Created)
	}
	if now := stateGroup(after); now != state {
		if state != "" {
			es.leave(state, session.Created)
		}
		es.join(now, session.Created)
	}
	if now := after.Run().Agent; now != agent {
		if agent != "" {
			es.leave(agentGroup(agent), session.Created)
		}
		if now != "" {
			es.join(agentGroup(now), session.Created)
		}
	}
	ix.listed, ix.past = true, nil
}
