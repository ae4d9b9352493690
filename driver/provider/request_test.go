package provider_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/snapshot"
)

func turn(role snapshot.Role, blocks ...snapshot.Block) snapshot.Turn {
	return snapshot.Turn{Role: role, Blocks: snapshot.ListOf(blocks...)}
}

func user(text string) snapshot.Turn { return turn(snapshot.RoleUser, snapshot.Text(text)) }

// by returns a reply that a protocol's model wrote.
func (p protocol) by(blocks ...snapshot.Block) snapshot.Turn {
	t := turn(snapshot.RoleAssistant, blocks...)
	t.Model = p.name + ":" + p.model
	return t
}

func call(providerID, name, arguments string) snapshot.Block {
	return snapshot.Block{Type: snapshot.BlockToolCall, ProviderID: providerID, Name: name, Text: arguments}
}

func answer(outcome snapshot.Outcome, text string, files ...snapshot.Block) snapshot.Block {
	return snapshot.Block{Type: snapshot.BlockToolResult, Outcome: outcome, Text: text, Files: snapshot.ListOf(files...)}
}

func results(blocks ...snapshot.Block) snapshot.Turn { return turn(snapshot.RoleTool, blocks...) }

// request links turns as a session would, and offers the weather tool.
func request(turns ...snapshot.Turn) snapshot.Request {
	req := snapshot.Request{Tools: snapshot.ListOf(weather)}
	for _, t := range turns {
		req.Turns = extend(req.Turns, t)
	}
	return req
}

func extend(history snapshot.History, t snapshot.Turn) snapshot.History {
	t.Parent, t.Depth = history.Last().ID, history.Len()+1
	t.ID = t.Hash()
	return history.Append(t)
}

// wrote returns the turn that a stream makes.
func (p protocol) wrote(t *testing.T, stream string) snapshot.Turn {
	return p.by(p.peer().says(stream).ask(t).blocks...)
}

var (
	sunny = answer(snapshot.OutcomeSuccess, "Sunny")
	png   = snapshot.File("image/png", []byte("PNG picture"))
	pdf   = snapshot.File("application/pdf", []byte("PDF document"))
)

func TestOddHistories(t *testing.T) {
	hello, reply := user("Hello"), chat.by(snapshot.Text("Hi"))
	asks := func(id string) snapshot.Turn { return chat.by(call(id, "weather", "")) }
	paused := claude.wrote(t, fixture(claude, "pause"))
	histories := map[string][]snapshot.Turn{
		"adjacent users":     {hello, hello, turn(snapshot.RoleUser, png)},
		"adjacent replies":   {hello, reply, claude.by(snapshot.Text("More ")), hello},
		"a reply last":       {hello, claude.by(snapshot.Text("So far \n"))},
		"user after tool":    {hello, asks("a"), results(sunny), hello, hello},
		"files in results":   {hello, chat.by(call("a", "f", ""), call("b", "f", "")), results(answer("", "", png), answer("", "", pdf)), hello},
		"dangling call":      {hello, paused, hello},
		"paused twice":       {hello, paused, paused},
		"only a server call": {hello, claude.by(paused.Blocks.At(2)), hello},
		"all foreign":        {hello, responses.wrote(t, events(item("done", "0", `"type":"web_search_call","id":"1"`), completed)), hello},
		"blank signed text":  {hello, google.wrote(t, events(parts(`{"text":" ","thoughtSignature":"c2ln"}`, "STOP"))), hello},
		"thinking stops":     {hello, claude.wrote(t, fixture(claude, "reasoning")), results(sunny, sunny), hello, asks("a"), results(sunny)},
		"blank input":        {user(" \n")},
		"blank result":       {hello, asks("a"), results(answer(snapshot.OutcomeSuccess, " "))},
		"invalid UTF-8":      {user("\xff\x00\xed\xa0\x80"), chat.by(snapshot.Text("\xc3"), call("\xff", "\xff", "{\"\xff\":\"\xff\"}")), results(answer("", "\xff"))},
		"reused ids":         {hello, asks("call_0"), results(sunny), asks("call_0"), results(sunny), asks(""), results(sunny), asks(""), results(sunny)},
		"long and odd ids":   {hello, asks(strings.Repeat("x", 200)), results(sunny), asks("functions.weather:0"), results(sunny)},
		"unreadable files":   {turn(snapshot.RoleUser, snapshot.File("application/zip", []byte("PK")), snapshot.File("text/csv", []byte("a,b")), snapshot.File("", nil))},
		"unanswered thought": {hello, claude.by(snapshot.Text("Hm"), paused.Blocks.At(0)), hello},
	}
	for _, arguments := range []string{`{"city":`, `[1]`, `null`, `{} {}`, `{"a":"\ud800"}`, `{"a":1,"a":2}`, strings.Repeat(`{"a":`, 500) + "1" + strings.Repeat("}", 500)} {
		histories[fmt.Sprintf("arguments %.20s", arguments)] = []snapshot.Turn{hello, chat.by(call("a", "weather", arguments)), results(answer(snapshot.OutcomeError, "Invalid"))}
	}
	for about, turns := range histories {
		t.Run(about, func(t *testing.T) {
			for _, p := range variants {
				req := request(turns...)
				p.peer(provider.ReasoningEffort("low")).render(t, req)
				req.Tools = snapshot.List[snapshot.Tool]{}
				p.peer(provider.ToolChoice("required")).render(t, req)
			}
		})
	}
}

