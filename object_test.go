package pawl_test

import (
	"context"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/store"
)

func TestAKeyedObjectOutlivesAShutdown(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		look, input := newProbe("look"), pawl.Input{Text: "Which cities?", Key: "job-1"}
		open := func() *pawl.Agent {
			model := script.New(script.Use("look", "{}"), script.Say("Not JSON at all"), script.Say(`{"value": ["Oslo"]}`))
			model.Pace = time.Minute
			return pawl.New(model, pawl.Store(durable{backend}), pawl.Tools(look))
		}
		agent := open()
		terminated, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		first := must(pawl.SubmitObject[[]string](terminated, agent.Session("s"), input))(t)
		is(t, errOf(pawl.WaitObject[[]string](terminated, first)), context.DeadlineExceeded)
		is(t, closeWithin(t, agent, time.Second), context.DeadlineExceeded)
		is(t, errOf(pawl.WaitObject[[]string](t.Context(), first)), driver.ErrStopped)

		for range 2 { // while it is unfinished, and once it is over
			again := must(pawl.SubmitObject[[]string](t.Context(), open().Session("s"), input))(t)
			equal(t, again.ID(), first.ID())
			equal(t, must(pawl.WaitObject[[]string](t.Context(), again))(t), []string{"Oslo"})
		}
		equal(t, len(look.calls()), 1)
		if city, err := pawl.WaitObject[City](t.Context(), open().Session("s").Run(first.ID())); err == nil {
			t.Errorf("a list was read as %+v", city)
		}
	})
}
