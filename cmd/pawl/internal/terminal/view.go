// Package terminal shows a run as it happens: the answer on one stream, and
// progress on another.
package terminal

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// A Pace says when the answer's text is written.
type Pace int

// The paces.
const (
	Piped Pace = iota // as it arrives, but so that a retry repeats as little as can be; see pipe
	Live              // as it arrives
	Never
)

// A View turns a session's events into output. It is safe for concurrent use.
type View struct {
	mu sync.Mutex
	screen
	pace    Pace
	run     string // whose text is the answer; empty for any
	depth   int    // of the newest turn seen
	stream  plain.Stream
	partial bool   // some of the reply under way has been written
	said    bool   // some of any reply has
	last    string // id of the last reply written
	ended   bool
	pipe    pipe

	verbose bool
	shells  map[string]bool // the running calls whose progress is a stream of output

	changed chan struct{}
}

// New returns a view of a session whose branch has depth turns so far.
func New(answer, progress *os.File, pace Pace, depth int) *View {
	return &View{screen: newScreen(answer, progress), pace: pace, depth: depth, shells: map[string]bool{}, changed: make(chan struct{}, 1)}
}

// Verbose has the view show reasoning and the shell's output as they come.
func (v *View) Verbose() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.verbose = true
}

// Follow makes the answer that of the run which start returns. Events wait
// until it has returned.
func (v *View) Follow(start func() (run string)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.run = start()
}

// Handle shows an event.
func (v *View) Handle(event effect.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.ended {
		return
	}
	switch e := event.(type) {
	case effect.Changed:
		v.advance(e.Snapshot)
	case effect.TextDelta:
		if v.pace == Live && v.follows(e.Run) {
			v.write(v.stream.Next(e.Text))
		} else if v.pace == Piped && v.follows(e.Run) {
			v.pour(v.stream.Next(e.Text))
		}
	case effect.ReasoningDelta:
		if v.verbose && v.follows(e.Run) {
			v.trickle("thinking", e.Text)
		}
	case effect.ReplyDiscarded:
		if v.pace == Piped {
			v.stream.End()
			v.pipe.retry()
		} else {
			v.endReply()
		}
		// A log needs only what explains a wait; an error that lasts gets its own line.
		if v.watched || e.Failure.Kind == snapshot.FailureTransient && e.Failure.Status >= http.StatusBadRequest {
			v.note(yellow, v.clip("! reply discarded: "+e.Failure.Error()))
		}
	case effect.ToolStarted:
		v.started(e.Call)
	case effect.ToolProgress:
		if v.verbose && v.shells[e.Call] {
			v.trickle(plain.Line(e.Call), e.Text)
		} else if text := strings.TrimSpace(e.Text); text != "" {
			v.pass(e.Call + ": " + text[strings.LastIndexAny(text, "\r\n")+1:])
		}
	case effect.ToolFinished:
		if e.Call.Detached { // its result is only a receipt
			v.note(faint, v.clip(fmt.Sprintf("↪ %s %s detached", e.Call.ID, e.Call.Name)))
		} else {
			v.finished(e.Call)
		}
	case effect.CallChanged:
		switch e.Call.Stage {
		case snapshot.StageRunning:
			v.started(e.Call)
		case snapshot.StageDone:
			v.finished(e.Call)
		default:
		}
	case effect.Held:
		v.note(yellow, v.clip(fmt.Sprintf("? %s %s held (%s)", e.Call.ID, e.Call.Name, e.Call.Hold.Kind)))
	case effect.Compacted:
		if c := e.Checkpoint; c.Reason == snapshot.TriggerRefused {
			v.note(faint, "the provider refused part of the context, which is now left out")
		} else {
			v.note(faint, fmt.Sprintf("context compacted from about %d to %d tokens", c.TokensBefore, c.TokensAfter))
		}
	case effect.InputEnded:
		if e.Run == v.run && e.Into != "" {
			v.run = e.Into
		}
	}
}

