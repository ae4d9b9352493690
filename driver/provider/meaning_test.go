package provider_test

import (
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/snapshot"
)

// completion returns a reply that is one JSON text, with some words and two calls.
func (p protocol) completion(text string) string {
	return map[string]string{
		chat.name: `{"id":"1","object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"` + text + `","refusal":null,"tool_calls":[` +
			`{"id":"a","function":{"name":"f","arguments":"{\"x\":1}"}},{"id":"b","function":{"name":"f","arguments":"{\"x\":2}"}}]},` +
			`"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":7,"completion_tokens":3}}`,
		responses.name: `{"object":"response","status":"completed","error":null,"output":[{"type":"message","id":"m","content":[{"type":"output_text","text":"` + text + `"}]},` +
			`{"type":"function_call","call_id":"a","name":"f","arguments":"{\"x\":1}"},{"type":"function_call","call_id":"b","name":"f","arguments":"{\"x\":2}"}],` +
			`"usage":{"input_tokens":7,"output_tokens":3}}`,
		claude.name: `{"type":"message","content":[{"type":"text","text":"` + text + `"},{"type":"tool_use","id":"a","name":"f","input":{"x":1}},` +
			`{"type":"tool_use","id":"b","name":"f","input":{"x":2}}],"stop_reason":"tool_use","usage":{"input_tokens":7,"output_tokens":3}}`,
		google.name: `{"candidates":[{"content":{"parts":[{"text":"` + text + `"},{"functionCall":{"id":"a","name":"f","args":{"x":1}}},` +
			`{"functionCall":{"id":"b","name":"f","args":{"x":2}}}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":7,"candidatesTokenCount":3}}`,
	}[p.name]
}

func TestOneJSONCompletionIsUsed(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, text := range []string{"data: a", strings.Repeat("a", 200_000)} {
			plain := p.completion(text)
			for _, body := range []string{plain, "\uFEFF\n \n" + strings.ReplaceAll(plain, `,"`, ",\r\n  \"") + "\n", ": waiting\n\n" + plain} {
				server := p.peer()
				for _, server.reply = range []io.Reader{strings.NewReader(body), iotest.HalfReader(strings.NewReader(body))} {
					r := server.ask(t)
					same(t, "result", r.String(), "text<"+text+"> "+twoCalls)
					same(t, "usage", counts(r.Usage), map[string]int64{"input": 7, "output": 3})
				}
			}
		}
		plain := p.completion("a")
		for cut := range len(plain) {
			same(t, plain[:cut], p.peer().says(plain[:cut]).ask(t).String(), "failed:transient")
		}
		for _, other := range protocols {
			if other.name != p.name {
				holds(t, p.peer().says(other.completion("a")).ask(t).failure.Message, "check the base URL and the protocol")
			}
		}
	})
}

func TestARefusalKeepsItsExplanation(t *testing.T) {
	const refusal = `"stop_reason":"refusal","stop_details":{"type":"refusal","category":"cyber","explanation":"Why"}`
	for _, c := range []struct {
		protocol
		stream, want string
	}{
		{claude, events(`{"type":"message_delta","delta":{`+refusal+`}}`, `{"type":"message_stop"}`), "Why"},
		{claude, events(claude.say("a"), `{"type":"message_delta","delta":{`+refusal+`}}`, `{"type":"message_stop"}`), "a\n\nWhy"},
		{claude, `{"content":[],` + refusal + `}`, "Why"},
		{google, events(`{"promptFeedback":{"blockReason":"OTHER","blockReasonMessage":"Why"}}`), "Why"},
		{google, events(`{"candidates":[{"finishReason":"ESCALATION","finishMessage":"Why"}]}`), "Why"},
		{google, events(parts("", "SAFETY"), parts(`{"functionCall":{"name":"weather"}}`, "STOP")), ""},
		{chat, chat.state(0, "a", "{}") + chat.end("refusal"), ""},
		{chat, chat.state(0, "a", "{}") + chat.end("CONTENT_FILTER"), ""},
		{chat, chat.state(0, "a", "{}") + chat.end("recitation"), ""},
		{responses, responses.state(0, "a", "{}") + responses.end("refusal"), ""},
		{claude, claude.state(0, "a", "{}") + claude.end("guardrail_intervened"), ""},
		{claude, claude.state(0, "a", "{}") + events(`{"type":"message_delta","delta":{"stop_reason":"refusal"}}`) + claude.end("tool_use"), ""},
		{chat, chat.state(0, "a", "{}") + events(finish("content_filter")) + chat.end("tool_calls"), ""},
		{chat, chat.state(0, "a", "{}") + events(delta(`"refusal":"Why"`)) + chat.end("tool_calls"), "Why"},
		{chat, events(`{"choices":[{"delta":{},"finish_reason":"stop","native_finish_reason":"refusal"}]}`, done), ""},
		{chat, `{"choices":[{"message":{"content":null,"refusal":"Why"},"finish_reason":"stop"}]}`, "Why"},
		{responses, `{"status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"Why"}]}]}`, "Why"},
	} {
		r := c.peer().says(c.stream).ask(t)
		same(t, c.stream, []any{r.Finish, r.text(snapshot.BlockText)}, []any{snapshot.FinishContentFilter, c.want})
	}
}

