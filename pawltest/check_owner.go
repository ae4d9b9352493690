package pawltest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// These checks restate the rules of owning a session from the outside. They see
// only what a machine steps, what it has ready, and what reaches the store.

// A watch is what the checks remember of one tenure.
type watch struct {
	steps    int // that had something to store
	durable  int // how many of them the machine has heard are stored
	unstored []observed
	events   []expected             // that are still to be published
	requests map[*owner.Request]int // to be acknowledged: one more than the steps that come first
	append   commit                 // the latest

	agent owner.Agent
	name  string // of that agent

	claims     map[string]error // what came of resolving the agent of each detached call
	background int              // the most tools that one of those agents allows at once

	placed  bool   // the session has a place
	noPlace bool   // the run was told to wait for its turn
	drives  string // the run that it was resolved for

	mayStop     bool // something has happened that is a reason to stop
	broken      bool
	failing     time.Duration // since when its appends have failed
	mailRead    int           // how much had been posted when the inbox was last read
	mailAtAlarm int
	letters     []string // that it has been given
}

// A commit is what one append is to store.
type commit struct {
	commit   *journal.Commit
	steps    int
	state    snapshot.Snapshot
	requests map[*owner.Request]int
}

type observed struct {
	number  int
	decides bool
	after   snapshot.Snapshot
	effects []effect.Effect
}

type expected struct {
	name  string
	steps int // that must be durable first
}

// observe checks one step of the machine's.
func (n *node) observe(before snapshot.Snapshot, sig signal.Signal, after snapshot.Snapshot, effects []effect.Effect) {
	c := n.cluster
	c.trace = append(c.trace, entry{sig: sig, after: after, effects: effects})
	c.check(CheckStep(before, sig, after, effects))
	if c.sim.Invariant != nil && c.err == nil {
		c.check(c.sim.Invariant(before, sig, after, effects))
	}
	persists := journal.Persists(effects)
	if persists {
		n.steps++
		n.unstored = append(n.unstored, observed{n.steps, is[signal.Decide](sig), after, effects})
	}
	for _, e := range effects {
		if waitsForStore(e) {
			n.events = append(n.events, expected{effect.Name(e), n.steps})
		}
	}
	if !persists {
		return
	}
	switch sig := sig.(type) {
	case signal.Fault:
		c.require(sig.Failure.Message != cancelledText, "work that the owner cancelled is not taken for a failure")
	case signal.ToolSettled:
		c.require(sig.Result.Text != cancelledText, "a call that can be resumed gets no result")
	case signal.ToolStarted:
		c.require(!n.process.closing, "a process that is closing starts no more tools")
	case signal.BeginStep:
		c.require(!n.process.closing, "a process that is closing begins no more steps")
	case signal.Tick:
		c.require(n.mailRead >= n.mailAtAlarm, "mail that came before an alarm is read before its tick")
	}
}

// checkMail checks what the machine steps when it is given its inbox.
func (n *node) checkMail(mail []owner.Letter, give func()) {
	c, known, from := n.cluster, len(n.letters), len(n.cluster.trace)
	for _, letter := range mail {
		if !slices.Contains(n.letters, letter.ID) {
			n.letters = append(n.letters, letter.ID)
		}
	}
	give()
	stepped := slices.DeleteFunc(slices.Clone(c.trace[from:]), func(e entry) bool { return is[signal.Tick](e.sig) })
	c.require(len(stepped) == len(n.letters)-known, "each letter is stepped once")
}

func (n *node) expect(req *owner.Request) {
	if n.requests == nil {
		n.requests = map[*owner.Request]int{}
	}
	n.requests[req] = n.steps + 1
}