// follows reports whether a run's text is part of the answer. What the model says of a
// detached call's outcome always is.
func (v *View) follows(run string) bool {
	return v.run == "" || v.run == run || strings.HasPrefix(run, fsm.OutcomePrefix)
}

// advance writes the replies that a snapshot has gained, and says what it waits for.
func (v *View) advance(snap snapshot.Snapshot) {
	var replies []snapshot.Turn
	for turn := range snap.Context().Backward() {
		if turn.Depth <= v.depth {
			break
		}
		if turn.Role == snapshot.RoleAssistant && v.follows(turn.Run) {
			replies = append(replies, turn)
		}
	}
	v.depth = snap.Session().Depth
	for _, turn := range slices.Backward(replies) {
		v.reply(turn)
	}
	select {
	case v.changed <- struct{}{}:
	default:
	}

	switch phase := snap.Phase(); {
	case phase.Active() && !v.follows(snap.Run().ID):
		v.pass("waiting for an earlier run…")
	case snap.Run().Work.RetryAt != 0:
		v.pass("waiting to try again…")
	case phase == snapshot.Invoking:
		v.pass("waiting for the model…")
	case phase == snapshot.Streaming:
		v.pass("the model is writing…")
	case phase == snapshot.Compacting:
		v.pass("summarising old turns…")
	default:
		v.erase()
	}
}

func (v *View) reply(turn snapshot.Turn) {
	switch {
	case v.pace == Piped:
		v.stream.End()
		v.pipe.text = []byte(plain.Text(turn.Text()))
		v.drain(true)
	case v.pace == Live && !v.partial:
		v.stream.End()
		v.write(plain.Text(turn.Text()))
	}
	v.endReply()
	v.last = turn.ID
}

// write adds to a reply. Where no progress shows between replies, a blank line
// parts them.
func (v *View) write(text string) {
	if text == "" {
		return
	}
	if !v.partial && v.said && !IsTerminal(v.answer) {
		v.say("\n")
	}
	v.say(text)
	v.partial, v.said = true, true
}

func (v *View) endReply() {
	v.endTrickle()
	v.say(v.stream.End())
	v.endLine()
	v.partial = false
	v.pipe.retry()
	v.pipe = pipe{}
}

func (v *View) started(c snapshot.Call) {
	v.shells[c.ID] = c.Name == "shell"
	v.note(faint, v.clip(fmt.Sprintf("→ %s %s %s", c.ID, c.Name, c.Input)))
}

func (v *View) finished(c snapshot.Call) {
	delete(v.shells, c.ID)
	outcome := cmp.Or(c.Result.Outcome, snapshot.OutcomeSuccess)
	text := fmt.Sprintf("%s %s %s", c.ID, c.Name, outcome)
	if c.Started != 0 && c.Ended != 0 {
		text += fmt.Sprintf(" (%v)", c.Ended.Time().Sub(c.Started.Time()).Round(time.Millisecond))
	}
	if outcome == snapshot.OutcomeSuccess {
		v.note(green, v.clip("✓ "+text))
	} else {
		v.note(red, v.clip("✗ "+text+": "+c.Result.Text))
	}
}

// Note writes a line of progress.
func (v *View) Note(text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.note(faint, text)
}

// Warn writes a line that says what went wrong.
func (v *View) Warn(text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.note(red, text)
}

// EndReply ends the reply under way, which may have been cut short, so that the next starts afresh.
func (v *View) EndReply() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.endReply()
	v.erase()
}

// End writes the run's last reply unless that has been done, and shows nothing
// from then on. It returns any error in writing the answer.
func (v *View) End(last snapshot.Turn) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if last.ID != "" && v.last == "" && !v.partial {
		v.reply(last)
	}
	v.endReply()
	v.erase()
	v.ended = true
	return v.err
}

// Sum writes the line that closes a run: its session, state and usage.
func (v *View) Sum(s report.State) {
	v.Note(fmt.Sprintf("session %s: %s, %s, %s", s.Session, s.Status(), report.Count(s.Steps, "step"), view.UsageText(s.Usage)))
}
