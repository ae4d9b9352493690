package main

import (
	"context"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/telemetry"
	"github.com/pawl/pawl/driver/otel"
)

// observedAgent returns the agent of serve or worker, with its logs and telemetry.
// Closing the host exports the last of that.
func (h *host) observedAgent(ctx context.Context, maxRuns int) (*pawl.Agent, *telemetry.Telemetry, error) {
	t, err := telemetry.Start(ctx, h.log, version())
	if err != nil {
		return nil, nil, err
	}
	h.closers = append(h.closers, t.Close)
	agent := h.kit.agent(h.backend, pawl.Logger(h.log), pawl.MaxRuns(maxRuns), pawl.Observer(otel.New(otel.PawlMetrics())))
	otel.WatchLoad(agent) // for as long as the process lasts
	return agent, t, nil
}
