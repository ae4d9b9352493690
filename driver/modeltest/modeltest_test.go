package modeltest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
)

func scripted(r Reply) driver.Model {
	reply := script.Reply{Text: strings.Join(r.Text, ""), Finish: r.Finish}
	for _, call := range r.Calls {
		reply.Calls = append(reply.Calls, script.Call{Name: call.Name, Input: json.RawMessage(call.Input)})
	}
	if r.InputTokens > 0 {
		reply.Usage.Input = snapshot.Figure{Value: r.InputTokens, Provenance: snapshot.Reported}
		reply.Usage.Output = snapshot.Figure{Value: r.OutputTokens, Provenance: snapshot.Reported}
	}
	return script.New(reply)
}

func TestTheScriptedModelConforms(t *testing.T) {
	Run(t, func(_ *testing.T, r Reply) driver.Model { return scripted(r) })
}

// An attempt is a call of Stream, which a fault may change before and after it is made.
type attempt struct {
	ctx  context.Context
	req  snapshot.Request
	emit func(snapshot.Delta)
	end  snapshot.Completion
	err  error
}

type faulty struct {
	driver.Model
	fault func(a *attempt, try func())
}

func (f faulty) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	a := &attempt{ctx: ctx, req: req, emit: emit}
	f.fault(a, func() { a.end, a.err = f.Model.Stream(a.ctx, a.req, a.emit) })
	return a.end, a.err
}

// chatText encodes the text of a reply as chat completions do.
func chatText(r Reply) (body string) {
	for _, text := range r.Text {
		body += `data: {"choices":[{"delta":{"content":"` + text + `"}}]}` + "\n\n"
	}
	return body + `data: {"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":12,"completion_tokens":5}}` + "\n\n"
}

func TestFaultsAreFound(t *testing.T) {
	for _, c := range []struct {
		rule, complaint string
		fault           func(a *attempt, try func())
	}{
		{"Calls", "the calls are", func(a *attempt, try func()) {
			emit := a.emit
			a.emit = func(d snapshot.Delta) { emit(snapshot.Delta{Block: d.Block}) }
			try()
		}},
		{"Length", "the finish is", func(a *attempt, try func()) { try(); a.end.Finish = snapshot.FinishStop }},
		{"AwkwardText", "the usage is", func(a *attempt, try func()) { try(); a.end.Usage.Input.Provenance = snapshot.Reported }},
		{"Cancelled", "must fail", func(a *attempt, try func()) { a.ctx = context.WithoutCancel(a.ctx); try() }},
		{"AnyHistory", "a paused reply", func(a *attempt, try func()) {
			if try(); a.req.Turns.Last().Role == snapshot.RoleAssistant {
				a.err = errors.New("no")
			}
		}},
		{"Request", "not sent", func(a *attempt, try func()) { a.req.System = ""; try() }},
		{"Errors", "only Step may retry", func(_ *attempt, try func()) { try(); try() }},
		{"Cut", "must be a transient failure", func(a *attempt, try func()) { try(); a.err = nil }},
		{"Dropped", "must be a transient failure", func(a *attempt, try func()) { try(); a.err = errors.New(a.err.Error()) }},
		{"Stalled", "fail once its context ends", func(a *attempt, try func()) { try(); a.err = nil }},
	} {
		var err error
		if i := slices.IndexFunc(httpRules, func(r httpRule) bool { return r.name == c.rule }); i >= 0 {
			err = httpRules[i].check(t.Context(), newServer(t, Protocol{Encode: chatText, Open: func(url, key string) driver.Model {
				return faulty{openai.NewChat("m", provider.BaseURL(url), provider.APIKey(key)), c.fault}
			}}))
		} else {
			rule := modelRules[slices.IndexFunc(modelRules, func(r modelRule) bool { return r.name == c.rule })]
			err = rule.check(t.Context(), faulty{scripted(rule.reply), c.fault}, rule.reply)
		}
		if err == nil || !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("%s: got %v, want a complaint that %s", c.rule, err, c.complaint)
		}
	}
}
