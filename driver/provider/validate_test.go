package provider_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A validator refuses what the strictest known server of a protocol refuses.
type validator struct {
	protocol
	problems []string
	ids      map[string]bool
	open     []string // calls that wait for their results
}

var (
	toolName  = regexp.MustCompile(`^[a-zA-Z_][\w-]{0,63}$`)
	surrogate = regexp.MustCompile(`\\u[dD][89a-fA-F]`)
)

func hasSurrogate(text string) bool { return surrogate.MatchString(strings.ReplaceAll(text, `\\`, "")) }

func validate(p protocol, body []byte) []string {
	v := &validator{protocol: p, ids: map[string]bool{}}
	v.need(json.Valid(body) && utf8.Valid(body) && !hasSurrogate(string(body)), "the body is not clean JSON")
	request := parse(body)
	list := request.at(p.list).items()
	if v.need(len(list) > 0, "no messages"); v.problems != nil {
		return v.problems
	}
	switch p.name {
	case chat.name:
		v.chat(request, list)
	case responses.name:
		v.responses(request, list)
	case claude.name:
		v.anthropic(request, list)
	default:
		v.gemini(request, list)
	}
	v.answered()
	v.settings(request)
	return v.problems
}

func (v *validator) need(ok bool, format string, args ...any) {
	if !ok {
		v.problems = append(v.problems, fmt.Sprintf(format, args...))
	}
}

// shape checks an object's members. Those that end in "?" are optional.
func (v *validator) shape(n node, members string) {
	names := strings.Fields(members)
	for name := range n.members() {
		v.need(slices.Contains(names, name) || slices.Contains(names, name+"?"), "unknown member %q in %.200s", name, n)
	}
	for _, name := range names {
		v.need(strings.HasSuffix(name, "?") || n.has(name), "no %q in %.200s", name, n)
	}
}

func (v *validator) text(text string) { v.need(strings.TrimSpace(text) != "", "blank text") }

func (v *validator) call(id, name string, arguments node, validID *regexp.Regexp) {
	v.need(validID.MatchString(id) && !v.ids[id], "call id %q is invalid or reused", id)
	v.need(toolName.MatchString(name), "invalid tool name %q", name)
	v.need(arguments.members() != nil, "the arguments of %q are not an object", id)
	v.ids[id], v.open = true, append(v.open, id)
}

func (v *validator) arguments(text string) node {
	v.need(!hasSurrogate(text), "a surrogate in %s", text)
	return parse([]byte(text))
}

func (v *validator) result(id string) {
	if v.need(len(v.open) > 0 && v.open[0] == id, "result %q does not answer the next of %q", id, v.open); len(v.open) > 0 {
		v.open = v.open[1:]
	}
}

func (v *validator) answered() {
	v.need(len(v.open) == 0, "calls %q have no results", v.open)
	v.open = nil
}

func (v *validator) tool(name string, schema node) {
	v.need(toolName.MatchString(name) && !v.ids["tool "+name], "tool name %q is invalid or reused", name)
	v.toolSchema(schema)
	v.ids["tool "+name] = true
}

// content checks a string, or parts whose members depend on their type.
func (v *validator) content(n node, shapes map[string]string) {
	if text, ok := n.v.(string); ok {
		v.text(text)
		return
	}
	v.need(len(n.items()) > 0, "empty content")
	for _, part := range n.items() {
		if v.shape(part, "type "+cmp.Or(shapes[part.str("type")], "a-known-type")); part.has("text") {
			v.text(part.str("text"))
		}
	}
}

var (
	chatID    = regexp.MustCompile(`^.{1,40}$`)
	mistralID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)
	plainID   = regexp.MustCompile(`^[\w-]{1,64}$`)
	anyID     = regexp.MustCompile(`.`)
)