// checkStart checks that there are grounds to start a task.
func (n *node) checkStart(t *activity) {
	c, m := n.cluster, &n.machine
	if t.Kind == owner.Append {
		c.require(!slices.ContainsFunc(n.tasks, func(u *activity) bool { return u.Kind == owner.Append && u.lease == t.lease }), "one append is under way at a time")
		if n.append.commit != t.Commit {
			n.append = commit{t.Commit, n.steps, m.Latest, maps.Clone(n.requests)}
		}
		t.covers = n.append
	}
	if t.Kind != owner.Work && t.Kind != owner.Tool {
		return
	}
	c.require(n.placed, "no work starts without a place")
	ticket := t.Ticket
	part, limit := partOf(m.Latest, ticket), n.agent.Concurrency
	if stranded, resolved := n.claims[part]; part != signal.OnlyRun {
		c.require(!n.process.passive && resolved && stranded == nil, "only a detached call's own agent does its work")
		limit = n.background
	} else {
		work := m.Latest.Run().Work
		c.require(!n.process.passive && n.drives == m.Latest.Run().ID, "only a run's own agent does its work")
		c.require(work.Check != snapshot.CheckAgent || n.name == work.Next, "the agent that a run moves to gives its own config")
	}
	c.require(slices.Contains(m.Latest.Tickets(), ticket), "work that a later step has called off does not start")
	c.require(slices.Contains(m.Committed.Tickets(), ticket), "work starts only once it is on record")
	c.require(!n.session.started[ticket], "no work is started twice, by any process")
	n.session.started[ticket] = true
	e, ok := t.Effect.(effect.RunTool)
	if !ok {
		return
	}
	call, _ := m.Committed.Call(ticket)
	c.require(call.Stage == snapshot.StageRunning, "a tool runs only once its start is on record")
	running := 0
	for _, u := range n.tasks {
		other, ok := u.Effect.(effect.RunTool)
		if ok && other.Call.Detached == e.Call.Detached && (other.Tool.Exclusive || !u.cancelled && !u.answered && slices.Contains(m.Committed.Tickets(), other.Ticket)) {
			running++
			c.require(!other.Tool.Exclusive && !e.Tool.Exclusive, "an exclusive tool runs alone, until it returns")
		}
	}
	c.require(running < limit, "no more tools run at once than the agent allows")
}

// checkCode checks that there are grounds to run the code of a step.
func (n *node) checkCode(step *snapshot.CallStep) {
	c, s, id := n.cluster, n.session, step.Call.ID
	stored, _ := s.state.Step(id)
	c.require(stored.Call.Started != 0 || s.holder != n || !s.state.Equal(n.machine.Committed), "a step's code runs only once its start is on record")
	if !step.Idempotent {
		s.coded[id]++
		c.require(s.coded[id] <= 1, "the code of a step that is not idempotent runs again only if a person says so")
	}
}

// reachedStore takes note of a commit that the store has, whatever its owner is told.
func (n *node) reachedStore(t *activity) {
	c, s := n.cluster, n.session
	s.state = t.covers.state
	for len(n.unstored) > 0 && n.unstored[0].number <= t.covers.steps && t.lease == n.lease {
		step := n.unstored[0]
		n.unstored = n.unstored[1:]
		persist, _ := step.effects[0].(effect.Persist)
		for input := range persist.Facts.Inputs.All() {
			c.require(input.Key == "" || s.keys[input.Key] == "" || s.keys[input.Key] == input.Run, "an idempotency key makes one run")
			s.keys[input.Key] = input.Run
		}
		for changed := range persist.Facts.Steps.All() {
			if call := &changed.Call; call.Stage == snapshot.StageQueued && call.Hold.State == snapshot.HoldApproved && step.decides {
				s.coded[call.ID]--
			}
		}
		if s == c.sessions[0] {
			c.observe(step.after, step.effects)
			c.jobs = nil // the machine starts those
		}
	}
}

