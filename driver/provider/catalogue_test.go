package provider_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/internal/catalogue"
	"github.com/pawl/pawl/snapshot"
)

const countSchema = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`

func TestEveryModelTakesEverySetting(t *testing.T) {
	models := []protocol{
		claude.named("claude-opus-6"), claude.named("claude-fable-5-2"), claude.named("us.anthropic.claude-sonnet-5-5"), responses.named("gpt-7"),
		responses.named("gpt-6.2-sol"), google.named("gemini-5-pro"), chat.named("anthropic/claude-opus-5.5"), chat.named("llama3.2"),
	}
	for _, m := range catalogue.All().Models {
		for _, p := range protocols {
			if slices.Contains(m.Protocols, p.name) {
				models = append(models, p.named(m.Name))
			}
		}
	}
	plain := request(user("Hello"))
	plain.Tools = snapshot.List[snapshot.Tool]{}
	typed := request(user("Hello"))
	typed.Output.Schema = countSchema
	others := [][]provider.Option{
		{provider.Temperature(1.7)},
		{provider.Temperature(0), provider.ToolChoice("required"), provider.MaxOutputTokens(5)},
		{provider.ToolChoice("weather"), provider.MaxOutputTokens(5_000_000), provider.Stop("a", "b", "c", "d", "e", "f")},
	}
	for _, p := range models {
		t.Run(p.name+":"+p.model, func(t *testing.T) {
			for _, effort := range []string{"", "none", "minimal", "low", "medium", "high", "xhigh", "max", "0", "-1", "50", "4096", "500000"} {
				for _, options := range others {
					server := p.peer(append(options, provider.ReasoningEffort(effort))...)
					server.render(t, plain)
					server.render(t, typed)
				}
			}
		})
	}
}

func TestASettingThatAModelTakesIsKept(t *testing.T) {
	req := request(user("Hello"))
	for _, p := range []protocol{claude.named("claude-sonnet-4-6"), responses.named("gpt-5.4"), chat.named("gpt-4o"), chat.named("llama3.2")} {
		sent := p.peer(provider.Temperature(0.5), provider.ToolChoice("required")).render(t, req)
		same(t, p.model, []any{sent.at("temperature").v, forcesCall(sent)}, []any{0.5, true})
	}
}

func TestOnlyOpenAIRaisesATinyLimit(t *testing.T) {
	for model, want := range map[string]string{"gpt-4.1": "16", "llama3.2": "8"} {
		expect(t, responses.named(model).peer(provider.MaxOutputTokens(8)).render(t, request(user("Hello"))), "max_output_tokens", want)
	}
}

func TestACallThatCannotBeForcedIsAskedFor(t *testing.T) {
	p := claude.named("claude-opus-5-5")
	server := p.peer(provider.ToolChoice("weather"))
	first := server.render(t, request(user("Hello"))).str("system.0.text")
	holds(t, first, "by calling weather")
	same(t, "the next prompt", server.render(t, request(user("Hello"), p.by(call("a", "weather", "")), results(sunny))).str("system.0.text"), first)
}

func TestTheCatalogueFillsInWhatTheHostLeavesOut(t *testing.T) {
	haiku := claude.named("claude-haiku-4-5")
	same(t, "known", haiku.peer().Describe(), snapshot.Model{
		Name: "anthropic:claude-haiku-4-5", ContextWindow: 200_000,
		Prices: snapshot.Prices{Currency: "USD", Input: 1e9, Output: 5e9, CacheRead: 1e8, CacheWrite: 1.25e9},
	})
	own := snapshot.Prices{Currency: "EUR", Input: 1}
	same(t, "the host's", haiku.peer(provider.Prices(own), provider.ContextWindow(9)).Describe(), snapshot.Model{Name: "anthropic:claude-haiku-4-5", ContextWindow: 9, Prices: own})
	same(t, "newer", claude.named("claude-opus-9").peer().Describe(), snapshot.Model{Name: "anthropic:claude-opus-9", ContextWindow: 1_000_000})
	same(t, "unknown", chat.named("llama3.2").peer().Describe(), snapshot.Model{Name: "openai-chat:llama3.2"})
}

// counted returns a reply in chat completions to an input of so many tokens.
func counted(input int) string {
	return events(chat.say("Hi"), fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":0}}`, input)) + chat.end("")
}

