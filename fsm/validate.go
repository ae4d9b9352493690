package fsm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// checkSubmit returns what is wrong with a submit, if anything. The blocks are
// those of its blocks that have something to say.
func checkSubmit(sig *signal.Submit, blocks snapshot.List[snapshot.Block]) string {
	size, problem := checkBlocks(sig.Blocks)
	for turn := range sig.Turns.All() {
		n, wrong := checkBlocks(turn.Blocks)
		size, problem = size+n, cmp.Or(problem, wrong, checkEarlierTurn(&turn))
	}
	switch {
	case problem != "":
		return problem
	case sig.Turns.Len() > maxInputTurns:
		return fmt.Sprintf("the input has %d earlier turns; the limit is %d", sig.Turns.Len(), maxInputTurns)
	case sig.Run == "" || len(sig.Run) > maxIDBytes:
		return fmt.Sprintf("a submit needs a run id of 1 to %d bytes", maxIDBytes)
	case sig.Compact && sig.Blocks.Len()+sig.Turns.Len() > 0:
		return "a request to compact takes no input"
	case sig.Continue && (sig.Blocks.Len()+sig.Turns.Len() > 0 || sig.Compact || sig.Invoke != "" || sig.NotBefore != 0):
		return "a request to continue takes no input, and starts at once"
	case !sig.Compact && !sig.Continue && blocks.Len() == 0:
		return "the input is empty"
	case size > maxInputBytes:
		return fmt.Sprintf("the input has %d bytes; the limit is %d", size, maxInputBytes)
	case !oneOf(sig.Busy, snapshot.BusyQueue, snapshot.BusyInject, snapshot.BusyInterrupt, snapshot.BusySupersede, snapshot.BusyReject):
		return fmt.Sprintf("unknown busy policy %q; use queue, inject, interrupt, supersede or reject", sig.Busy)
	case sig.NotBefore != 0 && (sig.Compact || !oneOf(sig.Busy, snapshot.BusyQueue)):
		return "an input with a start time can only queue, and cannot be a request to compact"
	case sig.Invoke != "":
		return cmp.Or(checkInvoke(sig), checkConfig(&sig.Config))
	default:
		return checkConfig(&sig.Config)
	}
}

// checkBlocks returns the size of an input's blocks, and what is wrong with them.
func checkBlocks(blocks snapshot.List[snapshot.Block]) (size int, problem string) {
	for block := range blocks.All() {
		if block.Type != snapshot.BlockText && block.Type != snapshot.BlockFile {
			return 0, fmt.Sprintf("an input holds text and files, not %q", block.Type)
		}
		if block.Type == snapshot.BlockFile && (block.MediaType == "" || block.Data == "" && block.URL == "") {
			return 0, "a file needs a media type, and data or a URL"
		}
		size += len(block.Text) + len(block.Data)
	}
	return size, ""
}

func checkEarlierTurn(turn *snapshot.Turn) string {
	switch {
	case turn.Role != snapshot.RoleUser && turn.Role != snapshot.RoleAssistant:
		return fmt.Sprintf("a turn of an input has the role user or assistant, not %.40q", turn.Role)
	case turn.Status != "" && (turn.Status != snapshot.TurnRuntime || turn.Role != snapshot.RoleUser):
		return fmt.Sprintf("an input's %s turn cannot have the status %.40q", turn.Role, turn.Status)
	case userBlocks(turn.Blocks).Len() == 0:
		return "a turn of the input is empty"
	default:
		return ""
	}
}

// earlierTurns returns what counts of the turns that a submit brings.
func earlierTurns(turns snapshot.List[snapshot.Turn]) snapshot.List[snapshot.Turn] {
	var kept []snapshot.Turn
	for turn := range turns.All() {
		kept = append(kept, snapshot.Turn{Role: turn.Role, Blocks: userBlocks(turn.Blocks), Status: turn.Status, Metadata: turn.Metadata})
	}
	return own(kept)
}

