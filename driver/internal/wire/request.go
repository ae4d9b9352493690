package wire

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/internal/catalogue"
	"github.com/pawl/pawl/snapshot"
)

// A Request is a model request, checked and made fit for any protocol.
type Request struct {
	snapshot.Request

	Facts  *catalogue.Model
	Tools  []Tool
	Schema Object // of the output; nil for free text
	Extra  Object

	// These are the settings, as near as the model takes them.
	Temperature jsontree.Raw
	MaxTokens   int64
	Stop        []string
	Effort      string // a word or a budget

	// ToolChoice is "", "auto", "none" or "required". With the last, ForcedTool
	// may name the tool.
	ToolChoice, ForcedTool string

	Contents

	renames  bool   // some tool's properties have other names for the model
	callHint string // asks for the call that the model cannot be forced to make

	fields   []field          // the optional ones that it has
	suspects map[partKey]bool // the optional parts that this try leaves out
	refused  *refusals        // those that every request leaves out
}

// Contents sums up what the turns hold.
type Contents struct {
	HasCalls, HasFiles bool
	TextBytes          int // not counting reasoning

	hasReasoning bool
	files        []sentFile // oldest first
}

// A Tool is a tool under a name, and with a schema, that every protocol accepts.
type Tool struct {
	Name, Description string
	Schema            jsontree.Raw

	hostName        string
	toModel, toHost map[string]string // the properties that are renamed
}

// A toolSet remembers the last tools seen, which seldom change.
type toolSet struct {
	source snapshot.List[snapshot.Tool]
	tools  []Tool
}

var decimal = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// encode fills in r and returns the request's body. The middle piece is shared
// with the cache.
func (m *Model) encode(r *Request, source snapshot.Request) (net.Buffers, error) {
	if err := m.prepare(r, source); err != nil {
		return nil, err
	}
	earlier, latest := m.encodeTurns(r)

	body, extra := m.codec.Body(r), r.Extra
	if more := extra.Array("tools"); more != nil {
		extra = extra.With("tools", slices.Concat(body.Array("tools"), more))
	}
	list := m.protocol.List
	head := jsontree.Append(make([]byte, 0, 512), body.Merge(extra).Without(list).With(list, body.Array(list)))
	head = head[:len(head)-len("]}")]
	if len(body.Array(list)) > 0 {
		head = append(head, ',')
	}
	return net.Buffers{head, earlier, append(latest[:len(latest)-len(",")], "]}"...)}, nil
}

func (m *Model) prepare(r *Request, source snapshot.Request) (err error) {
	settings := source.Model.Settings
	*r = Request{
		Request: source, Facts: &m.facts, suspects: r.suspects, refused: &m.refused,
		Schema: jsontree.ParseObject(source.Output.Schema),
		Extra:  jsontree.ParseObject(settings.ExtraBody),
	}
	switch {
	case source.Turns.Len() == 0:
		return permanent("the request has no turns")
	case source.Output.Schema != "" && r.Schema == nil:
		return permanent("the output schema is not a JSON object")
	case settings.Temperature != "" && !decimal.MatchString(settings.Temperature):
		return permanent("the temperature %q is not a number", settings.Temperature)
	case settings.MaxOutputTokens < 0:
		return permanent("the limit on output tokens is negative")
	case settings.ExtraBody != "" && r.Extra == nil:
		return permanent(`the extra body is not a JSON object: give one like {"top_p": 0.9}`)
	case r.Extra.Get(m.protocol.List) != nil:
		return permanent("the extra body cannot set %q, which holds the conversation", m.protocol.List)
	case several(r.Extra, "n") || several(r.Extra.Object("generationConfig"), "candidateCount"):
		return permanent("the extra body asks for several replies, and a run can follow only one")
	}
	if r.Tools, err = m.prepareTools(source.Tools); err != nil {
		return err
	}
	r.renames = slices.ContainsFunc(r.Tools, func(t Tool) bool { return len(t.toHost) > 0 })
	m.fitSettings(r)
	return r.choose(settings.ToolChoice)
}

func several(o Object, key string) bool { n, _ := o.Int(key); return n > 1 }

func (r *Request) choose(choice string) error {
	if len(r.Tools) == 0 {
		return nil
	}
	if !Forces(choice) {
		r.ToolChoice = choice
		return nil
	}
	// Forcing a call after every result would never let the run end.
	turns := r.Turns
	if r.HasAdded() {
		turns = turns.Prefix(turns.Len() - 1)
	}
	first := turns.Last().Role == snapshot.RoleUser
	var forced string
	if choice != "required" {
		forced = r.tool(choice).Name
	}
	switch {
	case choice != "required" && forced == "":
		if first {
			return permanent(`the tool choice %q is not "auto", "none", "required" or the name of a tool`, choice)
		}
	case r.Facts.Has(catalogue.NoForcedCall) || !r.Allows("tool_choice", "required"):
		// It is in every request, so that the prompt stays the same.
		r.callHint = "Begin your answer to each message from the user by calling " + cmp.Or(forced, "one of your tools") + "."
	case first:
		r.ToolChoice, r.ForcedTool = "required", forced
	}
	return nil
}

// HasAdded reports whether the last turn is context for this request alone.
func (r *Request) HasAdded() bool {
	last := r.Turns.Last()
	return last.ID == "" && last.Status == snapshot.TurnRuntime
}

// Forces reports whether a setting of the tool choice forces a call.
func Forces(choice string) bool { return choice != "" && choice != "auto" && choice != "none" }

func (m *Model) prepareTools(source snapshot.List[snapshot.Tool]) ([]Tool, error) {
	if source.Len() == 0 {
		return nil, nil
	}
	if last := m.tools.Load(); last != nil && last.source.Equal(source) {
		return last.tools, nil
	}
	tools := make([]Tool, 0, source.Len())
	for t := range source.All() {
		schema := jsontree.ParseObject(t.Schema)
		if schema == nil && t.Schema != "" {
			return nil, permanent("the schema of tool %q is not a JSON object", t.Name)
		}
		schema, toModel := toolSchema(schema, m.dialect())
		toHost := map[string]string{}
		for hosts, models := range toModel {
			toHost[models] = hosts
		}
		tools = append(tools, Tool{safeName(t.Name), t.Description, jsontree.Raw(jsontree.Text(schema)), t.Name, toModel, toHost})
	}
	m.tools.Store(&toolSet{source, tools})
	return tools, nil
}

// tool returns the tool that the host knows by a name, or the zero Tool.
func (r *Request) tool(hostName string) Tool {
	if i := slices.IndexFunc(r.Tools, func(t Tool) bool { return t.hostName == hostName }); i >= 0 {
		return r.Tools[i]
	}
	return Tool{}
}

// hostName undoes safeName for the tools on offer.
func (r *Request) hostName(name string) string {
	for _, t := range r.Tools {
		if t.Name == name {
			return t.hostName
		}
	}
	return name
}

// OutputName returns a name for the output's schema.
func (r *Request) OutputName() string {
	if r.Output.Name == "" {
		return "output"
	}
	return safeName(r.Output.Name)
}

// Instructions returns the system prompt. It also asks for what the protocol
// cannot enforce: a call, or the output's schema.
func (r *Request) Instructions(schemaEnforced bool) string {
	paragraphs := []string{r.System, r.callHint}
	if r.Schema != nil && !schemaEnforced {
		paragraphs = append(paragraphs, "Give your final answer as JSON alone, with no code fence, matching this JSON Schema: "+jsontree.Text(r.Schema))
	}
	return strings.Join(slices.DeleteFunc(paragraphs, Blank), "\n\n")
}
