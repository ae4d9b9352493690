package owner_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/follow"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/internal/scenariofile"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// TestScenarios plays the files in testdata; its README describes them.
func TestScenarios(t *testing.T) {
	scenariofile.Run(t, func(t *testing.T, printer scenariofile.Printer) func(string) {
		sc := &scenario{t: t, print: printer, journal: journal.Journal{Backend: inmem.New(), Ref: store.Ref{Name: "s"}}, names: map[*owner.Request]string{}}
		sc.machine.Durable = true
		return sc.run
	})
}

var config = snapshot.Config{
	Model: snapshot.Model{Name: "main"}, Retry: snapshot.Retry{Max: 1, Delay: time.Second}, Approval: snapshot.Approval{Expiry: time.Hour},
	Tools: snapshot.ListOf(
		snapshot.Tool{Name: "search"}, snapshot.Tool{Name: "agent", Idempotent: true},
		snapshot.Tool{Name: "shell", Exclusive: true}, snapshot.Tool{Name: "pay", Class: snapshot.ClassAct},
		snapshot.Tool{Name: "export"}, snapshot.Tool{Name: "refund", Class: snapshot.ClassAct}, snapshot.Tool{Name: "order", Steps: true, Idempotent: true},
	),
	Detach: snapshot.ListOf("export", "refund"),
}

var failures = map[string]error{
	"unavailable": store.ErrUnavailable, "fenced": store.ErrFenced, "full": errors.New("the disk is full"), "foreign": errors.New("it is another agent's"),
}

// A scenario is a machine whose tasks are performed when a file says so.
type scenario struct {
	t       *testing.T
	print   scenariofile.Printer
	journal journal.Journal
	lease   store.Lease
	machine owner.Machine

	elapsed, skew time.Duration
	tasks         []*owner.Task
	names         map[*owner.Request]string
	stepped       []string // since the last append began
}

func (sc *scenario) must(err error) {
	if err != nil {
		sc.t.Fatal(err)
	}
}

func (sc *scenario) wall() snapshot.Time {
	return snapshot.Time(1_700_000_000e6).Add(sc.elapsed + sc.skew)
}

func (sc *scenario) run(line string) {
	m, words := &sc.machine, append(strings.Fields(line), "", "")
	m.Observe = func(_ snapshot.Snapshot, sig signal.Signal, _ snapshot.Snapshot, effects []effect.Effect) {
		if journal.Persists(effects) {
			sc.stepped = append(sc.stepped, signal.Name(sig))
		}
	}
	m.SetClock(sc.wall(), sc.elapsed)
	if !sc.setUp(words) && !sc.complete(words) {
		switch words[0] {
		case "alarm":
			m.Alarm()
		case "notify":
			m.Notify()
		case "save":
			m.Save()
		case "close":
			m.Close()
		case "shutdown":
			m.ShutDown(errors.New("the process is closing"))
		case "begin", "sleep", "end":
			sc.record(line, words)
		case "stop":
			m.Stop(errors.New("it was told to"))
		default:
			req := &owner.Request{Signal: sc.command(words)}
			if sc.names[req] = line; m.State() == owner.Free {
				sc.acquire()
			}
			m.Command(req)
		}
	}
	sc.show(m.Ready())
}

// record has a running tool begin or end a step.
func (sc *scenario) record(line string, words []string) {
	task := sc.find(owner.Tool, words[1])
	begin := signal.BeginStep{At: sc.wall(), Ticket: task.Ticket, Name: words[2], Position: words[2], Kind: snapshot.StepWork}
	req := &owner.Request{Signal: begin}
	switch words[0] {
	case "sleep":
		begin.Kind, begin.Wait = snapshot.StepSleep, time.Hour
		req.Signal = begin
	case "end":
		req.Signal = signal.EndStep{At: sc.wall(), Ticket: task.Ticket, Name: words[2]}
	}
	sc.names[req], req.Done = line, func() {
		if step, err := sc.machine.Recorded(task, req.Signal); err != nil {
			sc.print("the tool is told: %v", err)
		} else {
			sc.print("the tool is told: %s is %s", step.Call.ID, step.Call.Stage)
		}
	}
	sc.machine.Record(task, req)
}

