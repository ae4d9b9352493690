package pawltest

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// command is what a person does unprompted, whether or not it applies.
func (w *world) command() signal.Signal {
	run := w.s.Run().ID
	if w.chance(40) {
		run = "r" + strconv.Itoa(w.runs-w.IntN(3))
	}
	calls := slices.Collect(w.s.UnfinishedCalls())
	for x := range w.s.Detached() {
		if calls = append(calls, x.Call); w.chance(10) {
			run = x.Outcome
		}
	}
	call := pick(w.dice, append(calls, snapshot.Call{ID: "c1"})...)
	switch n := w.IntN(100); {
	case n < 2 || n < 12 && len(calls) > 0:
		if w.chance(25) {
			return signal.Cancel{At: w.now, All: true, Principal: sometimes(w.dice, 30, "ada", "bob"), Copied: w.chance(30)}
		}
		return signal.Cancel{At: w.now, Call: call.ID, By: "ada", Reason: sometimes(w.dice, 50, "Wrong order.")}
	case n < 13 || n < 25 && len(w.handedOut()) > 0:
		return w.complete()
	case n < 52:
		return w.submit()
	case n < 68:
		return signal.Abort{At: w.now, Run: run, Kind: sometimes(w.dice, 30, snapshot.Timeout, snapshot.Shutdown), Withdraw: w.chance(25), Reason: sometimes(w.dice, 30, "Wrong order.")}
	case n < 76:
		return signal.Withdraw{At: w.now, Run: run}
	case n < 82:
		return signal.Configure{At: w.now, Session: sessionID, Mode: sometimes(w.dice, 60, modes...), ClearMode: w.chance(40)}
	case n < 85:
		return signal.AddChecks{At: w.now, Run: run, Checks: snapshot.Checks{Held: w.chance(50), Calls: w.chance(50), Stop: w.chance(30), Model: w.varied && w.chance(30)}}
	case n < 93:
		return w.decide(pick(w.dice, append(slices.Collect(w.s.Calls()), call)...))
	default:
		return w.rebase()
	}
}

func (w *world) submit() signal.Submit {
	w.runs++
	sig := signal.Submit{
		At: w.now, Session: sessionID, Run: "r" + strconv.Itoa(w.runs), Blocks: snapshot.ListOf(snapshot.Text(w.text())),
		Config: pick(w.dice, w.configs...), Principal: pick(w.dice, "ada", "ada", "ada", "bob"),
		Busy: sometimes(w.dice, 80, snapshot.BusyQueue, snapshot.BusyInject, snapshot.BusyInject, snapshot.BusyInject,
			snapshot.BusyInterrupt, snapshot.BusySupersede, snapshot.BusyReject),
		Notes: sometimes(w.dice, 20, "Lives in Oslo."), Key: sometimes(w.dice, 10, "k"+strconv.Itoa(w.runs/3)),
		Expect: w.expect(), NotesRead: w.chance(20),
	}
	if w.team == nil && w.chance(10) {
		sig.Config.Agent = "other"
	}
	sig.Follow = sig.Config.Agent != "" && w.varied && w.chance(60)
	switch n := w.IntN(100); {
	case n < 6:
		sig.Blocks, sig.Compact = snapshot.List[snapshot.Block]{}, true
	case n < 14:
		sig.Blocks = sig.Blocks.Append(w.file())
	case n < 24:
		sig.Metadata = snapshot.MetadataOf(map[string]string{"channel": "web"})
		sig.Attributes = snapshot.MetadataOf(map[string]string{"plan": "free"})
	case n < 32:
		sig.Runtime = w.chance(30)
		for range w.IntN(3) {
			turn := pick(w.dice, snapshot.Turn{Role: snapshot.RoleAssistant}, snapshot.Turn{Role: snapshot.RoleUser}, snapshot.Turn{Role: snapshot.RoleUser, Status: snapshot.TurnRuntime})
			turn.Blocks = snapshot.ListOf(snapshot.Text(w.text()))
			sig.Turns = sig.Turns.Append(turn)
		}
	case n < 60 && w.s.Phase() == snapshot.Faulted && w.s.Context().Last().Role == snapshot.RoleTool, n == 99:
		sig.Blocks, sig.Continue = snapshot.List[snapshot.Block]{}, true
	}
	if w.chance(8) {
		sig.NotBefore, sig.Busy = w.now.Add(pick(w.dice, -time.Second, 200*time.Millisecond, time.Hour)), sometimes(w.dice, 10, sig.Busy)
	}
	if w.team != nil {
		w.team.choose(w.dice, &sig)
	}
	if tools := sig.Config.Tools.Slice(); len(tools) > 0 && w.chance(8) {
		tool := pick(w.dice, tools...)
		sig.Invoke, sig.Follow, sig.Blocks = tool.Name, false, snapshot.ListOf(snapshot.Text(w.argumentsFor(&tool)))
	}
	if w.team != nil {
		w.team.screen(&sig)
	}
	return sig
}

