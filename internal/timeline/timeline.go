// Package timeline builds the data that the replay page shows.
//
// The page holds the session as JSON, which its script shows as text only.
// Steps refer to tables of texts, turns and contexts, so that the page grows
// with the journal and not with the sum of its contexts.
package timeline

import (
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Data is what the script reads; replay.js has the same types.
type Data struct {
	Session string   `json:"session"`
	Floor   int64    `json:"floor"`
	Error   string   `json:"error"`
	Texts   []string `json:"texts"`
	Turns   []turn   `json:"turns"`
	Nodes   []node   `json:"nodes"`
	Steps   []step   `json:"steps"`
	Spans   []span   `json:"spans"`
}

// A text is an index into data.Texts. Zero is the empty text.
type text int

type step struct {
	Commit  int64         `json:"commit"`
	At      snapshot.Time `json:"at"`
	Phase   string        `json:"phase"` // or "held"
	Run     text          `json:"run"`
	Outcome text          `json:"outcome,omitzero"`
	Signal  item          `json:"signal"`
	Effects []item        `json:"effects,omitzero"`

	Context int    `json:"context"` // index into data.Nodes
	System  text   `json:"system"`
	Notes   text   `json:"notes,omitzero"`
	Tools   text   `json:"tools"`
	Reply   bool   `json:"reply,omitzero"` // one is being streamed
	Delta   *delta `json:"delta,omitzero"`

	Usage    text  `json:"usage"` // JSON
	Estimate int64 `json:"estimate"`
	Window   int64 `json:"window,omitzero"`
}

type delta struct {
	Index int   `json:"index"`
	Block block `json:"block"`
}

// A Builder gathers steps.
type Builder struct {
	data  Data
	texts map[string]text

	contexts contexts
	open     map[string]int // index into data.Spans of each that has not ended

	// The tools' text is made again only when they change.
	tools     snapshot.List[snapshot.Tool]
	toolsText text
}

// New returns a page with no steps.
func New() *Builder {
	return &Builder{
		data:     Data{Texts: []string{""}, Turns: []turn{}, Nodes: []node{{}}, Steps: []step{}, Spans: []span{}},
		texts:    map[string]text{"": 0},
		contexts: contexts{turns: map[string]int{}, nodes: map[node]int{}},
		open:     map[string]int{},
	}
}

func (p *Builder) text(s string) text {
	t, ok := p.texts[s]
	if !ok {
		t = text(len(p.data.Texts))
		p.texts[s], p.data.Texts = t, append(p.data.Texts, s)
	}
	return t
}

// Add adds the next step.
func (p *Builder) Add(commit int64, sig signal.Signal, s snapshot.Snapshot, effects []effect.Effect) {
	run, config := s.Run(), s.Input().Config
	tools, context := fsm.Tools(s), p.context(s)
	for _, e := range effects {
		// A hook may have made the request differ from the snapshot.
		if e, ok := e.(effect.InvokeModel); ok {
			if tools = e.Request.Tools; e.Request.Turns.Last().ID == "" {
				context = p.after(context, e.Request.Turns.Last())
			}
		}
	}
	if !tools.Equal(p.tools) {
		p.tools, p.toolsText = tools, p.json(tools)
	}
	st := step{
		Commit: commit, At: s.Session().Now, Phase: string(run.Phase), Run: p.text(run.ID), Outcome: p.text(outcome(run)),
		Signal: p.signal(sig), Effects: p.effects(effects),
		Context: context, System: p.text(config.System), Notes: p.text(s.Checkpoint().Notes), Tools: p.toolsText,
		Reply: s.Reply().Offset() > 0, Usage: p.json(run.Usage), Estimate: fsm.Estimate(s), Window: s.Model().ContextWindow,
	}
	if s.Held() {
		st.Phase = "held"
	}
	if e, ok := sig.(signal.Emission); ok {
		st.Delta = &delta{e.Delta.Index, p.block(e.Delta.Block)}
	}
	p.track(sig, s, effects)
	p.data.Steps = append(p.data.Steps, st)
}

func outcome(run snapshot.Run) string {
	if err := run.Err(); err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(run.Reason) + " " + run.Detail)
}

// Data returns the timeline. The failure is what ended the replay, if anything did.
func (p *Builder) Data(session string, floor int64, failure error) *Data {
	p.data.Session, p.data.Floor = session, floor
	if failure != nil {
		p.data.Error = failure.Error()
	}
	return &p.data
}
