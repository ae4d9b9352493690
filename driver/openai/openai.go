// Package openai connects Pawl to OpenAI's two protocols, and to the many
// servers that imitate them.
//
// [New] speaks Responses, which suits OpenAI's own models best:
//
//	agent := pawl.New(openai.New("gpt-6.1-sol"))
//
// [NewChat] speaks chat completions, as Ollama, llama.cpp, vLLM, OpenRouter,
// Groq, DeepSeek, Mistral and others do:
//
//	agent := pawl.New(openai.NewChat("llama3.2", provider.BaseURL("http://localhost:11434/v1")))
//
// The key comes from OPENAI_API_KEY unless an option gives one.
package openai

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/snapshot"
)

const (
	keyVariable = "OPENAI_API_KEY"
	defaultURL  = "https://api.openai.com/v1"
)

type object = jsontree.Object

var (
	responsesID = regexp.MustCompile(`^[\w-]{1,64}$`)
	chatID      = regexp.MustCompile(`^[!-~]{1,40}$`)
	mistralID   = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)
)

// New returns a model that speaks the Responses protocol, named
// "openai-responses:" and then name. Nothing is stored at the provider.
func New(name string, opts ...provider.Option) driver.Model {
	o := wire.Configure(keyVariable, opts)
	return wire.New(name, o, wire.Protocol{
		Name: "openai-responses", DefaultURL: defaultURL, Path: "/responses", KeyHeader: "Authorization",
		List: "input", CallID: responsesID,
	}, responses{newServer(cmp.Or(o.BaseURL, defaultURL), name)})
}

// NewChat returns a model that speaks chat completions, named "openai-chat:"
// and then name.
func NewChat(name string, opts ...provider.Option) driver.Model {
	o := wire.Configure(keyVariable, opts)
	c := chat{newServer(cmp.Or(o.BaseURL, defaultURL), name)}
	p := wire.Protocol{
		Name: "openai-chat", DefaultURL: defaultURL, Path: "/chat/completions", KeyHeader: "Authorization",
		List: "messages", CallID: chatID, VendorChat: !strings.Contains(name, "/"),
	}
	if c.has(mistralRules) {
		p.CallID = mistralID
	}
	return wire.New(name, o, p, c)
}

// fileURL returns a file's address, or its content as a data URL.
func fileURL(file snapshot.Block) any {
	if file.Data == "" {
		return file.URL
	}
	return jsontree.Base64{Prefix: "data:" + file.MediaType + ";base64,", Data: string(file.Data)}
}

func inlinePDF(file snapshot.Block) object {
	return object{"filename", cmp.Or(file.Name, "document.pdf"), "file_data", fileURL(file)}
}

// resultText says in words that a call failed, as neither protocol has a flag for it.
func resultText(result *wire.Block) string {
	const mark = "Error"
	if result.Outcome != snapshot.OutcomeError || strings.EqualFold(result.Text[:min(len(mark), len(result.Text))], mark) {
		return result.Text
	}
	return mark + ": " + result.Text
}

func function(t wire.Tool) object {
	return object{"name", t.Name}.Maybe("description", t.Description).With("parameters", t.Schema)
}

// outputFormat describes the output's schema, or returns nil if there is none
// that the server takes in the field at path.
func (s server) outputFormat(req *wire.Request, path string) object {
	if !req.TakesSchema() || s.has(noSchema) || len(req.Tools) > 0 && !s.has(schemaWithTools) ||
		req.Schema.String("type") != "object" || !req.Allows(path, req.Schema) {
		return nil
	}
	_, strict := wire.Rewrite(req.Schema, strictSchema)
	return object{"name", req.OutputName(), "schema", req.Schema, "strict", strict}
}

// strictSchema reports whether OpenAI can enforce a schema. One that it cannot
// is still shown to the model.
func strictSchema(schema object) (object, bool) {
	for key := range schema.All() {
		switch key {
		case "type", "properties", "required", "additionalProperties", "items", "enum", "const", "anyOf", "$ref", "$defs",
			"$schema", "title", "description", "minimum", "maximum", "minItems", "maxItems":
		default:
			return nil, false
		}
	}
	for name := range schema.Object("properties").All() {
		if !slices.Contains(schema.Array("required"), any(name)) {
			return nil, false
		}
	}
	open := wire.HasType(schema, "object") && schema.Get("additionalProperties") != false ||
		wire.HasType(schema, "array") && schema.Get("items") == nil
	return schema, wire.Typed(schema) && !open
}
