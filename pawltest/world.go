package pawltest

import (
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A world is everything around one session: its model, tools, people and
// clock. Each move is one signal, chosen by a seed of its own, so that moves
// can be left out while a failure is shrunk.
type world struct {
	dice
	seed      uint64
	configs   []snapshot.Config
	hook      func(effect.Check) signal.Checked // nil for verdicts at random
	team      *team                             // if set, it has the configs and gives the verdicts
	varied    bool                              // the configs are made up, so hooks and transfers are too
	arbitrary bool

	s    snapshot.Snapshot
	now  snapshot.Time
	wake snapshot.Time
	jobs []*job
	past []signal.Signal // recent signals, to send again
	runs int

	turns map[string]snapshot.Turn
	marks []mark
}

// A job is an effect that is being performed.
type job struct {
	effect    effect.Effect
	started   bool
	deltas    []snapshot.Delta // still to stream
	calls     int              // among all the deltas
	review    signal.Review    // of a reply that was withheld
	workflow  *workflow        // of a tool with steps
	cancelled bool             // but it may answer all the same
}

// A mark is a place that the session can return to.
type mark struct {
	head       string
	checkpoint snapshot.Checkpoint
}

const sessionID = "simulated"

func newWorld(seed uint64, configs []snapshot.Config) *world {
	w := &world{dice: newDice(seed), seed: seed, configs: configs, now: epoch, turns: map[string]snapshot.Turn{}}
	if len(configs) == 0 {
		w.configs, w.varied = []snapshot.Config{w.config(), w.config()}, true
	}
	return w
}

// begin seeds the dice for a move, and lets a little time pass.
func (w *world) begin(move uint64) {
	w.source.Seed(w.seed, move)
	w.now = w.now.Add(time.Duration(1+w.IntN(50)) * time.Millisecond)
}

// next makes a move.
func (w *world) next(move uint64) signal.Signal {
	w.begin(move)
	sig := w.plausible()
	w.past = append(w.past[max(len(w.past)-15, 0):], sig)
	if w.arbitrary && w.chance(35) {
		return w.garble(sig)
	}
	return sig
}

func (w *world) plausible() signal.Signal {
	switch n := w.IntN(100); {
	case n < 9 && w.runs > 0:
		return w.command()
	case n < 12 && len(w.past) > 0:
		// Commands carry run ids, which must not be used twice.
		if sig := pick(w.dice, w.past...); !is[signal.Submit](sig) && !is[signal.Rebase](sig) {
			return sig
		}
	case n < 15 && (w.s.Phase().Active() || len(w.s.Tickets()) > 0):
		return w.crash()
	case n < 16:
		w.now = w.now.Add(pick(w.dice, -time.Minute, time.Second, time.Hour, 8*24*time.Hour))
		return signal.Tick{At: w.now}
	}

	pending, children := slices.Collect(w.s.Pending()), w.s.ChildrenToAbort()
	switch {
	case len(children) > 0 && w.chance(30):
		return signal.ChildEnded{At: w.now, Session: pick(w.dice, children...)}
	case w.wake != 0 && w.wake <= w.now && w.chance(70):
	case w.awaitsOutside() && (w.chance(15) || len(w.jobs) == 0 && w.chance(60)):
		return w.complete()
	case len(pending) > 0 && (w.chance(25) || len(w.jobs) == 0 && w.chance(85)):
		return w.decide(pick(w.dice, pending...))
	case len(w.jobs) > 0:
		return w.work(pick(w.dice, w.jobs...))
	case w.wake != 0 && (w.s.Phase().Active() || w.chance(40)):
		w.now = max(w.now, w.wake)
	case w.runs > 0 && w.chance(12):
		return w.rebase()
	default:
		return w.submit()
	}
	w.wake = 0
	return signal.Tick{At: w.now}
}

// crash loses the timer and most of the work in progress, or of one part of that.
func (w *world) crash() signal.Signal {
	sig := signal.Recover{At: w.now, Only: sometimes(w.dice, 30, append(fsm.DetachedWork(w.s), signal.OnlyRun)...)}
	w.jobs, w.wake = slices.DeleteFunc(w.jobs, func(j *job) bool {
		lost := sig.Only == "" || sig.Only == partOf(w.s, requestOf(j.effect))
		j.cancelled = j.cancelled || lost
		return lost && w.chance(80)
	}), 0
	return sig
}

// observe takes in what a step did.
func (w *world) observe(s snapshot.Snapshot, effects []effect.Effect) {
	w.s = s
	for _, j := range w.jobs {
		if e, ok := j.effect.(effect.RunTool); ok && j.workflow != nil && j.workflow.asked != "" {
			var step snapshot.CallStep
			if len(only[effect.Reject](effects)) == 0 {
				step, _ = s.Step(e.Call.ID + ":" + j.workflow.asked)
			}
			j.workflow.hear(&step)
		}
	}
	for _, e := range effects {
		switch e := e.(type) {
		case effect.InvokeModel, effect.RunTool, effect.Compact, effect.Check:
			w.jobs = append(w.jobs, &job{effect: e})
		case effect.Cancel:
			for _, j := range w.jobs {
				j.cancelled = j.cancelled || slices.Contains(e.Tickets.Slice(), requestOf(j.effect))
			}
		case effect.Wake:
			w.wake = e.At
		case effect.Persist:
			for turn := range e.Facts.Turns.All() {
				w.turns[turn.ID] = turn
			}
		case effect.Settled, effect.Faulted:
			w.marks = append(w.marks, mark{s.Session().Head, s.Checkpoint()})
		}
	}
	if w.arbitrary && len(w.jobs) == 0 && len(s.Tickets()) > 0 {
		// An answer was garbled, so nobody is working on the ticket.
		w.jobs = append(w.jobs, &job{effect: effect.Wake{}})
	}
}

// work takes a job one signal further.
func (w *world) work(j *job) (sig signal.Signal) {
	done := true
	switch e := j.effect.(type) {
	case effect.InvokeModel:
		sig, done = w.stream(j, &e)
	case effect.RunTool:
		switch {
		case !j.started && w.chance(90):
			sig, done = signal.ToolStarted{At: w.now, Ticket: e.Ticket}, false
		case e.Tool.Steps:
			sig = w.takeStep(j, &e, false)
			done = is[signal.ToolSettled](sig)
		case w.chance(10):
			sig, done = signal.ToolProgress{Ticket: e.Ticket, Text: w.text()}, false
		case w.chance(6):
			sig, done = signal.ChildProgress{At: w.now, Ticket: e.Ticket, Session: sessionID + "-" + e.Call.ID, Usage: w.usage(20)}, false
		default:
			sig = w.settle(&e)
		}
	case effect.Compact:
		sig = signal.Compacted{At: w.now, Ticket: e.Ticket, Summary: w.text(), Usage: w.usage(e.Turns.Tokens()), Notes: sometimes(w.dice, 20, "Likes tea.")}
		if w.chance(15) {
			sig = signal.Fault{At: w.now, Ticket: e.Ticket, Failure: w.failure()}
		}
	case effect.Check:
		checked := w.check(e)
		checked.At, checked.Ticket = w.now, e.Ticket
		sig = checked
	default:
		sig = signal.Recover{At: w.now}
	}
	if j.started = true; done || j.cancelled && w.chance(50) {
		w.jobs = slices.DeleteFunc(w.jobs, func(other *job) bool { return other == j })
	}
	return sig
}

func (w *world) stream(j *job, e *effect.InvokeModel) (sig signal.Signal, done bool) {
	if !j.started {
		var blocks []snapshot.Block
		blocks, j.calls = w.reply(&e.Request)
		if w.team != nil {
			blocks, j.review = w.team.withhold(w.s, blocks)
		}
		for i, block := range blocks {
			rest := snapshot.Block{Type: block.Type}
			if w.chance(30) {
				cut := w.IntN(len(block.Text) + 1)
				block.Text, rest.Text = block.Text[:cut], block.Text[cut:]
			}
			j.deltas = append(j.deltas, snapshot.Delta{Index: i, Block: block})
			if rest.Text != "" {
				j.deltas = append(j.deltas, snapshot.Delta{Index: i, Block: rest})
			}
		}
	}
	switch {
	case w.chance(5):
		return signal.Fault{At: w.now, Ticket: e.Ticket, Failure: w.failure(), Usage: sometimes(w.dice, 20, w.usage(e.Request.Turns.Tokens()))}, true
	case len(j.deltas) > 0:
		sig, j.deltas = signal.Emission{Ticket: e.Ticket, Delta: j.deltas[0]}, j.deltas[1:]
		return sig, false
	}
	end := snapshot.Completion{Finish: snapshot.FinishStop, Usage: w.usage(e.Request.Turns.Tokens())}
	if w.chance(25) {
		end.ProviderFinish = "its_own_word"
		end.Finish = pick(w.dice, snapshot.FinishStop, snapshot.FinishToolCalls, snapshot.FinishLength,
			snapshot.FinishContentFilter, snapshot.FinishPause, snapshot.FinishOther)
	} else if j.calls > 0 {
		end.Finish = snapshot.FinishToolCalls
	}
	return signal.StreamEnd{At: w.now, Ticket: e.Ticket, Completion: end, Review: w.review(j, &e.Request)}, true
}

func (w *world) settle(e *effect.RunTool) signal.Signal {
	sig := signal.ToolSettled{At: w.now, Ticket: e.Ticket, Result: snapshot.Result{Text: w.text()}}
	switch n := w.IntN(100); {
	case n < 8 || e.Call.Child.Session != "":
		sig.Child = w.child(&e.Call)
	case n < 18:
		sig.Result.Outcome, sig.Cut = snapshot.OutcomeError, w.chance(50)
	case n < 22:
		sig.Result.Outcome = snapshot.OutcomeUnknown
	case n < 28:
		sig.Question, sig.Resume = "Which one?", sometimes(w.dice, 50, "page 2")
	case n < 33:
		sig.Result.Files = snapshot.ListOf(w.file())
	}
	w.settleContext(e, &sig)
	return sig
}

// child plays a sub-agent, which takes the decisions that its call carries and
// may go on to hold more calls.
func (w *world) child(call *snapshot.Call) snapshot.Child {
	var held []snapshot.Call
	for nested := range call.Child.Held.All() {
		if nested.Hold.State == snapshot.HoldPending && nested.Hold.ExpiresAt > w.now {
			nested.ID = nested.ID[min(len(call.ID)+1, len(nested.ID)):]
			held = append(held, nested)
		}
	}
	if len(held) == 0 {
		for _, id := range []string{"c1", "c2"}[:sometimes(w.dice, 50, 1, 2)] {
			held = append(held, snapshot.Call{ID: id, Name: "pay", Input: "{}", Stage: snapshot.StageHeld, Hold: snapshot.Hold{
				Kind: pick(w.dice, snapshot.HoldApproval, snapshot.HoldApproval, snapshot.HoldQuestion, snapshot.HoldQuestion, snapshot.HoldSleep), State: snapshot.HoldPending, AskedAt: w.now, ExpiresAt: w.now.Add(time.Hour),
			}})
		}
	}
	return snapshot.Child{Session: sessionID + "-" + call.ID, Held: snapshot.ListOf(held...), Usage: snapshot.ListOf(w.usage(20))}
}

// someCalls returns the ids of some calls of the round.
func (w *world) someCalls() (ids snapshot.List[string]) {
	for call := range w.s.Calls() {
		if w.chance(30) {
			ids = ids.Append(call.ID)
		}
	}
	return ids
}
