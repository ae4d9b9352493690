package wire

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

func anyOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("(?i)" + strings.Join(patterns, "|"))
}

// Vendors agree on no codes, so errors are known by their wording.
var (
	overflowWords = anyOf(
		`context_length_exceeded`, `exceed_context_size`, `context_window_exceeded`, `context.overflow`,
		`(prompt|input|conversation)( is)? too (long|large)`, `maximum (context|prompt) length`, `reduce the length of the (messages|prompt)`,
		`exceed(s|ed)? .{0,40}context (window|size|length|limit)`, `context (window|size|length) .{0,20}exceed`,
		`(greater|longer|larger) than .{0,30}(context (length|size|window)|model length)`,
		`(input|prompt) (tokens?|length).{0,40}exceed`, `exceeded model token limit`, `too many (input )?tokens`, `too many messages`,
		`(content|text|output|messages|input)': (string|array) too long`, `context length of only`, `prompt exceeds max length`,
		`range of input length`, "`inputs` tokens \\+", `(上下文|输入|prompt|tokens?).{0,30}(超[长出过限]|过长)`,
	)
	// These say in a 400 what a 413 says.
	tooLargeWords = anyOf(
		`(request|payload|body|entity)( is| was)?.too.(large|big|long)`, `(request|payload|body) (size|length) .{0,30}(exceed|too large)`,
		`(request|payload|body) exceed(s|ed) .{0,30}(size|bytes)`,
	)
	reasoningWords = anyOf(
		`thought.?signature`, `(invalid|missing|corrupted) .?signature`, `thinking\.signature`,
		`thinking.? (or .redacted_thinking. )?block`, `expected .thinking.`, `encrypted.content`,
		`type 'reasoning'`, `'reasoning' item`, `reasoning_(content|details)`,
		`property 'reasoning'`, `assistant\.reasoning`,
		// The provider's own blocks are stripped with the reasoning.
		`(server|mcp)_tool_use`, `\w_tool_result`, `\.citations\b`, `encrypted_index`,
		`unknown parameter: 'input\[`, `item with id .{0,80} not found`, `duplicate item`,
	)
	fileWords = anyOf(
		`\bimages?\b`, `image_(url|parse|too|file)`, `(invalid|input)_(image|file|audio)`, `\bpdf\b`, `(media|mime).?type`,
		`file_data`, `inline_?data`, `document has no pages`, `\.document\.`, `(fetch|download).{0,40}(url|file)`, `multimodal`,
	)
	contentWords = anyOf(
		`content.?filter`, `content.(management.)?policy`, `ResponsibleAIPolicy`, `usage polic`, `(cyber|bio|misalignment)_policy`,
		`\b(is|are|was|were|been|prompt|input|content|request) flagged`, `flagged (as|by|for)\b`,
		`data_inspection_failed`, `content exists risk`,
	)
	// These end a reply. Gateways pass on those of other protocols, in either case.
	refusalFinish = anyOf(`^(refusal|content.?filter(ed)?|sensitive|guardrail_intervened|spii|blocklist|model_armor|escalation)$`,
		`^(image_)?(safety|recitation|prohibited_content)$`)
	// These are about the account or the model, and no change to a request would help.
	accountWords = anyOf(
		`model_not_found`, `\bmodel \S+ (was |is )?(not found|does not exist)`,
		`\b(account|organi[sz]ation|key|project) (has been|was|is) (flagged|suspended|terminated|deactivated|disabled|banned)`,
		`insufficient.(quota|balance|credits|funds)`, `billing_(hard_limit|not_active|error)`, `credit balance`,
		`exceeded_current_quota`, `spend(ing)?.(limit|cap)`, `PerDay`, `limit: 0\b`,
	)
	// The server could not use what the model wrote. The next sample may be better.
	malformedWords = anyOf(`tool_use_failed`, `output_parse_failed`, `json_validate_failed`, `error parsing tool call`)

	// These find fault with a field itself, and these with its value.
	unknownWords = anyOf(`(unknown|unrecogni[sz]ed|unsupported|unexpected) (request )?(param|argument|field|name|propert|key)`, `extra.(forbidden|inputs)`)
	rangeWords   = anyOf(`between`, `\brange\b`, `(less|greater) than`, `at (most|least)`, `too (long|large|many)`, `(above|below) m`, `[<>]=? ?\d`)

	// echo finds where a validator begins to quote the request, which may hold any words.
	echo = regexp.MustCompile(`(?s), ?['"]input['"]: ?[\[{'"].*`)

	schemaWords         = anyOf(`schema`, `invalid_function_parameters`, `function_?declarations`, `\btools[.\[/]\d`, `\bproperties[.\[/]`)
	placeInConversation = anyOf(`\b(messages|input|contents)[.\[/]\d`)
	conversationWords   = anyOf(placeInConversation.String(), `\d tokens`)
)

// aboutSchema reports whether an error is about the host's tools or output
// schema. It quotes the host's own names, which may be any of the words above.
func aboutSchema(words string) bool {
	return schemaWords.MatchString(words) && !conversationWords.MatchString(words)
}