// variants adds the models whose requests follow rules of their own.
var variants = append([]protocol{
	chat.named("mistral-large"), chat.named("deepseek-reasoner"), claude.named("claude-opus-4-6"), google.named("gemini-2.5-flash"),
	claude.named("claude-opus-5-5"), chat.named("anthropic/claude-sonnet-5.5"),
}, protocols...)

// expect checks members of a request, given as paths and their JSON in turn.
func expect(t *testing.T, request node, members ...string) {
	t.Helper()
	for i := 0; i < len(members); i += 2 {
		same(t, members[i], request.at(members[i]).String(), members[i+1])
	}
}

func TestSettings(t *testing.T) {
	want := map[string][]string{
		chat.name: {"temperature", "0.2", "max_tokens", "5000", "stop", `["END"]`, "messages.0", `{"content":"Be brief","role":"system"}`,
			"tool_choice.function.name", `"weather"`, "stream_options.include_usage", "true"},
		responses.name: {"temperature", "0.2", "max_output_tokens", "5000", "instructions", `"Be brief"`, "tool_choice.name", `"weather"`,
			"include", "null"},
		claude.name: {"temperature", "0.2", "max_tokens", "5000", "stop_sequences", `["END"]`, "system.0.text", `"Be brief"`, "tool_choice.name", `"weather"`},
		google.name: {"generationConfig", `{"maxOutputTokens":5000,"stopSequences":["END"],"temperature":0.2}`, "systemInstruction.parts.0.text", `"Be brief"`,
			"toolConfig.functionCallingConfig", `{"allowedFunctionNames":["weather"],"mode":"ANY"}`},
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		if p.model == "gpt-5" {
			p = p.named("gpt-4.1") // which takes every one of them
		}
		server := p.peer(provider.Temperature(0.2), provider.MaxOutputTokens(5000), provider.Stop("END"), provider.ToolChoice("weather"),
			provider.ExtraBody(`{"top_p":0.9}`), provider.Header("X-Team", "a"), provider.Header("User-Agent", ""), provider.ContextWindow(9000))
		req := request(user("Hello"))
		req.System = "Be brief"
		expect(t, server.render(t, req), append(want[p.name], "top_p", "0.9")...)
		same(t, "the rest", []any{server.got.Header.Get("X-Team"), server.got.UserAgent(), server.Describe().ContextWindow}, []any{"a", "", int64(9000)})

		expect(t, server.render(t, request(user("Hello"), p.by(call("a", "weather", "")), results(sunny))), "tool_choice", "null", "toolConfig", "null")
	})
}

