package server_test

import (
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
)

func TestWhatIf(t *testing.T) {
	other := script.New(script.Say("I would not."))
	other.Name = "other"
	s := newSite(t, pawl.ExtraModels(other)).as("acme/ann/unknown")
	run := s.submit("s", "pay")
	s.wait("s", run)
	s.do(202, "POST /v1/sessions/s/calls/c2/decide", `{"choice":"approve"}`)
	s.wait("s", run)
	s.say("s", "later")
	before := s.get("/v1/sessions/s")

	const route = "POST /v1/sessions/s/whatif"
	s.want(s.get("/v1/sessions/s/whatif?run="+run+"&request=2"), "system", "SECRET-prompt", "model", "actor", "models.*", "actor,other", "tools.*", "ask_user,weather,pay,clerk")
	s.want(s.do(200, route, `{"system":"Another."}`), "same", "1", "results.0.comparisons.*.setup_changes.*", "system", "results.0.comparisons.*.trial.text", "Result: success success")
	s.want(s.do(200, route, `{"run":"`+run+`","request":2,"model":"other"}`), "same", "1", "results.0.comparisons.0.trial.text", "I would not.")
	s.want(s.do(200, route, `{"tools":["weather"]}`), "changed", "1", "results.0.comparisons.0.trial.calls.*.outcome", "success,error")
	s.want(s.get("/v1/sessions/s"), "version", before.at("version"), "total_usage", before.at("total_usage"))
	if s.paid.Load() != 1 {
		t.Errorf("it paid %d times", s.paid.Load())
	}

	for body, status := range map[string]int{
		`{"model":"absent"}`: 400, `{"tools":["absent"]}`: 400, `{"request":-1}`: 400, `{"prompt":"x"}`: 400, `{"run":"absent"}`: 404, `{"request":9}`: 404,
	} {
		s.do(status, route, body)
	}
	// The first has an Allow that consents to all that it does not know.
	for token, status := range map[string]int{
		"acme/ann": 403, "acme/ann/unknown,whatif": 403, "acme/ann/unknown,inspect": 403, "acme/ann/unknown,read": 403, "other/ann/unknown": 404,
	} {
		s.as(token).do(status, route, `{}`)
		s.as(token).do(status, "GET /v1/sessions/s/whatif", "")
	}
}
