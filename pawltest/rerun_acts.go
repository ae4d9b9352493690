package pawltest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/linediff"
	"github.com/pawl/pawl/snapshot"
)

// A track is one side of a rerun.
type track struct {
	state snapshot.Snapshot
	check effect.Check // the latest
	acts  []act        // not yet matched with the other side's
}

// An act is something that an agent does, in words that have no ids or times.
type act struct {
	lines  []string
	ticket snapshot.Ticket
}

func (t *track) observe(s snapshot.Snapshot, effects []effect.Effect) {
	t.state = s
	for _, e := range effects {
		var a act
		switch e := e.(type) {
		case effect.Check:
			t.check = e
		case effect.InvokeModel:
			a = act{requestLines(&e.Request), e.Ticket}
		case effect.Compact:
			a = act{[]string{fmt.Sprintf("summarise %d turns", e.Turns.Len())}, e.Ticket}
		case effect.RunTool:
			a = act{[]string{fmt.Sprintf("run %s: %s %s", e.Call.ID, e.Call.Name, e.Call.Input)}, e.Ticket}
		case effect.Held:
			a.lines = []string{fmt.Sprintf("hold %s for %s: %s %s", e.Call.ID, e.Call.Hold.Kind, e.Call.Name, e.Call.Input)}
		case effect.ToolFinished:
			a.lines = labelled(fmt.Sprintf("end %s as %s", e.Call.ID, e.Call.Result.Outcome), e.Call.Result.Text)
		case effect.CallChanged:
			if e.Call.Stage == snapshot.StageDone {
				a.lines = labelled(fmt.Sprintf("end %s, apart from its round, as %s", e.Call.ID, e.Call.Result.Outcome), e.Call.Result.Text)
			}
		case effect.Settled:
			a.lines = []string{strings.TrimSpace(fmt.Sprintf("settle: %s %s", e.Run.Reason, e.Run.Detail))}
		case effect.Faulted:
			a.lines = []string{"fault: " + string(e.Run.Error.Kind)}
		case effect.Reject:
			a.lines = []string{"reject: " + e.Message}
		}
		if a.lines != nil {
			t.acts = append(t.acts, a)
		}
	}
}

// question returns the check that the track waits for, if any.
func (t *track) question() *effect.Check {
	if work := t.state.Run().Work; work.Check != "" && work.Ticket == t.check.Ticket {
		return &t.check
	}
	return nil
}

// compare matches both sides' acts, and returns a diff of the first that are
// left. While the recording waits for a verdict, today's agent may be ahead.
func (r *rerun) compare(waiting bool) string {
	was, now := &r.recorded, &r.today
	// A check changes the order of one step's acts, and nothing by that.
	was.acts = slices.DeleteFunc(was.acts, func(a act) bool {
		i := slices.IndexFunc(now.acts, func(b act) bool { return slices.Equal(a.lines, b.lines) })
		if i >= 0 {
			r.tickets[a.ticket] = now.acts[i].ticket
			now.acts = slices.Delete(now.acts, i, i+1)
		}
		return i >= 0
	})
	if waiting && len(was.acts) == 0 {
		return ""
	}
	return strings.TrimRight(linediff.Lines(was.first(), now.first()), "\n")
}

func (t *track) first() []string {
	if len(t.acts) == 0 {
		return nil
	}
	return t.acts[0].lines
}

// requestLines writes out all that the model reads of a request.
func requestLines(req *snapshot.Request) []string {
	lines := append([]string{"ask " + req.Model.Name}, labelled("  system", req.System)...)
	for tool := range req.Tools.All() {
		lines = append(append(lines, labelled("  tool "+tool.Name, tool.Description)...), "    schema: "+tool.Schema)
	}
	for turn := range req.Turns.All() {
		for b := range turn.Blocks.All() {
			label := []string{string(turn.Role), string(b.Type), b.ID, b.Name, string(b.Outcome), b.MediaType, b.URL}
			if b.Data != "" || b.Files.Len() > 0 || b.Provider.Data != "" {
				label = append(label, codec.Hash("block", &snapshot.Block{Data: b.Data, Files: b.Files, Provider: b.Provider})[:12])
			}
			lines = append(lines, labelled("  "+strings.Join(strings.Fields(strings.Join(label, " ")), " "), b.Text)...)
		}
	}
	return lines
}

// labelled returns the lines of a text, the first after a label and the others indented.
func labelled(label, text string) []string {
	return strings.Split(label+": "+strings.ReplaceAll(text, "\n", "\n    "), "\n")
}
