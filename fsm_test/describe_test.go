package fsmtest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/snapshot"
)

// describe returns what a reader of a scenario needs to know of an effect.
func (sc *scenario) describe(e effect.Effect) string {
	switch e := e.(type) {
	case effect.InvokeModel:
		return fmt.Sprintf("#%d %s turns=%d", e.Ticket, e.Request.Model.Name, e.Request.Turns.Len()) + field("system", e.Request.System)
	case effect.RunTool:
		text := fmt.Sprintf("#%d %s %s%s", e.Ticket, e.Call.ID, e.Tool.Name, e.Call.Input) + field("for", e.Caller.Principal)
		if hold := e.Call.Hold; hold.Resume != "" {
			text += field("resume", hold.Resume) + field(string(hold.State), hold.Text)
		}
		for nested := range e.Call.Child.Held.All() {
			text += fmt.Sprintf(" %s=%s", nested.ID, nested.Hold.State)
		}
		return text
	case effect.Compact:
		return fmt.Sprintf("#%d %s turns=%d max_tokens=%d", e.Ticket, e.Model.Name, e.Turns.Len(), e.MaxTokens) + field("prompt", e.Prompt)
	case effect.Check:
		return fmt.Sprintf("#%d %s", e.Ticket, e.Subject)
	case effect.Cancel:
		return fmt.Sprint(e.Tickets.Slice()) + field("children", strings.Join(e.Children.Slice(), ","))
	case effect.Wake:
		return "in " + e.At.Time().Sub(sc.now.Time()).String()
	case effect.Reject:
		return fmt.Sprintf("%s: %s", string(e.Code), e.Message)
	case effect.TextDelta:
		return quote(e.Text)
	case effect.ReasoningDelta:
		return quote(e.Text)
	case effect.ArgumentDelta:
		return quote(e.Text)
	case effect.ReplyDiscarded:
		return fmt.Sprintf("#%d %s", e.Ticket, e.Failure.Message)
	case effect.ToolStarted:
		return e.Call.ID
	case effect.ToolProgress:
		return e.Call + " " + quote(e.Text)
	case effect.ToolFinished:
		return fmt.Sprintf("%s %s %s", e.Call.ID, e.Call.Result.Outcome, quote(e.Call.Result.Text)) + field("hold", string(e.Call.Hold.State))
	case effect.CallChanged:
		if r := e.Call.Result; e.Call.Stage == snapshot.StageDone {
			return fmt.Sprintf("%s %s %s", e.Call.ID, r.Outcome, quote(r.Text))
		}
		return fmt.Sprintf("%s %s", e.Call.ID, e.Call.Stage)
	case effect.Held:
		return fmt.Sprintf("%s %s%s %s", e.Call.ID, e.Call.Name, e.Call.Input, e.Call.Hold.Kind) + field("prompt", e.Call.Hold.Prompt)
	case effect.Compacted:
		c := e.Checkpoint
		return fmt.Sprintf("%s boundary=%d stubs=%d tokens=%d->%d", c.Reason, c.BoundaryDepth, c.Stubs.Len(), c.TokensBefore, c.TokensAfter)
	case effect.Settled:
		return e.Run.ID + field("reply", e.Reply.Text())
	case effect.Faulted:
		return e.Run.ID + " " + e.Run.Error.Error() + field("reply", e.Reply.Text())
	case effect.InputEnded:
		return fmt.Sprintf("%s %s %s", e.Run, e.State, e.Into)
	default:
		return ""
	}
}

func (sc *scenario) show(what string) {
	switch what {
	case "context":
		for turn := range sc.s.Context().All() {
			sc.printTurn(turn)
		}
	case "transcript":
		for turn := range sc.stored.facts().Turns.All() {
			sc.printTurn(turn)
		}
	case "agent":
		in := sc.s.Input()
		sc.print("%s from=%v model=%s mode=%s tokens=%d", sc.s.Run().Agent, in.From.Slice(), in.Config.Model.Name, in.Config.Approval.Mode, in.Config.Limits.Tokens)
	case "usage":
		u := sc.s.Run().Usage
		sc.print("input=%s output=%s cache_read=%s cost=%s %s", u.Input, u.Output, u.CacheRead, u.Cost, u.Currency)
	case "tools":
		var names []string
		for tool := range fsm.Tools(sc.s).All() {
			names = append(names, strings.TrimSuffix(tool.Name+":"+string(tool.Class), ":"))
		}
		sc.print("%s", strings.Join(names, " "))
	case "estimate":
		sc.print("%d tokens", fsm.Estimate(sc.s))
	case "holds":
		for _, call := range sc.stored.calls {
			if h := call.Hold; h.Kind != "" {
				sc.print("%s %s %s%s%s", call.ID, h.Kind, h.State, field("asked_by", h.AskedBy), field("decided_by", h.DecidedBy))
			}
		}
		sc.print("waits only for a person: %t", sc.s.Held())
	case "detached":
		for _, x := range sc.stored.detached {
			sc.print("%s %s%s%s%s", x.Call.ID, x.Call.Stage, field("delivery", string(x.Delivery)), field("error", string(x.Error.Kind)), field("proposed", x.Call.Proposed))
		}
	case "children":
		sc.print("to abort: %v", sc.s.ChildrenToAbort())
	case "runs":
		for _, run := range sc.stored.runs {
			sc.print("%s %s invalidated=%t", run.ID, run.Phase, run.Invalidated != 0)
		}
	default:
		sc.t.Fatalf("cannot show %q", what)
	}
}

func (sc *scenario) printTurn(turn snapshot.Turn) {
	var blocks []string
	for b := range turn.Blocks.All() {
		switch b.Type {
		case snapshot.BlockText:
			blocks = append(blocks, quote(b.Text))
		case snapshot.BlockToolCall:
			blocks = append(blocks, fmt.Sprintf("%s %s(%s)", b.ID, b.Name, b.Text)+field("provider_id", b.ProviderID))
		case snapshot.BlockToolResult:
			blocks = append(blocks, fmt.Sprintf("%s %s %s", b.ID, b.Outcome, quote(b.Text)))
		default:
			blocks = append(blocks, string(b.Type))
		}
	}
	role := string(turn.Role)
	if turn.Status != "" {
		role += " (" + string(turn.Status) + ")"
	}
	sc.print("%d %s: %s", turn.Depth, role, strings.Join(blocks, ", "))
}

func field(name, value string) string {
	if value == "" {
		return ""
	}
	return " " + name + "=" + quote(value)
}

func quote(text string) string {
	if len(text) > 240 {
		return fmt.Sprintf("%q… (%d bytes)", text[:20], len(text))
	}
	return strconv.Quote(text)
}
