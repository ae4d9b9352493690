package provider_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/snapshot"
)

// A picky server refuses the requests that it dislikes, and answers the rest.
type picky struct {
	protocol
	dislikes func(body string) bool
	status   int
	refusal  string
	bodies   []string
}

func (s *picky) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	s.bodies = append(s.bodies, string(body))
	status, reply := http.StatusOK, events(s.say("Hi"))+s.end("")
	if s.dislikes(string(body)) {
		status, reply = cmp.Or(s.status, http.StatusBadRequest), s.refusal
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(reply))}, err
}

func (s *picky) open(opts ...provider.Option) driver.Model {
	return s.peer(append(opts, provider.HTTPClient(&http.Client{Transport: s}))...).Model
}

// tries makes one call, and returns how many requests it took and the last of them.
func (s *picky) tries(t *testing.T, model driver.Model, req snapshot.Request) (int, string, error) {
	s.bodies, req.Model = nil, model.Describe()
	_, err := model.Stream(t.Context(), req, func(snapshot.Delta) {})
	return len(s.bodies), s.bodies[len(s.bodies)-1], err
}

func having(text string) func(string) bool {
	return func(body string) bool { return strings.Contains(body, text) }
}

func TestARefusedFieldIsLeftOutAndRemembered(t *testing.T) {
	local, gateway := chat.named("local"), claude.named("claude-opus-4-6")
	for _, c := range []struct {
		protocol
		field, refusal, kept string
	}{
		{local, "stream_options", message("Unrecognized request argument supplied: stream_options"), "temperature"},
		{local, "stream_options", `{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"],"msg":"Extra inputs are not permitted"}]}`, "stop"},
		{local, "stream_options", message("include_usage is unknown"), "stop"},
		{local, "temperature", message("`temperature` is deprecated for this model."), "reasoning_effort"},
		{local, "reasoning_effort", message("Model local does not support parameter reasoningEffort."), "temperature"},
		{local, "reasoning_effort", message(`\"local\" does not support thinking`), "temperature"},
		{local, `"stop"`, message("Argument not supported on this model: stop"), "temperature"},
		{local, "tool_choice", message("Thinking mode does not support this tool_choice"), "by calling one of your tools"},
		{local, `"max_tokens"`, message("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."), `"max_completion_tokens":5000`},
		{chat.named("gpt-4o"), "response_format", message("This response_format type is unavailable now"), "matching this JSON Schema"},
		{chat.named("anthropic/claude-opus-5.5"), "cache_control", message("Unknown field cache_control"), "stream_options"},
		{responses, "summary", `{"error":{"message":"Your organization must be verified.","param":"reasoning.summary"}}`, `"effort":"low"`},
		{responses, "include", `{"error":{"message":"Encrypted content is not supported with this model.","param":"include"}}`, `"store":false`},
		{gateway, "cache_control", message("system.0.cache_control: Extra inputs are not permitted"), "json_schema"},
		{gateway, "json_schema", message("The compiled grammar is too large."), "matching this JSON Schema"},
		{google, "thinkingConfig", message("Thinking level is not supported for this model."), "temperature"},
	} {
		t.Run(c.name+" "+c.field, func(t *testing.T) {
			server := &picky{protocol: c.protocol, dislikes: having(c.field), refusal: c.refusal}
			model := server.open(provider.Temperature(1), provider.ReasoningEffort("low"), provider.Stop("END"), provider.ToolChoice("required"), provider.MaxOutputTokens(5000))
			req := request(user("Hello"))
			req.Output.Schema = countSchema
			n, accepted, err := server.tries(t, model, req)
			same(t, "the first call", []any{n, err}, []any{2, nil})
			holds(t, accepted, c.kept)
			n, next, err := server.tries(t, model, req)
			same(t, "the next", []any{n, next, err}, []any{1, accepted, nil})
		})
	}
}

func TestAFieldThatWasNamedInPassingIsSentAgain(t *testing.T) {
	server := &picky{protocol: chat.named("local"), dislikes: having("temperature"), refusal: message("Please stop sending a temperature")}
	_, sent, err := server.tries(t, server.open(provider.Temperature(1), provider.Stop("END")), request(user("Hello")))
	same(t, "error", err, nil)
	holds(t, sent, "END")
}

