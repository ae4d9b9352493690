package main

import (
	"errors"
	"fmt"

	"github.com/pawl/pawl/bench/internal/agents"
	"github.com/pawl/pawl/bench/internal/trial"
)

// durable measures so many sessions at once on PostgreSQL. DBOS is entered once
// for each size of pool, and Temporal, which is slow, has only a few samples.
func (s suite) durable(sessions, temporalSamples int, pools ...int) measurement {
	return func(r row) (rows []row, err error) {
		if s.postgres == "" {
			fmt.Fprintf(s.notes, "bench: %s is left out, because PAWL_TEST_POSTGRES is not set\n", r.Name)
			return nil, nil
		}
		schemas := make([]agents.Schema, 1+len(pools))
		for i := range schemas {
			if schemas[i], err = agents.NewSchema(s.postgres); err != nil {
				return nil, fmt.Errorf("PAWL_TEST_POSTGRES: %w", err)
			}
			defer func() { err = errors.Join(err, schemas[i].Drop()) }()
		}

		work := agents.Durable(sessions)
		contenders := []trial.Contender{agents.PawlOnPostgres(schemas[0]).Timed(work)}
		for i, pool := range pools {
			contenders = append(contenders, agents.DBOS(schemas[1+i], pool).Timed(work))
		}
		if s.temporal == "" {
			fmt.Fprintf(s.notes, "bench: %s is without Temporal, because PAWL_TEST_TEMPORAL is not set\n", r.Name)
		} else {
			temporal := agents.Temporal(s.temporal).Timed(work)
			temporal.Limit = temporalSamples
			contenders = append(contenders, temporal)
		}
		return s.among(contenders...)(r)
	}
}