func TestReasoningEffort(t *testing.T) {
	for _, c := range []struct {
		protocol
		effort, path, want string
	}{
		{chat, "high", "reasoning_effort", `"high"`},
		{responses, "high", "reasoning", `{"effort":"high","summary":"auto"}`},
		{claude, "low", "thinking", `{"budget_tokens":2048,"type":"enabled"}`},
		{claude, "50000", "max_tokens", "54096"},
		{claude, "none", "thinking", `{"type":"disabled"}`},
		{claude.named("claude-opus-4-6"), "high", "output_config", `{"effort":"high"}`},
		{responses, "low", "include", `["reasoning.encrypted_content"]`},
		{responses, "none", "reasoning.effort", `"minimal"`},
		{responses, "max", "reasoning.effort", `"high"`},
		{responses, "3000", "reasoning.effort", `"low"`},
		{responses.named("grok-4.5"), "ultra", "reasoning.effort", `"ultra"`},
		{responses.named("gpt-6-sol"), "minimal", "reasoning.effort", `"low"`},
		{responses.named("gpt-4.1"), "high", "reasoning", "null"},
		{chat.named("gpt-6-sol"), "", "reasoning_effort", `"none"`}, // or it takes no tools
		{chat.named("openai/gpt-6-sol"), "high", "reasoning_effort", `"high"`},
		{chat.named("llama3.2"), "max", "reasoning_effort", `"max"`},
		{claude, "100000", "thinking.budget_tokens", "59904"},
		{claude.named("claude-opus-4-6"), "xhigh", "output_config.effort", `"high"`},
		{claude.named("claude-opus-4-7"), "8000", "output_config.effort", `"medium"`},
		{claude.named("claude-opus-4-7"), "none", "thinking.type", `"disabled"`},
		{claude.named("claude-opus-5-5"), "none", "output_config.effort", `"low"`},
		{google, "medium", "generationConfig.thinkingConfig.thinkingLevel", `"HIGH"`},
		{google.named("gemini-3.5-flash"), "none", "generationConfig.thinkingConfig.thinkingLevel", `"MINIMAL"`},
		{google.named("gemini-2.5-flash"), "max", "generationConfig.thinkingConfig.thinkingBudget", "24576"},
		{google.named("gemini-2.5-flash"), "-1", "generationConfig.thinkingConfig.thinkingBudget", "-1"},
		{google, "low", "generationConfig.thinkingConfig.thinkingLevel", `"LOW"`},
		{google.named("gemini-2.5-pro"), "low", "generationConfig.thinkingConfig.thinkingBudget", "2048"},
	} {
		expect(t, c.peer(provider.ReasoningEffort(c.effort), provider.Temperature(1)).render(t, request(user("Hello"))), c.path, c.want)
	}
}

func TestChatSuitsItsServer(t *testing.T) {
	server := chat.named("mistral-large").peer(provider.BaseURL("http://mistral.ai.test/v1"), provider.MaxOutputTokens(9))
	expect(t, server.render(t, request(user("Hello"))), "stream_options", "null", "max_tokens", "9", "max_completion_tokens", "null")

	server = chat.named("gemini-3-pro").peer(provider.BaseURL("http://googleapis.com.test/v1beta/openai"))
	signed := server.wrote(t, events(piece(`"id":"b","extra_content":{"google":{"thought_signature":"c2ln"}},`, "f", ""), done))
	expect(t, server.render(t, request(user("Hello"), claude.by(call("a", "f", "")), results(sunny), signed, results(sunny))),
		"messages.1.tool_calls.0.extra_content.google.thought_signature", `"`+placeholder+`"`,
		"messages.3.tool_calls.0.extra_content.google.thought_signature", `"c2ln"`)
}

func TestExtraBodyMerges(t *testing.T) {
	server := responses.peer(provider.ReasoningEffort("low"), provider.ExtraBody(`{"reasoning":{"summary":null},"tools":[{"type":"web_search"}]}`))
	server.ask(t)
	expect(t, parse(server.body), "reasoning", `{"effort":"low"}`, "tools.0.name", `"weather"`, "tools.1", `{"type":"web_search"}`)
}

func TestVertexAndAzureAddresses(t *testing.T) {
	const vertex = "http://model.test/v1/projects/p/locations/l/publishers/"
	for base, c := range map[string]struct {
		protocol
		want string
	}{
		vertex + "anthropic": {claude, vertex + "anthropic/models/claude-sonnet-4-5:streamRawPredict"},
		vertex + "google":    {google, vertex + "google/models/gemini-3-pro:streamGenerateContent?alt=sse"},
		"http://model.test/openai/deployments/d?api-version=1": {chat, "http://model.test/openai/deployments/d/chat/completions?api-version=1"},
		"http://model.test/v1":                                 {claude, "http://model.test/v1/messages"},
		"http://model.test/v1beta/":                            {google, "http://model.test/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse"},
	} {
		server := c.peer(provider.BaseURL(base), provider.APIKey(""))
		server.render(t, request(user("Hello")))
		same(t, "address", server.got.URL.String(), c.want)
		lacks(t, fmt.Sprint(server.got.Header), "Key", "Authorization")
	}
}

