package wire

import (
	"net"
	"regexp"
	"slices"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/snapshot"
)

// A Request is a model request, checked and made fit for any protocol.
type Request struct {
	snapshot.Request

	Tools       []Tool
	Schema      Object // of the output; nil for free text
	Temperature jsontree.Raw
	Extra       Object

	// ToolChoice is "", "auto", "none" or "required". With the last, ForcedTool
	// may name the tool.
	ToolChoice, ForcedTool string

	Contents
}

// Contents sums up what the turns hold.
type Contents struct {
	HasCalls, HasFiles bool
	TextBytes          int // not counting reasoning
}

// A Tool is a tool under a name, and with a schema, that every protocol accepts.
type Tool struct {
	Name, Description string
	Schema            jsontree.Raw

	hostName string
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
		Request:     source,
		Schema:      jsontree.ParseObject(source.Output.Schema),
		Temperature: jsontree.Raw(settings.Temperature),
		Extra:       jsontree.ParseObject(settings.ExtraBody),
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
	return r.choose(settings.ToolChoice)
}

func several(o Object, key string) bool { n, _ := o.Int(key); return n > 1 }

func (r *Request) choose(choice string) error {
	switch {
	case len(r.Tools) == 0:
	case choice == "" || choice == "auto" || choice == "none":
		r.ToolChoice = choice
	case r.Turns.Last().Role != snapshot.RoleUser:
		// Forcing a call after every result would never let the run end.
	case choice == "required":
		r.ToolChoice = choice
	case slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.hostName == choice }):
		r.ToolChoice, r.ForcedTool = "required", safeName(choice)
	default:
		return permanent(`the tool choice %q is not "auto", "none", "required" or the name of a tool`, choice)
	}
	return nil
}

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
		tools = append(tools, Tool{safeName(t.Name), t.Description, jsontree.Raw(jsontree.Text(argumentSchema(schema))), t.Name})
	}
	m.tools.Store(&toolSet{source, tools})
	return tools, nil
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

// Instructions returns the system prompt. If the protocol cannot enforce the
// output's schema, the prompt asks for it instead.
func (r *Request) Instructions(enforced bool) string {
	system := r.System
	if Blank(system) {
		system = ""
	}
	if r.Schema == nil || enforced {
		return system
	}
	if system != "" {
		system += "\n\n"
	}
	return system + "Give your final answer as JSON alone, with no code fence, matching this JSON Schema: " + jsontree.Text(r.Schema)
}
