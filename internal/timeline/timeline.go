// Package timeline builds the data that the replay page shows.
//
// Steps refer to tables of texts, turns and contexts, so that the data grows
// with the journal and not with the sum of its contexts. Entries say what the
// steps amount to: runs, model calls, tool calls and what hooks did.
package timeline

import (
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Data is what the page's scripts read. Their types are in internal/web/assets/replay-data.js.
type Data struct {
	Session string `json:"session"`
	Parent  string `json:"parent,omitzero"` // if the session is a sub-agent's
	Floor   int64  `json:"floor"`
	Until   bool   `json:"until,omitzero"`
	Cut     bool   `json:"cut,omitzero"`
	Error   string `json:"error,omitzero"`

	Usage   snapshot.Usage `json:"usage"`
	Texts   []string       `json:"texts"`
	Turns   []turn         `json:"turns"`
	Nodes   []node         `json:"nodes"`
	Steps   []step         `json:"steps"`
	Entries []*entry       `json:"entries"`

	// Base is the state at the floor, if no step came after it.
	Base *step `json:"base,omitzero"`
}

// A text is an index into Data.Texts. Zero is the empty text.
type text int

type step struct {
	Commit  int64         `json:"commit"`
	At      snapshot.Time `json:"at"`
	Phase   string        `json:"phase"` // or "held" or "waiting"
	Run     text          `json:"run"`
	Agent   text          `json:"agent,omitzero"`
	Outcome text          `json:"outcome,omitzero"`
	Signal  item          `json:"signal"`
	Effects []item        `json:"effects,omitzero"`

	Context int    `json:"context"` // index into Data.Nodes
	System  text   `json:"system"`
	Notes   text   `json:"notes,omitzero"`
	Tools   text   `json:"tools"`
	Output  text   `json:"output,omitzero"` // the schema of the reply
	Reply   bool   `json:"reply,omitzero"`  // one is being streamed
	Delta   *delta `json:"delta,omitzero"`

	Usage    text  `json:"usage"` // JSON
	Estimate int64 `json:"estimate"`
	Window   int64 `json:"window,omitzero"`
}

type delta struct {
	Index int   `json:"index"`
	Block block `json:"block"`
}

// A Step has the fields of a replay.Step, which converts to it.
type Step struct {
	Number   int
	Commit   int64
	CommitID string
	Rules    int
	Signal   signal.Signal
	Snapshot snapshot.Snapshot
	Effects  []effect.Effect
}

// About how much memory these take, apart from their texts.
const (
	stepBytes  = 300
	entryBytes = 600
	nodeBytes  = 200
	textBytes  = 60
)

// A Builder gathers steps.
type Builder struct {
	data   Data
	size   int64
	texts  map[string]text
	before snapshot.Snapshot // the step that is being added

	contexts contexts
	runs     map[string]*run
	calls    map[string]*call
	asked    *ask // the model call or summary that has not ended

	// The tools' text is made again only when they change.
	tools     snapshot.List[snapshot.Tool]
	toolsText text
}

// New returns a builder with no steps.
func New() *Builder {
	return &Builder{
		data:     Data{Texts: []string{""}, Turns: []turn{}, Nodes: []node{{}}, Steps: []step{}, Entries: []*entry{}},
		texts:    map[string]text{"": 0},
		contexts: contexts{turns: map[string]int{}, nodes: map[node]int{}},
		runs:     map[string]*run{},
		calls:    map[string]*call{},
	}
}

// Size returns about how many bytes of memory the builder holds.
func (b *Builder) Size() int64 { return b.size }

func (b *Builder) text(s string) text {
	t, ok := b.texts[s]
	if !ok {
		t = text(len(b.data.Texts))
		b.texts[s], b.data.Texts = t, append(b.data.Texts, s)
		b.size += textBytes + int64(len(s))
	}
	return t
}

// Add adds the next step.
func (b *Builder) Add(s Step) {
	st := b.state(s.Commit, s.Snapshot, s.Effects)
	st.Signal, st.Effects = b.signal(s.Signal), b.effects(s.Effects)
	if e, ok := s.Signal.(signal.Emission); ok {
		st.Delta = &delta{e.Delta.Index, b.block(e.Delta.Block)}
	}
	b.data.Steps, b.size = append(b.data.Steps, st), b.size+stepBytes

	var facts snapshot.Facts
	for _, e := range s.Effects {
		if persist, ok := e.(effect.Persist); ok {
			facts = persist.Facts
		}
	}
	// Entries are made in the order in which one leads to the next.
	b.endAsk(&s, &facts)
	b.trackCommand(s.Signal)
	b.trackHooks(s.Signal)
	b.trackRuns(&facts)
	b.trackCalls(&facts)
	b.trackInputs(&facts)
	b.beginAsk(&s)
	b.before = s.Snapshot
}

// state describes a snapshot, or the request that the effects make from it.
func (b *Builder) state(commit int64, s snapshot.Snapshot, effects []effect.Effect) step {
	run, config := s.Run(), s.Input().Config
	tools, context := fsm.Tools(s), b.context(s)
	for _, e := range effects {
		// A hook may have made the request differ from the snapshot.
		if e, ok := e.(effect.InvokeModel); ok {
			if tools = e.Request.Tools; e.Request.Turns.Last().ID == "" {
				context = b.after(context, e.Request.Turns.Last())
			}
		}
	}
	if !tools.Equal(b.tools) {
		b.tools, b.toolsText = tools, b.json(tools)
	}
	st := step{
		Commit: commit, At: s.Session().Now, Phase: string(s.Phase()), Run: b.text(run.ID), Agent: b.text(run.Agent), Outcome: b.text(outcome(run)),
		Context: context, System: b.text(config.System), Notes: b.text(s.Checkpoint().Notes), Tools: b.toolsText, Output: b.text(config.Output.Schema),
		Reply: s.Reply().Offset() > 0, Usage: b.json(run.Usage), Estimate: fsm.Estimate(s), Window: s.Model().ContextWindow,
	}
	switch {
	case s.Held():
		st.Phase = "held"
	case run.Phase.Active() && run.Work.RetryAt != 0:
		st.Phase = "waiting"
	}
	return st
}

func outcome(run snapshot.Run) string {
	if err := run.Err(); err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(run.Reason) + " " + run.Detail)
}

// An End says where a replay began, and why it ended.
type End struct {
	Floor int64             // as in replay.Report
	Base  snapshot.Snapshot // the state at the floor; it counts only if there is no step
	Until bool              // the replay was asked to stop here
	Cut   bool              // there was no room for more
	Err   error
}

// Data returns the timeline. No step may be added afterwards.
func (b *Builder) Data(session string, end End) *Data {
	d := &b.data
	d.Session, d.Floor, d.Until, d.Cut = session, end.Floor, end.Until, end.Cut
	if end.Err != nil {
		d.Error = end.Err.Error()
	}
	if len(d.Steps) == 0 && end.Floor != 0 {
		b.before, d.Base = end.Base, new(b.state(end.Floor, end.Base, nil))
	}
	d.Parent = b.before.Session().Parent.Session
	b.leaveAsk()

	number := 0
	for _, e := range d.Entries {
		if e.Kind == kindModel {
			number++
			e.Number = number
		}
		if (e.Kind == kindRun || e.Detached) && e.Usage != nil { // a detached call's is in no run's
			d.Usage = d.Usage.Add(*e.Usage)
		}
	}
	return d
}
