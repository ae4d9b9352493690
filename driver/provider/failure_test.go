package provider_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/snapshot"
)

func message(text string) string { return `{"error":{"message":"` + text + `"}}` }

func coded(status int, text string) string {
	return `{"error":{"code":` + strconv.Itoa(status) + `,"message":"` + text + `"}}`
}

func (s *peer) refuses(status int, body string, header ...string) *peer {
	s.status, s.header = status, http.Header{}
	for i := 0; i < len(header); i += 2 {
		s.header.Set(header[i], header[i+1])
	}
	return s.says(body)
}

func TestStatuses(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for kind, statuses := range map[snapshot.FailureKind][]int{
			snapshot.FailureTransient: {408, 409, 429, 500, 502, 503, 504, 529},
			snapshot.FailurePermanent: {400, 402, 403, 404, 422},
			snapshot.FailureOverflow:  {413},
		} {
			for _, status := range statuses {
				got := p.peer().refuses(status, message("No"), "X-Request-Id", "req_1").ask(t).failure
				same(t, "failure", got, snapshot.Failure{Kind: kind, Message: "No", Status: status, RequestID: "req_1"})
			}
		}
		holds(t, p.peer().refuses(502, "<html>\n<b>Bad gateway</b>").ask(t).err.Error(), "<html> <b>Bad gateway")
		holds(t, p.peer().refuses(503, "").ask(t).err.Error(), "Service Unavailable")
	})
}