func (v *validator) chat(request node, messages []node) {
	v.shape(request, `model messages stream stream_options? tools? tool_choice? max_tokens? max_completion_tokens?
		temperature? stop? reasoning_effort? response_format? cache_control? top_p?`)
	v.need(request.has("tools") || !request.has("tool_choice"), "a tool choice with no tools")
	for _, t := range request.at("tools").items() {
		v.tool(t.str("function.name"), t.at("function.parameters"))
	}
	mistral, id, last := strings.Contains(v.model, "mistral"), chatID, ""
	if mistral {
		id = mistralID
	}
	for _, m := range messages {
		role := m.str("role")
		if role != "tool" {
			v.answered()
			v.need(role != last, "two %s messages in a row", role)
		}
		switch role {
		case "system":
			v.need(last == "", "a late system message")
			v.text(m.str("content"))
		case "user":
			v.shape(m, "role content")
			v.need(!mistral || last != "tool", "a user message after a result")
			v.content(m.at("content"), map[string]string{"text": "text", "image_url": "image_url", "file": "file", "input_audio": "input_audio"})
		case "tool":
			v.shape(m, "role content tool_call_id")
			v.text(m.str("content"))
			v.result(m.str("tool_call_id"))
		default:
			v.shape(m, "role content? tool_calls? reasoning? reasoning_content? reasoning_details?")
			v.need(role == "assistant" && last != "" && last != "system", "a %s message after %q", role, last)
			if m.has("content") || len(m.at("tool_calls").items()) == 0 {
				v.content(m.at("content"), map[string]string{"text": "text", "thinking": "thinking"})
			}
			for _, c := range m.at("tool_calls").items() {
				v.shape(c, "id type function extra_content?")
				v.call(c.str("id"), c.str("function.name"), v.arguments(c.str("function.arguments")), id)
			}
			v.need(!strings.Contains(v.model, "deepseek") || m.has("reasoning_content"), "a reply with no reasoning_content")
		}
		last = role
	}
	v.need(last == "user" || last == "tool", "the last message is from the %s", last)
}

func (v *validator) responses(request node, items []node) {
	v.shape(request, "model input stream store include? instructions? tools? tool_choice? max_output_tokens? temperature? reasoning? text? top_p?")
	v.need(request.at("store").v == false, "the response would be stored")
	for _, t := range request.at("tools").items() {
		v.tool(t.str("name"), t.at("parameters"))
	}
	input := map[string]string{"input_text": "text", "input_image": "image_url detail", "input_file": "file_url? file_data? filename?"}
	reasoned, last := false, ""
	for _, item := range items {
		kind := cmp.Or(item.str("role"), item.str("type"))
		fromUser := kind == "user" || kind == "function_call_output"
		v.need(last != "reasoning" || !fromUser && (kind == "reasoning" || item.has("id") || !reasoned), "reasoning without its following item")
		if id := item.str("id"); id != "" {
			v.need(!v.ids["item "+id], "item id %q is reused", id)
			v.ids["item "+id] = true
		}
		switch kind {
		case "user":
			v.answered()
			v.content(item.at("content"), input)
		case "assistant":
			v.shape(item, "type role content id? status? phase?")
			v.need(reasoned || !item.has("id"), "a message with an id but without its reasoning")
			v.content(item.at("content"), map[string]string{"output_text": "text annotations"})
		case "reasoning":
			v.shape(item, "type id? summary encrypted_content? content? format? signature?")
			v.need(item.has("encrypted_content") || item.has("content"), "reasoning that refers to a stored item")
		case "function_call":
			v.shape(item, "type call_id name arguments id? namespace? caller?")
			v.need(reasoned || !item.has("id"), "a call with an id but without its reasoning")
			v.call(item.str("call_id"), item.str("name"), v.arguments(item.str("arguments")), plainID)
		case "function_call_output":
			v.shape(item, "type call_id output caller?")
			v.content(item.at("output"), input)
			v.result(item.str("call_id"))
		default:
			v.need(kind != "" && !strings.Contains(item.String(), `"pawl_`), "not an item: %.200s", item)
		}
		reasoned, last = !fromUser && (reasoned || kind == "reasoning" && item.has("id")), kind
	}
	v.need(last == "user" || last == "function_call_output", "the last item is a %s", last)
}

