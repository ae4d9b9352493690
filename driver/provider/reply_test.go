package provider_test

import (
	"cmp"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/snapshot"
)

const done = "[DONE]"

func delta(members string) string { return `{"choices":[{"index":0,"delta":{` + members + `}}]}` }
func finish(word string) string   { return `{"choices":[{"delta":{},"finish_reason":"` + word + `"}]}` }

// piece is a fragment of a call. Its head has the index and the id, if any.
func piece(head, name, arguments string) string {
	return delta(`"tool_calls":[{` + head + `"function":{"name":"` + name + `","arguments":"` + arguments + `"}}]`)
}

func item(event, index, members string) string {
	return `{"type":"response.output_item.` + event + `","output_index":` + index + `,"item":{` + members + `}}`
}

func begin(members string) string {
	return `{"type":"content_block_start","index":0,"content_block":{` + members + `}}`
}

func grow(members string) string {
	return `{"type":"content_block_delta","index":0,"delta":{` + members + `}}`
}

func stop(word string) string {
	return events(`{"type":"message_delta","delta":{"stop_reason":"`+word+`"}}`, `{"type":"message_stop"}`)
}

func parts(list, word string) string {
	return `{"candidates":[{"content":{"parts":[` + list + `]},"finishReason":"` + word + `"}]}`
}

const completed = `{"type":"response.completed","response":{"status":"completed"}}`

// say returns an event with a piece of text, given as it is written in JSON.
func (p protocol) say(text string) string {
	return map[string]string{
		chat.name:      delta(`"content":"` + text + `"`),
		responses.name: `{"type":"response.output_text.delta","output_index":0,"delta":"` + text + `"}`,
		claude.name:    grow(`"type":"text_delta","text":"` + text + `"`),
		google.name:    parts(`{"text":"`+text+`"}`, ""),
	}[p.name]
}

