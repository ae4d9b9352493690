package gemini

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/internal/catalogue"
	"github.com/pawl/pawl/snapshot"
)

const signature = "thoughtSignature"

var (
	budgets = map[string]int64{"none": 0, "minimal": 512, "low": 2048, "medium": 8192, "high": 24576}
	modes   = map[string]string{"auto": "AUTO", "none": "NONE", "required": "ANY"}
)

func (codec) Accepts(file snapshot.Block) bool {
	family, _, _ := strings.Cut(file.MediaType, "/")
	return family == "image" && file.MediaType != "image/gif" || family == "audio" || family == "video" || wire.IsPDF(file)
}

func (c codec) Body(req *wire.Request) object {
	config := req.Add(nil, "temperature", req.Temperature).Maybe("maxOutputTokens", req.MaxTokens)
	config = req.Add(config, "stopSequences", req.Stop)
	config = req.Add(config, "thinkingConfig", thinking(req))
	forces := len(req.Tools) > 0 && wire.Forces(req.Model.Settings.ToolChoice) // a forced call allows no schema
	enforced := req.TakesSchema() && !forces && req.Allows("responseJsonSchema", req.Schema)
	if enforced {
		config = config.With("responseMimeType", "application/json").With("responseJsonSchema", req.Schema.Without("$schema"))
	}
	body := object{}.Maybe("generationConfig", config)
	if system := req.Instructions(enforced); system != "" {
		body = body.With("systemInstruction", object{"parts", []any{object{"text", system}}})
	}
	var functions []any
	for _, t := range req.Tools {
		functions = append(functions, object{"name", t.Name}.Maybe("description", t.Description).With("parametersJsonSchema", t.Schema))
	}
	if functions != nil {
		body = body.With("tools", []any{object{"functionDeclarations", functions}})
	}
	if req.ToolChoice != "" {
		calling := object{"mode", modes[req.ToolChoice]}.Maybe("allowedFunctionNames", strings.Fields(req.ForcedTool))
		body = body.With("toolConfig", object{"functionCallingConfig", calling})
	}
	return body
}

func thinking(req *wire.Request) object {
	effort := req.Effort
	budget, err := strconv.ParseInt(effort, 10, 32)
	known := err == nil
	if !known && (req.Facts.Has(catalogue.BudgetOnly) || effort == "none") {
		budget, known = budgets[effort]
	}
	if budget > 0 && req.Facts.MaxBudget > 0 {
		budget = min(max(budget, req.Facts.MinBudget), req.Facts.MaxBudget)
	}
	switch {
	case effort == "":
		return nil
	case known:
		return object{"thinkingBudget", budget}.Maybe("includeThoughts", budget != 0)
	default:
		return object{"thinkingLevel", strings.ToUpper(effort), "includeThoughts", true}
	}
}

func (c codec) Messages(t wire.Turn) []wire.Message {
	var parts, results []any
	role := "user"
	for i := range t.Blocks {
		switch b := &t.Blocks[i]; {
		case t.Role == snapshot.RoleAssistant:
			role = "model"
			first := b.Type == snapshot.BlockToolCall && !slices.ContainsFunc(t.Blocks[:i], isCall)
			if part := c.replyPart(b, t.Own, first); part != nil {
				parts = append(parts, part)
			}
		case b.Type == snapshot.BlockText:
			parts = append(parts, object{"text", b.Text})
		case b.Type == snapshot.BlockFile:
			parts = append(parts, filePart(b.Block))
		default:
			results = append(results, c.resultPart(b))
			if b.Files.Len() > 0 { // only some models take files inside a response
				parts = append(parts, object{"text", wire.FilesNote(b)})
			}
			for file := range b.Files.All() {
				parts = append(parts, filePart(file))
			}
		}
	}
	var messages []wire.Message
	if results != nil {
		// They stand alone because their content must have as many parts as there were calls.
		messages = append(messages, wire.Message{Role: role, Parts: results, Alone: true})
	}
	if parts != nil {
		messages = append(messages, wire.Message{Role: role, Parts: parts})
	}
	return messages
}

func isCall(b wire.Block) bool { return b.Type == snapshot.BlockToolCall }

// replyPart puts a block's content back into the part that it came in.
func (c codec) replyPart(b *wire.Block, own, firstCall bool) object {
	switch b.Type {
	case snapshot.BlockText, snapshot.BlockReasoning:
		return slices.Concat(object{"text", b.Text}, b.Native)
	case snapshot.BlockFile:
		return slices.Concat(filePart(b.Block), b.Native.Without("file"))
	case snapshot.BlockToolCall:
		part := slices.Concat(object{"functionCall", c.identified(b).With("args", b.Arguments())}, b.Native)
		if firstCall && part.Get(signature) == nil && (!own || !c.older) {
			part = part.With(signature, wire.Unsigned)
		}
		return part
	default:
		return b.Native
	}
}

// identified names a call or its result, with an id only if this model gave one.
// Vertex AI refuses every id.
func (c codec) identified(b *wire.Block) object {
	if b.ProviderID == "" || c.vertex {
		return object{"name", b.Name}
	}
	return object{"id", b.ID, "name", b.Name}
}

func (c codec) resultPart(b *wire.Block) object {
	key := "output"
	if b.Failed() {
		key = "error"
	}
	return object{"functionResponse", c.identified(b).With("response", object{key, b.Text})}
}

func filePart(file snapshot.Block) object {
	if file.Data == "" {
		return object{"fileData", object{"mimeType", file.MediaType, "fileUri", file.URL}}
	}
	return object{"inlineData", object{"mimeType", file.MediaType, "data", jsontree.Base64{Data: string(file.Data)}}}
}

func (codec) Append(dst []byte, _ *wire.Request, messages []wire.Message, i int) []byte {
	dst = append(append(append(dst, `{"role":"`...), messages[i].Role...), `","parts":`...)
	return append(jsontree.Append(dst, messages[i].Parts), "},"...)
}
