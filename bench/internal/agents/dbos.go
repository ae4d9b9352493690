package agents

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
)

// DBOS runs each session as a workflow, with a pool of so many connections.
// A workflow is started directly, so neither it nor its result waits for a poll.
func DBOS(schema Schema, pool int) Runtime {
	return Runtime{"dbos", func(s *script) (agent, error) {
		engine, err := dbos.NewContext(context.Background(), dbos.Config{
			AppName:            "bench",
			ApplicationVersion: "1", // or it hashes the program
			DatabaseURL:        schema.URL + "&pool_max_conns=" + strconv.Itoa(pool),
			DatabaseSchema:     schema.Name,
			Logger:             slog.New(slog.DiscardHandler),
		})
		if err != nil {
			return agent{}, err
		}
		session := func(ctx dbos.Context, _ string) (transcript, error) {
			return converse(func(messages int) (modelReply, error) {
				return dbos.RunAsStep(ctx, func(ctx context.Context) (modelReply, error) { return s.modelStep(ctx, messages) }, dbos.WithStepName("model"))
			}, func(c toolCall) (string, error) {
				return dbos.RunAsStep(ctx, func(ctx context.Context) (string, error) { return s.toolStep(ctx, c) }, dbos.WithStepName("tool"))
			})
		}
		dbos.RegisterWorkflow(engine, session, dbos.WithWorkflowName("session"))
		shutdown := func() error { return dbos.Shutdown(engine, time.Minute) }
		if err := dbos.Launch(engine); err != nil {
			return agent{}, errors.Join(err, shutdown())
		}
		return agent{close: shutdown, run: func() (seen, error) {
			handle, err := dbos.RunWorkflow(engine, session, prompt)
			if err != nil {
				return seen{}, err
			}
			t, err := handle.GetResult()
			return t.seen(), err
		}}, nil
	}}
}
