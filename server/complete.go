package server

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/token"
)

// completePath is the one route whose caller has no identity, only a step's token.
const completePath = "/v1/complete"

// Bounds on completions. A body has room for the longest result, and for its escapes.
const (
	maxCompletionBytes   = 2 << 20
	maxCompletionBuffers = 16 * maxCompletionBytes
)

// forStrangers returns the handler of completions. Anyone can send one, so they have
// buffers of their own, and take none from the callers whom the host knows.
func forStrangers(agent *pawl.Agent, opts Options) *Handler {
	opts.MaxBodyBytes, opts.MaxBufferBytes = min(opts.MaxBodyBytes, maxCompletionBytes), min(opts.MaxBufferBytes, maxCompletionBuffers)
	return &Handler{agent: agent, opts: opts, capacity: capacityOf(&opts)}
}

func (x *exchange) complete() error {
	if x.r.Method != http.MethodPost {
		return x.noRoute([]string{http.MethodPost})
	}
	scheme, secret, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); secret == "" || !strings.EqualFold(scheme, "Bearer") {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
		return refuse(http.StatusUnauthorized, "unauthenticated", "send the call's token in the header Authorization, after the word Bearer")
	}
	if _, ok := token.Parse(secret); !ok {
		return refuse(http.StatusNotFound, "unknown", "no call has this token")
	}
	completion, err := x.completion()
	if completion.Token = secret; err == nil {
		err = x.handler.agent.Complete(x.ctx, completion)
	}
	if err != nil {
		p := x.problemOf(err)
		p.Message = token.Hide(p.Message, secret)
		return p
	}
	return x.respond(http.StatusAccepted, struct{}{})
}

// completion reads the body. It quotes none of that in an error, since part of a token
// may be in it.
func (x *exchange) completion() (c pawl.Completion, _ error) {
	text, err := x.body()
	if err != nil {
		return c, err
	}
	var body map[string]json.RawMessage
	if json.Unmarshal(text, &body) == nil && len(body) == 1 {
		switch result := body["result"]; {
		case bytes.HasPrefix(result, []byte(`"`)):
			err := json.Unmarshal(result, &c.Result)
			return c, err
		case result != nil:
			var compact bytes.Buffer // so that a repeat with other spacing is the same completion
			err := json.Compact(&compact, result)
			return pawl.Completion{Result: compact.String()}, err
		case json.Unmarshal(body["error"], &c.Error) == nil && c.Error != "":
			return c, nil
		}
	}
	return c, invalid(`the body must be a JSON object with one field: a "result", or an "error" that has some text`)
}