func TestStructuredOutput(t *testing.T) {
	const closed = `{"additionalProperties":false,"properties":{"n":{"type":"integer"}},"required":["n"],"type":"object"}`
	paths := map[string]string{
		chat.name: "response_format.json_schema.schema", responses.name: "text.format.schema",
		claude.name: "output_config.format.schema", google.name: "generationConfig.responseJsonSchema",
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		req := request(user("Hello"))
		req.Output = snapshot.Output{Name: "main.Count[int]", Schema: closed}
		expect(t, p.peer().render(t, req), paths[p.name], closed)

		// What a protocol cannot enforce, the model is still shown.
		for _, req.Output.Schema = range []string{
			`{"type":"array","items":{"type":"string","description":"Wanted"}}`,
			`{"type":"object","additionalProperties":{"type":"string","description":"Wanted"}}`,
			`{"type":"object","properties":{"n":{"type":"string","pattern":"Wanted"}}}`,
		} {
			sent := p.peer().render(t, req).String()
			holds(t, sent, "Wanted")
			lacks(t, sent, `"strict":true`)
		}
	})
}

func TestFilesAreSent(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		linked := snapshot.Block{Type: snapshot.BlockFile, MediaType: "image/png", URL: "https://example.com/a.png"}
		files := []snapshot.Block{png, pdf, linked, snapshot.File("text/plain; charset=utf-8", []byte("Plain words")), snapshot.File("application/zip", []byte("PK"))}
		for _, req := range []snapshot.Request{
			request(turn(snapshot.RoleUser, files...)),
			request(user("Hello"), p.by(call("a", "weather", "")), results(answer(snapshot.OutcomeSuccess, "", files...))),
		} {
			holds(t, p.peer().render(t, req).String(), `UE5HIHBpY3R1cmU="`, `UERGIGRvY3VtZW50"`, linked.URL+`"`, "Plain words", "application/zip was left out")
			_, err := p.peer().refuses(413, "").Stream(t.Context(), req, nil)
			same(t, "too large", err.(snapshot.Failure).Kind, snapshot.FailureFile) //nolint:errorlint // it is not wrapped
		}
	})
}

func TestOrderIsKept(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		req := request(user("Hello"), p.by(call("a", "zebra", `{"z":1,"a":12345678901234567890}`)), results(sunny))
		req.Tools = snapshot.ListOf(snapshot.Tool{Name: "zebra", Schema: `{"properties":{"z":{},"a":{}}}`}, snapshot.Tool{Name: "ant"})
		server := p.peer()
		server.render(t, req)
		sent := strings.ReplaceAll(string(server.body), `\"`, `"`)
		holds(t, sent, `{"z":{},"a":{}}`, `{"z":1,"a":12345678901234567890}`)
		same(t, "zebra comes first", strings.Index(sent, `"zebra"`) < strings.Index(sent, `"ant"`), true)
	})
}

func TestToolNamesAreMappedBothWays(t *testing.T) {
	req := request(user("Hello"))
	req.Tools = snapshot.ListOf(snapshot.Tool{Name: "files.read"}, snapshot.Tool{Name: "files/read"})
	server := chat.peer()
	sent := server.render(t, req).str("tools.1.function.name")
	var got string
	_, err := server.says(events(piece("", sent, "{}"), done)).Stream(t.Context(), req, func(d snapshot.Delta) { got += d.Block.Name })
	same(t, "name", []any{got, err}, []any{"files/read", nil})
}