func (v *validator) anthropic(request node, messages []node) {
	v.shape(request, `model? anthropic_version? messages stream max_tokens system? tools? tool_choice? temperature?
		stop_sequences? thinking? output_config? top_p?`)
	v.need(strings.Count(request.String(), `"cache_control":`) <= 4, "more than four cache breakpoints")
	for _, t := range request.at("tools").items() {
		v.tool(t.str("name"), t.at("input_schema"))
	}
	if mode := request.str("thinking.type"); mode == "enabled" || mode == "adaptive" {
		choice := request.str("tool_choice.type")
		v.need(!request.has("temperature") && choice != "any" && choice != "tool", "thinking with a temperature or a forced call")
	}
	server := map[string]bool{} // calls that the provider has yet to answer
	began := node{}             // the first block of the reply under way
	for i, m := range messages {
		blocks, user := m.at("content").items(), i%2 == 0
		v.need(len(blocks) > 0 && m.str("role") == map[bool]string{true: "user", false: "assistant"}[user], "message %d is empty or out of turn", i)
		v.need(!strings.HasSuffix(m.str("content.-1.type"), "thinking"), "message %d ends in thinking", i)
		if !user && began.v == nil {
			began = m.at("content.0")
		}
		for _, b := range blocks {
			if user && b.str("type") != "tool_result" {
				v.answered()
				v.need(len(server) == 0, "server-side calls %v have no results", server)
				began = node{}
			}
			v.anthropicBlock(b, user, server)
			v.need(b.str("type") != "tool_use" || request.has("tools"), "a call, but no tools")
		}
		if user {
			v.answered()
		} else if text := m.str("content.-1.text"); i == len(messages)-1 {
			v.need(text == strings.TrimRight(text, " \t\r\n"), "the reply to continue ends in white space")
		}
	}
	if request.str("thinking.type") == "enabled" {
		budget, limit := request.at("thinking.budget_tokens").v.(float64), request.at("max_tokens").v.(float64)
		v.need(budget >= 1024 && budget < limit, "a budget of %v within %v", budget, limit)
		v.need(began.v == nil || strings.HasSuffix(began.str("type"), "thinking"), "the reply under way did not begin with thinking")
	}
}

func (v *validator) anthropicBlock(b node, user bool, server map[string]bool) {
	files := map[string]string{"text": "text", "image": "source", "document": "source title?"}
	switch kind := b.str("type"); {
	case kind == "text":
		v.shape(b, "type text citations? cache_control?")
		v.text(b.str("text"))
	case user && kind == "tool_result":
		v.shape(b, "type tool_use_id content is_error? cache_control?")
		v.content(b.at("content"), files)
		v.result(b.str("tool_use_id"))
	case user:
		v.shape(b, "type cache_control? "+cmp.Or(files[kind], "a-known-type"))
	case kind == "thinking":
		v.shape(b, "type thinking signature")
		v.text(b.str("signature"))
	case kind == "tool_use":
		v.shape(b, "type id name input caller?")
		v.call(b.str("id"), b.str("name"), b.at("input"), plainID)
	case strings.HasSuffix(kind, "_tool_use"):
		v.need(b.at("input").members() != nil, "the input of a server-side call is not an object")
		server[b.str("id")] = true
	case b.has("tool_use_id"):
		v.need(server[b.str("tool_use_id")], "a server-side result with no call")
		delete(server, b.str("tool_use_id"))
	default:
		v.need(kind != "" && files[kind] == "", "not a block of a reply: %.200s", b)
	}
}

func (v *validator) gemini(request node, contents []node) {
	v.shape(request, "contents systemInstruction? generationConfig? tools? toolConfig? top_p?")
	v.need(request.has("tools") || !request.has("toolConfig"), "a tool choice with no tools")
	for _, t := range request.at("tools.0.functionDeclarations").items() {
		v.tool(t.str("name"), t.at("parametersJsonSchema"))
	}
	last := "model"
	for i, content := range contents {
		role, parts := content.str("role"), content.at("parts").items()
		v.shape(content, "role parts")
		v.need(len(parts) > 0 && (role == "user" || role == "model" && last == "user"), "content %d is empty or out of turn", i)
		v.need(len(v.open) == 0 || len(v.open) == len(parts), "%d parts answer %d calls", len(parts), len(v.open))
		for j, part := range parts {
			if call := part.at("functionCall"); call.v != nil {
				v.shape(call, "name args id?")
				v.need(role == "model" && (len(v.open) > 0 || part.has("thoughtSignature") || !strings.Contains(v.model, "gemini-3")), "an unsigned first call")
				v.call(cmp.Or(call.str("id"), fmt.Sprint(i, j)), call.str("name"), call.at("args"), anyID)
				v.open[len(v.open)-1] = call.str("id") + " " + call.str("name")
			} else if response := part.at("functionResponse"); response.v != nil {
				v.need(role == "user" && response.at("response").members() != nil, "a bad response")
				v.result(response.str("id") + " " + response.str("name"))
			} else if part.has("text") && !part.has("thoughtSignature") {
				v.text(part.str("text"))
			}
			v.need(len(part.members()) > 0 && !part.has("file"), "not a part: %.200s", part)
		}
		if last = role; role == "user" {
			v.answered()
		}
	}
	v.need(last == "user", "the last content is the model's")
}