var (
	tokenWords  = anyOf(`\btokens\b`, `token.(count|limit|length|budget)`, `context.(window|size|length|limit)`, `n_ctx`, `(seq|sequence|model).len`)
	excessWords = anyOf(
		`exceed`, `too (long|large|big|many)`, `(more|greater|longer|larger|less|fewer) than`, `over the`, `beyond`, `at most`, `up to`,
		`\bfit\b`, `overflow`, `limit (was |is )?reached`,
		// These are a count and its limit.
		`\d{3} (\w+ )?tokens\D+\d[\d,]{2}`, `\d{3}\D+\d[\d,]{2,} (\w+ )?tokens`, `\d{3} ?>`,
		`(tokens|count|len|length|size|limit|window)\W+(is |of )?\d[\d,]{2,}\D+\d[\d,]{2}`,
	)
	inputWords = anyOf(`input.(tokens?|length)`, `prompt`, `messages`, `conversation`, `in (the )?request`)
	// These limits are on something other than the length of the input.
	outputWords = anyOf(`max.?(completion|output|new)?.?tokens`, `(thinking|reasoning).?budget`, `budget_tokens`, `(output|completion) tokens`, `logit_bias`, `\bcached?\b`)
	rateWords   = anyOf(`(\b|_)per.(sec|min|hour|day|month)`, `rate.?limit`, `throttl`, `please wait`)
	otherWords  = anyOf(`quota`, `credits`, `timed?.?out`, `deadline`, `out of memory`, `stop.sequence`, `logprobs`, `(api|access|auth|special|stop).tokens`)

	requestedWords  = anyOf(`requested`, `max_\w*tokens`) // the count includes the output
	limitInTokens   = regexp.MustCompile(`(?i)(?:context (?:length|window|size)|limit)(?: is| of|:)? (\d+)(?: tokens|, requested)`)
	limitAndRequest = regexp.MustCompile(`(?i)limit:? (\d+),.{0,40}requested:? ~?(\d+)`)
)

// tooManyTokens reports whether a message, in whatever words, sets the tokens of
// the input against a limit.
func tooManyTokens(message string) bool {
	return tokenWords.MatchString(message) && excessWords.MatchString(message) && !otherWords.MatchString(message) &&
		(inputWords.MatchString(message) || !outputWords.MatchString(message))
}

// neverFits reports whether a request is larger than all that a rate limit
// allows, so that no wait would help.
func neverFits(message string) bool {
	match := limitAndRequest.FindStringSubmatch(message)
	if match == nil || !tokenWords.MatchString(message) || strings.Contains(message, "output tokens per") {
		return false
	}
	limit, _ := strconv.ParseFloat(match[1], 64)
	requested, _ := strconv.ParseFloat(match[2], 64)
	return limit > 0 && requested > limit
}

// leavesNoRoom reports whether the limit that a message states is no more than
// the request's limit on output, so that no shorter input would fit.
func leavesNoRoom(message string, maxTokens int64) bool {
	match := limitInTokens.FindStringSubmatch(message)
	if match == nil {
		return false
	}
	limit, _ := strconv.ParseInt(match[1], 10, 64)
	return limit > 0 && maxTokens >= limit && requestedWords.MatchString(message)
}

const span = `(\d{1,9}(?:\.\d+)?) ?(milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h)`

var (
	spans       = regexp.MustCompile(span)
	delayPhrase = regexp.MustCompile(`(?:again|retry|wait|resets?|available)\W+(?:[a-z]+\W+){0,3}~?((?:` + span + `(?:,? (?:and )?)?)+)\b`)
)

// delayIn finds a delay such as "try again in 1m26.4s" or "retry after 6 seconds".
func delayIn(message string) (delay time.Duration) {
	phrase := delayPhrase.FindString(strings.ToLower(message))
	for _, match := range spans.FindAllStringSubmatch(phrase, -1) {
		unit := match[2][:1]
		if match[2] == "ms" || strings.HasPrefix(match[2], "milli") {
			unit = "ms"
		}
		delay = max(delay, delay+duration(match[1]+unit)) // which cannot overflow
	}
	return delay
}

// impliedStatus gives an error inside a stream the status that the same error
// has as a response. The first match counts.
var impliedStatus = []struct {
	words  *regexp.Regexp
	status int
}{
	{anyOf(`rate_limit`, `too_many_requests`, `resource_exhausted`, `quota`), http.StatusTooManyRequests},
	{anyOf(`overloaded`), 529},
	{anyOf(`authentication`, `unauthenticated`, `invalid_api_key`), http.StatusUnauthorized},
	{anyOf(`billing`), http.StatusPaymentRequired},
	{anyOf(`permission`), http.StatusForbidden},
	{anyOf(`not_found`), http.StatusNotFound},
	{anyOf(`request_too_large`), http.StatusRequestEntityTooLarge},
	{anyOf(`invalid`, `bad_?request`, `unsupported`, `failed_precondition`, `context`, `image`, `content_filter`, `policy`), http.StatusBadRequest},
}
