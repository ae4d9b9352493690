package pawltest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// A cluster is one simulated session with its sub-agents, two processes that can
// own them, a follower, and the store between them. Each move is one thing that
// befalls it, chosen by a seed of its own, so that moves can be left out while a
// failure is shrunk.
type cluster struct {
	*world
	sim     Simulation
	ctx     context.Context
	backend store.Backend

	elapsed   time.Duration // true time
	processes [2]*process
	sessions  []*stored // the first is the one that people use
	follower  follower
	healed    bool // nothing fails any more, and no new work comes

	trace  []entry
	inputs int // that the owner machines were given
	err    error
}

// stored is what the store has of one session.
type stored struct {
	journal journal.Journal
	state   snapshot.Snapshot // as of the last commit that reached it
	holder  *node             // of the lease, dead or alive

	mail    []string                 // the ids of all that was posted
	started map[snapshot.Ticket]bool // by any process
	coded   map[string]int           // how many more times the code of each step has run than a person or its idempotence allowed
	keys    map[string]string        // the run that each idempotency key made
}

// An entry is a step, or a note of what befell the cluster.
type entry struct {
	sig     signal.Signal
	after   snapshot.Snapshot
	effects []effect.Effect
	note    string
}

const epoch snapshot.Time = 1_700_000_000e6

// play plays one session, and returns the cluster as it was left.
func (sim Simulation) play(ctx context.Context, seed uint64, moves []uint64) (c *cluster) {
	c = &cluster{world: newWorld(seed, sim.Configs), sim: sim, ctx: ctx, backend: inmem.New()}
	if c.hook = sim.Hook; sim.Agent != nil {
		c.team, c.varied = newTeam(ctx, sim.Agent, c.check), false
	}
	c.processes = [...]*process{{name: "A"}, {name: "B"}}
	c.follower.offsets = map[snapshot.Ticket]int{}
	c.session(sessionID)
	defer c.backend.Close()
	defer func() {
		if p := recover(); p != nil && c.err == nil {
			c.err = fmt.Errorf("panic: %v", p)
		}
	}()
	for _, move := range moves {
		if c.source.Seed(seed, move); c.err == nil {
			c.move()
		}
	}
	c.source.Seed(seed, 0)
	c.finish()
	return c
}

// require notes that an invariant of owning is broken, unless ok.
func (c *cluster) require(ok bool, rule string) {
	if !ok && c.err == nil {
		c.err = fmt.Errorf("owner: %s", rule)
	}
}

func (c *cluster) check(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *cluster) note(p *process, what string) {
	c.trace = append(c.trace, entry{note: p.name + " " + what})
}

func (c *cluster) session(id string) *stored {
	i := slices.IndexFunc(c.sessions, func(s *stored) bool { return s.journal.Ref.Name == id })
	if i < 0 {
		i, c.sessions = len(c.sessions), append(c.sessions, &stored{
			journal: journal.Journal{Backend: c.backend, Ref: store.Ref{Name: id}}, started: map[snapshot.Ticket]bool{}, keys: map[string]string{}, coded: map[string]int{},
		})
	}
	return c.sessions[i]
}

// wall returns the time by a process's own clock.
func (c *cluster) wall(p *process) snapshot.Time { return epoch.Add(c.elapsed + p.skew) }

func (c *cluster) move() {
	c.elapsed += time.Duration(1+c.IntN(50)) * time.Millisecond
	root, p := c.sessions[0], pick(c.dice, c.processes[:]...)
	if holder := root.holder; holder != nil && !holder.process.dead && c.chance(70) {
		p = holder.process
	}
	c.s, c.now = root.state, c.wall(p)
	pending := slices.Collect(root.state.Pending())
	switch n := c.IntN(100); {
	case n < 9 && c.runs > 0:
		c.send(p, root, c.command(), false)
	case n < 15 && (root.state.Phase().Active() || len(root.state.Tickets()) > 0):
		c.misfortune(p)
	case n < 16:
		p.skew = pick(c.dice, 0, -time.Hour, -time.Second, time.Second, time.Hour, 8*24*time.Hour)
		c.note(p, "has its clock set to "+p.skew.String()+" from the true time")
	case n < 17:
		// A client gives up on its input and sends it again, all before any commit is done.
		first, again := c.submit(), c.submit()
		first.Key, again.Key = first.Run, first.Run
		for _, sig := range []signal.Signal{first, signal.Abort{At: c.now, Run: first.Run}, again} {
			c.send(p, root, sig, false)
		}
	case c.awaitsOutside() && c.chance(15):
		c.send(p, root, c.complete(), false)
	case len(pending) > 0 && c.chance(25):
		c.send(p, root, c.decide(pick(c.dice, pending...)), false)
	case c.progress():
	case len(pending) > 0 && c.chance(85):
		c.send(p, root, c.decide(pick(c.dice, pending...)), false)
	case c.awaitsOutside() && c.chance(50):
		c.send(p, root, c.complete(), false)
	case root.state.Session().WakeAt != 0 && (root.state.Phase().Active() || c.chance(40)):
		c.elapsed += min(max(root.state.Session().WakeAt.Time().Sub(c.now.Time()), 0), 30*24*time.Hour)
		c.send(p, root, nil, false)
	case c.runs > 0 && c.chance(12):
		c.send(p, root, c.rebase(), false)
	default:
		c.send(p, root, c.submit(), false)
	}
	c.hurry()
	c.follow(false)
}

