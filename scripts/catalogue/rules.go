package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	c "github.com/pawl/pawl/internal/catalogue"
)

// A vendor says where the sources keep its models, and which of them to take.
// Models with open weights are not taken: each host has its own window and prices.
type vendor struct {
	genaiPrices string
	catwalk     []string
	names       *regexp.Regexp
	protocols   []string
}

const chat = "openai-chat"

var vendors = []vendor{
	{"anthropic", []string{"anthropic"}, regexp.MustCompile(`^claude-([a-z]+-\d|3)`), []string{"anthropic", chat}},
	{"openai", []string{"openai"}, regexp.MustCompile(`^(gpt-\d|o\d)`), []string{"openai-responses", chat}},
	{"google", []string{"vertexai", "gemini"}, regexp.MustCompile(`^gemini-\d`), []string{"gemini", chat}},
	{"deepseek", []string{"deepseek"}, regexp.MustCompile(`^deepseek-(v[4-9]|chat|reasoner|flash)`), []string{chat}},
	{"x-ai", []string{"xai"}, regexp.MustCompile(`^grok-`), []string{chat, "openai-responses"}},
	{"mistral", nil, regexp.MustCompile(`stral.*-\d+$`), []string{chat}},
}

var notForText = regexp.MustCompile(`audio|realtime|transcribe|tts|image|live|ocr|search|instruct|vision|multi-agent`)

// rules holds what no public table does: the settings that models refuse, and
// the limits that the tables lack or have wrong. They come from the vendors'
// SDKs and error messages, and from the Vercel AI SDK's notes on each model.
//
// Every rule that matches a name applies. Traits add up, and of any other field
// the last counts.
var rules = []struct {
	names string
	c.Model
}{
	{`claude`, c.Model{MaxTemperature: 1, MaxOutput: 128_000, Traits: []c.Trait{c.NoTemperatureWithReasoning}}},
	{`claude-3`, c.Model{MaxOutput: 4096, Traits: []c.Trait{c.NoSchema}}},
	{`claude-3-5`, c.Model{MaxOutput: 8192}},
	{`claude-3-(5|[a-z])`, c.Model{Traits: []c.Trait{c.NoReasoning}}},
	{`claude-(3-7|\w+-4-[015])`, c.Model{
		MaxOutput: 64_000, MinBudget: 1024, Efforts: words("none minimal low medium high xhigh max"), Traits: []c.Trait{c.BudgetOnly},
	}},
	{`claude-opus-4-[01]`, c.Model{MaxOutput: 32_000}},
	{`claude-\w+-4-0`, c.Model{Traits: []c.Trait{c.NoSchema}}},
	{`claude-\w+-4-6`, c.Model{MinBudget: 1024, Efforts: words("none low medium high max")}},
	{`claude-[a-z]+-(4-[7-9]|[5-9])`, c.Model{Efforts: words("low medium high xhigh max"), Traits: []c.Trait{c.NoTemperature}}},
	{`claude-(opus-4-[78]|opus-5|sonnet-5|haiku-5-5)$`, c.Model{Efforts: words("none low medium high xhigh max")}},
	{`claude-((opus|sonnet|fable|mythos)-5-\d|[a-z]+-[6-9])`, c.Model{Traits: []c.Trait{c.NoForcedCall}}},

	{`gpt-|o\d`, c.Model{MaxTemperature: 2, MaxStops: 4}},
	{`gpt-[34]`, c.Model{Traits: []c.Trait{c.NoReasoning}}},
	{`gpt-3|gpt-4($|-)|gpt-4o-2024-05-13`, c.Model{MaxOutput: 4096, Traits: []c.Trait{c.NoSchema}}},
	{`gpt-4(-32k)?$`, c.Model{MaxOutput: 8192}},
	{`gpt-4o(-mini)?$`, c.Model{MaxOutput: 16_384}},
	{`gpt-4\.1`, c.Model{MaxOutput: 32_768}},
	{`o\d`, c.Model{MaxOutput: 100_000, Efforts: words("low medium high"), Traits: []c.Trait{c.NoTemperature, c.NoStop}}},
	{`o1-(mini|preview)`, c.Model{MaxOutput: 32_768, Traits: []c.Trait{c.NoReasoning, c.NoSchema}}},
	{`gpt-[5-9]`, c.Model{MaxOutput: 128_000, Traits: []c.Trait{c.NoTemperatureWithReasoning, c.NoStop}}},
	{`gpt-5(-mini|-nano)?$`, c.Model{Efforts: words("minimal low medium high")}},
	{`gpt-5\.1$`, c.Model{Efforts: words("none low medium high")}},
	{`gpt-5\.[2-5]`, c.Model{Efforts: words("none low medium high xhigh")}},
	{`gpt-5(\.1)?-codex`, c.Model{Efforts: words("low medium high")}},
	{`gpt-5\.(1-codex-max|2-codex)`, c.Model{Efforts: words("low medium high xhigh")}},
	{`gpt-5-pro`, c.Model{Efforts: words("high")}},
	{`gpt-5\.\d-pro`, c.Model{Efforts: words("medium high xhigh")}},
	{`gpt-5\.3$`, c.Model{MaxOutput: 16_384, Efforts: words("medium")}}, // it is served only as gpt-5.3-chat-latest
	{`gpt-(5($|-|\.3$|\.[12]-codex|\.\d-pro)|[6-9])`, c.Model{Traits: []c.Trait{c.NoTemperature}}},
	{`gpt-(5\.[5-9]|[6-9])`, c.Model{Traits: []c.Trait{c.ReasonsUnasked}}},
	{`gpt-(5\.[4-9]|[6-9])`, c.Model{Traits: []c.Trait{c.NoChatToolsWithReasoning}}},
	{`gpt-6\.1-terra`, c.Model{Efforts: words("none low medium high xhigh max")}},

	{`gemini`, c.Model{MaxTemperature: 2, MaxStops: 5, MaxOutput: 65_536}},
	{`gemini-[12]`, c.Model{Traits: []c.Trait{c.NoSchemaWithTools}}},
	{`gemini-(1|2\.0)`, c.Model{MaxOutput: 8192, Traits: []c.Trait{c.NoReasoning}}},
	{`gemini-2\.5`, c.Model{MinBudget: 1, MaxBudget: 24_576, Efforts: words("none minimal low medium high"), Traits: []c.Trait{c.BudgetOnly}}},
	{`gemini-2\.5-flash-lite`, c.Model{MinBudget: 512}},
	{`gemini-2\.5-pro`, c.Model{MinBudget: 128, MaxBudget: 32_768, Efforts: words("minimal low medium high")}},
	{`gemini-[4-9]`, c.Model{MaxOutput: 1_048_576}}, // a reply that is longer than 65,536 tokens is continued

	{`deepseek`, c.Model{MaxTemperature: 2, Traits: []c.Trait{c.NoSchema}}},
	{`deepseek-(chat|reasoner)`, c.Model{Window: 128_000}},
	{`deepseek-(v|reasoner|flash)`, c.Model{Traits: []c.Trait{c.NoForcedCall}}},

	{`.*stral`, c.Model{Traits: []c.Trait{c.NoSchemaWithTools}}},
}

