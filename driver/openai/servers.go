package openai

import (
	"regexp"

	"github.com/pawl/pawl/driver/internal/wire"
)

// A quirk is a way in which a server differs from most that speak these protocols.
type quirk int

const (
	completionTokens quirk = 1 << iota // the limit on output is "max_completion_tokens"
	schemaWithTools                    // most others refuse a schema beside tools, or never call them
	outputFloor                        // Responses takes no limit on output below minOutputTokens
	noSchema                           // it takes no schema for the output
	mistralRules                       // ids have nine characters, and no user message follows a result
	usageUnasked                       // it refuses "stream_options"
	reasoningAlways                    // each reply must come back with "reasoning_content", even another model's
	signedCalls                        // a reply's first call needs a signature
	cacheOnRequest                     // the prompt is cached only with "cache_control"
)

// quirks is matched against the base URL, a space, and the model's name.
var quirks = []struct {
	where *regexp.Regexp
	quirk quirk
}{
	{regexp.MustCompile(`openai(\.azure)?\.com.* | (gpt-[5-9]|o\d)`), completionTokens},
	{regexp.MustCompile(`openai(\.azure)?\.com.* | (ft:|openai[/.])?(gpt-|o)\d`), schemaWithTools | outputFloor},
	{regexp.MustCompile(`(?i)(mi[sx]|code?s|devs|magis|minis|pix|vox)tral`), mistralRules},
	{regexp.MustCompile(`mistral\.ai.* `), usageUnasked},
	{regexp.MustCompile(`(?i)deepseek`), noSchema},
	{regexp.MustCompile(`(?i)deepseek[-_:.]?(com|chat|reasoner|flash|v\d|r1($|-\d))`), reasoningAlways},
	{regexp.MustCompile(`googleapis\.com.* .*gemini`), signedCalls},
	{regexp.MustCompile(`openrouter.* .*claude| ~?anthropic/`), cacheOnRequest},
}

// A server is one model at one address.
type server struct {
	name   string
	quirks quirk
}

func newServer(address, name string) server {
	s := server{name: name}
	for _, q := range quirks {
		if q.where.MatchString(address + " " + name) {
			s.quirks |= q.quirk
		}
	}
	return s
}

func (s server) has(q quirk) bool { return s.quirks&q != 0 }

// withCaching asks for the prompt to be cached, where that has to be asked.
func (s server) withCaching(body object, req *wire.Request) object {
	if !s.has(cacheOnRequest) {
		return body
	}
	return req.Add(body, "cache_control", object{"type", "ephemeral"})
}