func TestSignaturesGoOnlyToTheirModel(t *testing.T) {
	signatures := map[string]string{chat.name: "c2lnbmVkLWNoYXQ=", responses.name: "c2VhbGVkLWRvbmU=", claude.name: "c2lnbmVkLXRoaW5raW5n", google.name: "c2lnbmVkLWNhbGw="}
	eachProtocol(t, func(t *testing.T, p protocol) {
		req := request(user("Hello"), p.wrote(t, fixture(p, "reasoning")), results(sunny, sunny))
		server := p.peer(provider.ReasoningEffort("low"))
		holds(t, server.render(t, req).String(), signatures[p.name])
		lacks(t, p.named("another").peer().render(t, req).String(), signatures[p.name])

		req.Rebound = 3 // only Anthropic binds a signature to all that came before it
		same(t, "kept after a change of prefix", strings.Contains(server.render(t, req).String(), signatures[p.name]), p.name != claude.name)
	})
}

func TestRefusedReasoningIsStrippedOnce(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		server := p.peer(provider.ReasoningEffort("low"))
		s := newSession(server, "Hello")
		s.call(t.Context(), server.says(fixture(p, "reasoning")))
		s.next()
		s.call(t.Context(), server.refuses(400, message("Invalid signature")))
		lacks(t, server.render(t, s.invoke.Request).String(), "c2lnbmVk", "c2VhbGVk", "Two cities")
		s.call(t.Context(), server.refuses(400, message("Invalid signature")))
		same(t, "phase", s.state.Phase(), snapshot.Faulted)
	})
}

func TestWhatEachProtocolWantsBack(t *testing.T) {
	after := func(p protocol, stream string, rest ...snapshot.Turn) node {
		return p.peer().render(t, request(append([]snapshot.Turn{user("Hello"), p.wrote(t, stream)}, rest...)...))
	}
	both, thanks := results(sunny, answer(snapshot.OutcomeError, "No such city")), user("Thanks")

	expect(t, after(chat.named("deepseek-reasoner"), events(delta(`"reasoning_content":"Hm"`), piece(`"id":"a",`, "f", ""), done), results(sunny)),
		"messages.1.reasoning_content", `"Hm"`, "messages.1.tool_calls.0.function.arguments", `"{}"`)
	expect(t, after(chat, fixture(chat, "reasoning"), both), "messages.1.reasoning_details.0.text", `"Two cities, so two calls."`,
		"messages.1.tool_calls.1.id", `"call_b"`, "messages.3.content", `"Error: No such city"`)
	id := `"id":"` + strings.Repeat("x", 50) + `",`
	renamed := after(chat, events(delta(`"reasoning_details":[{`+id+`"type":"reasoning.encrypted","data":"c2ln"}]`), piece(id, "f", ""), done), results(sunny))
	expect(t, renamed, "messages.1.reasoning_details.0.id", renamed.at("messages.1.tool_calls.0.id").String())

	expect(t, after(responses, fixture(responses, "reasoning"), both),
		"input.1.encrypted_content", `"c2VhbGVkLWRvbmU="`, "input.2.id", `"fc_a"`, "input.4.call_id", `"call_a"`)
	expect(t, after(responses, fixture(responses, "text"), thanks), "input.1.phase", `"final_answer"`)

	expect(t, after(claude, fixture(claude, "reasoning"), both, thanks),
		"messages.1.content.0", `{"signature":"c2lnbmVkLXRoaW5raW5n","thinking":"Two cities, so two calls.","type":"thinking"}`,
		"messages.1.content.1", `{"data":"cmVkYWN0ZWQ=","type":"redacted_thinking"}`,
		"messages.2.content.1.is_error", "true", "messages.2.content.2.text", `"Thanks"`)
	expect(t, after(claude, fixture(claude, "pause")), "messages.-1.content.-1.input", `{"city":"Oslo"}`)

	expect(t, after(google, fixture(google, "text"), thanks), "contents.1.parts.1", `{"text":"","thoughtSignature":"c2lnbmVkLXRleHQ="}`)
	expect(t, after(google, fixture(google, "reasoning"), both), "contents.1.parts.-2.thoughtSignature", `"c2lnbmVkLWNhbGw="`,
		"contents.1.parts.-1.thoughtSignature", "null", "contents.2.parts.1.functionResponse.response", `{"error":"No such city"}`)
	expect(t, after(google, fixture(google, "tools"), both), "contents.1.parts.0.thoughtSignature", `"`+placeholder+`"`)
}

