package report

import (
	"fmt"
	"strings"

	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// Call is a tool's call, or a step of one.
type Call view.Call

// PendingOf describes a held call.
func PendingOf(session string, c snapshot.Call) Call {
	p := view.CallOf(c)
	p.Session = session
	return Call(p)
}

// Summary is the call in one line.
func (c Call) Summary() string {
	switch isStep := strings.Contains(c.ID, ":"); {
	case c.Kind == snapshot.HoldQuestion:
		return c.Prompt
	case c.Proposed != nil:
		return c.Name + " " + c.RawInput + ", edited from " + c.Proposed.RawInput
	case isStep && c.Prompt != "":
		return c.Name + " " + c.RawInput + ": " + c.Prompt
	default:
		return c.Name + " " + c.RawInput
	}
}

// Stands says in a few words how far the call has come.
func (c Call) Stands() string {
	switch {
	case c.Stage == snapshot.StageDone:
		return string(c.Outcome)
	case c.Stage != snapshot.StageHeld:
		return string(c.Stage)
	case c.Kind == "":
		return "waits for a step"
	case c.Kind == snapshot.HoldChild:
		return "waits for its sub-agent"
	case c.Kind == snapshot.HoldSleep:
		return "sleeps until " + When(c.Expires)
	case c.Kind == snapshot.HoldOutside:
		return "waits for the outside until " + When(c.Expires)
	default:
		return "waits for a person"
	}
}

// Rows returns a row for the call, under a name, and one for each of its steps.
func (c Call) Rows(name string) [][]string {
	rows := [][]string{{name, fmt.Sprintf("%s (%s) %s", c.ID, c.Stands(), c.Summary())}}
	for _, step := range c.Steps {
		rows = append(rows, []string{"step", fmt.Sprintf("%s (%s)", step.ID, Call(step).Stands())})
	}
	return rows
}

// Round is the calls of the round in progress.
type Round []view.Call

// RoundOf describes a session's round.
func RoundOf(s snapshot.Snapshot) Round { return view.RoundOf(s) }

// Rows returns the rows of the calls that have steps. The transcript shows the others.
func (r Round) Rows() (rows [][]string) {
	for _, call := range r {
		if len(call.Steps) > 0 {
			rows = append(rows, Call(call).Rows("call")...)
		}
	}
	return rows
}

// Later is a session's detached calls and scheduled inputs.
type Later view.Later

// LaterOf describes those.
func LaterOf(s snapshot.Snapshot) Later { return Later(view.LaterOf(s)) }

// Rows returns them as a table of names and values.
func (l Later) Rows() (rows [][]string) {
	for _, call := range l.Detached {
		rows = append(rows, Call(call).Rows("detached")...)
	}
	for _, input := range l.Scheduled {
		rows = append(rows, []string{"scheduled", input.Run + " starts at " + When(input.NotBefore)})
	}
	return rows
}

// Summary counts them, and is empty if there are none.
func (l Later) Summary() string {
	var parts []string
	if n := len(l.Detached); n > 0 {
		parts = append(parts, Count(n, "detached call"))
	}
	if n := len(l.Scheduled); n > 0 {
		parts = append(parts, Count(n, "scheduled input"))
	}
	return strings.Join(parts, ", ")
}
