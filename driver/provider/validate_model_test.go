package provider_test

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// These rules are stated by generation, as the vendors state them. They read
// nothing from the catalogue, which is what they check.

var generationOf = regexp.MustCompile(`(claude|gpt|gemini)-(?:[a-z]+-)?(\d)(?:[.-](\d)(?:$|\D))?`)

// settings refuses what the validator's model does.
func (v *validator) settings(request node) {
	var family string
	var generation int // 47 for Claude 4.7
	if m := generationOf.FindStringSubmatch(v.model); m != nil {
		family = m[1]
		generation, _ = strconv.Atoi(m[2] + cmp.Or(m[3], "0"))
	}
	switch {
	case family == "claude":
		v.claudeSettings(request, generation)
	case family == "gemini":
		v.geminiSettings(request, generation)
	case family == "gpt", v.is(`^o\d`):
		v.openAISettings(request, generation)
	case v.is("deepseek"):
		v.need(!request.has("response_format"), "DeepSeek takes no schema")
		v.need(v.is("-chat") || !forcesCall(request), "DeepSeek cannot be forced to call while it thinks")
		if v.is("-v4") {
			v.oneOf(request.str("reasoning_effort"), "low high max")
		}
	default:
		v.need(!request.has("tools") || !request.has("response_format") && !request.has("text"), "a schema beside tools")
	}
}

func (v *validator) is(pattern string) bool { return patternOf(pattern).MatchString(v.model) }

var patterns sync.Map

func patternOf(pattern string) *regexp.Regexp {
	compiled, ok := patterns.Load(pattern)
	if !ok {
		compiled, _ = patterns.LoadOrStore(pattern, regexp.MustCompile(pattern))
	}
	return compiled.(*regexp.Regexp)
}

func (v *validator) oneOf(word, words string) {
	v.need(word == "" || slices.Contains(strings.Fields(words), word), "%s takes [%s], and not %q", v.model, words, word)
}

func (v *validator) within(n node, least, most float64) {
	number, given := n.v.(float64)
	v.need(!given || least <= number && number <= most, "%v is not within %v and %v for %s", number, least, most, v.model)
}

func forcesCall(request node) bool {
	kind := cmp.Or(request.str("tool_choice"), request.str("tool_choice.type"))
	return kind != "" && kind != "auto" && kind != "none"
}

func (v *validator) claudeSettings(request node, generation int) {
	v.within(request.at("temperature"), 0, 1)
	v.need(generation < 47 || !request.has("temperature"), "a temperature")
	alwaysThinks := v.is("fable|mythos") || generation >= 55 && !v.is("haiku-5-5")
	v.need(!alwaysThinks || generation == 50 || !forcesCall(request), "a forced call")
	most := 128_000.0
	switch {
	case generation <= 35:
		most = map[int]float64{30: 4096, 35: 8192}[generation]
	case generation <= 41 && v.is("opus"):
		most = 32_000
	case generation <= 45:
		most = 64_000
	}
	v.within(request.at("max_tokens"), 1, most)

	modes, efforts := "adaptive disabled", "low medium high xhigh max"
	switch {
	case generation < 37:
		modes, efforts = "", ""
	case generation < 46:
		modes, efforts = "enabled disabled", ""
	case generation == 46:
		modes, efforts = "enabled adaptive disabled", "low medium high max"
	case alwaysThinks:
		modes = "adaptive"
	}
	v.oneOf(request.str("thinking.type"), modes)
	v.oneOf(request.str("output_config.effort"), efforts)

	schema := request.at("output_config.format.schema")
	v.need(schema.v == nil || generation > 40, "a schema for the output")
	var unions, optional int
	eachSchema(schema, func(s node) {
		if s.at("type").items() != nil || s.has("anyOf") {
			unions++
		}
		optional += len(s.at("properties").members()) - len(s.at("required").items())
	})
	v.need(unions <= 16 && optional <= 24, "a schema with %d unions and %d optional properties", unions, optional)
}