// heard takes note of what a machine is about to be told of a commit.
func (n *node) heard(t *activity, err error) {
	c := n.cluster
	switch {
	case t.lease != n.lease && err == nil:
		for req := range t.covers.requests {
			if n.requests[req] > 0 {
				n.requests[req] = 1 // its tenure has stopped, and its commit stands
			}
		}
	case t.lease != n.lease:
	case err == nil:
		n.durable, n.failing = t.covers.steps, 0
	case n.failing == 0:
		n.failing = c.elapsed
	}
}

// waitsForStore reports whether an effect is an event that must not be published
// before the steps so far are durable.
func waitsForStore(e effect.Effect) bool {
	switch e.(type) {
	case effect.TextDelta, effect.ReasoningDelta, effect.ArgumentDelta, effect.ToolProgress:
		return false
	default:
		_, event := e.(effect.Event)
		return event
	}
}

func (n *node) checkEvents(events []effect.Event) {
	c := n.cluster
	for _, event := range events {
		if !waitsForStore(event) {
			continue
		}
		if c.require(len(n.events) > 0 && n.events[0].name == effect.Name(event), "events are published once, in order"); c.err == nil {
			c.require(n.events[0].steps <= n.durable, "no event shows what is not yet durable")
			n.events = n.events[1:]
		}
	}
}

// checkReady checks what a machine has ready, and what it leaves undone.
func (n *node) checkReady(ready *owner.Ready) {
	c, m := n.cluster, &n.machine
	n.checkEvents(ready.Events)
	for _, req := range ready.Acks {
		_, rejected := errors.AsType[effect.Reject](req.Err)
		c.require(n.requests[req] > 0, "a command is acknowledged once")
		c.require(req.Err != nil && !rejected || n.requests[req]-1 <= n.durable, "a command is acknowledged only once it is durable")
		delete(n.requests, req)
	}
	session := m.Latest.Session()
	if ready.SetAlarm {
		c.require(session.Now.Add(ready.Alarm) <= max(session.WakeAt, session.Now), "a delay keeps its length, whatever the wall clock does")
	}
	if end := ready.Ended; end != nil {
		n.checkEnding(end)
	}

	wanted := slices.Concat(m.Committed.Tickets(), m.Latest.Tickets())
	appending := false
	for _, t := range n.tasks {
		working := (t.Kind == owner.Work || t.Kind == owner.Tool) && !t.cancelled && !t.answered
		c.require(!working || m.State() == owner.Owning && slices.Contains(wanted, t.Ticket), "work that is no longer wanted is cancelled")
		appending = appending || t.Kind == owner.Append || t.Kind == owner.Resolve || t.Kind == owner.Place
		c.require(!working || !ready.Vacate, "a session keeps its place while it has work")
	}
	n.placed = n.placed && !ready.Vacate
	if m.State() == owner.Owning && len(n.tasks) == 0 && n.session == c.sessions[0] && len(fsm.DetachedWork(m.Latest)) == 0 {
		wait := m.Latest.Run().Work.RetryAt.Time().Sub(session.Now.Time())
		c.require(!n.placed || !n.alarmSet || min(wait, n.alarm-c.elapsed) <= 5*time.Second, "a run that only waits for a time gives up its place")
	}
	if m.State() == owner.Owning {
		c.require(len(n.tasks) > 0 || n.alarmSet, "an owner always waits for something")
		c.require(appending || n.durable == n.steps, "all that is ready shares the next commit, which does not wait")
	}
}

func (n *node) checkEnding(end *owner.Ending) {
	c, s := n.cluster, n.machine.Committed
	if end.Stopped != nil {
		outlasted := c.elapsed-n.failing >= 15*time.Minute
		c.require(n.mayStop || outlasted, "an owner keeps its lease and its results while the store is only unavailable")
		return
	}
	c.require(len(n.events) == 0 && n.durable == n.steps, "the lease is kept until all is stored and published")
	_, unfinished := owner.NextInput(s)
	excused := n.process.passive || n.process.closing || end.Stranded != nil || end.Queued || n.mayStop && n.noPlace
	working := fsm.DetachedWork(s)
	c.require(unfinished || len(working) > 0 || s.Session().WakeAt != 0 || !end.Queued, "only a session with work waits for a place")
	c.require(!unfinished || s.Held() || excused, "the lease is kept while there is work")
	for _, id := range working {
		c.require(n.process.passive || n.process.closing || n.claims[id] != nil || end.Queued || n.mayStop && n.noPlace, "the lease is kept while a detached call has work")
	}
}

