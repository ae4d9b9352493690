package fsm

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/snapshot"
)

// keptOfOversized is how much of arguments over the limit stays on record.
const keptOfOversized = 256

// mintCalls gives the calls among a reply's blocks their ids, and returns their
// records. Those that cannot run already have a Result. Of the calls over the
// limit only one stays in the reply, to tell the model about the rest.
func (d *draft) mintCalls(blocks []snapshot.Block, finish snapshot.Finish) ([]snapshot.Block, []snapshot.Call) {
	total := 0
	for i := range blocks {
		if blocks[i].Type == snapshot.BlockToolCall {
			total++
		}
	}
	if total == 0 {
		return blocks, nil
	}
	limits := &d.input.Config.Limits
	maxCalls, maxBytes := or(limits.Calls, defaultCalls), or(limits.ArgumentBytes, defaultArgumentBytes)
	calls, kept := make([]snapshot.Call, 0, min(total-1, maxCalls)+1), blocks[:0]
	for i, block := range blocks {
		if !isCall(block) {
			kept = append(kept, block)
			continue
		}
		if len(calls) > maxCalls {
			continue
		}
		block.ID, block.Name = d.mintCallID(), clip.Head(block.Name, 2*maxIDBytes)
		call := snapshot.Call{ID: block.ID, Run: d.run.ID, Index: len(calls), Name: block.Name}
		input, valid := arguments(block.Text)
		known := d.isOffered(call.Name)
		switch {
		case len(calls) == maxCalls:
			call.Result = result(snapshot.OutcomeNotRun, fmt.Sprintf(
				"Not run: a reply may make %d calls, and this one made %d. The calls after this one were dropped.", maxCalls, total))
		case finish == snapshot.FinishLength && (!valid || blank(block.Text) && i == len(blocks)-1):
			call.Result = result(snapshot.OutcomeNotRun, "Not run: the call was cut off by the output limit.")
		case len(block.Text) > maxBytes:
			call.Result = result(snapshot.OutcomeError, fmt.Sprintf("The arguments have %d bytes; the limit is %d.", len(block.Text), maxBytes))
		case !known:
			call.Result = result(snapshot.OutcomeError, d.unknownTool(call.Name))
		case !valid:
			call.Result = result(snapshot.OutcomeError, d.invalidArguments(input))
		case d.transferBy(call.Name) != "":
			call.Result = d.barTransfer(calls)
		}
		if len(block.Text) > maxBytes {
			block.Text = clip.Middle(block.Text, min(maxBytes, keptOfOversized))
		} else if valid {
			call.Input = input
		}
		calls, kept = append(calls, call), append(kept, block)
	}
	if len(kept) < len(blocks) {
		kept = slices.Clone(kept) // or the turn would hold on to the rest
	}
	return kept, calls
}

func (d *draft) mintCallID() string {
	d.session.Counters.Calls++
	return "c" + strconv.FormatInt(d.session.Counters.Calls, 10)
}
