package otel_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/anthropic"
	"github.com/pawl/pawl/driver/gemini"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/snapshot"
)

func TestAChatSaysWhoServedIt(t *testing.T) {
	for name, c := range map[string]struct {
		open   func(string, ...provider.Option) driver.Model
		events string
	}{
		"chat":      {openai.NewChat, `{"id":"","model":"","choices":[]} {"id":"reply-1","model":"m-2026","choices":[{"delta":{"content":"Hi."},"finish_reason":"stop"}]}`},
		"responses": {openai.New, `{"type":"response.created","response":{"id":"reply-1","model":"m-2026"}}`},
		"anthropic": {anthropic.New, `{"type":"ping"} {"type":"message_start","message":{"id":"reply-1","model":"m-2026"}}`},
		"gemini":    {gemini.New, `{"candidates":[{"content":{"parts":[{"text":"Hi."}]},"finishReason":"STOP"}],"modelVersion":"m-2026","responseId":"reply-1"}`},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				for event := range strings.FieldsSeq(c.events) {
					fmt.Fprintf(w, "data: %s\n\n", event)
				}
			}))
			defer server.Close()
			spans := collect()
			model := c.open("m", provider.BaseURL(server.URL), provider.APIKey(""))
			_, _ = ask(t.Context(), t, pawl.New(model, spans.option, pawl.Retry(snapshot.Retry{}))) // a reply that is cut short has its names too
			a := attributes(spans.GetSpans()[0])
			equal(t, []string{server.URL, "m", "m-2026", "reply-1"},
				[]string{"http://" + a["server.address"] + ":" + a["server.port"], a["gen_ai.request.model"], a["gen_ai.response.model"], a["gen_ai.response.id"]})
			equal(t, true, a["gen_ai.response.time_to_first_chunk"] != "")
		})
	}
}

func TestARunHasItsAgentsNameAndSettings(t *testing.T) {
	type forecast struct {
		Sky string `json:"sky"`
	}
	c := collect()
	_, _ = pawl.Object[forecast](t.Context(), pawl.New(forecaster(), c.option, pawl.Name("billing"), weather(sunny)).NewSession(), pawl.Input{Text: "Hi."})
	run := c.GetSpans()[len(c.GetSpans())-1]
	a := attributes(run)
	equal(t, []string{"invoke_agent billing", "billing", "json"}, []string{run.Name, a["gen_ai.agent.name"], a["gen_ai.output.type"]})
}
