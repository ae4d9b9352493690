package main

import (
	"fmt"
	"strings"

	"charm.land/fantasy"
	fantasyanthropic "charm.land/fantasy/providers/anthropic"
	fantasyopenai "charm.land/fantasy/providers/openai"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/anthropic"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
)

// A protocol is one provider's API, as both clients and the server speak it.
type protocol struct {
	name, model string
	driver      func(model string, opts ...provider.Option) driver.Model
	provider    func(url string) (fantasy.Provider, error)

	// stream is a reply of so many deltas, and a call if it is given an ID.
	stream func(deltas int, call string) string
}

// protocols has the one that most servers speak, and the one whose SDK reads a
// chunk the fastest, which is fantasy's best chance.
var protocols = []protocol{
	{"openai-chat", "gpt-5", openai.NewChat, func(url string) (fantasy.Provider, error) {
		return fantasyopenai.New(fantasyopenai.WithBaseURL(url), fantasyopenai.WithAPIKey(key))
	}, chatStream},
	{"anthropic", "claude-sonnet-4-5", anthropic.New, func(url string) (fantasy.Provider, error) {
		return fantasyanthropic.New(fantasyanthropic.WithBaseURL(url), fantasyanthropic.WithAPIKey(key))
	}, anthropicStream},
}

func (p protocol) path() string { return "/" + p.name + "/" }

func chatStream(deltas int, call string) string {
	chunk := func(fields string) string {
		return `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","created":1700000000,"model":"gpt-5",` + fields + "}\n\n"
	}
	choice := func(delta, finish string) string {
		return chunk(`"choices":[{"index":0,"delta":` + delta + `,"finish_reason":` + finish + `}]`)
	}
	stream := choice(`{"role":"assistant","content":""}`, "null") + strings.Repeat(choice(`{"content":"`+piece+`"}`, "null"), deltas)
	finish := `"stop"`
	if call != "" {
		finish = `"tool_calls"`
		stream += choice(fmt.Sprintf(`{"tool_calls":[{"index":0,"id":%q,"type":"function","function":{"name":%q,"arguments":""}}]}`, call, toolName), "null") +
			choice(fmt.Sprintf(`{"tool_calls":[{"index":0,"function":{"arguments":%q}}]}`, arguments), "null")
	}
	return stream + choice("{}", finish) +
		chunk(`"choices":[],"usage":{"prompt_tokens":30,"completion_tokens":12,"total_tokens":42}`) + "data: [DONE]\n\n"
}

func anthropicStream(deltas int, call string) string {
	event := func(name, fields string) string {
		return fmt.Sprintf("event: %s\ndata: {\"type\":%[1]q%s}\n\n", name, fields)
	}
	block := func(index int, start, delta string, deltas int) string {
		at := fmt.Sprintf(`,"index":%d`, index)
		return event("content_block_start", at+`,"content_block":`+start) +
			strings.Repeat(event("content_block_delta", at+`,"delta":`+delta), deltas) + event("content_block_stop", at)
	}
	stream := event("message_start", `,"message":{"id":"msg_1","type":"message","role":"assistant","model":"claude-sonnet-4-5",`+
		`"content":[],"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":30,"output_tokens":1}}`) +
		block(0, `{"type":"text","text":""}`, `{"type":"text_delta","text":"`+piece+`"}`, deltas)
	finish := "end_turn"
	if call != "" {
		finish = "tool_use"
		stream += block(1, fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, call, toolName),
			fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, arguments), 1)
	}
	return stream + event("message_delta", `,"delta":{"stop_reason":"`+finish+`","stop_sequence":null},"usage":{"output_tokens":12}`) +
		event("message_stop", "")
}
