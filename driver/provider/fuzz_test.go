package provider_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/pawl/pawl/driver/provider"
)

func FuzzChat(f *testing.F)      { fuzz(f, chat) }
func FuzzResponses(f *testing.F) { fuzz(f, responses) }
func FuzzAnthropic(f *testing.F) { fuzz(f, claude) }
func FuzzGemini(f *testing.F)    { fuzz(f, google) }

// fuzz checks that any reply ends in a finish or a classified failure, however
// it is cut into reads, and leaves a session that can go on with any protocol.
func fuzz(f *testing.F, p protocol) {
	for _, e := range load(f, "testdata", "*") {
		if e.name == p.name {
			f.Add(e.reply)
		}
	}
	for _, d := range dialects {
		if d.name == p.name {
			f.Add([]byte(d.stream))
		}
	}
	f.Add([]byte(p.completion("a")))
	f.Add([]byte(p.state(0, "a", `{"x":`, `1}`) + p.state(0, "a", `{"x":1}`) + p.end("")))
	f.Add([]byte(claudeUsage(`"input_tokens":1`, `"iterations":[{"type":"compaction","input_tokens":2}]`) + p.end("")))
	f.Fuzz(func(t *testing.T, reply []byte) {
		server := p.peer(provider.Stop("END")).says(string(reply))
		s := newSession(server, "Hello")
		trickle := *s
		whole := s.call(t.Context(), server)
		if (whole.Finish == "") == (whole.failure.Kind == "") {
			t.Fatalf("finish %q with error %v", whole.Finish, whole.err)
		}
		server = p.peer(provider.Stop("END")) // the first may have learnt from the reply
		server.reply = iotest.OneByteReader(bytes.NewReader(reply))
		if trickled := trickle.call(t.Context(), server); trickled.String() != whole.String() {
			t.Fatalf("whole: %v\na byte at a time: %v", whole, trickled)
		}

		next := s.next()
		for _, other := range protocols {
			if other.name != p.name {
				other.peer().render(t, next)
			}
		}
		// A server gets its own blocks back as it sent them, valid or not.
		server.body = nil
		if s.call(t.Context(), server.says("")); !json.Valid(server.body) || !utf8.Valid(server.body) {
			t.Fatalf("the next request is not JSON: %s", server.body)
		}
	})
}
