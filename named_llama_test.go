package pawl_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/tool"
)

func TestANamedAgentLoopsOverToolsOnLlamaServerAndReplays(t *testing.T) {
	address := testenv.Need(t, "PAWL_TEST_LLAMA") + "/v1"
	// The model has random weights, and this bias makes each reply a call for Oslo's weather.
	model := openai.NewChat("tiny", provider.BaseURL(address), provider.APIKey(""), provider.Temperature(0),
		provider.MaxOutputTokens(3), provider.ExtraBody(`{"logit_bias":[[355,60]]}`))
	type place struct {
		City string `json:"city"`
	}
	var calls atomic.Int32
	weather := tool.New("weather", "The weather in a city", func(_ context.Context, p place) (string, error) {
		calls.Add(1)
		return "Sunny in " + p.City, nil
	})
	backend := must(jsonl.Open(t.TempDir()))(t)
	defer backend.Close()
	agent := pawl.New(model, pawl.Name("forecaster"), pawl.Tools(weather), pawl.Limits(snapshot.Limits{Steps: 3}), pawl.Store(backend))
	defer agent.Close(t.Context())

	run := must(agent.Session("s").Submit(t.Context(), pawl.Input{Text: "Weather in Oslo?"}))(t)
	if result := must(run.Wait(t.Context()))(t); result.Run.Steps != 3 || calls.Load() < 3 {
		t.Errorf("%d calls in %+v", calls.Load(), result.Run)
	}
	replayed := must(replay.Stored(backend, store.Ref{Name: "s"}).Verify(t.Context()))(t)
	if name := replayed.Last.Snapshot.Input().Config.Agent; name != "forecaster" {
		t.Errorf("the replayed run's agent is %q", name)
	}
}
