package timeline

import (
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A span is a bar of the timeline: a model call, or one stage of a tool call.
type span struct {
	Kind   string `json:"kind"` // "model", "summary", or a call's stage
	Label  text   `json:"label"`
	Call   text   `json:"call,omitzero"`
	From   int    `json:"from"` // indexes into data.Steps
	To     int    `json:"to"`   // -1 if it never ended
	Failed bool   `json:"failed,omitzero"`

	ticket snapshot.Ticket
}

// modelKey is the key of the open model call, which no tool call's id is.
const modelKey = ""

// track ends and begins spans for the step that is being added.
func (p *Builder) track(sig signal.Signal, s snapshot.Snapshot, effects []effect.Effect) {
	if i, ok := p.open[modelKey]; ok && p.data.Spans[i].ticket != s.Run().Work.Ticket {
		_, ended := sig.(signal.StreamEnd)
		_, summarised := sig.(signal.Compacted)
		p.end(modelKey, !ended && !summarised)
	}
	for _, e := range effects {
		switch e := e.(type) {
		case effect.InvokeModel:
			p.begin(modelKey, span{Kind: "model", Label: p.text(e.Request.Model.Name), ticket: e.Ticket})
		case effect.Compact:
			p.begin(modelKey, span{Kind: "summary", Label: p.text(e.Model.Name), ticket: e.Ticket})
		case effect.Persist:
			for call := range e.Facts.Calls.All() {
				if !call.Detached { // or it has only a receipt
					p.trackCall(call)
				}
			}
			for x := range e.Facts.Detached.All() {
				p.trackCall(x.Call)
			}
			for step := range e.Facts.Steps.All() {
				p.trackCall(step.Call)
			}
		}
	}
}

func (p *Builder) trackCall(call snapshot.Call) {
	if i, ok := p.open[call.ID]; ok && p.data.Spans[i].Kind == string(call.Stage) {
		return
	}
	done := call.Stage == snapshot.StageDone
	p.end(call.ID, done && call.Result.Outcome != snapshot.OutcomeSuccess)
	if !done {
		p.begin(call.ID, span{Kind: string(call.Stage), Label: p.text(call.Name), Call: p.text(call.ID)})
	}
}

func (p *Builder) begin(key string, s span) {
	s.From, s.To = len(p.data.Steps), -1
	p.open[key], p.data.Spans = len(p.data.Spans), append(p.data.Spans, s)
}

func (p *Builder) end(key string, failed bool) {
	if i, ok := p.open[key]; ok {
		p.data.Spans[i].To, p.data.Spans[i].Failed = len(p.data.Steps), failed
		delete(p.open, key)
	}
}