// follow lets the follower catch up and hear from the owner, now and then or at the end.
func (c *cluster) follow(end bool) {
	f, root := &c.follower, c.sessions[0]
	if !end && c.chance(80) || c.err != nil {
		return
	}
	var events []effect.Event
	decoder := root.journal.Decoder()
	for commit, err := range root.journal.Commits(c.ctx, f.Seq) {
		var body journal.Body
		if err == nil {
			body, err = decoder.Body(c.ctx, commit)
		}
		more, ok := f.Commit(commit.Seq, body)
		c.check(err)
		c.require(ok, "a follower can step every commit")
		events = append(events, more...)
	}
	c.require(f.Committed.String() == root.state.String() && (!end || f.Committed.Equal(root.state)), "a follower sees what was committed")
	if n := root.holder; n != nil && n.machine.State() == owner.Owning && n.machine.Seq == f.Seq {
		if notice := n.machine.Notice(&f.sent); c.chance(80) {
			events = append(events, f.Hear(notice)...)
		}
	}
	for _, event := range events {
		if delta, ok := event.(effect.TextDelta); ok {
			c.require(delta.Offset-len(delta.Text) >= f.offsets[delta.Ticket], "a follower publishes no text twice")
			f.offsets[delta.Ticket] = delta.Offset
		}
	}
}

// checkAtRest checks a session that nothing more will happen to.
func (c *cluster) checkAtRest(s *stored) {
	for _, id := range s.mail {
		_, read, err := s.journal.Receipt(c.ctx, id)
		c.check(err)
		c.require(read, "all mail gets its receipt")
	}
	if parent := s.state.Session().Parent; parent.Session != "" && s.state.Phase().Active() {
		waited := slices.ContainsFunc(slices.Collect(c.session(parent.Session).state.UnfinishedCalls()), func(call snapshot.Call) bool {
			return call.Child.Session == s.journal.Ref.Name && call.Stage == snapshot.StageHeld
		})
		c.require(waited, "a sub-agent ends when its call does")
	}
	for x := range s.state.Detached() {
		c.require(x.Call.Stage == snapshot.StageHeld || x.Call.Stage == snapshot.StageDone && (x.Delivery != "" || s.state.Phase().Active()),
			"a detached call ends unless it waits, and its outcome is delivered unless a run does")
	}
	state, err := s.journal.Open(c.ctx)
	if c.check(err); !state.Snapshot.Equal(s.state) {
		c.check(fmt.Errorf("store: the reopened session (%s) is not the one that was committed (%s)", state.Snapshot, s.state))
	}
	c.check(c.replay(s))
}

// replay steps the stored signals, which must give the stored digests and state.
func (c *cluster) replay(session *stored) error {
	var s snapshot.Snapshot
	digest, decoder := "", session.journal.Decoder()
	for commit, err := range session.journal.Commits(c.ctx, 0) {
		if err != nil {
			return err
		}
		body, err := decoder.Body(c.ctx, commit)
		if err != nil {
			return err
		}
		for _, step := range body.Steps {
			var effects []effect.Effect
			s, effects = fsm.StepUnder(body.Rules, s, step.Signal)
			digest = journal.Digest(digest, effects)
		}
		if digest != body.Digest {
			return fmt.Errorf("replay: commit %d diverges, at %s", commit.Seq, s)
		}
	}
	if !s.Equal(session.state) {
		return fmt.Errorf("replay: it ends in %s, not in %s", s, session.state)
	}
	return nil
}