// argumentsFor returns what a person gives a tool, which is mostly valid.
func (d dice) argumentsFor(tool *snapshot.Tool) string {
	if strings.Contains(tool.Schema, `"required"`) && d.chance(90) {
		return d.arguments(tool.Schema)
	}
	return pick(d, `{"path":"a"}`, `{"path":"c"}`, ` {"path": "c"}`, `{}`, `{}`, "[1]")
}

func (w *world) expect() signal.Expect {
	return sometimes(w.dice, 10, signal.Expect{Set: true, Version: w.s.Session().Version - w.Int64N(2)})
}

func (w *world) decide(call snapshot.Call) signal.Signal {
	sig := signal.Decide{At: w.now, Call: call.ID, Choice: signal.Approve, By: "manager", Mode: sometimes(w.dice, 25, modes...), Withheld: strings.Join(w.someCalls().Slice(), " ")}
	switch {
	case w.chance(35):
		sig.Choice, sig.Text = pick(w.dice, signal.Approve, signal.Deny, signal.Deny, signal.Answer, signal.Rerun), w.text()
	case call.Hold.Kind == snapshot.HoldQuestion || call.Hold.Kind == snapshot.HoldClient:
		sig.Choice, sig.Text = signal.Answer, w.text()
	case call.Hold.Kind == snapshot.HoldIndeterminate:
		sig.Choice = signal.Rerun
	case w.chance(20):
		sig.Input = w.argumentsFor(&snapshot.Tool{})
	}
	if call.Detached && w.chance(90) {
		sig.Mode = "" // which would be refused
	}
	return sig
}

// rebase branches, revises, returns to an earlier place or imports a history.
func (w *world) rebase() signal.Signal {
	sig := signal.Rebase{At: w.now, Session: sessionID, Expect: w.expect()}
	var recent []snapshot.Turn // those that no checkpoint has seen
	for turn := range w.s.Context().Backward() {
		if turn.Depth <= w.s.Checkpoint().HeadDepth {
			break
		}
		recent = append(recent, turn)
	}
	switch n := w.IntN(100); {
	case n < 60 && len(recent) > 0:
		turn := pick(w.dice, recent...)
		sig.Base, sig.Parent, sig.Checkpoint = turn.Depth, turn.ID, w.s.Checkpoint()
		if turn.Role == snapshot.RoleUser {
			sig.Base, sig.Parent = turn.Depth-1, turn.Parent
			sig.Revision = signal.Revision{
				Turn: turn.ID, Replacement: w.submit(), Runs: snapshot.ListOf(w.s.Run()),
				Effects: sometimes(w.dice, 30, "digest"), Confirm: sometimes(w.dice, 60, "digest"),
			}
		}
	case n < 85 && len(w.marks) > 0:
		to := pick(w.dice, w.marks...)
		turns, live := w.branch(to.head), w.branch(w.s.Session().Head)
		for most := min(w.IntN(to.checkpoint.BoundaryDepth+1), len(live), len(turns)); sig.Base < most && turns[sig.Base].ID == live[sig.Base].ID; {
			sig.Base, sig.Parent = sig.Base+1, turns[sig.Base].ID
		}
		sig.Turns, sig.Checkpoint = snapshot.ListOf(turns[sig.Base:]...), to.checkpoint
	default:
		sig.Turns = w.history()
	}
	return sig
}

// branch returns the turns from the first to head.
func (w *world) branch(head string) (turns []snapshot.Turn) {
	for turn := w.turns[head]; turn.ID != ""; turn = w.turns[turn.Parent] {
		turns = append(turns, turn)
	}
	slices.Reverse(turns)
	return turns
}

// history returns turns as another program might have kept them.
func (w *world) history() snapshot.List[snapshot.Turn] {
	turns := make([]snapshot.Turn, w.IntN(6))
	for i := range turns {
		turn := &turns[i]
		switch turn.Role = pick(w.dice, snapshot.RoleUser, snapshot.RoleAssistant, snapshot.RoleTool); turn.Role {
		case snapshot.RoleUser:
			turn.Blocks = snapshot.ListOf(snapshot.Text(w.text()))
		case snapshot.RoleAssistant:
			blocks, _ := w.reply(&snapshot.Request{Tools: tools})
			turn.Blocks = snapshot.ListOf(blocks...)
		default:
			turn.Blocks = snapshot.ListOf(snapshot.Block{Type: snapshot.BlockToolResult, ProviderID: pick(w.dice, "call_0", "call_1"), Text: w.text()})
		}
	}
	return snapshot.ListOf(turns...)
}