// setUp changes the world around the machine, and reports whether words said to.
func (sc *scenario) setUp(words []string) bool {
	d, _ := time.ParseDuration(words[1])
	switch words[0] {
	case "wait":
		sc.elapsed += d
	case "set_clock":
		sc.skew = d
	case "in_memory":
		sc.machine.Durable = false
	case "handoff":
		sc.machine.Passive = true
	case "crash":
		sc.machine, sc.tasks, sc.stepped = owner.Machine{Durable: true}, nil, nil
	case "mail":
		_, err := sc.journal.Post(sc.t.Context(), sc.command(words[1:]))
		sc.must(err)
	default:
		return false
	}
	return true
}

func (sc *scenario) command(words []string) signal.Signal {
	switch words[0] {
	case "submit":
		return signal.Submit{At: sc.wall(), Run: words[1], Blocks: snapshot.ListOf(snapshot.Text("Go.")), Config: config}
	case "schedule":
		submit, _ := sc.command([]string{"submit", words[1]}).(signal.Submit)
		submit.NotBefore = sc.wall().Add(time.Hour)
		return submit
	case "cancel":
		return signal.Cancel{At: sc.wall(), Call: words[1], All: words[1] == "all"}
	case "abort":
		return signal.Abort{At: sc.wall(), Run: words[1]}
	case "approve":
		return signal.Decide{At: sc.wall(), Call: words[1], Choice: signal.Approve}
	case "child":
		return signal.ChildProgress{At: sc.wall(), Ticket: sc.find(owner.Tool, words[1]).Ticket, Session: words[2]}
	case "resume":
	default:
		sc.t.Fatalf("unknown command %q", words[0])
	}
	return nil
}

func (sc *scenario) acquire() {
	var err error
	sc.lease, err = sc.journal.Backend.Acquire(sc.t.Context(), store.AcquireRequest{Ref: sc.journal.Ref, Steal: true})
	sc.must(err)
	state, err := sc.journal.Open(sc.t.Context())
	sc.must(err)
	sc.machine.View, sc.machine.Writer = follow.View{Committed: state.Snapshot, Seq: state.Head.Seq}, journal.NewWriter(state, fsm.Rules)
	sc.machine.Acquire(sc.inbox())
}

func (sc *scenario) inbox() (letters []owner.Letter) {
	mail, err := sc.journal.Backend.Inbox(sc.t.Context(), sc.journal.Ref)
	sc.must(err)
	for _, m := range mail {
		sig, err := signal.Unmarshal(m.Body)
		sc.must(err)
		letters = append(letters, owner.Letter{ID: m.ID, Signal: sig})
	}
	return letters
}

// find returns the oldest task of a kind, or the one for a call.
func (sc *scenario) find(kind owner.Kind, call string) *owner.Task {
	i := slices.IndexFunc(sc.tasks, func(t *owner.Task) bool {
		run, _ := t.Effect.(effect.RunTool)
		return t.Kind == kind && run.Call.ID == call
	})
	if i < 0 {
		sc.t.Fatalf("no task of kind %d was started for %q", kind, call)
	}
	return sc.tasks[i]
}

func (sc *scenario) take(kind owner.Kind, call string) *owner.Task {
	task := sc.find(kind, call)
	sc.tasks = slices.DeleteFunc(sc.tasks, func(t *owner.Task) bool { return t == task })
	return task
}