func (c *cluster) misfortune(p *process) {
	switch n := c.IntN(100); {
	case n < 35:
		c.note(p, "crashes")
		c.restart(p)
	case n < 55:
		c.note(p, "takes the lease from whoever has it")
		c.send(p, c.sessions[0], nil, true)
	case n < 70:
		c.note(p, "is told to stop")
		c.node(p, c.sessions[0]).stop()
	case p.closing:
		c.note(p, "has no more time to close")
		for _, n := range p.nodes {
			n.mayStop = true
			n.input(func(m *owner.Machine) { m.ShutDown(errStop) })
		}
	default:
		c.note(p, "begins to close")
		p.closing = true
		for _, n := range p.nodes {
			n.input((*owner.Machine).Close)
		}
	}
}

// restart puts a new process in the place of one that has died or closed.
func (c *cluster) restart(p *process) {
	p.dead = true
	c.processes[slices.Index(c.processes[:], p)] = &process{name: p.name, skew: p.skew, passive: !c.healed && c.chance(10)}
}

// nodes returns the nodes of the live processes.
func (c *cluster) nodes() []*node { return slices.Concat(c.processes[0].nodes, c.processes[1].nodes) }

// progress lets one thing happen that is due or under way, and reports whether
// there was any.
func (c *cluster) progress() bool {
	var due, later []func()
	for _, p := range c.processes {
		if p.closing && !slices.ContainsFunc(p.nodes, func(n *node) bool { return n.machine.State() != owner.Free }) {
			due = append(due, func() { c.restart(p) })
		}
	}
	for _, n := range c.nodes() {
		for _, t := range n.tasks {
			if !t.blocked() {
				due = append(due, t.perform)
			}
		}
		if n.machine.State() != owner.Owning {
			continue
		}
		if n.save && c.chance(20) {
			due = append(due, func() { n.save = false; n.input((*owner.Machine).Save) })
		}
		if n.notified < len(n.session.mail) || len(n.letters) > 0 && len(n.tasks) > 0 && c.chance(20) {
			due = append(due, func() { n.notified = len(n.session.mail); n.input((*owner.Machine).Notify) })
		}
		if n.alarmSet && n.alarm <= c.elapsed {
			due = append(due, n.ring)
		} else if n.alarmSet {
			later = append(later, n.ring)
		}
	}
	p := pick(c.dice, c.processes[:]...)
	for _, s := range c.sessions {
		if c.unattended(s, p) {
			due = append(due, func() { c.sweep(p, s) })
		}
	}
	if len(due) == 0 || !c.healed && c.chance(1) {
		due = append(due, later...)
	}
	if len(due) > 0 {
		pick(c.dice, due...)()
	}
	return len(due) > 0
}

// unattended reports whether Serve would find a session that has no live owner.
func (c *cluster) unattended(s *stored, p *process) bool {
	if s.holder != nil && !s.holder.process.dead {
		return false
	}
	session := s.state.Session()
	due := len(s.state.Tickets()) > 0 || session.WakeAt != 0 && session.WakeAt <= max(c.wall(p), session.Now)
	if due && session.Parent.Session == "" || len(s.state.ChildrenToAbort()) > 0 {
		return true
	}
	mail, err := c.backend.Inbox(c.ctx, s.journal.Ref)
	c.check(err)
	return len(mail) > 0
}

func (c *cluster) sweep(p *process, s *stored) {
	if p.passive && c.chance(50) {
		c.restart(p)
	}
	c.send(p, s, nil, false)
}

// hurry performs the tasks for the store that are not slow, as most are not.
func (c *cluster) hurry() {
	for again := true; again && c.err == nil; {
		again = false
		for _, n := range c.nodes() {
			if i := slices.IndexFunc(n.tasks, func(t *activity) bool { return t.quick }); i >= 0 && !n.process.dead {
				n.tasks[i].perform()
				again = true
			}
		}
	}
}

// finish lets everything come to rest with nothing going wrong, and checks that
// nothing is left undone and that the store has what it should.
func (c *cluster) finish() {
	c.healed = true
	for _, p := range c.processes {
		if p.passive {
			c.restart(p)
		}
	}
	for moves := 0; c.err == nil && c.progress(); moves++ {
		c.require(moves < 5000, "once nothing fails, every run comes to rest")
		c.hurry()
	}
	if c.err != nil {
		return
	}
	for _, n := range c.nodes() {
		c.require(n.machine.State() == owner.Free, "a session that only waits has no lease")
		c.require(len(n.requests) == 0, "every command is acknowledged")
	}
	c.follow(true)
	for _, s := range c.sessions {
		c.checkAtRest(s)
	}
}