// sharedWindow matches the models that keep room for their longest output, so
// that they refuse an input well short of the window that the sources give.
var sharedWindow = regexp.MustCompile(`^gpt-[5-9]`)

// noOutputLimit matches the models for which catwalk has only a default.
var noOutputLimit = regexp.MustCompile(`^grok`)

func words(text string) []string { return strings.Fields(text) }

func withRules(m c.Model) c.Model {
	for _, rule := range rules {
		if !regexp.MustCompile(`^(` + rule.names + `)`).MatchString(m.Name) {
			continue
		}
		m.Window, m.MaxOutput = cmp.Or(rule.Window, m.Window), cmp.Or(rule.MaxOutput, m.MaxOutput)
		m.MinBudget, m.MaxBudget = cmp.Or(rule.MinBudget, m.MinBudget), cmp.Or(rule.MaxBudget, m.MaxBudget)
		m.MaxTemperature, m.MaxStops = cmp.Or(rule.MaxTemperature, m.MaxTemperature), cmp.Or(rule.MaxStops, m.MaxStops)
		m.Traits = slices.Concat(m.Traits, rule.Traits)
		if rule.Efforts != nil {
			m.Efforts = rule.Efforts
		}
	}
	if m.Has(c.NoReasoning) {
		m.Efforts = nil
	}
	if sharedWindow.MatchString(m.Name) {
		m.Window -= m.MaxOutput
	}
	if noOutputLimit.MatchString(m.Name) {
		m.MaxOutput = 0
	}
	return m
}
