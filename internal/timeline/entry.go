package timeline

import (
	"cmp"
	"time"

	"github.com/pawl/pawl/snapshot"
)

// The kinds of entry.
const (
	kindRun     = "run"
	kindModel   = "model"
	kindSummary = "summary"
	kindWait    = "wait" // a model call or summary that was asked for, and that nothing shows to have begun
	kindTool    = "tool"
	kindStep    = "step" // of a tool's call

	// These take one step.
	kindHook     = "hook"
	kindTransfer = "transfer"
	kindRevision = "revision"
	kindEvent    = "event"
)

// The results of an entry. One that is under way has none.
const (
	succeeded = "ok"
	failed    = "failed"
	stopped   = "stopped" // on purpose, as by a denial or an abort
)

// An entry is a line of the page's outline, and a bar of its chart.
type entry struct {
	Kind   string `json:"kind"`
	Run    text   `json:"run"`
	Title  text   `json:"title"`
	Status text   `json:"status,omitzero"`
	Result string `json:"result,omitzero"`
	From   int    `json:"from"` // indexes into Data.Steps
	To     int    `json:"to"`   // -1 if it never ended

	Number   int  `json:"number,omitzero"`  // of a run or a model call, in the session
	Request  int  `json:"request,omitzero"` // of a model call, as replay.Recording.Request counts
	Revised  bool `json:"revised,omitzero"` // a revision has replaced this run
	Call     text `json:"call,omitzero"`
	Detached bool `json:"detached,omitzero"`
	Session  text `json:"session,omitzero"` // of a sub-agent

	Stages []stage         `json:"stages,omitzero"`
	Fields []field         `json:"fields,omitzero"`
	Usage  *snapshot.Usage `json:"usage,omitzero"`
}

// A stage of a call lasts from a step until the next stage.
type stage struct {
	Stage snapshot.Stage `json:"stage"`
	From  int            `json:"from"`
}

// A field is a label and a text.
type field [2]text

// now returns the index of the step that is being added.
func (b *Builder) now() int { return len(b.data.Steps) - 1 }

func (b *Builder) begin(kind, run, title string) *entry {
	e := &entry{Kind: kind, Run: b.text(run), Title: b.text(title), From: b.now(), To: -1}
	b.data.Entries, b.size = append(b.data.Entries, e), b.size+entryBytes
	return e
}

// end ends an entry, unless it has ended before.
func (b *Builder) end(e *entry, result, status string) {
	if e.To < 0 {
		e.To, e.Result, e.Status = b.now(), result, b.text(status)
	}
}

// mark adds an entry for what happened at once, in a run or else in the latest.
func (b *Builder) mark(kind, run, title string) *entry {
	e := b.begin(kind, cmp.Or(run, b.data.Texts[b.data.Steps[b.now()].Run]), title)
	b.end(e, succeeded, "")
	return e
}

// field adds a field to an entry, unless it is empty.
func (b *Builder) field(e *entry, label, value string) {
	if value != "" {
		e.Fields = append(e.Fields, field{b.text(label), b.text(value)})
	}
}

// blocks adds a field for each block, with the label for those that are text.
func (b *Builder) blocks(e *entry, label string, blocks []snapshot.Block) {
	for _, part := range blocks {
		switch part.Type {
		case snapshot.BlockText:
			b.field(e, label, part.Text)
		case snapshot.BlockReasoning:
			b.field(e, "Reasoning", part.Text)
		case snapshot.BlockToolCall:
			b.field(e, "Calls "+part.Name, cmp.Or(part.Text, "{}"))
		case snapshot.BlockFile:
			b.field(e, "File", b.data.Texts[b.block(part).Title])
		default:
		}
	}
}

func when(t snapshot.Time) string { return t.Time().UTC().Format(time.RFC3339) }

// usageOf returns nil for the usage of nothing.
func usageOf(u snapshot.Usage) *snapshot.Usage {
	if u == (snapshot.Usage{}) {
		return nil
	}
	return &u
}
