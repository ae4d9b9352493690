package provider_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/snapshot"
)

// A chatter is an agent's session with a loopback server, which answers as its
// rule says, or else with "Hi".
type chatter struct {
	*testing.T
	session *pawl.Session

	mu   sync.Mutex
	rule func(body string) (status int, reply string)
	last string
}

func (p protocol) chatter(t *testing.T, opts ...pawl.Option) *chatter {
	c := &chatter{T: t, rule: func(string) (int, string) { return 0, "" }}
	agent := pawl.New(p.served(t, func(body string) (int, string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.last = body
		if status, reply := c.rule(body); status != 0 {
			return status, reply
		}
		return http.StatusOK, events(p.say("Hi")) + p.end("")
	}), opts...)
	t.Cleanup(func() { _ = agent.Close(context.Background()) })
	c.session = agent.Session("s")
	return c
}

func (p protocol) served(t *testing.T, answer func(body string) (int, string), opts ...provider.Option) driver.Model {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if problems := validate(p, body); problems != nil {
			t.Errorf("%s\n%.3000s", strings.Join(problems, "\n"), body)
		}
		status, reply := answer(string(body))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	return p.open(p.model, append(opts, provider.BaseURL(server.URL), provider.APIKey(key))...)
}

// refuses has the server answer so whenever a request holds word.
func (c *chatter) refuses(word string, status int, reply string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rule = func(body string) (int, string) {
		if strings.Contains(body, word) {
			return status, reply
		}
		return 0, ""
	}
}

// say runs a prompt, checks how the run ended, and returns the last request.
func (c *chatter) say(prompt, ending string) string {
	c.Helper()
	run, err := c.session.Submit(c.Context(), pawl.Input{Text: prompt})
	same(c, "error", err, nil)
	result, _ := run.Wait(c.Context())
	same(c, "the ending of "+prompt[:min(len(prompt), 40)], string(result.Run.Reason)+string(result.Run.Error.Kind), ending)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

func TestASessionOutlivesRefusals(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		word := map[string]string{chat.name: "content_filter", responses.name: "content_filter", claude.name: "refusal", google.name: "SAFETY"}[p.name]
		for status, refusal := range map[int]string{200: p.end(word), 400: message("Your prompt was flagged")} {
			begin := func(opts ...pawl.Option) *chatter {
				c := p.chatter(t, opts...)
				for _, prompt := range []string{"apples", "pears", "plums"} {
					c.say(prompt, "stop")
				}
				return c
			}

			c := begin()
			c.refuses("rude", status, refusal)
			for range 3 {
				c.say("rude", "content_filter")
			}
			holds(t, c.say("figs", "stop"), "apples", "pears", "plums")

			c.refuses("figs", status, refusal) // which it has accepted
			c.say("limes", "content_filter")
			holds(t, c.say("dates", "stop"), "apples", "plums", "dates")
			holds(t, c.say("kiwis", "stop"), "apples", "plums", "dates")

			c.refuses("pears", status, refusal)
			c.say("limes", "content_filter")
			c.say("melons", "stop")
			holds(t, c.say("lemons", "stop"), "melons")

			c = begin(pawl.Compaction(snapshot.Compaction{KeepTurns: 1}))
			run, err := c.session.Compact(t.Context())
			same(t, "error", err, nil)
			_, err = run.Wait(t.Context())
			same(t, "error", err, nil)
			c.refuses("This is a summary", status, refusal)
			c.say("limes", "content_filter")
			c.say("melons", "stop")
			holds(t, c.say("lemons", "stop"), "melons")

			c = begin(pawl.Fallbacks(p.named(p.model+"-other").served(t, func(string) (int, string) { return 401, message("Bad key") })))
			c.refuses("rude", status, refusal)
			c.say("rude", "model_failed")
			holds(t, c.say("figs", "stop"), "apples")
			c.refuses("apples", status, refusal)
			c.say("limes", "model_failed")
			c.say("melons", "stop")
		}
	})
}

func TestALimitOnRepliesDoesNotStopSummaries(t *testing.T) {
	agent := pawl.New(chat.named("local").served(t, func(body string) (int, string) {
		if limit := parse([]byte(body)).at("max_tokens").String(); strings.Contains(body, "You summarise") && limit != "null" {
			return http.StatusOK, events(delta(`"reasoning":"Hmm"`), `{"usage":{"completion_tokens":`+limit+`}}`) + chat.end("length")
		}
		return http.StatusOK, events(chat.say("Hi")) + chat.end("")
	}, provider.MaxOutputTokens(1000), provider.ContextWindow(4000)))
	defer agent.Close(t.Context())
	c := &chatter{T: t, session: agent.Session("s")}
	for range 8 {
		c.say(strings.Repeat("word ", 800), "stop")
	}
}

func TestASessionOutlivesOverflows(t *testing.T) {
	const limit = 20_000
	for _, p := range []protocol{chat.named("local"), responses, claude, google} {
		word := map[string]string{chat.name: "length", responses.name: "max_output_tokens", claude.name: "max_tokens", google.name: "MAX_TOKENS"}[p.name]
		for status, refusal := range map[int]string{200: p.end(word), 413: "<html>nginx", 400: message("Got 9000 tokens, images included; at most 8192 fit")} {
			for _, opts := range [][]pawl.Option{nil, {pawl.NoCompaction()}} {
				c := p.chatter(t, opts...)
				c.rule = func(body string) (int, string) {
					if len(body) > limit {
						return status, refusal
					}
					return 0, ""
				}
				c.say("apples", "stop")
				for _, huge := range []string{strings.Repeat("word ", limit), strings.Repeat("漢字", limit)} {
					c.say(huge, "context_overflow")
					c.say(huge, "context_overflow")
					c.say("pears", "stop")
				}
				for i := 0; i < 12 && opts == nil; i++ {
					c.say(strings.Repeat("word ", limit/8), "stop")
				}
			}
		}
	}
}