// end returns the events that end a reply for a reason, by default the usual one.
func (p protocol) end(word string) string {
	switch {
	case p.name == chat.name:
		return events(finish(cmp.Or(word, "stop")), done)
	case p.name == claude.name:
		return stop(cmp.Or(word, "end_turn"))
	case p.name == google.name:
		return events(parts("", cmp.Or(word, "STOP")))
	case word == "":
		return events(completed)
	}
	return events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"` + word + `"}}}`)
}

const twoCalls = `a:f({"x":1}) b:f({"x":2}) tool_calls`

// dialects are replies that real servers send, each with the result that it should give.
var dialects = []struct {
	protocol
	about, stream, want string
}{
	{chat, "empty choices", events(`{"choices":[]}`, chat.say("a"), `{"choices":null}`, finish("stop"), `{"choices":[]}`, done), "text<a> stop"},
	{chat, "chunks that begin alike", events(`{"id":"1", "choices":[{"delta":{"content":"a"}}]}`, `{"id":"1", "choices":[{"delta":{"content":"b"}}]}`,
		`{"id":"12", "choices":[{"delta":{"content":"c"}}]}`, `{"id":"12", "error":{"code":400,"message":"No"}}`), "text<abc> failed:permanent"},
	{chat, "finish without done", events(chat.say("a"), finish("stop")), "text<a> stop"},
	{chat, "done without finish", events(chat.say("a"), done), "text<a> stop"},
	{chat, "neither", events(chat.say("a")), "text<a> failed:transient"},
	{chat, "stop after length", events(chat.say("a"), finish("length"), finish("stop"), done), "text<a> length"},
	{chat, "finish is error", events(chat.say("a"), finish("error"), done), "text<a> failed:transient"},
	{chat, "error in a choice", events(`{"choices":[{"error":{"code":502,"message":"gone"}}]}`, done), "failed:transient"},
	{chat, "null and empty errors", events(`{"error":null}`, `{"error":{}}`, `{"error":false}`, `{"error":""}`, chat.say("a"), done), "text<a> stop"},
	{chat, "a completion in an event", events(chat.completion("a"), done), "text<a> " + twoCalls},
	{chat, "a message that repeats the stream", events(chat.say("a"), `{"choices":[{"delta":{"content":"b"},"message":{"content":"ab"},"finish_reason":"stop"}]}`), "text<ab> stop"},
	{chat, "a completion of calls with no ids", `{"choices":[{"message":{"tool_calls":[{"function":{"name":"f","arguments":"{}"}},{"function":{"name":"f","arguments":"{}"}}]}}]}`, ":f({}) :f({}) tool_calls"},
	{chat, "refusal", events(delta(`"refusal":"No"`), finish("stop"), done), "text<No> content_filter"},
	{chat, "no indexes", events(piece(`"id":"a",`, "f", `{\"x\"`), piece("", "", ":1}"), piece(`"id":"b",`, "f", `{\"x\":2}`), done), twoCalls},
	{chat, "all indexes zero", events(piece(`"index":0,"id":"a",`, "f", `{\"x\":1}`), piece(`"index":0,"id":"b",`, "f", ""), piece(`"index":0,`, "", `{\"x\":2}`), done), twoCalls},
	{chat, "indexes from one, interleaved", events(piece(`"index":1,"id":"a",`, "f", `{\"x\"`), piece(`"index":2,"id":"b",`, "f", `{\"x\"`), piece(`"index":1,`, "", ":1}"), piece(`"index":2,`, "", ":2}"), done), twoCalls},
	{chat, "ids alone, interleaved", events(piece(`"id":"a",`, "f", `{\"x\"`), piece(`"id":"b",`, "f", ""), piece(`"id":"a",`, "", ":1}"), piece(`"id":"b",`, "", `{\"x\":2}`), done), twoCalls},
	{chat, "no ids or indexes", events(piece("", "f", `{\"x\":1}`), piece(`"id":null,`, "f", `{\"x\":1}`), done), `:f({"x":1}) :f({"x":1}) tool_calls`},
	{chat, "id and name repeated", events(piece(`"index":0,"id":"a",`, "f", `{\"x\"`), piece(`"index":0,"id":"a",`, "f", ":1}"), piece(`"index":0,"id":"a",`, "f", ""), done), `a:f({"x":1}) tool_calls`},
	{chat, "a new id in each fragment", events(piece(`"index":0,"id":"a",`, "f", `{\"x\"`), piece(`"index":0,"id":"z",`, "", ":1}"), done), `a:f({"x":1}) tool_calls`},
	{chat, "one id for two calls", events(piece(`"index":0,"id":"a",`, "f", "{}"), piece(`"index":1,"id":"a",`, "f", "{}"), done), `a:f({}) a:f({}) tool_calls`},
	{chat, "one id and index for two calls", events(piece(`"index":0,"id":"a",`, "f", "{}"), piece(`"index":0,"id":"a",`, "g", "{}"), done), `a:f({}) a:g({}) tool_calls`},
	{chat, "restated without its index", events(piece(`"index":0,"id":"a",`, "f", `{\"x\":1}`), piece(`"id":"a",`, "f", `{\"x\":1}`), done), `a:f({"x":1}) tool_calls`},
	{chat, "restated without its id", events(piece(`"index":0,"id":"a",`, "f", `{\"x\":1}`), piece(`"index":0,`, "f", `{\"x\": 1}`), done), `a:f({"x": 1}) tool_calls`},
	{chat, "restated without its id, in pieces", events(piece(`"index":0,"id":"a",`, "f", `{\"x\":1}`), piece(`"index":0,`, "f", `{\"x\"`), piece(`"index":0,`, "", ":1}"), done), `a:f({"x":1}) tool_calls`},
	{chat, "one index and no ids for two calls", events(piece(`"index":0,`, "f", `{\"x\":1}`), piece(`"index":0,`, "f", ""), piece(`"index":0,`, "", `{\"x\":2}`), done), `:f({"x":1}) :f({"x":2}) tool_calls`},
	{chat, "a call in both forms", events(piece(`"index":0,"id":"a",`, "f", `{\"x\":1}`), delta(`"function_call":{"name":"f","arguments":"{\"x\":1}"}`), done), `a:f({"x":1}) tool_calls`},
	{chat, "calls with no arguments", events(piece(`"index":0,"id":"a",`, "f", ""), piece(`"index":0,"id":"b",`, "f", ""), done), `a:f() b:f() tool_calls`},
	{chat, "name in pieces", events(piece(`"index":0,"id":"a",`, "wea", ""), piece(`"index":0,`, "ther", "{}"), done), `a:weather({}) tool_calls`},
	{chat, "name after arguments", events(piece(`"index":0,"id":"a",`, "", "{}"), piece(`"index":0,`, "f", ""), done), `a:f({}) tool_calls`},
	{chat, "arguments as an object", events(delta(`"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"x":1}}}]`), done), `a:f({"x":1}) tool_calls`},
	{chat, "the old function_call", events(delta(`"function_call":{"name":"f","arguments":"{"}`), delta(`"function_call":{"arguments":"}"}`), finish("function_call"), done), `:f({}) tool_calls`},
	{chat, "stop despite calls", events(piece(`"id":"a",`, "f", "{}"), finish("stop"), done), `a:f({}) tool_calls`},
	{chat, "early finish", events(piece(`"index":0,"id":"a",`, "f", `{\"x\":1}`), finish("tool_calls"), piece(`"index":1,"id":"b",`, "f", `{\"x\":2}`), finish("tool_calls")), twoCalls},
	{chat, "early finish, then a cut", events(finish("tool_calls"), piece(`"id":"a",`, "f", `{\"x\"`)), `a:f({"x") failed:transient`},
	{chat, "reasoning in two fields", events(delta(`"reasoning":"r","reasoning_content":"r"`), chat.say("a"), done), "reasoning<r> text<a> stop"},
	{chat, "reasoning only in details", events(delta(`"reasoning_details":[{"type":"reasoning.summary","summary":"r"}]`), chat.say("a"), done), "reasoning<r> text<a> stop"},
	{chat, "content as an array", events(delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"r"}]},{"type":"text","text":"a"}]`), done), "reasoning<r> text<a> stop"},
	{chat, "an image", events(delta(`"images":[{"type":"image_url","image_url":{"url":"data:image/png;base64,UE5H"}}]`), done), "file<image/png> stop"},
	{chat, "sources at the top", events(`{"citations":["https://example.com"],"choices":[{"delta":{"content":"a"}}]}`, `{"citations":["https://example.com"]}`, done), "text<a> source<https://example.com> stop"},

	{responses, "done is no ending", events(responses.say("a"), done), "text<a> failed:transient"},
	{responses, "items out of order", events(
		item("added", "0", `"type":"function_call","id":"1","call_id":"a","name":"f"`), item("added", "1", `"type":"function_call","id":"2","call_id":"b","name":"f"`),
		item("done", "1", `"type":"function_call","id":"2","call_id":"b","name":"f","arguments":"{\"x\":2}"`),
		item("done", "0", `"type":"function_call","id":"1","call_id":"a","name":"f","arguments":"{\"x\":1}"`), completed), twoCalls},
	{responses, "a call that is done twice", events(item("done", "0", `"type":"function_call","id":"1","call_id":"a","name":"f","arguments":"{}"`),
		item("done", "0", `"type":"function_call","id":"2","call_id":"a","name":"f","arguments":"{\"x\":1}"`), completed), `a:f({"x":1}) tool_calls`},
	{responses, "a call that is added again with its call id", events(item("added", "0", `"type":"function_call","id":"1","name":"f"`),
		item("added", "0", `"type":"function_call","id":"1","call_id":"a","name":"f","arguments":"{\"x\":1}"`), completed), `a:f({"x":1}) tool_calls`},
	{responses, "a call that is added again without its call id", events(item("added", "0", `"type":"function_call","id":"1","call_id":"a","name":"f"`),
		item("added", "0", `"type":"function_call","id":"1","name":"f","arguments":"{\"x\":1}"`), completed), `a:f({"x":1}) tool_calls`},
	{responses, "two calls done at one index", events(item("done", "0", `"type":"function_call","call_id":"a","name":"f","arguments":"{\"x\":1}"`),
		item("done", "0", `"type":"function_call","call_id":"b","name":"f","arguments":"{\"x\":2}"`), completed), twoCalls},
	{responses, "an item never done", events(item("added", "0", `"type":"function_call","id":"1","call_id":"a","name":"f"`),
		`{"type":"response.function_call_arguments.delta","item_id":"1","delta":"{}"}`, completed), "a:f({}) tool_calls"},
	{responses, "arguments only when they are done", events(item("added", "0", `"type":"function_call","id":"1","call_id":"a","name":"f"`),
		`{"type":"response.function_call_arguments.done","item_id":"1","arguments":"{\"x\":1}"}`, completed), `a:f({"x":1}) tool_calls`},
	{responses, "arguments only when it is added", events(item("added", "0", `"type":"function_call","call_id":"a","name":"f","arguments":"{\"x\":1}"`), completed), `a:f({"x":1}) tool_calls`},
	{responses, "items only at the end", events(`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"type":"output_text","text":"a"}]},` +
		`{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}]}}`), "text<a> a:f({}) tool_calls"},
	{responses, "a final list that omits an item", events(item("done", "0", `"type":"reasoning","id":"r","summary":[]`),
		item("done", "1", `"type":"message","id":"m","content":[{"text":"a"}]`),
		`{"type":"response.completed","response":{"output":[{"type":"message","id":"other","content":[{"text":"a"}]}]}}`), "reasoning<> text<a> stop"},
	{responses, "server-side calls", events(item("done", "0", `"type":"mcp_call","id":"1","name":"f","arguments":"{}"`),
		item("done", "1", `"type":"tool_search_call","id":"2","arguments":{}`), completed), "opaque<> opaque<> stop"},
	{responses, "refusal", events(`{"type":"response.refusal.delta","output_index":0,"delta":"No"}`, completed), "text<No> content_filter"},
	{responses, "an image", events(item("done", "0", `"type":"image_generation_call","id":"1","output_format":"webp","result":"UE5H"`), completed), "file<image/webp> stop"},
	{responses, "a response that is not ready", `{"object":"response","status":"queued","output":[]}`, "failed:transient"},
	{responses, "flat error", events(`{"type":"error","code":"rate_limit_exceeded","message":"Slow down"}`), "failed:transient"},
	{responses, "overflow", events(`{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"Too much"}}}`), "failed:overflow"},

	{claude, "stop reason without message_stop", events(claude.say("a"), `{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`), "text<a> failed:transient"},
	{claude, "input only at the start", events(begin(`"type":"tool_use","id":"a","name":"f","input":{"x":1}`)) + stop("tool_use"), `a:f({"x":1}) tool_calls`},
	{claude, "a call in the message, and again as a block", events(`{"type":"message_start","message":{"content":[{"type":"tool_use","id":"a","name":"f","input":{"x":1}}]}}`,
		begin(`"type":"tool_use","id":"a","name":"f","input":{"x":1}`)) + stop("tool_use"), `a:f({"x":1}) tool_calls`},
	{claude, "no input", events(begin(`"type":"tool_use","id":"a","name":"f","input":{}`), grow(`"type":"input_json_delta","partial_json":""`)) + stop("end_turn"), `a:f() tool_calls`},
	{claude, "an unknown block", events(begin(`"type":"hologram"`), grow(`"type":"hologram_delta","text":"x"`)) + stop("end_turn"), "opaque<> stop"},
	{claude, "a full window", events(claude.say("a")) + stop("model_context_window_exceeded"), "text<a> length"},

	{google, "stop in mid-stream", events(parts(`{"text":"a"}`, "STOP"), parts(`{"text":"b"}`, "STOP")), "text<ab> stop"},
	{google, "stop in mid-stream, then a cut", events(parts(`{"text":"a"}`, "STOP"), google.say("b")), "text<ab> failed:transient"},
	{google, "no parts", events(google.say("a"), `{"candidates":[{"finishReason":"STOP"}]}`), "text<a> stop"},
	{google, "no arguments", events(parts(`{"functionCall":{"name":"f"}}`, "STOP")), ":f() tool_calls"},
	{google, "arguments in pieces", events(parts(`{"functionCall":{"name":"f","willContinue":true}}`, ""),
		parts(`{"functionCall":{"partialArgs":[{"jsonPath":"$.x","numberValue":1}],"willContinue":true}}`, ""), parts(`{"functionCall":{}}`, "STOP")), ":f() failed:permanent"},
	{google, "a malformed call", events(parts("", "MALFORMED_FUNCTION_CALL")), "failed:transient"},
	{google, "a missing signature", events(parts("", "MISSING_THOUGHT_SIGNATURE")), "failed:reasoning"},
	{google, "an array of responses", "[" + google.say("a") + ",\n" + parts(`{"text":"b"}`, "STOP") + "]", "text<ab> stop"},
	{google, "an array that ends in an error", "[" + google.say("a") + `,{"error":{"code":400,"message":"No"}}]`, "text<a> failed:permanent"},
	{google, "a closed account", events(parts("", "PUP_LIMITED_DISABLED")), "failed:permanent"},
	{google, "safety", events(parts(`{"text":"a"}`, "SAFETY")), "text<a> content_filter"},
	{google, "an image", events(parts(`{"inlineData":{"mimeType":"image/png","data":"UE5H"}}`, "STOP")), "file<image/png> stop"},
	{google, "a bare error after events", events(google.say("a")) + "{\n  \"error\": {\n    \"code\": 400,\n    \"message\": \"Bad\"\n  }\n}\n", "text<a> failed:permanent"},
}

func TestDialects(t *testing.T) {
	for _, d := range dialects {
		t.Run(d.name+"/"+d.about, func(t *testing.T) {
			server := d.peer().says(d.stream)
			s := newSession(server, "Hello")
			same(t, "result", s.call(t.Context(), server).String(), d.want)
			next := s.next()
			for _, p := range protocols {
				p.peer().render(t, next)
			}
		})
	}
}

func TestFraming(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		plain := events(p.say("a"), p.say("b")) + p.end("")
		for about, stream := range map[string]string{
			"CRLF":                strings.ReplaceAll(plain, "\n", "\r\n"),
			"CR":                  strings.ReplaceAll(plain, "\n", "\r"),
			"byte order mark":     "\uFEFF" + plain,
			"no space":            strings.ReplaceAll(plain, "data: ", "data:"),
			"padding":             strings.ReplaceAll(plain, "}\n", "  }   \n"),
			"comments and ids":    strings.ReplaceAll(plain, "data: ", ": ping\n\nid: 7\nretry: 10\n:\ndata: "),
			"data on two lines":   strings.ReplaceAll(plain, "data: {", "data: {\ndata: "),
			"no blank lines":      strings.ReplaceAll(plain, "\n\n", "\n"),
			"no final line break": strings.TrimSpace(plain),
			"unknown events":      strings.ReplaceAll(plain, "data: ", "event: new\ndata: {\"type\":\"new\",\"x\":[{}]}\n\ndata: ping\n\ndata: "),
			"unknown fields":      strings.ReplaceAll(plain, "data: {", `data: {"new":{"text":["x",null,1e9]},`),
		} {
			server := p.peer()
			for _, server.reply = range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
				same(t, about, server.ask(t).String(), "text<ab> stop")
			}
		}
	})
}

func TestAnUnknownFinishIsNotStop(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		r := p.peer().says(events(p.say("a")) + p.end("tired")).ask(t)
		same(t, "completion", r.Completion, snapshot.Completion{Finish: snapshot.FinishOther, ProviderFinish: "tired"})
	})
}

func TestSplitCharacters(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, c := range []struct{ first, second, want string }{
			{`a\ud83d`, `\ude00b`, "a😀b"},
			{"a\xf0\x9f", "\x98\x80b", "a😀b"},
			{`a\\ud83d`, `b`, `a\ud83db`},
			{`a\ud83d`, `b`, "ab"},
			{`a`, `\ude00b`, "a\uFFFDb"},
			{"a\xff", `\u0000b`, "a\xff\x00b"},
		} {
			server := p.peer().says(events(p.say(c.first), p.say(c.second)) + p.end(""))
			s := newSession(server, "Hello")
			same(t, "text", s.call(t.Context(), server).text(snapshot.BlockText), c.want)
			for _, other := range protocols {
				other.peer().render(t, s.next())
			}
		}
	})
}

func TestSourcesAreKept(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		same(t, "sources", p.peer().says(fixture(p, "search")).ask(t).of(snapshot.BlockSource),
			[]snapshot.Block{{Type: snapshot.BlockSource, URL: "https://example.com/forecast", Name: "Forecast"}})
	})
}

func TestChatUsage(t *testing.T) {
	reasoned := `"prompt_tokens":10,"completion_tokens_details":{"reasoning_tokens":4},`
	for usage, want := range map[string]string{
		reasoned + `"completion_tokens":6,"total_tokens":16`: "10 6 ?",
		reasoned + `"completion_tokens":6,"total_tokens":20`: "10 10 ?",
		reasoned + `"completion_tokens":2,"total_tokens":12`: "10 6 ?",
		`"prompt_tokens":-1,"completion_tokens":"x"`:         "? ? ?",
		`"completion_tokens":0,"cost":1.25e-5`:               "? 0 12500",
		`"cost":1e99999`:                                     "? ? ?",
		`"cost_in_usd_ticks":125000`:                         "? ? 12500",
	} {
		u := chat.peer().says(events(chat.say("a"), `{"usage":{`+usage+`}}`, done)).ask(t).Usage
		same(t, usage, u.Input.String()+" "+u.Output.String()+" "+u.Cost.String(), want)
	}
}

func TestOllamaTruncationIsOverflow(t *testing.T) {
	for tokens, want := range map[string]string{"2048": "text<a> failed:overflow", "25000": "text<a> stop"} {
		server := chat.peer().says(events(chat.say("a"), `{"system_fingerprint":"fp_ollama","usage":{"prompt_tokens":`+tokens+`}}`, done))
		same(t, tokens, newSession(server, strings.Repeat("word ", 20_000)).call(t.Context(), server).String(), want)
	}
}

func TestResponsesStopsAtASequence(t *testing.T) {
	for last, want := range map[string]string{"D b": "text<a > stop", "Z": "text<a ENZ> stop", "": "text<a EN> stop"} {
		server := responses.peer(provider.Stop("END")).says(events(responses.say("a E"), responses.say("N"), responses.say(last), completed))
		same(t, last, server.ask(t).String(), want)
	}
}

func TestResponsesNoticesItsOutputLimit(t *testing.T) {
	for limit, want := range map[int64]snapshot.Finish{12: snapshot.FinishLength, 13: snapshot.FinishStop} {
		same(t, "finish", responses.peer(provider.MaxOutputTokens(limit)).says(fixture(responses, "text")).ask(t).Finish, want)
	}
}

func TestAPromiseOfCallsIsRetriedAndThenAFault(t *testing.T) {
	for _, c := range []struct {
		protocol
		word string
	}{{chat, "tool_calls"}, {claude, "tool_use"}, {google, "MALFORMED_FUNCTION_CALL"}} {
		server := c.peer()
		s := &session{config: snapshot.Config{Model: server.Describe(), Retry: snapshot.Retry{Max: 2}}}
		attempts := 0
		for s.submit(snapshot.Text("Hello")); s.invoke.Ticket != 0; s.wait() {
			s.call(t.Context(), server.says(c.end(c.word)))
			attempts++
		}
		same(t, c.name+" attempts", attempts, 3)
		same(t, c.name+" phase", s.state.Phase(), snapshot.Faulted)
	}
}