func TestAKnownModelShowsItsCost(t *testing.T) {
	for _, c := range []struct {
		model  string
		input  int
		option provider.Option
		want   snapshot.Figure
	}{
		{"gpt-5.4", 100_000, nil, snapshot.Figure{Value: 0.25e9, Provenance: snapshot.Computed}},
		{"gpt-5.4", 300_000, nil, snapshot.Figure{Value: 1.5e9, Provenance: snapshot.Computed}}, // at the rate for long inputs
		{"gpt-5.4", 300_000, provider.Prices(snapshot.Prices{Input: 1e9}), snapshot.Figure{Value: 0.3e9, Provenance: snapshot.Computed}},
		{"deepseek-v4-flash", 100_000, nil, snapshot.Figure{Value: 0.03e9, Provenance: snapshot.Estimated}},
		{"gpt-9", 100_000, nil, snapshot.Figure{}},
	} {
		server := chat.named(c.model).peer(c.option)
		s := newSession(server, "Hello")
		s.call(t.Context(), server.says(counted(c.input)))
		same(t, c.model, s.state.Run().Usage.Cost, c.want)
	}
}

func TestAKnownModelCompactsBeforeItOverflows(t *testing.T) {
	server := chat.peer() // GPT-5 refuses more than 272,000 tokens of input
	s := &session{config: snapshot.Config{Model: server.Describe(), Compaction: snapshot.Compaction{Enabled: true}}}
	for input := 25_000; s.state.Phase() != snapshot.Compacting; input += 25_000 {
		if s.submit(snapshot.Text(strings.Repeat("word ", 20_000))); s.state.Phase() == snapshot.Invoking {
			same(t, "it fits", input <= 272_000, true)
			s.call(t.Context(), server.says(counted(input)))
		}
	}
}

func TestThePromptAsksForAShapeThatCannotBeEnforced(t *testing.T) {
	wide := func(n int, property string, required bool) string {
		var properties, names []string
		for i := range n {
			properties = append(properties, fmt.Sprintf(`"p%d":%s`, i, property))
			if required {
				names = append(names, fmt.Sprintf(`"p%d"`, i))
			}
		}
		return `{"type":"object","properties":{` + strings.Join(properties, ",") + `},"required":[` + strings.Join(names, ",") + `]}`
	}
	const slice, text = `{"type":["null","array"],"items":{"type":"string"}}`, `{"type":"string"}`
	for _, c := range []struct {
		protocol
		schema       string
		tools, asked bool
	}{
		{chat.named("deepseek-v4-pro"), countSchema, false, true},
		{chat.named("deepseek-ai/DeepSeek-V3.2"), countSchema, false, true},
		{chat.named("openai/gpt-oss-120b"), countSchema, true, true},
		{responses.named("llama3.2"), countSchema, true, true},
		{chat.named("llama3.2"), countSchema, true, true},
		{chat.named("llama3.2"), countSchema, false, false},
		{chat.named("gpt-4o"), countSchema, true, false},
		{claude, wide(16, slice, true), true, false},
		{claude, wide(17, slice, true), true, true},
		{claude, wide(24, text, false), true, false},
		{claude, wide(25, text, false), true, true},
	} {
		req := request(user("Hello"))
		if req.Output.Schema = c.schema; !c.tools {
			req.Tools = snapshot.List[snapshot.Tool]{}
		}
		sent := c.peer().render(t, req).String()
		same(t, c.model+" is asked, and held", []bool{strings.Contains(sent, "matching this JSON Schema"), strings.Contains(sent, "json_schema")}, []bool{c.asked, !c.asked})
	}
}
