package provider_test

import (
	"strings"
	"testing"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/snapshot"
)

// The model has random weights. It babbles, unless a bias makes it call the
// weather tool or go on to the limit. The Anthropic endpoint ignores biases.
const (
	startOfCall = "<tool_call>\n" + `{"name": "weather", `
	callWeather = `{"logit_bias":[[355,60]]}`
	neverEnd    = `{"logit_bias":[[2,-100]]}`
)

func TestLlamaServer(t *testing.T) {
	address := testenv.Need(t, "PAWL_TEST_LLAMA") + "/v1"
	served := []protocol{chat, responses, claude}
	open := func(p protocol, limit int64, bias string) driver.Model {
		temperature := map[string]float64{callWeather: 0, neverEnd: 1.5}[bias]
		return p.open("tiny", provider.BaseURL(address), provider.APIKey(""), provider.Temperature(temperature),
			provider.MaxOutputTokens(limit), provider.ExtraBody(bias))
	}
	for _, p := range served {
		t.Run(p.name+"/text", func(t *testing.T) {
			model := open(p, 8, neverEnd)
			r := newSession(model, "Hello").call(t.Context(), model)
			for try := 0; p.name == claude.name && r.Finish == snapshot.FinishStop && try < 100; try++ {
				r = newSession(model, "Hello").call(t.Context(), model) // it ended by chance
			}
			if r.err != nil || r.text(snapshot.BlockText) == "" || r.Usage.Input.Value == 0 || r.Usage.Output.Value != 8 {
				t.Fatalf("%v, usage %+v: %v", r, r.Usage, r.err)
			}
			same(t, "finish", r.Finish, snapshot.FinishLength)
		})
		t.Run(p.name+"/tool loop", func(t *testing.T) {
			caller := open(p, 3, callWeather)
			s := newSession(caller, "Weather in Oslo?")
			var before int64
			for range 3 {
				if p.name == claude.name { // so it is given the start of the call to continue
					s.invoke.Request.Turns = s.invoke.Request.Turns.Append(turn(snapshot.RoleAssistant, snapshot.Text(startOfCall)))
				}
				r := s.call(t.Context(), caller)
				if r.err != nil || len(s.calls) == 0 || r.Usage.Input.Value <= before {
					t.Fatalf("%v, usage %+v: %v", r, r.Usage, r.err)
				}
				b := r.of(snapshot.BlockToolCall)[0]
				if same(t, "tool", b.Name, "weather"); p.name != claude.name { // the model cannot continue into the arguments
					same(t, "arguments", parse([]byte(b.Text)).String(), `{"city":"Oslo"}`)
				}
				before = r.Usage.Input.Value
				s.next()
			}
			for _, other := range served {
				branch, model := *s, open(other, 4, neverEnd)
				branch.invoke.Request.Model = model.Describe()
				same(t, other.name+" error", branch.call(t.Context(), model).err, nil)
				same(t, other.name+" phase", branch.state.Phase(), snapshot.Settled)
			}
		})
		t.Run(p.name+"/overflow", func(t *testing.T) {
			model := open(p, 8, neverEnd)
			f := newSession(model, strings.Repeat("word ", 2000)).call(t.Context(), model).failure
			same(t, f.Message, f.Kind, snapshot.FailureOverflow)
		})
	}
}
