package agents

import (
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// Temporal runs each session as a workflow on the server at an address, with an
// activity for each step. Its worker is in this process, on a queue of its own.
func Temporal(address string) Runtime {
	return Runtime{"temporal", func(s *script) (agent, error) {
		c, err := client.Dial(client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
		if err != nil {
			return agent{}, err
		}
		const pollers = 8 // the default of two starves many sessions
		queue := "bench-" + rand.Text()
		w := worker.New(c, queue, worker.Options{MaxConcurrentWorkflowTaskPollers: pollers, MaxConcurrentActivityTaskPollers: pollers})
		w.RegisterWorkflow(temporalSession)
		w.RegisterActivityWithOptions(s.modelStep, activity.RegisterOptions{Name: "model"})
		w.RegisterActivityWithOptions(s.toolStep, activity.RegisterOptions{Name: "tool"})
		if err := w.Start(); err != nil {
			c.Close()
			return agent{}, err
		}
		return agent{
			run: func() (seen, error) {
				ctx := context.Background()
				run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
					TaskQueue: queue, EnableEagerStart: true, WorkflowExecutionTimeout: 10 * time.Minute,
				}, temporalSession, prompt)
				if err != nil {
					return seen{}, err
				}
				var t transcript
				err = run.Get(ctx, &t)
				return t.seen(), err
			},
			close: func() error {
				w.Stop()
				c.Close()
				return nil
			},
		}, nil
	}}
}

func temporalSession(ctx workflow.Context, _ string) (transcript, error) {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	return converse(func(messages int) (reply modelReply, err error) {
		err = workflow.ExecuteActivity(ctx, "model", messages).Get(ctx, &reply)
		return reply, err
	}, func(c toolCall) (result string, err error) {
		err = workflow.ExecuteActivity(ctx, "tool", c).Get(ctx, &result)
		return result, err
	})
}
