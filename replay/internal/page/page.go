// Package page makes the HTML page of a replay.
//
// The page holds the session as JSON, which its script shows as text only.
// Steps refer to tables of texts, turns and contexts, so that the page grows
// with the journal and not with the sum of its contexts.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed timeline.js
	timelineScript string
	//go:embed page.js
	pageScript string
)

// data is what the script reads; page.js has the same types.
type data struct {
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

// A Page gathers steps.
type Page struct {
	data  data
	texts map[string]text

	contexts contexts
	open     map[string]int // index into data.Spans of each that has not ended

	// The tools' text is made again only when they change.
	tools     snapshot.List[snapshot.Tool]
	toolsText text
}

// New returns a page with no steps.
func New() *Page {
	return &Page{
		data:     data{Texts: []string{""}, Turns: []turn{}, Nodes: []node{{}}, Steps: []step{}, Spans: []span{}},
		texts:    map[string]text{"": 0},
		contexts: contexts{turns: map[string]int{}, nodes: map[node]int{}},
		open:     map[string]int{},
	}
}

func (p *Page) text(s string) text {
	t, ok := p.texts[s]
	if !ok {
		t = text(len(p.data.Texts))
		p.texts[s], p.data.Texts = t, append(p.data.Texts, s)
	}
	return t
}

// Add adds the next step.
func (p *Page) Add(commit int64, sig signal.Signal, s snapshot.Snapshot, effects []effect.Effect) {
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

// Write writes the page. The failure is what ended the replay, if anything did.
func (p *Page) Write(w io.Writer, session string, floor int64, failure error) error {
	p.data.Session, p.data.Floor = session, floor
	if failure != nil {
		p.data.Error = failure.Error()
	}
	// A browser hashes text with LF line ends, whatever a checkout has.
	unix := strings.NewReplacer("\r\n", "\n")
	css, script := unix.Replace(style), unix.Replace(timelineScript+pageScript)
	filled := strings.NewReplacer(
		"{{style}}", css, "{{script}}", script, "{{style-hash}}", hash(css), "{{script-hash}}", hash(script),
	).Replace(layout)
	before, after, _ := strings.Cut(filled, "{{data}}")

	if _, err := io.WriteString(w, before); err != nil {
		return err
	}
	// The encoder escapes "<", so no text can end the element that holds it.
	if err := json.NewEncoder(w).Encode(&p.data); err != nil {
		return err
	}
	_, err := io.WriteString(w, after)
	return err
}

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
