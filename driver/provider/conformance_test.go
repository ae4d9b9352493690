package provider_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/modeltest"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/snapshot"
)

// encode returns a reply as the protocol streams it.
func (p protocol) encode(r modeltest.Reply) (body string) {
	for _, text := range r.Text {
		body += events(p.say(escape(text)))
	}
	for i, call := range r.Calls {
		half := len(`{"city"`)
		body += p.stateCall(1+i, call.ID, call.Name, call.Input[:half], call.Input[half:])
	}
	end := p.end(map[snapshot.Finish]map[string]string{
		snapshot.FinishLength:        {chat.name: "length", responses.name: "max_output_tokens", claude.name: "max_tokens", google.name: "MAX_TOKENS"},
		snapshot.FinishContentFilter: {chat.name: "content_filter", responses.name: "content_filter", claude.name: "refusal", google.name: "SAFETY"},
	}[r.Finish][p.name])
	if r.InputTokens == 0 {
		return body + end
	}
	return body + events(fmt.Sprintf(map[string]string{
		chat.name:      `{"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`,
		responses.name: `{"type":"response.completed","response":{"usage":{"input_tokens":%d,"output_tokens":%d}}}`,
		claude.name:    `{"type":"message_delta","usage":{"input_tokens":%d,"output_tokens":%d}}`,
		google.name:    `{"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d}}`,
	}[p.name], r.InputTokens, r.OutputTokens)) + end
}

func TestConformance(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		modeltest.RunHTTP(t, modeltest.Protocol{Encode: p.encode, Open: func(url, key string) driver.Model {
			return p.open(p.model, provider.BaseURL(url), provider.APIKey(key))
		}})
	})
}

func TestTheRecipeForBedrock(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "not-for-amazon")
	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", key)
	replies, requests := make(chan string, 1), make(chan []string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- append([]string{
			r.Method + " " + r.URL.RequestURI(), r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), r.Header.Get("Anthropic-Version"),
			parse(body).str("model"), parse(body).at("stream").String(),
		}, validate(claude.named(parse(body).str("model")), body)...)
		w.Header().Set("X-Amzn-Requestid", "amazon-1")
		reply := <-replies
		if parse([]byte(reply)).has("message") { // an error in the layout of AWS
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()

	model := bedrock(server.URL)
	s := newSession(model, "Weather in Oslo?")
	call := func(reply string) result {
		replies <- reply
		r := s.call(t.Context(), model)
		same(t, "request", <-requests, []string{"POST /anthropic/v1/messages", "Bearer " + key, "", "2023-06-01", "anthropic.claude-sonnet-5-5", "true"})
		s.next()
		return r
	}
	same(t, "first finish", call(fixture(claude, "tools")).Finish, snapshot.FinishToolCalls)
	same(t, "second finish", call(fixture(claude, "text")).Finish, snapshot.FinishStop)
	same(t, "failure", call(`{"message":"`+key+` has expired"}`).failure,
		snapshot.Failure{Kind: snapshot.FailurePermanent, Message: "[redacted] has expired", Status: 403, RequestID: "amazon-1"})
	same(t, "the window is known", model.Describe().ContextWindow > 0, true)
}