func TestADelayInAMessageIsHonoured(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"Limit 30000, Used 28000, Requested 9018. Please try again in 14.036s. Visit us": 14036 * time.Millisecond,
		"Please try again in 1m26.4s":                      86400 * time.Millisecond,
		"Please try again in 20ms.":                        20 * time.Millisecond,
		"Please retry after 6 seconds.":                    6 * time.Second,
		"Please wait 1 minute and 30 seconds to try again": 90 * time.Second,
		"Your limit will reset in about 2 hours":           2 * time.Hour,
		"Retry-After: 5s":                                  5 * time.Second,
		"Try again with 3 messages, or 10 per 60s":         0,
		"Try again later":                                  0,
	} {
		body := `{"error":{"code":"rate_limit_exceeded","message":"` + text + `"}}`
		eachProtocol(t, func(t *testing.T, p protocol) {
			for _, server := range []*peer{p.peer().says(events(body)), p.peer().refuses(429, body)} {
				f := server.ask(t).failure
				same(t, text, []any{f.Kind, f.RetryAfter}, []any{snapshot.FailureTransient, want})
			}
		})
	}
}

func TestAMalformedCallIsRetriedWhateverTheAdvice(t *testing.T) {
	f := chat.peer().refuses(400, `{"error":{"code":"tool_use_failed","message":"No"}}`, "X-Should-Retry", "false").ask(t).failure
	same(t, "kind", f.Kind, snapshot.FailureTransient)
}

func TestGeminiIsContinued(t *testing.T) {
	part := func(text, finish, token string, prompt int) string {
		return events(`{"candidates":[{"content":{"parts":[{"text":"` + text + `"}]},"finishReason":"` + finish + `","continuationToken":"` + token + `"}],` +
			`"usageMetadata":{"promptTokenCount":` + strconv.Itoa(prompt) + `,"candidatesTokenCount":5}}`)
	}
	ask := func(reply func(token string) string) (r result, sent []node) {
		r = google.peer(roundTripper(func(body []byte) string {
			sent = append(sent, parse(body))
			return reply(parse(body).str("continuationToken"))
		}).option()).ask(t)
		return r, sent
	}
	from := func(replies map[string]string) func(string) string {
		return func(token string) string { return replies[token] }
	}

	r, sent := ask(from(map[string]string{
		"": part("a", "CONTINUATION", "MQ==", 10), "MQ==": part("b", "", "Mg==", 15) + google.end("CONTINUATION"), "Mg==": part("c", "STOP", "", 20),
	}))
	same(t, "result", r.String(), "text<abc> stop")
	same(t, "counts", []int64{r.Usage.Input.Value, r.Usage.Output.Value, r.Context.Value}, []int64{45, 15, 10})
	delete(sent[2].members(), "continuationToken")
	same(t, "the last request", sent[2].String(), sent[0].String())

	for want, reply := range map[string]func(string) string{
		"text<a> length":                               from(map[string]string{"": part("a", "CONTINUATION", "", 1)}),
		"text<aa> length":                              func(string) string { return part("a", "CONTINUATION", "MQ==", 1) },
		"text<a> failed:transient":                     from(map[string]string{"": part("a", "CONTINUATION", "MQ==", 1)}),
		"text<" + strings.Repeat("a", 33) + "> length": func(token string) string { return part("a", "CONTINUATION", token+"AAAA", 1) },
	} {
		r, _ := ask(reply)
		same(t, "result", r.String(), want)
	}
}