func (v *validator) openAISettings(request node, generation int) {
	effort, efforts, most := request.str("reasoning_effort")+request.str("reasoning.effort"), "", 128_000.0
	switch {
	case v.is("^o1-(mini|preview)"):
		most = 65_536
	case v.is("^o"):
		efforts, most = "low medium high", 100_000
	case v.is(`gpt-4\.1`):
		most = 32_768
	case generation < 50:
		most = 16_384
	case v.is(`gpt-5\.3$`):
		efforts = "medium"
	case v.is("gpt-5-pro"):
		efforts = "high"
	case v.is("-pro"):
		efforts = "medium high xhigh"
	case v.is(`codex-max|5\.2-codex`):
		efforts = "low medium high xhigh"
	case v.is("codex") && generation < 53:
		efforts = "low medium high"
	case generation == 50:
		efforts = "minimal low medium high"
	case generation == 51:
		efforts = "none low medium high"
	case generation < 56:
		efforts = "none low medium high xhigh"
	case generation == 56, v.is(`gpt-6-(sol|luna)|6\.1-terra`):
		efforts = "none low medium high xhigh max"
	default:
		efforts = "low medium high xhigh max"
	}
	v.oneOf(effort, efforts)
	v.within(request.at("max_output_tokens"), 16, most)
	v.within(request.at("max_completion_tokens"), 1, most)
	v.within(request.at("max_tokens"), 1, most)
	v.within(request.at("temperature"), 0, 2)
	v.need(len(request.at("stop").items()) <= 4, "more than four stop sequences")
	if generation > 0 && generation < 50 {
		v.need(!request.has("include"), "encrypted reasoning from a model that has none")
		v.need(v.is(`gpt-4(o|\.1)`) || !request.has("response_format") && !request.has("text"), "a schema for the output")
		return
	}
	canStop := strings.HasPrefix(efforts, "none")
	stopped := effort == "none" || effort == "" && canStop && generation < 55
	v.need(!request.has("temperature") || stopped && generation < 60, "a temperature")
	v.need(!request.has("stop") && !request.has("max_tokens"), "stop or max_tokens")
	if v.name == chat.name && generation >= 54 && request.has("tools") && !v.is("/") {
		v.need(stopped || !canStop && effort == "", "tools beside reasoning in chat completions")
	}
}

func (v *validator) geminiSettings(request node, generation int) {
	config := request.at("generationConfig")
	v.within(config.at("temperature"), 0, 2)
	v.need(len(config.at("stopSequences").items()) <= 5, "more than five stop sequences")
	if generation < 40 {
		v.within(config.at("maxOutputTokens"), 1, map[bool]float64{true: 8192, false: 65_536}[generation < 25])
	}
	if config.has("responseJsonSchema") {
		v.need(generation >= 30 || !request.has("tools"), "a schema beside tools")
		v.need(request.str("toolConfig.functionCallingConfig.mode") != "ANY", "a schema beside a forced call")
	}
	budget, levels := config.at("thinkingConfig.thinkingBudget"), "LOW MEDIUM HIGH"
	switch {
	case generation < 25:
		v.need(!config.has("thinkingConfig") && !request.has("reasoning_effort"), "thinking")
	case generation < 30:
		levels = ""
		if budget.v == -1.0 || budget.v == 0.0 && !v.is("pro") {
			break
		}
		least := map[bool]float64{true: 512, false: 1}[v.is("lite")]
		if v.is("pro") {
			v.within(budget, 128, 32_768)
		} else {
			v.within(budget, least, 24_576)
		}
	case generation == 30 && v.is("pro"):
		levels = "LOW HIGH"
	case generation < 37 && v.is("flash"):
		levels = "MINIMAL LOW MEDIUM HIGH"
	}
	v.oneOf(config.str("thinkingConfig.thinkingLevel"), levels)
	if generation >= 30 {
		v.need(budget.v == nil, "a budget")
		v.oneOf(strings.ToUpper(request.str("reasoning_effort")), levels)
	}
}
