package provider_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The drivers recognise the vendors' usual frame around a piece of text. A space after
// an event's first brace hides the frame, so the two ways of reading can be compared.
func TestTheUsualFrameReadsAsAnyOtherEvent(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
		"a", " ", "é", "\xff", "\x01", `\n`, `\"`, `\\`, `\`, `"`, `\ud83d`, `\ude00`, "}", `","x":"`,
	}), 0, 4), func(pieces []string) string { return `"` + strings.Join(pieces, "") + `"` })
	for _, c := range []struct {
		protocol
		opening string
		ends    []string
	}{
		{claude, `"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":`, []string{
			`}}`, `}   }`, `}`, `}}}`, `,"signature":"s"}}`, `},"index":1}`,
		}},
		{chat, `"choices":[{"index":0,"delta":{"content":`, []string{
			`},"finish_reason":null}]}`, `},"logprobs":null,"finish_reason":null}],"usage":null,"obfuscation":"Xy"}`,
			`},"finish_reason":null}],"obfuscation":"\q"}`, `},"finish_reason":"length"}]}`, `},"finish_reason":null}]`,
			`},"finish_reason":null}],"usage":{"completion_tokens":7}}`, `},"finish_reason":null}],"error":{"message":"no"}}`,
		}},
	} {
		t.Run(c.name, rapid.MakeCheck(func(t *rapid.T) {
			var framed, spaced []string
			for range rapid.IntRange(1, 3).Draw(t, "events") {
				members := c.opening + text.Draw(t, "text") + rapid.SampledFrom(c.ends).Draw(t, "end")
				framed, spaced = append(framed, "{"+members), append(spaced, "{ "+members)
			}
			read := func(data []string) (string, any) {
				server := c.peer().says(events(data...) + c.end(""))
				got := newSession(server, "Hello").call(t.Context(), server)
				if got.err != nil {
					return "", got.failure.Kind // the message has an offset
				}
				return got.String(), got.Usage
			}
			want, wantEnd := read(spaced)
			got, gotEnd := read(framed)
			same(t, "the reply", got, want)
			same(t, "its usage or failure", gotEnd, wantEnd)
		}))
	}
}
