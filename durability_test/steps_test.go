package durabilitytest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
)

var policies = []snapshot.Indeterminate{snapshot.IndeterminateFault, snapshot.IndeterminateTell, snapshot.IndeterminateHold}

// patience only turns a hang into a failure.
const patience = 2 * time.Minute

// A crash is one case of a sweep.
type crash struct {
	story  string
	policy snapshot.Indeterminate
	n      int
	moment moment
}

// crashes returns one case in a stride, of each story under each policy with a crash at each
// moment of each write. A stride of three meets every moment, and the policies in turn.
func crashes(stride int) (cases []crash) {
	for name, story := range stories {
		for i := 0; i < story.writes*len(moments)*len(policies); i += stride {
			point := i / len(policies)
			cases = append(cases, crash{name, policies[(i+point)%len(policies)], 1 + point/len(moments), moments[point%len(moments)]})
		}
	}
	return cases
}

// sweep runs a test for a sample of the crashes, so many at once, or for all of them if
// PAWL_TEST_SWEEP is "full". The test reports whether the story came as far as the write,
// and whether the crash left a step in doubt.
func sweep(t *testing.T, stride, width int, test func(*testing.T, crash) (reached, doubtful bool)) {
	if os.Getenv("PAWL_TEST_SWEEP") == "full" {
		stride = 1
	}
	var ran, crashed, doubts atomic.Int64
	var all sync.WaitGroup
	cases, slots := crashes(stride), make(chan struct{}, width)
	for _, c := range cases {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			t.Run(fmt.Sprint(c.story, "/", c.policy, "/", c.moment, c.n), func(t *testing.T) {
				reached, doubtful := test(t, c)
				if ran.Add(1); reached {
					crashed.Add(1)
				}
				if doubtful {
					doubts.Add(1)
				}
				if reached && stride == 1 && c.n == stories[c.story].writes {
					t.Error("the story has more writes than it says")
				}
			})
		})
	}
	all.Wait()
	t.Logf("%d crashes, of which %d left a step in doubt", crashed.Load(), doubts.Load())
	if n := int64(len(cases)); ran.Load() == n && (crashed.Load() < n/2 || stride <= len(policies) && doubts.Load() == 0) {
		t.Error("the stories do not cover what they should")
	}
}

func TestStepsThroughACrashAtEveryCommit(t *testing.T) {
	for kind, stride := range map[string]int{"inmem": 3, "jsonl": 13, "sqlite": 29, "postgres": 37} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			teststore.New(t, kind) // skips the test if there is no server
			sweep(t, stride, 4, func(t *testing.T, c crash) (reached, doubtful bool) {
				if kind == "postgres" { // a bubble's clock stands still while a connection listens
					return c.inProcess(t, kind)
				}
				synctest.Test(t, func(t *testing.T) { reached, doubtful = c.inProcess(t, kind) })
				return reached, doubtful
			})
		})
	}
}

func (c crash) inProcess(t *testing.T, kind string) (reached, doubtful bool) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	life, end := context.WithCancelCause(ctx)
	defer end(nil)
	w, s := &telling{story: stories[c.story], policy: c.policy}, teststore.New(t, kind)
	m := &mortal{Backend: s.Open(t), n: c.n, moment: c.moment, died: func() { end(errCrash) }}
	first := w.agent(m, c.policy, w.first.note)
	if err := w.play(life, first); err != nil && !errors.Is(context.Cause(life), errCrash) {
		t.Errorf("before the crash: %v", err)
	}
	reached = m.bury(first)

	backend := m.Backend
	if kind != "inmem" {
		check(backend.Close())
		backend = s.Open(t)
	}
	w.noteCrash(ctx, backend)
	second := w.agent(backend, c.policy, w.second.note)
	defer kill(second)
	return reached, w.audit(t, backend, w.play(ctx, second))
}
