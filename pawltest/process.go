package pawltest

import (
	"errors"
	"slices"
	"time"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/follow"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A process has the real owner machine for each session that it touches, and
// stands in for the driver's shell around them.
type process struct {
	name    string
	skew    time.Duration // of its wall clock
	passive bool          // it hands all work off
	closing bool
	dead    bool
	nodes   []*node
}

// A node is one process's machine for one session.
type node struct {
	cluster *cluster
	process *process
	session *stored
	machine owner.Machine

	lease    store.Lease
	tasks    []*activity // that were started and have not returned
	alarmSet bool
	alarm    time.Duration // when it goes off
	save     bool
	notified int       // how much mail it has been told of
	parent   *activity // the running call whose sub-agent this is

	watch // what the checks remember
}

var errStop = errors.New("the process was told to stop")

func (c *cluster) node(p *process, s *stored) *node {
	i := slices.IndexFunc(p.nodes, func(n *node) bool { return n.session == s })
	if i < 0 {
		n := &node{cluster: c, process: p, session: s}
		n.machine = owner.Machine{Durable: true, Passive: p.passive, Observe: n.observe}
		i, p.nodes = len(p.nodes), append(p.nodes, n)
	}
	return p.nodes[i]
}

// send gives a command to a session as the driver does: to this process's machine,
// if that has or can get the lease, and otherwise by mail. Without a signal it only
// takes the session over. It returns nil if the machine did not get the command.
func (c *cluster) send(p *process, s *stored, sig signal.Signal, steal bool) *owner.Request {
	n := c.node(p, s)
	for n.machine.State() == owner.Releasing && c.err == nil && !p.dead {
		n.tasks[slices.IndexFunc(n.tasks, func(t *activity) bool { return t.Kind == owner.Release })].perform()
	}
	if p.dead || p.closing && n.machine.State() == owner.Free && (sig == nil || s == c.sessions[0]) {
		return nil
	}
	if rebase, ok := sig.(signal.Rebase); ok {
		rebase.Expect = signal.Expect{Set: true, Version: s.state.Session().Version} // it was made from that state
		sig = rebase
	}
	free := n.machine.State() == owner.Free
	if free && !n.acquire(steal || s.holder != nil && s.holder.process.dead && c.chance(70)) {
		if sig != nil {
			id, err := s.journal.Post(c.ctx, sig)
			c.check(err)
			s.mail = append(s.mail, id)
		}
		return nil
	}
	req := &owner.Request{Signal: n.withPrior(sig)}
	n.input(func(m *owner.Machine) {
		if free {
			n.watch, n.alarmSet, n.notified = watch{requests: n.requests, claims: map[string]error{}}, false, len(s.mail)
			mail := n.inbox()
			n.checkMail(mail, func() { m.Acquire(mail) })
		}
		m.Command(req)
		n.expect(req)
	})
	return req
}

// acquire takes the lease if it can, and opens the session unless the machine's
// own last commit is still the latest.
func (n *node) acquire(steal bool) bool {
	c, s, m := n.cluster, n.session, &n.machine
	lease, err := c.backend.Acquire(c.ctx, store.AcquireRequest{Ref: s.journal.Ref, Steal: steal})
	if errors.Is(err, store.ErrLeased) {
		return false
	}
	if n.lease, s.holder = lease, n; m.Writer == nil || !m.Writer.Follows(lease) {
		var state journal.State
		state, err = s.journal.Open(c.ctx)
		m.View, m.Writer = follow.View{Committed: state.Snapshot, Latest: state.Snapshot, Seq: state.Head.Seq}, journal.NewWriter(state, fsm.Rules)
	}
	c.check(err)
	c.require(m.Committed.Equal(s.state), "a session is taken over as it was last committed")
	if n.process.closing {
		m.Close()
	}
	return true
}

func (n *node) inbox() (letters []owner.Letter) {
	mail, err := n.cluster.backend.Inbox(n.cluster.ctx, n.session.journal.Ref)
	n.cluster.check(err)
	for _, m := range mail {
		sig, err := signal.Unmarshal(m.Body)
		n.cluster.check(err)
		letters = append(letters, owner.Letter{ID: m.ID, Signal: n.withPrior(sig)})
	}
	n.mailRead = len(n.session.mail)
	return letters
}

func (n *node) withPrior(sig signal.Signal) signal.Signal {
	submit, ok := owner.SubmitOf(sig)
	if !ok || submit.Key == "" {
		return sig
	}
	var err error
	submit.Prior, err = n.session.journal.Prior(n.cluster.ctx, submit.Key)
	n.cluster.check(err)
	return owner.WithSubmit(sig, submit)
}

// input tells the machine something, and takes note of what it has ready.
func (n *node) input(tell func(*owner.Machine)) {
	c, m := n.cluster, &n.machine
	if n.process.dead || c.err != nil {
		return
	}
	c.inputs++
	m.SetClock(c.wall(n.process), c.elapsed)
	tell(m)
	ready := m.Ready()
	for _, t := range ready.Start {
		n.start(t)
	}
	for _, t := range ready.Cancel {
		t.Cancel()
	}
	if n.save = n.save || ready.SetSave; ready.SetAlarm {
		n.alarmSet, n.alarm = true, c.elapsed+ready.Alarm
	}
	if ready.Ended != nil {
		n.alarmSet = false
	}
	n.checkReady(&ready)
	for _, result := range ready.Late {
		c.send(n.process, n.session, result, false)
	}
}

func (n *node) ring() {
	n.cluster.elapsed = max(n.cluster.elapsed, n.alarm)
	n.alarmSet, n.mailAtAlarm = false, len(n.session.mail)
	n.input((*owner.Machine).Alarm)
}

func (n *node) stop() {
	n.mayStop = true
	n.input(func(m *owner.Machine) { m.Stop(errStop) })
}

// A follower watches the first session from a third process.
type follower struct {
	follow.View
	sent    follow.Sent
	offsets map[snapshot.Ticket]int // how far each reply has been published
}