func claudeUsage(start, end string) string {
	return events(`{"type":"message_start","message":{"usage":{`+start+`}}}`, claude.say("a"), `{"type":"message_delta","usage":{`+end+`}}`)
}

func TestSummedInputIsNotTheContextsSize(t *testing.T) {
	const searches = `"input_tokens":400000,"output_tokens":9,"server_tool_use":{"web_search_requests":9}`
	for _, c := range []struct {
		protocol
		stream string
		size   int64 // or zero, if only Step's estimate is left
	}{
		{claude, claudeUsage(`"input_tokens":2000`, searches) + claude.end(""), 2000},
		{claude, claudeUsage(`"input_tokens":0`, searches) + claude.end(""), 0},
		{claude, claudeUsage(`"input_tokens":2000`, searches), 0},
		{claude, claudeUsage(`"input_tokens":2000`, searches+`,"iterations":[{"type":"message","input_tokens":2000},{"type":"message","input_tokens":9000}]`) + claude.end(""), 9000},
		{claude, claudeUsage(`"input_tokens":0`, `"input_tokens":400000`) + claude.end(""), 400000},
		{google, events(google.say("a"), `{"usageMetadata":{"promptTokenCount":2000,"toolUsePromptTokenCount":398000}}`) + google.end(""), 2000},
		{responses, events(responses.say("a"), item("done", "1", `"type":"web_search_call","id":"w"`), `{"type":"response.completed","response":{"usage":{"input_tokens":400000}}}`), 0},
		{chat, events(chat.say("a"), delta(`"executed_tools":[{"type":"search"}]`), `{"usage":{"prompt_tokens":400000}}`, done), 0},
		{chat, events(chat.say("a"), `{"usage":{"prompt_tokens":400000,"server_tool_use_details":{"web_search_requests":1}}}`, done), 0},
	} {
		server := c.peer().says(c.stream)
		s := newSession(server, "Hello")
		s.call(t.Context(), server)
		if billed, next := s.state.Run().Usage.Input.Value, fsm.Estimate(s.state); billed != 400000 || next < c.size || next > c.size+100 {
			t.Errorf("%d tokens were billed, and the next request has %d, after %s", billed, next, c.stream)
		}
	}
}

func TestIterationsAreBilled(t *testing.T) {
	const own = `{"type":"message","input_tokens":100,"output_tokens":10}`
	adviser := claude.named("claude-opus-4-8").peer().Describe().Prices
	for iteration, want := range map[string]snapshot.Figure{
		`{"type":"compaction","input_tokens":1000,"cache_read_input_tokens":50000,"output_tokens":20}`: {Value: (1100*10 + 50000 + 30*100) * 1000, Provenance: snapshot.Computed},
		`{"type":"advisor_message","model":"claude-opus-4-8","input_tokens":1000}`:                     {Value: 2000*1000 + adviser.Input/1000, Provenance: snapshot.Computed},
		`{"type":"advisor_message","model":"unheard-of","input_tokens":1000}`:                          {Value: 12000 * 1000, Provenance: snapshot.Estimated},
	} {
		server := claude.peer(provider.Prices(snapshot.Prices{Currency: "USD", Input: 10e9, Output: 100e9, CacheRead: 1e9}))
		server.says(claudeUsage(`"input_tokens":51000`, `"input_tokens":100,"output_tokens":10,"iterations":[`+iteration+`,`+own+`]`) + claude.end(""))
		r := server.ask(t)
		same(t, iteration, []any{r.Usage.Cost, r.Context.Value}, []any{want, int64(100)})
	}
}
