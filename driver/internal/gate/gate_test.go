package gate

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl/driver/internal/fair"
	"github.com/pawl/pawl/snapshot"
)

func refusal(delay time.Duration) snapshot.Failure {
	return snapshot.Failure{Kind: snapshot.FailureTransient, Status: http.StatusTooManyRequests, RetryAfter: delay}
}

// elapse lets time pass on the bubble's fake clock, which takes none.
func elapse(d time.Duration) { <-time.After(d) }

// A provider takes a second over each call that it accepts, and less over a refusal.
type provider struct {
	accepts func(p *provider) bool
	refusal error

	mu                       sync.Mutex
	inside, most, served, no int
}

func (p *provider) call() (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	took, err := 10*time.Millisecond, p.refusal
	if p.accepts(p) {
		p.inside, p.most, p.served, took, err = p.inside+1, max(p.most, p.inside+1), p.served+1, time.Second, nil
		defer func() { p.inside-- }()
	} else {
		p.no++
	}
	p.mu.Unlock()
	elapse(took)
	p.mu.Lock()
	return false, err
}

// burst makes many calls at once, and returns how many failed and how long all took.
func burst(t *testing.T, g *Gate, p *provider, calls int) (failed int64, took time.Duration) {
	var all sync.WaitGroup
	var failures atomic.Int64
	began := time.Now()
	for range calls {
		all.Go(func() {
			if g.Do(t.Context(), "", p.call) != nil {
				failures.Add(1)
			}
		})
	}
	all.Wait()
	return failures.Load(), time.Since(began)
}

func TestNoCallFailsBecauseOfTheOthers(t *testing.T) {
	twenty := func(p *provider) bool { return p.inside < 20 }
	var began time.Time
	perMinute := func(p *provider) bool { return p.served < 200*(1+int(time.Since(began)/time.Minute)) }
	for name, c := range map[string]struct {
		accepts func(*provider) bool
		refusal error
		within  time.Duration
	}{
		"20 at a time":               {twenty, refusal(time.Second), 65 * time.Second},
		"20 at a time, and no delay": {twenty, refusal(0), 65 * time.Second},
		"20 files":                   {twenty, Shortage{}, 65 * time.Second},
		"200 a minute":               {perMinute, refusal(20 * time.Second), 6 * time.Minute},
		"200 a minute, and no delay": {perMinute, refusal(0), 6 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			began = time.Now()
			p := &provider{accepts: c.accepts, refusal: c.refusal}
			if failed, took := burst(t, new(Gate), p, 1000); failed > 0 || took > c.within || p.no > 3000 {
				t.Errorf("%s: %d calls failed, after %d refusals and %v", name, failed, p.no, took)
			}
		})
	}
}

func TestAProviderThatRefusesForEverFailsEveryCall(t *testing.T) {
	quota := snapshot.Failure{Kind: snapshot.FailurePermanent, Status: http.StatusTooManyRequests}
	for name, c := range map[string]struct {
		serves  int
		refusal error
		within  time.Duration
	}{
		"from the start":  {0, refusal(20 * time.Second), time.Second},
		"after some":      {10, refusal(20 * time.Second), 90 * time.Second},
		"until tomorrow":  {10, refusal(time.Hour), time.Second},
		"for lack of pay": {10, quota, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := &provider{accepts: func(p *provider) bool { return p.served < c.serves }, refusal: c.refusal}
			if failed, took := burst(t, new(Gate), p, 500); int(failed) != 500-c.serves || took > c.within {
				t.Errorf("%s: %d calls failed, in %v", name, failed, took)
			}
		})
	}
}

func TestARefusalPausesOnlyTheCallsOfItsGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := For(0, "address", "key")
		defer func() { g.pausedUntil = time.Time{} }()
		if err := g.Do(t.Context(), "s", func() (bool, error) { return false, refusal(time.Minute) }); !errors.Is(err, refusal(time.Minute)) {
			t.Fatalf("a call alone gave %v", err)
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := g.Do(impatient, "", nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a call that could not wait gave %v", err)
		}
		p := &provider{accepts: func(*provider) bool { return true }}
		_, other := burst(t, For(0, "address", "another key"), p, 5)
		_, same := burst(t, For(0, "address", "key"), p, 5)
		if other != time.Second || same != 59*time.Second {
			t.Errorf("another key's calls took %v, and the same key's %v", other, same)
		}
	})
}

func TestTheGateWidensAgainUpToItsBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		p := &provider{accepts: func(p *provider) bool { return p.inside < 2 || time.Since(began) > 10*time.Second }, refusal: refusal(0)}
		if failed, _ := burst(t, &Gate{bound: 30}, p, 500); failed > 0 || p.most != 30 {
			t.Errorf("%d calls failed, and %d were made at once", failed, p.most)
		}
	})
}

func TestWhatIsNotTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, done := new(Gate), make(chan struct{})
		defer close(done)
		go func() { _ = g.Do(t.Context(), "s", func() (bool, error) { <-done; return true, nil }) }()
		synctest.Wait()
		for begun, want := range map[bool]int{true: 1, false: maxTries} {
			tries := 0
			err := g.Do(t.Context(), "", func() (bool, error) { tries++; return begun, refusal(0) })
			if tries != want || !errors.Is(err, refusal(0)) {
				t.Errorf("with begun %t there were %d tries, and then %v", begun, tries, err)
			}
		}
	})
}

func TestNamespacesTakeTurnsAfterABurstIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, p := new(Gate), &provider{accepts: func(p *provider) bool { return p.inside < 20 }, refusal: refusal(time.Second)}
		var busy sync.WaitGroup
		defer busy.Wait()
		busy.Go(func() { burst(t, g, p, 1000) })
		elapse(10 * time.Second)
		for range 10 {
			began := time.Now()
			if err := g.Do(fair.WithNamespace(t.Context(), "quiet"), "", p.call); err != nil || time.Since(began) > 5*time.Second {
				t.Errorf("a quiet namespace's call gave %v, after %v", err, time.Since(began))
			}
		}
	})
}
