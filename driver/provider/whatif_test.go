package provider_test

import (
	"context"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/whatif"
)

// The servers check each request, also of a trial that starts after another protocol's reasoning and calls.
func TestAWhatIfSendsValidRequestsFromAnyCall(t *testing.T) {
	models := map[string]driver.Model{}
	for _, p := range protocols {
		reasons, err := os.ReadFile("testdata/" + p.name + "/reasoning.sse")
		same(t, "error", err, nil)
		models[p.name] = p.served(t, func(body string) (int, string) {
			if strings.Contains(body, "Sunny") {
				return http.StatusOK, events(p.say("Hi")) + p.end("")
			}
			return http.StatusOK, string(reasons)
		}, provider.ReasoningEffort("low"))
	}
	type place struct {
		City string `json:"city"`
	}
	forecast := tool.New("weather", "", func(context.Context, place) (string, error) { return "Sunny", nil })
	for recorder, model := range models {
		agent := pawl.New(model, pawl.Tools(forecast))
		c := &chatter{T: t, session: agent.Session("s")}
		c.say("Weather?", "stop")
		c.say("Thanks.", "stop")
		for name, model := range models {
			first, midRound := whatif.Stored(c.session.Store()), whatif.Stored(c.session.Store())
			midRound.Request = 2
			report, err := whatif.Eval{Model: model, Options: []pawl.Option{pawl.System("Be brief.")}}.Run(t.Context(), first, midRound)
			if err != nil || !report.OK() {
				t.Errorf("%s after %s: %v\n%s", name, recorder, err, report)
			}
		}
		same(t, "error", agent.Close(t.Context()), nil)
	}
}
