package journal

import (
	"fmt"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A Body is the part of a commit that replay reads.
type Body struct {
	Rules  int    `json:"rules,omitzero"`
	Digest string `json:"digest,omitzero"` // of all steps so far; see Digest
	Steps  []Step `json:"steps,omitzero"`

	// Base, in a commit without steps, is the whole state, so that replay can
	// start here once the commits before are gone. It has one element or none.
	Base []snapshot.Snapshot `json:"base,omitzero"`
}

// A Step is a signal that changed something. Adjacent deltas are merged.
type Step struct {
	Signal  signal.Signal `json:"signal,omitzero"`
	Effects []string      `json:"effects,omitzero"` // see Outline
}

// Persists reports whether a step with these effects goes into the journal.
// Emissions do too, although they have no facts.
func Persists(effects []effect.Effect) bool {
	if len(effects) == 0 {
		return false
	}
	_, ok := effects[0].(effect.Persist)
	return ok
}

// link is what one step adds to the digest.
type link struct {
	Previous  string          `json:"previous"`
	Effects   []effect.Effect `json:"effects"`
	Histories []mark          `json:"histories"`
}

// A mark stands for a history. The last id commits to every turn before it.
type mark struct {
	Turns  int    `json:"turns"`
	Tokens int64  `json:"tokens"`
	Last   string `json:"last"`
}

// Digest returns the digest after a step with these effects. It covers the
// facts and all that was asked for. It leaves out events, which follow from
// those, and so it does not depend on how a reply was cut into deltas, nor on
// how steps were grouped into commits.
func Digest(previous string, effects []effect.Effect) string {
	if !Persists(effects) {
		return previous
	}
	l := link{Previous: previous, Effects: make([]effect.Effect, 0, len(effects))}
	stand := func(h *snapshot.History) {
		l.Histories = append(l.Histories, mark{h.Len(), h.MinTokens(), h.Last().ID})
		*h = snapshot.History{}
	}
	for _, e := range effects {
		switch v := e.(type) {
		case effect.Event:
			continue
		case effect.InvokeModel:
			stand(&v.Request.Turns)
			e = v
		case effect.Compact:
			stand(&v.Turns)
			e = v
		case effect.Check:
			v.Snapshot = snapshot.Snapshot{}
			e = v
		}
		l.Effects = append(l.Effects, e)
	}
	return codec.Hash("step", &l)
}

// Outline describes in a few words each effect that asks for work, so that a
// divergence can be explained and not only detected.
func Outline(effects []effect.Effect) []string {
	var lines []string
	for _, e := range effects {
		var detail string
		switch e := e.(type) {
		case effect.InvokeModel:
			detail = fmt.Sprintf("ticket=%d turns=%d", e.Ticket, e.Request.Turns.Len())
		case effect.RunTool:
			detail = fmt.Sprintf("ticket=%d call=%s", e.Ticket, e.Call.ID)
		case effect.Compact:
			detail = fmt.Sprintf("ticket=%d turns=%d", e.Ticket, e.Turns.Len())
		case effect.Check:
			detail = fmt.Sprintf("ticket=%d subject=%s", e.Ticket, e.Subject)
		case effect.Cancel:
			detail = fmt.Sprintf("tickets=%v", e.Tickets.Slice())
		case effect.Wake:
			detail = fmt.Sprintf("at=%d", e.At)
		default:
			continue
		}
		lines = append(lines, effect.Name(e)+" "+detail)
	}
	return lines
}
