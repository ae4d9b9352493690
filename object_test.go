package pawl_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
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

func TestAnObjectIsStreamedAsItGrows(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		model := script.New(script.Say(`{"value": ["Mo i Rana", 7]}`), script.Say("```json\n"+`{"value": ["Oslo", "Mo i Rana"]}`+"\n```"))
		model.Pace = time.Second
		agent, input := pawl.New(model, pawl.Store(backend)), pawl.Input{Text: "Which cities?", Key: "job-1"}
		final := []string{"Oslo", "Mo i Rana"}
		equal(t, collect(t, pawl.StreamObject[[]string](t.Context(), agent.Session("s"), input)), [][]string{
			nil, {"Mo"}, {"Mo i"}, {"Mo i Rana"}, // the reply that is sent back
			nil, {"Oslo"}, {"Oslo", "Mo"}, {"Oslo", "Mo i"}, final, final,
		})
		equal(t, collect(t, pawl.StreamObject[[]string](t.Context(), agent.Session("s"), input)), [][]string{final})

		var last error
		for _, last = range pawl.StreamObject[City](t.Context(), agent.Session("unfit"), input) {
		}
		is(t, last, snapshot.ModelFailed)

		for range pawl.StreamObject[[]string](t.Context(), agent.Session("left"), input) {
			break
		}
		is(t, must(agent.Session("left").Snapshot(t.Context()))(t).Run().Err(), snapshot.Aborted)
	})
}

func TestAStreamedStringNeverShrinks(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		model := script.New(script.Say("```json\n{\"value\": \"a ``` b\"}\n```"))
		model.Pace = time.Second
		values := pawl.StreamObject[string](t.Context(), pawl.New(model, pawl.Store(backend)).Session("s"), pawl.Input{Text: "Go"})
		equal(t, collect(t, values), []string{"", "a", "a ```", "a ``` b", "a ``` b"})
	})
}

func ExampleStreamObject() {
	ctx := context.Background()
	session := pawl.New(script.New(script.Say(`{"name": "Mo i Rana"}`))).NewSession()
	var shown string
	show := func(city City) { shown = city.Name }

	for city, err := range pawl.StreamObject[City](ctx, session, pawl.Input{Text: "A town in Norway?"}) {
		if err != nil {
			log.Fatal(err)
		}
		show(city) // "Mo", "Mo i", "Mo i Rana"
	}
	fmt.Println(shown)
	// Output: Mo i Rana
}
