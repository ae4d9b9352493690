package timeline

import (
	"cmp"
	"strings"

	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// trackHooks marks what hooks did. One that changed nothing leaves no mark.
func (b *Builder) trackHooks(sig signal.Signal) {
	switch sig := sig.(type) {
	case signal.StreamEnd:
		switch review := sig.Review; {
		case review.Problem != "":
			b.hook("refused the reply", "Reason", review.Problem)
		case review.Feedback != "":
			b.hook("sent the reply back", "Feedback", review.Feedback)
		case review.Rewritten:
			b.blocks(b.hook("rewrote the reply", "", ""), "Reply", review.Replacement().Slice())
		}
	case signal.Checked:
		b.trackCheck(&sig)
		for verdict := range sig.Verdicts.All() {
			b.trackVerdict(verdict)
		}
	}
}

func (b *Builder) hook(did, label, value string) *entry {
	e := b.mark(kindHook, b.before.Run().ID, "A hook "+did)
	b.field(e, label, value)
	return e
}

func (b *Builder) trackCheck(sig *signal.Checked) {
	run := b.before.Run()
	switch {
	case sig.Problem != "" && run.Work.Check == snapshot.CheckOutput:
		e := b.mark(kindEvent, run.ID, "The reply does not match the output schema")
		e.Result = failed
		b.field(e, "Error", sig.Problem)
	case run.Work.Check == snapshot.CheckAgent: // no hook answers that
	case sig.Problem != "":
		b.hook("refused the model call", "Reason", sig.Problem)
	case sig.Stop != "":
		b.hook("stopped the run", "Policy", sig.Stop)
	case sig.Until != 0:
		b.hook("put the model call off", "Until", when(sig.Until))
	default:
		if sig.Context != "" {
			b.hook("added context", "Context", sig.Context)
		}
		if sig.Plan.Narrow {
			b.hook("narrowed the tools", "On offer", cmp.Or(strings.Join(sig.Plan.Tools.Slice(), ", "), "none"))
		}
		if sig.Plan.Model.Name != "" {
			b.hook("chose the model or its settings", "Model", b.data.Texts[b.json(sig.Plan.Model)])
		}
	}
}

func (b *Builder) trackVerdict(v signal.Verdict) {
	c := b.calls[v.Call]
	if c == nil {
		return
	}
	name := b.data.Texts[c.Title] + " (" + v.Call + ")"
	switch v.Action {
	case "", signal.ActionAllow:
	case signal.ActionHold:
		b.hook("held "+name, "Reason", v.Reason)
	case signal.ActionFail: // the call's own entry has the error
		return
	default:
		b.hook("denied "+name, "Reason", v.Reason)
		return
	}
	if v.Input != "" && v.Input != c.input {
		c.original = c.input
		b.field(b.hook("rewrote "+name, "Before", c.input), "After", v.Input)
	}
	if v.Detach {
		b.hook("detached "+name, "", "")
	}
}