// complete gives the machine the outcome of a task, and reports whether words said to.
func (sc *scenario) complete(words []string) bool {
	m, ctx, err := &sc.machine, sc.t.Context(), failures[words[1]]
	switch words[0] {
	case "resolved":
		m.Resolved(sc.take(owner.Resolve, ""), owner.Agent{Concurrency: 2, Checks: snapshot.Checks{Calls: words[1] == "hooks"}}, err)
	case "no_place":
		m.NoPlace(sc.take(owner.Resolve, ""))
	case "placed":
		m.Placed(sc.take(owner.Place, ""), err)
	case "not_placed":
		m.NoPlace(sc.take(owner.Place, ""))
	case "appended":
		task := sc.take(owner.Append, "")
		if err == nil {
			err = sc.journal.Backend.Append(ctx, task.Commit.Request(sc.lease))
		}
		m.Appended(task, err)
	case "read":
		m.MailRead(sc.take(owner.ReadMail, ""), sc.inbox(), nil)
	case "released":
		task := sc.take(owner.Release, "")
		m.Released(task, sc.journal.Backend.Release(ctx, store.ReleaseRequest{Lease: sc.lease, Force: task.Force}))
	case "child_aborted":
		m.ChildAborted(sc.take(owner.AbortChild, ""), err)
	case "delta":
		task := sc.find(owner.Work, "")
		events, _ := m.Delta(task, &signal.Emission{Ticket: task.Ticket, Delta: snapshot.Delta{Block: snapshot.Text("Hi.")}}, nil)
		sc.show(owner.Ready{Events: events})
	case "reply":
		task := sc.take(owner.Work, "")
		for i, name := range words[1 : len(words)-2] {
			block := snapshot.Block{Type: snapshot.BlockToolCall, Name: name}
			if name == "text" {
				block = snapshot.Text("Done.")
			}
			m.Delta(task, &signal.Emission{Ticket: task.Ticket, Delta: snapshot.Delta{Index: i, Block: block}}, nil)
		}
		m.Done(task, signal.StreamEnd{At: sc.wall(), Ticket: task.Ticket})
	case "model_failed":
		task := sc.take(owner.Work, "")
		delay, _ := time.ParseDuration(words[1])
		m.Done(task, signal.Fault{At: sc.wall(), Ticket: task.Ticket, Failure: snapshot.Failure{Kind: snapshot.FailureTransient, RetryAfter: max(delay, time.Second)}})
	case "result", "waits":
		task := sc.take(owner.Tool, words[1])
		m.Done(task, signal.ToolSettled{At: sc.wall(), Ticket: task.Ticket, Waiting: words[0] == "waits"})
	case "unfinished":
		m.Unfinished(sc.find(owner.Tool, words[1]), owner.ErrStopped)
	case "returned":
		m.Done(sc.take(owner.Tool, words[1]), nil)
	default:
		return false
	}
	return true
}

func (sc *scenario) describe(t *owner.Task) string {
	switch t.Kind {
	case owner.Work:
		return fmt.Sprintf("%s #%d", effect.Name(t.Effect), t.Ticket)
	case owner.Tool:
		call := t.Effect.(effect.RunTool).Call
		return "tool " + call.ID + " " + call.Name
	case owner.Resolve:
		return "resolve " + t.ID
	case owner.Place:
		return "search for a place for " + t.ID
	case owner.AbortChild:
		return "abort of child " + t.ID
	case owner.ReadMail:
		return "read of mail"
	case owner.Release:
		return fmt.Sprintf("release force=%t", t.Force)
	}
	if t.Delay > 0 {
		return fmt.Sprintf("append %d again in %v", t.Commit.Seq, t.Delay)
	}
	steps := sc.stepped
	sc.stepped = nil
	return fmt.Sprintf("append %d %v", t.Commit.Seq, steps)
}

func (sc *scenario) show(r owner.Ready) {
	var events []string
	for _, event := range r.Events {
		if _, changed := event.(effect.Changed); !changed {
			events = append(events, effect.Name(event))
		}
	}
	if len(events) > 0 {
		sc.print("publish %s", strings.Join(events, ", "))
	}
	for _, req := range r.Acks {
		if err := errors.Join(req.Err, req.Stranded); err != nil {
			sc.print("acknowledge %s: %v", sc.names[req], err)
		} else {
			sc.print("acknowledge %s", sc.names[req])
		}
		if req.Done != nil && req.Err == nil {
			req.Done()
		}
	}
	for _, t := range r.Cancel {
		sc.print("cancel %s", sc.describe(t))
	}
	for _, t := range r.Start {
		sc.tasks = append(sc.tasks, t)
		sc.print("start %s", sc.describe(t))
	}
	for range r.Late {
		sc.print("send a late result")
	}
	if r.SetAlarm {
		sc.print("alarm in %v", r.Alarm)
	}
	if r.Vacate {
		sc.print("give up the place")
	}
	if end := r.Ended; end != nil && errors.Join(end.Stopped, end.Stranded) != nil {
		sc.print("free: %v", errors.Join(end.Stopped, end.Stranded))
	} else if end != nil && end.Queued {
		sc.print("free, and queued")
	} else if end != nil {
		sc.print("free")
	}
}
