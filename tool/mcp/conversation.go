package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

const (
	maxRounds     = 10 // of requests for input that need no person
	roundPause    = 100 * time.Millisecond
	maxStateBytes = 256 << 10
)

var errQuestionLost = fmt.Errorf("%w, because the connection on which it asked its question ended before the answer came", tool.ErrOutcomeUnknown)

// A conversation takes a tool call to its result, or to its next question.
//
// In the newest protocol a server asks by answering that it needs input, and is
// called again with that input, which any process can do. In the older ones it
// waits in the middle of the call, which is parked in this process meanwhile.
type conversation struct {
	offer
	arguments json.RawMessage
	state     state
	unused    []answer // those that the server is still to be given
}

// A state is what a held call stores in order to go on.
type state struct {
	Form    form       `json:"form"`             // the question
	Answers []answer   `json:"answers,omitzero"` // to the questions before it
	Parked  string     `json:"parked,omitzero"`  // the call's token, in the older protocols
	Needs   *inputNeed `json:"needs,omitzero"`   // in the newest
}

type answer struct {
	Form     string   `json:"form"` // its digest
	Response response `json:"response"`
}

// An inputNeed is the answer of a server that needs input.
type inputNeed struct {
	Requests map[string]struct {
		Method string          `json:"method"`
		Params json.RawMessage `json:"params,omitzero"`
	} `json:"inputRequests,omitzero"`
	State string `json:"requestState,omitzero"`
}

// held is the error by which a conversation holds its call.
type held struct{ dispatch.Response }

func (h held) Error() string { return "question for the user: " + h.Question }

func (v *conversation) run(ctx context.Context) (snapshot.Result, error) {
	c, err := v.resume(tool.Request(ctx).Call.Hold)
	if err != nil {
		return snapshot.Result{}, err
	}
	for round := range maxRounds {
		if c == nil {
			params, err := v.params()
			if err != nil {
				return snapshot.Result{}, err
			}
			c = v.start(ctx, params)
		}
		text, err := v.wait(ctx, c)
		if err != nil {
			return snapshot.Result{}, err
		}
		var r reply
		if json.Unmarshal(text, &r) != nil {
			return snapshot.Result{}, errUnreadable
		}
		if r.Type != "input_required" && (r.Type != "" || len(r.Requests) == 0) {
			result := r.result()
			if len(v.unused) > 0 {
				result.Text += "\n[The server had stopped waiting, and did not get the user's answer.]"
			}
			return result, nil
		}
		c, v.state, v.unused = nil, state{Needs: &r.inputNeed}, nil
		if len(r.Requests) == 0 && !pause(ctx, roundPause<<min(round, 4)) { // it is busy
			return snapshot.Result{}, ctx.Err()
		}
	}
	return snapshot.Result{}, fmt.Errorf("it asked to be called again %d times, and gave no result", maxRounds)
}

// resume takes up the answer to a question, if the call was held for one. It
// returns the call that was parked, if this process has it.
func (v *conversation) resume(hold snapshot.Hold) (*call, error) {
	if hold.Kind != snapshot.HoldResumed {
		return nil, nil
	}
	if json.Unmarshal([]byte(hold.Resume), &v.state) != nil {
		return nil, errQuestionLost
	}
	r, err := v.state.Form.respond(hold)
	if err != nil {
		return nil, v.ask(v.state.Form, fmt.Sprintf("That answer does not fit: %v.\n", err))
	}
	given := answer{v.state.Form.digest(), r}
	v.state.Answers = append(v.state.Answers, given)
	if v.state.Parked != "" {
		if c := v.link.parked.take(v.state.Parked); c != nil {
			if !c.asking.Load().settle(r, nil) {
				v.unused = []answer{given} // the server may yet ask again
			}
			return c, nil
		}
		if _, idempotent := v.harm(); !idempotent {
			return nil, errQuestionLost
		}
	}
	v.unused = slices.Clone(v.state.Answers)
	return nil, nil
}

// known returns the answer that a person has already given to a form, once.
func (v *conversation) known(f form) (response, bool) {
	digest := f.digest()
	i := slices.IndexFunc(v.unused, func(a answer) bool { return a.Form == digest })
	if i < 0 {
		return response{}, false
	}
	r := v.unused[i].Response
	v.unused = slices.Delete(v.unused, i, i+1)
	return r, true
}

// ask returns the error that holds the call for a form.
func (v *conversation) ask(f form, preface string) error {
	v.state.Form = f
	text, _ := json.Marshal(v.state) // it was decoded from JSON
	if len(text) > maxStateBytes {
		return fmt.Errorf("its questions and their answers are larger than the limit of %d KiB", maxStateBytes>>10)
	}
	return held{dispatch.Response{Question: preface + f.prompt(v.link.name), Resume: string(text)}}
}

// params returns the next request, with the input that the server needs. It
// holds the call for the first question that has no answer yet.
func (v *conversation) params() (*sdk.CallToolParams, error) {
	params := &sdk.CallToolParams{Name: v.tool.Name, Arguments: v.arguments}
	needs := v.state.Needs
	if needs == nil {
		return params, nil
	}
	params.RequestState, params.InputResponses = needs.State, sdk.InputResponseMap{}
	for _, key := range slices.Sorted(maps.Keys(needs.Requests)) {
		switch req := needs.Requests[key]; {
		case req.Method == "roots/list":
			params.InputResponses[key] = v.link.server.roots()
		case req.Method == "elicitation/create" && v.link.server.Elicit:
			f, err := readForm(req.Params)
			if err != nil {
				return nil, err
			}
			r, ok := v.known(f)
			if !ok {
				return nil, v.ask(f, "")
			}
			params.InputResponses[key] = r.forSDK()
		default:
			return nil, fmt.Errorf("the tool needs %s, which this client does not offer", req.Method)
		}
	}
	return params, nil
}

// wait returns a call's result, or parks the call at a question.
func (v *conversation) wait(ctx context.Context, c *call) (_ json.RawMessage, err error) {
	defer func() {
		if !errors.As(err, new(held)) {
			v.link.parked.take(c.token)
			c.abandon()
			<-c.running.Done()
		}
	}()
	report := tool.Request(ctx).Progress
	for {
		select {
		case text := <-c.progress:
			report(text)
		case q := <-c.questions:
			c.asking.Store(q)
			if r, ok := v.known(q.form); ok {
				q.settle(r, nil)
			} else if v.link.parked.put(c) {
				v.state.Parked = c.token
				return nil, v.ask(q.form, q.caveat)
			} else {
				q.settle(response{}, errTooMany)
			}
		case <-c.running.Done():
			for len(c.progress) > 0 {
				report(<-c.progress)
			}
			return c.result, c.err
		case <-ctx.Done(): // whoever cancelled knows what that means
			return nil, ctx.Err()
		}
	}
}