func TestAnthropicCachesByDefault(t *testing.T) {
	reply := claude.by(snapshot.Text("Hi"))
	req := request(user("1"), reply, user("2"), reply, user("3"))
	req.System = "Be brief"
	const mark = `{"type":"ephemeral"}`
	expect(t, claude.peer().render(t, req), "tools.0.cache_control", mark, "system.0.cache_control", mark,
		"messages.2.content.0.cache_control", mark, "messages.4.content.0.cache_control", mark)
	lacks(t, claude.peer(provider.ExtraBody(`{"cache_control":null}`)).render(t, req).String(), "cache_control")
}

func TestTheBytesDecideAFilesType(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, c := range [][3]string{
			{"image/png", "\xff\xd8\xff\xe0", "image/jpeg"},
			{"application/octet-stream", "\x89PNG\r\n\x1a\n", "image/png"},
			{"text/plain", "\x89PNG\r\n\x1a\n", "image/png"},
			{"", "%PDF-1.7", "application/pdf"},
			{"text/plain", "BMW makes cars", "BMW makes cars"},
		} {
			sent := p.peer().render(t, request(turn(snapshot.RoleUser, snapshot.File(c[0], []byte(c[1]))))).String()
			holds(t, sent, c[2])
			lacks(t, sent, "left out")
		}
	})
}

func TestGeminiGetsOnlyItsOwnCallIDs(t *testing.T) {
	req := request(user("Hello"), claude.by(call("toolu_1", "f", "")), results(sunny), google.by(call("own", "f", "")), results(sunny))
	expect(t, google.peer().render(t, req), "contents.1.parts.0.functionCall.id", "null", "contents.2.parts.0.functionResponse.id", "null",
		"contents.3.parts.0.functionCall.id", `"own"`, "contents.4.parts.0.functionResponse.id", `"own"`)
	lacks(t, google.peer(provider.BaseURL("http://model.test/v1/publishers/google")).render(t, req).String(), `"id"`)
}

func TestDeepSeekGetsItsReasoningBackOnEveryTurn(t *testing.T) {
	server := chat.named("deepseek-v4-pro").peer()
	s := newSession(server, "Hello")
	s.call(t.Context(), server.says(events(delta(`"reasoning_content":"Hm"`), chat.say("Hi"))+chat.end("")))
	s.next()
	s.call(t.Context(), server.says(events(chat.say("Hi"))+chat.end("")))
	expect(t, server.render(t, s.next()), "messages.1.reasoning_content", `"Hm"`, "messages.3.reasoning_content", `""`)
}

func TestACallersMarkGoesBackWithTheCallAndItsOutput(t *testing.T) {
	const caller = `{"caller_id":"call_p","type":"program"}`
	reply := responses.wrote(t, events(item("done", "0", `"type":"function_call","call_id":"a","name":"f","arguments":"{}","caller":`+caller), completed))
	expect(t, responses.peer().render(t, request(user("Hello"), reply, results(sunny))), "input.1.caller", caller, "input.2.caller", caller)
}

func TestClaudeIsCachedThroughAGateway(t *testing.T) {
	req, routed := request(user("Hello")), chat.named("anthropic/claude-sonnet-5.5")
	expect(t, routed.peer().render(t, req), "cache_control", `{"type":"ephemeral"}`)
	expect(t, routed.peer(provider.ExtraBody(`{"cache_control":null}`)).render(t, req), "cache_control", "null")
	expect(t, chat.peer().render(t, req), "cache_control", "null")
}

func TestAddedContextSpoilsNoCacheAndForcesNoCall(t *testing.T) {
	req := request(user("1"), claude.by(call("toolu_1", "weather", "{}")), results(answer(snapshot.OutcomeSuccess, "Sunny")))
	req.Turns = req.Turns.Append(snapshot.Turn{Role: snapshot.RoleUser, Status: snapshot.TurnRuntime, Blocks: snapshot.ListOf(snapshot.Text("Monday"))})
	expect(t, claude.peer().render(t, req), "messages.2.content.0.cache_control", `{"type":"ephemeral"}`, "messages.2.content.1", `{"text":"Monday","type":"text"}`)
	req.Model.Settings.ToolChoice = "required"
	expect(t, chat.peer().render(t, req), "tool_choice", "null")
}
