package pawl_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// A goroutine that has finished a model call or a tool goes on to the next, so
// these try what could leave that next one undone.

func calling(t *testing.T, backend store.Backend, calls, limit int, fn func()) pawl.Result {
	work := tool.New("work", "", func(context.Context, struct{}) (string, error) {
		fn()
		return "ok", nil
	})
	model := script.New(script.Reply{Calls: slices.Repeat(script.Use("work", "{}").Calls, calls)}, script.Say("done"))
	s := pawl.New(model, pawl.Store(backend), pawl.Tools(work), pawl.Concurrency(limit)).Session("s")
	return must(submit(t, s, "go").Wait(t.Context()))(t)
}

func TestAToolThatEndsItsGoroutineDoesNotEndTheRun(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		equal(t, calling(t, backend, 3, 1, runtime.Goexit).Text(), "done")
	})
}

func TestEverySlotIsRefilled(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		const limit = 4
		var mu sync.Mutex
		arrived, full := 0, make(chan struct{})
		// No call returns until all the slots are running.
		meet := func() {
			mu.Lock()
			wave := full
			if arrived++; arrived%limit == 0 {
				close(full)
				full = make(chan struct{})
			}
			mu.Unlock()
			<-wave
		}
		equal(t, calling(t, slowDisk{durable{backend}}, 8*limit, limit, meet).Run.Phase, snapshot.Settled)
	})
}