func TestWhatIsNotOptionalIsNeverLeftOut(t *testing.T) {
	for _, c := range []struct {
		option  provider.Option
		status  int
		refusal string
		tries   int
	}{
		{nil, 400, "Unknown model", 1},
		{nil, 429, "Slow down, stream_options", 1},
		{provider.ExtraBody(`{"top_k":1}`), 400, "Unknown field top_k", 1},
		{provider.ExtraBody(`{"stream_options":{"x":1}}`), 400, "Unknown field stream_options.x", 1},
		{provider.ReasoningEffort("hgih"), 400, "Invalid reasoning_effort", 1},
		{provider.ToolChoice("none"), 400, "Invalid tool_choice", 1},
		{provider.Temperature(7), 400, "temperature must be between 0 and 2", 1},
		{provider.Temperature(7), 422, "temperature: Input should be less than or equal to 1.5", 1},
		{provider.Stop("a", "b"), 400, "Invalid 'stop': array too long", 1},
		{provider.MaxOutputTokens(9000), 400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 1},
		{provider.ReasoningEffort("low"), 400, "messages.1: The final block of a message cannot be thinking", 1},
		{provider.Temperature(1), 400, "Invalid schema of the property temperature", 2}, // a guess that fails is forgotten
	} {
		server := &picky{protocol: chat.named("local"), dislikes: having(""), status: c.status, refusal: message(c.refusal)}
		model := server.open(c.option)
		for range 2 {
			n, _, err := server.tries(t, model, request(user("Hello")))
			same(t, c.refusal, n, c.tries)
			holds(t, err.Error(), c.refusal)
		}
	}
}

func TestStorageIsLeftOnOnlyWhereTheServerKnowsNone(t *testing.T) {
	for refusal, want := range map[string]int{"Unknown parameter: store": 2, "Background mode requires store=true": 1, "No such vector store": 1} {
		server := &picky{protocol: responses, dislikes: having(`"store"`), refusal: message(refusal)}
		n, _, _ := server.tries(t, server.open(), request(user("Hello")))
		same(t, refusal, n, want)
	}
}

func encoded(file snapshot.Block) string { return base64.StdEncoding.EncodeToString([]byte(file.Data)) }

func TestADocumentIsLeftOutWhereTheServerCannotParseIt(t *testing.T) {
	server := &picky{protocol: chat.named("llama3.2"), dislikes: having(`"type":"file"`), refusal: message("invalid message format")}
	model := server.open()
	s := &session{config: snapshot.Config{Model: model.Describe()}}
	s.submit(snapshot.Text("Read these"), pdf, png)
	same(t, "the reply", s.call(t.Context(), model).String(), "text<Hi> stop")
	n, sent, err := server.tries(t, model, s.next())
	same(t, "the next call", []any{n, err}, []any{1, nil})
	holds(t, sent, "application/pdf was left out", encoded(png))
}

func TestTheOldestFilesGoFirst(t *testing.T) {
	picture := func(n int) snapshot.Block {
		return snapshot.File("image/png", fmt.Appendf(nil, "%d%s", n, strings.Repeat("x", 30_000)))
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		for status, refusal := range map[int]string{413: "", 400: message("Too many images: the maximum is 4")} {
			server := &picky{protocol: p, dislikes: func(body string) bool { return len(body) > 170_000 }, status: status, refusal: refusal}
			model := server.open()
			s := &session{config: snapshot.Config{Model: model.Describe()}}
			var tries []int
			for n := range 8 {
				server.bodies = nil
				s.submit(picture(n))
				same(t, "the reply", s.call(t.Context(), model).err, nil)
				sent := server.bodies[len(server.bodies)-1]
				holds(t, sent, encoded(picture(n)), encoded(picture(max(n-1, 0))))
				same(t, "the first is sent", strings.Contains(sent, encoded(picture(0))), n < 4)
				tries = append(tries, len(server.bodies))
			}
			same(t, "tries", tries, []int{1, 1, 1, 1, 2, 1, 2, 1})
		}
	})
}