var refusals = []struct {
	status int
	body   string
	kind   snapshot.FailureKind
}{
	{400, `{"error":{"message":"Too much.","code":"context_length_exceeded"}}`, "overflow"},
	{400, `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 210000 tokens > 200000 maximum"}}`, "overflow"},
	{400, `{"error":{"code":400,"message":"The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).","status":"INVALID_ARGUMENT"}}`, "overflow"},
	{400, `{"error":{"code":400,"message":"try increasing it","type":"exceed_context_size_error"}}`, "overflow"},
	{500, `{"error":{"code":500,"message":"Context size has been exceeded.","type":"server_error"}}`, "overflow"},
	{400, message("This model's maximum context length is 8192 tokens."), "overflow"},
	{400, message("Your input exceeds the context window of this model."), "overflow"},
	{400, message("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"), "overflow"},
	{400, message("This model's maximum prompt length is 131072 but the request contains 200000 tokens."), "overflow"},
	{400, message("Please reduce the length of the messages or completion."), "overflow"},
	{400, message("Prompt contains 40000 tokens and 0 draft tokens, too large for model with 32768 maximum context length"), "overflow"},
	{400, message("Invalid 'input[3].content': string too long."), "overflow"},
	{400, message("Input is too long for requested model."), "overflow"},
	{400, message("prompt token count of 140000 exceeds the limit of 128000"), "overflow"},
	{400, message("Input tokens exceed the configured limit of 272000 tokens."), "overflow"},
	{400, message("The input (9000 tokens) is longer than the model's context length (8192 tokens)."), "overflow"},
	{400, message("Input length 9000 exceeds the maximum allowed input length of 8192 tokens"), "overflow"},
	{400, `{"error":{"message":"Provider returned error","code":400,"metadata":{"raw":"prompt is too long"}}}`, "overflow"},
	{400, coded(400, "The input token count is 9000 but model only supports up to 8192."), "overflow"},
	{400, coded(400, "Prompt has 5,958,968 tokens, but the configured context size is 256,000 tokens"), "overflow"},
	{400, coded(400, "tokens in request more than max tokens allowed"), "overflow"},
	{400, coded(400, "The conversation does not fit in the context window"), "overflow"},
	{422, coded(422, "Got 9000 tokens; the model takes 8192"), "overflow"},
	{500, coded(500, "n_keep: 9000 >= n_ctx: 8192"), "overflow"},
	{502, coded(502, "Upstream error: prompt is too long"), "overflow"},
	{400, coded(400, "Prompt 超长"), "overflow"},
	{400, coded(400, "Request payload size exceeds the limit: 20971520 bytes."), "overflow"},
	{400, coded(400, "Invalid 'messages': array too long. Expected at most 2048."), "overflow"},
	{413, `{"error":{"type":"request_too_large","message":"No"}}`, "overflow"},
	{429, coded(429, "Request too large on tokens per min (TPM): Limit 30000, Requested 45000."), "overflow"},
	{429, coded(429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 4500."), "transient"},
	{429, coded(429, "This request would exceed the rate limit of 30,000 input tokens per minute."), "transient"},
	{500, coded(500, "context deadline exceeded after 60000 ms on port 8080"), "transient"},
	{500, coded(500, "Unexpected token < at position 1000 of 2000"), "transient"},
	{400, coded(400, "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens"), "permanent"},
	{400, coded(400, "max_tokens is too large: 64000. This model supports at most 4096 completion tokens"), "permanent"},
	{400, coded(400, "`max_tokens` must be less than or equal to `8192`, which is less than the `context_window`"), "permanent"},
	{400, coded(400, "Invalid 'tools': array too long. Expected at most 128, got 200."), "permanent"},
	{402, coded(402, "You requested up to 32000 tokens, but can only afford 1000"), "permanent"},
	{400, coded(400, "The stop sequences may have at most 4 tokens each"), "permanent"},
	{400, coded(400, "Error code: 400 - the prompt has special tokens that are not allowed (request id: 20261227)"), "permanent"},
	{400, coded(400, "Too many API tokens for this user"), "permanent"},
	{400, coded(400, "ThrottlingException: Too many tokens, please wait before trying again."), "permanent"},
	{500, coded(500, "RateLimitError: input tokens would exceed 30000 per minute"), "transient"},
	{500, coded(500, "Timeout exceeded while reading the prompt's tokens"), "transient"},
	{500, coded(500, "CUDA out of memory with 4096 tokens in the batch: tried to allocate 512 MiB"), "transient"},
	{502, coded(502, "The upstream timed out after 60000 ms and 1500 tokens"), "transient"},
	{429, coded(429, "Request too large on output tokens per minute (OTPM): Limit 1000, Requested 4096."), "transient"},
	{400, `{"error":{"code":"context_length_exceeded","message":"See /docs/rate-limits"}}`, "overflow"},
	{400, coded(400, "Token limit exceeded"), "overflow"},
	{400, coded(400, "Total tokens exceed the maximum"), "overflow"},
	{400, coded(400, "Current length is 9000 while the limit is 8192 tokens"), "overflow"},
	{400, coded(400, "Requested tokens (9000) vs. available (8192)"), "overflow"},
	{400, coded(400, "The model takes 8192, but got 9000 prompt tokens"), "overflow"},
	{400, coded(400, "The token count is 9,000 and the model takes 8,192"), "overflow"},
	{400, coded(400, "The text and images have 9000 tokens, which is more than 8192"), "overflow"},
	{400, coded(400, "Unknown parameter: 'content_filter'."), "permanent"},
	{403, coded(403, "Your account has been flagged for review"), "permanent"},
	{403, coded(403, "This organization was suspended for a breach of our usage policies"), "permanent"},
	{404, coded(404, "The model 'my-image-reader' was not found"), "permanent"},
	{400, coded(400, "[{'type': 'missing', 'loc': ('body', 'x'), 'input': {'content': 'What is a content policy?'}}]"), "permanent"},
	{400, `{"error":{"code":400,"detail":[{"type":"missing","loc":["body","x"],"input":{"content":"Why is my prompt too long?"}}]}}`, "permanent"},
	{400, coded(400, "Invalid schema for function 'report': 'required' is missing 'flagged'."), "permanent"},
	{400, coded(400, "tools.0.custom.input_schema: the property content_filter is flagged as invalid"), "permanent"},
	{400, coded(400, "tools[0].function_declarations[0].parameters.properties[image].items: missing field"), "permanent"},
	{400, coded(400, "Invalid schema: unknown type of 'thought_signature' and 'context_length_exceeded'"), "permanent"},
	{400, coded(400, "The property 'flagged' has no type"), "permanent"},
	{400, coded(400, "The body does not match the schema: messages[2].reasoning_content is unknown"), "reasoning"},
	{400, coded(400, "Invalid prompt: your prompt was flagged."), "content"},
	{400, `{"error":{"type":"invalid_request_error","code":"tool_use_failed","message":"Parameters did not match schema: missing 'image'"}}`, "transient"},
	{400, `{"error":{"type":"invalid_request_error","message":"Failed to call a function.","failed_generation":"<function"}}`, "transient"},
	{429, `{"error":{"message":"Too many tokens, please wait before trying again.","type":"rate_limit_error"}}`, "transient"},
	{429, `{"error":{"message":"You exceeded your current quota","type":"insufficient_quota"}}`, "permanent"},
	{429, `{"error":{"code":429,"message":"You exceeded your current quota","details":[{"violations":[{"quotaId":"RequestsPerDayPerProject"}]}]}}`, "permanent"},
	{429, `{"error":{"code":429,"message":"You exceeded your current quota","details":[{"violations":[{"quotaId":"RequestsPerMinute"}]}]}}`, "transient"},
	{400, `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, "permanent"},
	{529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, "transient"},
	{500, `{"type":"error","error":{"type":"api_error","message":"Internal server error"}}`, "transient"},
	{401, `{"type":"error","error":{"type":"authentication_error","message":"invalid x-api-key"}}`, "permanent"},
	{400, `{"error":{"type":"invalid_request_error","message":"messages.1.content.0: Invalid ` + "`signature` in `thinking`" + ` block"}}`, "reasoning"},
	{400, `{"error":{"code":400,"message":"Function call is missing a thought_signature in functionCall parts."}}`, "reasoning"},
	{400, `{"error":{"code":"invalid_encrypted_content","message":"It could not be verified."}}`, "reasoning"},
	{400, `{"error":{"type":"invalid_request_error","message":"Item 'rs_1' of type 'reasoning' was provided without its required following item."}}`, "reasoning"},
	{400, message("Unknown parameter: 'input[3].status'."), "reasoning"},
	{400, message("messages.1: unexpected tool_use_id found in web_search_tool_result blocks"), "reasoning"},
	{400, `{"error":{"type":"invalid_request_error","message":"Could not process image"}}`, "file"},
	{400, `{"error":{"code":"content_filter","message":"The response was filtered"}}`, "content"},
	{404, `{"error":{"code":"model_not_found","message":"The model gpt-image-9 does not exist"}}`, "permanent"},
}

func TestRefusalsMeanTheSameInsideAStream(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, r := range refusals {
			same(t, r.body, p.peer().refuses(r.status, r.body).ask(t).failure.Kind, r.kind)
			for _, stream := range []string{events(p.say("a"), r.body), "event: error\n" + events(r.body), r.body} {
				same(t, stream, p.peer().says(stream).ask(t).failure.Kind, r.kind)
			}
		}
	})
}

func TestALimitOnOutputThatFillsTheWindowIsNoOverflow(t *testing.T) {
	for text, status := range map[string]int{
		"This model's maximum context length is 8192 tokens. However, you requested 9020 tokens (20 in the messages).": 400,
		"Request too large on tokens per minute (TPM): Limit 8192, Requested 9020, please reduce your message size":    413,
	} {
		for limit, kind := range map[int64]snapshot.FailureKind{9000: snapshot.FailurePermanent, 1000: snapshot.FailureOverflow} {
			server := &picky{protocol: chat.named("local"), dislikes: having(""), status: status, refusal: message(text)}
			_, _, err := server.tries(t, server.open(provider.MaxOutputTokens(limit)), request(user("Hello")))
			f, _ := errors.AsType[snapshot.Failure](err)
			same(t, text, f.Kind, kind)
		}
	}
	for _, text := range []string{
		"input length and `max_tokens` exceed context limit: 8000 + 9000 > 16000",
		"The maximum context length is 16,000 tokens, and you requested 17,000",
	} {
		f := chat.peer(provider.MaxOutputTokens(9000)).refuses(400, message(text)).ask(t).failure
		same(t, text, f.Kind, snapshot.FailureOverflow)
	}
}

func TestPartOfAHeaderIsHiddenToo(t *testing.T) {
	server := chat.peer(provider.Header("X-Gateway", "Bearer first-secret"), provider.Header("Cookie", "a=second-secret; b=third-secret"))
	err := server.refuses(403, message("first-secret, second-secret and third-secret have expired")).ask(t).err
	lacks(t, err.Error(), "secret")
}

func TestAdviceOnRetrying(t *testing.T) {
	const date = "Mon, 02 Jan 2006 15:04:"
	for _, c := range []struct {
		status int
		body   string
		header []string
		kind   snapshot.FailureKind
		after  time.Duration
	}{
		{429, "", []string{"Retry-After", "3"}, "transient", 3 * time.Second},
		{429, "", []string{"Retry-After", "3", "Retry-After-Ms", "250.5"}, "transient", 250500 * time.Microsecond},
		{503, "", []string{"Retry-After", date + "25 GMT", "Date", date + "05 GMT"}, "transient", 20 * time.Second},
		{503, "", []string{"Retry-After", "-3"}, "transient", 0},
		{503, "", []string{"Retry-After", "soon"}, "transient", 0},
		{429, `[{"error":{"message":"No","details":[{"retryDelay":"7.5s"}]}}]`, nil, "transient", 7500 * time.Millisecond},
		{400, "", []string{"X-Should-Retry", "true"}, "transient", 0},
		{500, "", []string{"X-Should-Retry", "false"}, "permanent", 0},
	} {
		f := google.peer().refuses(c.status, c.body, c.header...).ask(t).failure
		same(t, strings.Join(c.header, " ")+c.body, []any{f.Kind, f.RetryAfter}, []any{c.kind, c.after})
	}
}

func TestErrorsNeverHoldASecret(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		secrets := []string{key, "header-secret", "query-secret", "password-secret"}
		echo := strings.Join(secrets, " and ")
		open := func() *peer {
			return p.peer(provider.Header("Api-Key", "header-secret"), provider.BaseURL("http://me:password-secret@model.test/v1?key=query-secret"))
		}
		broken := open()
		broken.reply = readerFunc(func([]byte) (int, error) { return 0, errors.New(echo) })
		for _, server := range []*peer{
			open().refuses(401, message(echo), "Request-Id", key),
			open().refuses(400, message(strings.Repeat("x", 1990)+key)),
			open().says(events(message(echo))),
			open().says("<html>" + echo),
			broken,
			p.peer(provider.APIKey(key + "\n" + key)),
			p.peer(provider.BaseURL("://" + key)),
		} {
			lacks(t, server.ask(t).err.Error(), append(secrets, key[:8])...)
		}
	})
}

func TestTheKeyComesFromTheEnvironment(t *testing.T) {
	for _, c := range []struct {
		protocol
		variable, header, value, url string
	}{
		{chat, "OPENAI_API_KEY", "Authorization", "Bearer " + key, "/chat/completions"},
		{responses, "OPENAI_API_KEY", "Authorization", "Bearer " + key, "/responses"},
		{claude, "ANTHROPIC_API_KEY", "X-Api-Key", key, "/v1/messages"},
		{google, "GEMINI_API_KEY", "X-Goog-Api-Key", key, "/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse"},
	} {
		t.Setenv(c.variable, key+"\n")
		server := c.peer().refuses(401, message("No"))
		server.Model = c.open(c.model, provider.BaseURL("http://model.test/"), provider.HTTPClient(&http.Client{Transport: server}))
		holds(t, server.ask(t).err.Error(), c.variable)
		same(t, "request", []string{server.got.Header.Get(c.header), server.got.URL.RequestURI(), server.Describe().Name},
			[]string{c.value, c.url, c.name + ":" + c.model})
	}
}

func TestBadOptionsFailBeforeConnecting(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for advice, server := range map[string]*peer{
			"base URL":        p.peer(provider.BaseURL("localhost:11434")),
			"header":          p.peer(provider.Header("a b", "c")),
			"temperature":     p.peer(provider.Temperature(math.NaN())),
			"negative":        p.peer(provider.MaxOutputTokens(-1)),
			"JSON object":     p.peer(provider.ExtraBody("[1]")),
			"conversation":    p.peer(provider.ExtraBody(`{"` + p.list + `":[]}`)),
			"several replies": p.peer(provider.ExtraBody(`{"n":2}`)),
			"tool choice":     p.peer(provider.ToolChoice("wether")),
			"name is empty":   p.named("").peer(),
		} {
			f := server.ask(t).failure
			holds(t, f.Message, advice)
			same(t, advice, []any{f.Kind, server.got == nil}, []any{snapshot.FailurePermanent, true})
		}
	})
}

func TestAnAnswerThatIsNoStream(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, body := range []string{"<html>Sign in</html>", `{"id":"1","error":null}`} {
			f := p.peer().says(body).ask(t).failure
			same(t, body, f.Kind, snapshot.FailurePermanent)
			holds(t, f.Message, "check the base URL", body)
		}
		same(t, "broken JSON", p.peer().says(events(`{"a":`)+p.end("")).ask(t).String(), "failed:transient")
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// pings sends comments four minutes apart, and then stays silent until the request ends.
func (s *peer) pings(n int) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if n--; n < 0 {
			<-s.got.Context().Done()
		}
		select {
		case <-s.got.Context().Done():
			return 0, s.got.Context().Err()
		case <-time.After(4 * time.Minute):
			return copy(p, ": ping\n"), nil
		}
	})
}

func TestSilenceTimesOut(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		synctest.Test(t, func(t *testing.T) {
			server, start := p.peer(), time.Now()
			server.reply = server.pings(3)
			f := server.ask(t).failure
			holds(t, f.Message, "sent nothing for 5m")
			same(t, "failure", []any{f.Kind, time.Since(start)}, []any{snapshot.FailureTransient, (3*4 + 5) * time.Minute})
		})
	})
}

func TestASlowConsumerIsNotSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := chat.peer(provider.IdleTimeout(time.Second)).says(fixture(chat, "text"))
		_, err := server.Stream(t.Context(), request(user("Hello")), func(snapshot.Delta) { time.Sleep(time.Hour) })
		same(t, "error", err, nil)
	})
}

func TestCancellingClosesTheConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, events(p.say("a"), p.say("b")))
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}))
		defer server.Close() // which waits for the handler
		ctx, cancel := context.WithCancel(t.Context())
		deltas := 0
		_, err := p.open(p.model, provider.BaseURL(server.URL), provider.APIKey(key)).Stream(ctx, request(user("Hello")), func(snapshot.Delta) {
			deltas++
			cancel()
		})
		same(t, "cancelled after one delta", []any{errors.Is(err, context.Canceled), deltas}, []any{true, 1})
	})
}

func TestConnections(t *testing.T) {
	var elsewhere atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { elsewhere.Add(1) }))
	defer other.Close()
	peers := make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch first, _, _ := strings.Cut(r.URL.Path[1:], "/"); first {
		case "dropped":
			panic(http.ErrAbortHandler)
		case "short":
			w.Header().Set("Content-Length", strconv.Itoa(1<<20))
			_, _ = io.WriteString(w, events(claude.say("a")))
		case "away":
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		case "moved":
			http.Redirect(w, r, "/fine", http.StatusTemporaryRedirect)
		default:
			peers <- r.RemoteAddr
			_, _ = io.WriteString(w, events(claude.say("a"))+claude.end(""))
		}
	}))
	defer server.Close()
	ask := func(path string) string {
		model := claude.open(claude.model, provider.BaseURL(server.URL+path), provider.APIKey(key))
		return newSession(model, "Hello").call(t.Context(), model).String()
	}
	same(t, "results", []string{ask("/fine"), ask("/moved"), ask("/dropped"), ask("/short"), ask("/away")},
		[]string{"text<a> stop", "text<a> stop", "failed:transient", "text<a> failed:transient", "failed:permanent"})
	same(t, "connection of the second call", <-peers, <-peers)
	same(t, "requests to another server", elsewhere.Load(), 0)
}

func TestAStaleConnectionIsNoFailure(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if requests.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, chat.end(""))
	}))
	defer server.Close()
	model := chat.open(chat.model, provider.BaseURL(server.URL), provider.APIKey(key))
	send(t, model, request(user("Hello")))
	send(t, model, request(user("Hello")))
}

// endless repeats text for ever.
func endless(text string) io.Reader {
	at := 0
	return readerFunc(func(p []byte) (int, error) {
		n := copy(p, text[at:])
		at = (at + n) % len(text)
		return n, nil
	})
}

func TestLimits(t *testing.T) {
	megabyte := strings.Repeat("x", 1<<20)
	eachProtocol(t, func(t *testing.T, p protocol) {
		large := strings.Repeat(megabyte, 3)
		same(t, "a large event", p.peer().says(events(p.say(large))+p.end("")).ask(t).text(snapshot.BlockText) == large, true)

		kept := func(value string) io.Reader {
			return strings.NewReader(events(map[string]string{
				chat.name: `{"usage":{"x":` + value + `}}`, responses.name: item("done", "0", `"x":`+value),
				claude.name: begin(`"x":` + value), google.name: parts(`{"x":`+value+`}`, ""),
			}[p.name]))
		}
		block := map[string]string{
			chat.name: piece("", "f", "{}"), responses.name: item("added", "0", `"type":"message"`),
			claude.name: begin(`"type":"text"`), google.name: parts(`{"functionCall":{"name":"f"}}`, ""),
		}[p.name]
		for advice, reply := range map[string]io.Reader{
			"16384 blocks": endless(events(block)),
			"128 levels":   kept(strings.Repeat("[", 200) + strings.Repeat("]", 200)),
			"nests deeper": strings.NewReader(events(`{"x":` + strings.Repeat("[", 1<<20))),
		} {
			exceeds(t, p, reply, advice)
		}
	})
	// These are counted in one place for all protocols.
	exceeds(t, chat, strings.NewReader(events(`{"usage":[`+strings.Repeat("0,", 1<<20)+"0]}")), "1048576 values")
	exceeds(t, chat, endless(megabyte), "32 MiB")
	exceeds(t, chat, endless(events(chat.say(megabyte))), "64 MiB")
}

func exceeds(t *testing.T, p protocol, reply io.Reader, limit string) {
	t.Helper()
	server := p.peer()
	server.reply = reply
	_, err := server.Stream(t.Context(), request(user("Hello")), func(snapshot.Delta) {})
	f, _ := errors.AsType[snapshot.Failure](err)
	holds(t, f.Message, limit)
	same(t, limit, f.Kind, snapshot.FailurePermanent)
}
