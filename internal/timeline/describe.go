package timeline

import (
	"cmp"
	"fmt"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// An item is a signal or an effect: its name, a few words, its JSON, and for a
// submit or a transfer the JSON of its config.
type item [4]text

// json returns the text of a value's JSON, with hashes for configs and files.
func (b *Builder) json(v any) text {
	data, _ := codec.Append(nil, v, func(string, any) {}) // Pawl's own types cannot fail
	return b.text(string(data))
}

func (b *Builder) signal(sig signal.Signal) item {
	var summary string
	var config text
	switch s := sig.(type) {
	case signal.Submit:
		summary, config = joined("run "+s.Run, s.Invoke, string(s.Busy), s.Principal), b.json(&s.Config)
		s.Config = snapshot.Config{}
		sig = s
	case signal.Checked:
		if s.Config.Model.Name != "" { // the next agent's
			summary, config = s.Config.Agent, b.json(&s.Config)
			s.Config = snapshot.Config{}
			sig = s
		}
	case signal.Emission:
		summary = fmt.Sprintf("%s · %d bytes", s.Delta.Block.Type, len(s.Delta.Block.Text))
	case signal.StreamEnd:
		summary = string(s.Completion.Finish)
	case signal.Fault:
		summary = joined(string(s.Failure.Kind), s.Failure.Error())
	case signal.Decide:
		summary = joined(string(s.Choice), s.Call, s.By)
	case signal.Abort:
		summary = "run " + s.Run
	case signal.Cancel:
		summary = joined(cmp.Or(s.Call, "all"), s.By)
	case signal.BeginStep:
		summary = joined(s.Name, string(s.Kind), s.Agent)
	case signal.EndStep:
		summary = joined(s.Name, string(s.Result.Outcome))
	case signal.Complete:
		summary = s.Step
	}
	return item{b.text(signal.Name(sig)), b.text(summary), b.json(sig), config}
}

// effects describes effects, less what the page shows elsewhere and would
// otherwise repeat at every step.
func (b *Builder) effects(effects []effect.Effect) (items []item) {
	for _, e := range effects {
		var summary string
		var detail any
		switch e := e.(type) {
		case effect.Changed:
			continue
		case effect.Persist:
			summary = stored(&e.Facts)
		case effect.InvokeModel:
			summary = joined(e.Request.Model.Name, count(e.Request.Turns.Len(), "turn"), count(e.Request.Tools.Len(), "tool"))
			detail = e.Request.Model
		case effect.Compact:
			summary = joined(e.Model.Name, count(e.Turns.Len(), "turn"))
		case effect.Check:
			summary = string(e.Subject)
		case effect.RunTool:
			summary, detail = joined(e.Call.Name, e.Call.ID), e.Call
		case effect.ToolStarted:
			summary = joined(e.Call.Name, e.Call.ID)
		case effect.ToolFinished:
			summary, detail = joined(e.Call.Name, e.Call.ID, string(e.Call.Result.Outcome)), e.Call
		case effect.CallChanged:
			summary, detail = joined(e.Call.Name, e.Call.ID, string(e.Call.Stage), string(e.Call.Result.Outcome)), e.Call
		case effect.Held:
			summary, detail = joined(e.Call.Name, e.Call.ID, string(e.Call.Hold.Kind)), e.Call
		case effect.Wake:
			summary = e.At.Time().Format(time.RFC3339Nano)
		case effect.ReplyDiscarded:
			summary = e.Failure.Error()
		case effect.Compacted:
			summary = fmt.Sprintf("%s · %d to %d tokens", e.Checkpoint.Reason, e.Checkpoint.TokensBefore, e.Checkpoint.TokensAfter)
		case effect.Settled:
			summary, detail = outcome(e.Run), e.Run
		case effect.Faulted:
			summary, detail = outcome(e.Run), e.Run
		case effect.TextDelta, effect.ReasoningDelta, effect.ArgumentDelta:
		default:
			detail = e
		}
		it := item{b.text(effect.Name(e)), b.text(summary)}
		if detail != nil {
			it[2] = b.json(detail)
		}
		items = append(items, it)
	}
	return items
}

func stored(f *snapshot.Facts) string {
	return joined(count(f.Inputs.Len(), "input"), count(f.Runs.Len(), "run"), count(f.Turns.Len(), "turn"),
		count(f.Calls.Len(), "call"), count(f.Checkpoints.Len(), "checkpoint"), count(f.Late.Len(), "late result"),
		count(f.Whole.Len(), "large result"), count(f.Detached.Len(), "detached call"), count(f.Steps.Len(), "step"))
}

func count(n int, noun string) string {
	switch n {
	case 0:
		return ""
	case 1:
		return "1 " + noun
	default:
		return fmt.Sprintf("%d %ss", n, noun)
	}
}