func checkConfig(c *snapshot.Config) string {
	longest := max(len(c.Agent), len(c.Then))
	for transfer := range c.Transfers.All() {
		if longest = max(longest, len(transfer.Agent)); transfer.Agent == "" {
			return "a transfer needs the name of an agent"
		}
	}
	if longest > maxIDBytes {
		return fmt.Sprintf("an agent's name has up to %d bytes", maxIDBytes)
	}
	if !validMode(c.Approval.Mode) {
		return fmt.Sprintf("unknown mode %q; use manual, accept-edits or auto", c.Approval.Mode)
	}
	if !oneOf(c.Indeterminate, snapshot.IndeterminateFault, snapshot.IndeterminateHold, snapshot.IndeterminateTell) {
		return fmt.Sprintf("unknown policy %q for indeterminate calls; use fault, hold or tell", c.Indeterminate)
	}
	names := make(map[string]bool, c.Tools.Len())
	for tool := range c.Tools.All() {
		switch {
		case tool.Name == "" || len(tool.Name) > maxIDBytes:
			return fmt.Sprintf("a tool needs a name of 1 to %d bytes", maxIDBytes)
		case names[tool.Name]:
			return fmt.Sprintf("two tools are named %q", tool.Name)
		case !oneOf(tool.Class, snapshot.ClassFree, snapshot.ClassEdit, snapshot.ClassAct):
			return fmt.Sprintf("tool %q has the unknown class %q; use free, edit or act", tool.Name, tool.Class)
		}
		names[tool.Name] = true
	}
	return ""
}

func validMode(m snapshot.Mode) bool {
	return oneOf(m, snapshot.ModeManual, snapshot.ModeAcceptEdits, snapshot.ModeAuto)
}

// oneOf reports whether v is empty or among the known values.
func oneOf[T ~string](v T, known ...T) bool { return v == "" || slices.Contains(known, v) }

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// arguments returns the JSON object that raw arguments stand for, if any.
func arguments(raw string) (string, bool) {
	text := strings.TrimSpace(raw)
	if text == "" || text == "null" {
		return "{}", true
	}
	return text, text[0] == '{' && json.Valid([]byte(text))
}

// says reports whether a block gives a turn something that a provider can read.
func says(b snapshot.Block) bool {
	switch b.Type {
	case snapshot.BlockText:
		return !blank(b.Text)
	case snapshot.BlockFile:
		return b.Data != "" || b.URL != ""
	case snapshot.BlockOpaque:
		return b.Provider.Data != ""
	default:
		return b.Type == snapshot.BlockToolCall
	}
}

// userBlocks returns the text and files among blocks that are not empty.
func userBlocks(blocks snapshot.List[snapshot.Block]) snapshot.List[snapshot.Block] {
	unfit := func(b snapshot.Block) bool {
		return b.Type != snapshot.BlockText && b.Type != snapshot.BlockFile || !says(b)
	}
	for block := range blocks.All() {
		if unfit(block) {
			return snapshot.ListOf(slices.DeleteFunc(blocks.Slice(), unfit)...)
		}
	}
	return blocks
}

// assistantBlocks drops the blocks that have no place in a reply.
func assistantBlocks(blocks []snapshot.Block) []snapshot.Block {
	return slices.DeleteFunc(blocks, func(b snapshot.Block) bool {
		switch b.Type {
		case snapshot.BlockText, snapshot.BlockReasoning:
			return b.Text == "" && b.Provider.Data == ""
		case snapshot.BlockSource:
			return false
		default:
			return !says(b)
		}
	})
}

// wellFormed reports whether a provider would accept the turns, once a user
// turn is added to them.
func wellFormed(turns snapshot.History) bool {
	var calls []string
	first := true
	for turn := range turns.All() {
		var made, answered []string
		for block := range turn.Blocks.All() {
			switch block.Type {
			case snapshot.BlockToolCall:
				made = append(made, block.ID)
			case snapshot.BlockToolResult:
				answered = append(answered, block.ID)
			default:
			}
		}
		ok := slices.Equal(answered, calls)
		switch turn.Role {
		case snapshot.RoleUser:
			ok = ok && turn.Blocks.Len() > 0 && userBlocks(turn.Blocks).Len() == turn.Blocks.Len()
		case snapshot.RoleAssistant:
			ok = ok && !first && len(answered) == 0 && slices.ContainsFunc(turn.Blocks.Slice(), says)
		default:
			ok = ok && len(answered) > 0 && len(answered) == turn.Blocks.Len()
		}
		if !ok {
			return false
		}
		calls, first = made, false
	}
	return len(calls) == 0
}
