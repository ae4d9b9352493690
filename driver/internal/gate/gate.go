// Package gate paces the calls that a process makes to one model.
//
// A 429 pauses every call for the provider's delay, and narrows the gate to the calls
// that the provider still has. After a while each success widens it by one, and so
// does each second that calls wait.
//
// A call that was refused only because of the process's other calls goes back to the
// gate, so its caller never hears of that, and uses no retry.
package gate

import (
	"cmp"
	"container/list"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/pawl/pawl/driver/internal/fair"
	"github.com/pawl/pawl/snapshot"
)

const (
	// The pause when the provider names no delay. It doubles with each try of a call.
	firstPause, longestPause = 250 * time.Millisecond, 8 * time.Second

	// A longer delay says that a quota is used up. Step does not wait for it either.
	longestDelay = 10 * time.Minute

	// Finding the limit again costs a pause, so the gate keeps its width for this
	// many pauses, or for longestHold.
	pausesToHold, longestHold = 10, 30 * time.Second

	// window is how long a served call can count against a limit on the rate.
	window = time.Minute

	// maxTries ends a call that is refused for its own sake while others are served.
	maxTries = 16
)

// A Shortage is the failure of a call that this machine had no file, port or buffer
// for. It is not the model's, so the call is tried until its context ends.
type Shortage struct{ snapshot.Failure }

// Unwrap returns the failure.
func (s Shortage) Unwrap() error { return s.Failure }

// A Gate lets calls through, and has namespaces take turns. It is safe for concurrent use.
type Gate struct {
	mu      sync.Mutex
	inside  int
	waiting list.List // of *call, by turn

	// A call's turn is as far off as its namespace has calls, inside or waiting. It keeps
	// that turn if it is refused, and only a call that is over moves the gate's on.
	turn  int
	calls map[string]int

	bound, width int // zero is no limit; the host sets the first, and refusals the second
	floor        int // of the width in this round, which at most halves it
	round        int // how often a call that entered since the last refusal was refused

	pausedUntil, heldUntil, lastServed time.Time
	widenAt                            time.Time // without a success, since those inside may be long
	alarm                              time.Time // that a timer is set for

	// told is the session that was last given a refusal. Its own retry policy times
	// its next call, so the pause does not. If that call is not refused, the pause is over.
	told *string
}

// A call is one use of a gate. The gate's mu guards it.
type call struct {
	session   string
	namespace string
	turn      int
	round     int
	entered   time.Time // when it last did
	inside    bool
	refused   bool // by the provider, the last time that it was inside
	exempt    bool // see Gate.told
	tries     int

	// Only the call's own goroutine sets these, so it reads them without mu.
	spot  *list.Element // nil unless it has to wait
	woken chan struct{} // closed when it has entered, or is to keep its refusal
}

// gates has the gate of each identity, for as long as some model keeps it.
var gates = struct {
	sync.Mutex
	of map[[sha256.Size]byte]weak.Pointer[Gate]
}{of: map[[sha256.Size]byte]weak.Pointer[Gate]{}}

// For returns the process's gate for an identity, such as an address, a key and a
// model's name. If bound is positive, that many calls at most are inside from now on.
func For(bound int, identity ...string) *Gate {
	key := sha256.Sum256(fmt.Appendf(nil, "%q", identity))
	gates.Lock()
	defer gates.Unlock()
	g := gates.of[key].Value()
	if g == nil {
		g = new(Gate)
		gates.of[key] = weak.Make(g)
		runtime.AddCleanup(g, forget, key)
	}
	if bound > 0 {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.bound = bound
		g.admit()
	}
	return g
}

func forget(key [sha256.Size]byte) {
	gates.Lock()
	defer gates.Unlock()
	if gates.of[key].Value() == nil {
		delete(gates.of, key)
	}
}

// Do calls attempt once the gate lets it, and again if it was refused through no fault
// of its own. An attempt reports whether its reply had begun, and is then the last.
func (g *Gate) Do(ctx context.Context, session string, attempt func() (begun bool, err error)) (err error) {
	c := &call{session: session, namespace: fair.NamespaceOf(ctx)}
	g.arrive(c)
	defer g.depart(c)
	for g.await(ctx, c) {
		var begun bool
		if begun, err = attempt(); !g.tried(c, begun, err) {
			return err
		}
	}
	return cmp.Or(ctx.Err(), err)
}

// arrive gives a new call its turn, and has it ask to enter.
func (g *Gate) arrive(c *call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c.turn = g.turn + g.count(c.namespace, 1)
	g.enter(c)
}

// enter lets a call in, or has it wait for its turn. The caller holds mu.
func (g *Gate) enter(c *call) {
	if c.exempt = g.told != nil && *g.told == c.session; c.exempt {
		g.told = nil
	}
	if g.waiting.Len() == 0 && g.hasRoom() && (c.exempt || !g.paused()) {
		g.letIn(c)
		return
	}
	c.woken = make(chan struct{})
	c.spot = g.join(c)
	g.admit()
}

// await waits for a call's turn if it has to, and reports whether the call is inside.
func (g *Gate) await(ctx context.Context, c *call) bool {
	if c.spot == nil {
		return true
	}
	select {
	case <-c.woken:
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting.Remove(c.spot)
	c.spot = nil
	return c.inside
}

// tried takes the outcome of an attempt, and reports whether the call has asked to enter again.
func (g *Gate) tried(c *call, begun bool, err error) (again bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside, c.inside = g.inside-1, false
	if begun || err == nil {
		g.widen()
	} else {
		again = g.failed(c, err)
	}
	if c.exempt && c.round == g.round {
		g.pausedUntil = time.Time{}
	}
	if c.tries++; again {
		g.enter(c)
		return true
	}
	if c.turn > g.turn {
		g.turn++
	}
	g.admit()
	return false
}

// depart forgets a call. It is still inside if its attempt panicked.
func (g *Gate) depart(c *call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.count(c.namespace, -1); c.inside {
		g.inside--
		g.admit()
	}
}

// count changes the number of a namespace's calls, and returns it.
func (g *Gate) count(namespace string, change int) int {
	if g.calls == nil {
		g.calls = map[string]int{}
	}
	if g.calls[namespace] += change; g.calls[namespace] == 0 {
		delete(g.calls, namespace)
	}
	return g.calls[namespace]
}

// join has a call wait behind those whose turn is no later.
func (g *Gate) join(c *call) *list.Element {
	for ahead := g.waiting.Back(); ahead != nil; ahead = ahead.Prev() {
		if callAt(ahead).turn <= c.turn {
			return g.waiting.InsertAfter(c, ahead)
		}
	}
	return g.waiting.PushFront(c)
}

func callAt(spot *list.Element) *call {
	c, _ := spot.Value.(*call)
	return c
}

func (g *Gate) paused() bool { return time.Now().Before(g.pausedUntil) }

func (g *Gate) narrowed() bool { return g.width > 0 && g.inside >= g.width }

func (g *Gate) hasRoom() bool { return (g.bound == 0 || g.inside < g.bound) && !g.narrowed() }

func (g *Gate) letIn(c *call) {
	g.inside++
	c.round, c.entered, c.inside = g.round, time.Now(), true
}

// admit lets in the calls that there is room for, and sets a timer if time alone
// will make more.
func (g *Gate) admit() {
	if g.waiting.Len() == 0 {
		return
	}
	if now := time.Now(); g.narrowed() && !g.paused() && !now.Before(g.widenAt) {
		g.width, g.widenAt = g.width+1, now.Add(time.Second)
	}
	for g.waiting.Len() > 0 && g.hasRoom() && !g.paused() {
		c, _ := g.waiting.Remove(g.waiting.Front()).(*call)
		g.letIn(c)
		close(c.woken)
	}
	next := g.widenAt
	if g.paused() {
		next = g.pausedUntil
	} else if !g.narrowed() {
		return
	}
	if g.waiting.Len() > 0 && !g.alarm.Equal(next) {
		g.alarm = next
		time.AfterFunc(time.Until(next), func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.admit()
		})
	}
}

func (g *Gate) widen() {
	if g.lastServed = time.Now(); g.width > 0 && g.lastServed.After(g.heldUntil) {
		g.width++
	}
}

// failed learns from a call's failure, and reports whether to try the call again.
func (g *Gate) failed(c *call, err error) (again bool) {
	f, _ := errors.AsType[snapshot.Failure](err)
	_, short := errors.AsType[Shortage](err)
	c.refused = f.Status == http.StatusTooManyRequests && f.Kind == snapshot.FailureTransient && f.RetryAfter <= longestDelay
	if !c.refused && !short {
		return false
	}
	g.narrow(c, cmp.Or(f.RetryAfter, min(firstPause<<min(c.tries, maxTries), longestPause)))
	crowded := g.inside > 0 || g.lastServed.After(c.entered) || g.waiting.Len() > 0 && time.Since(g.lastServed) < window
	if short || crowded {
		return short || c.tries+1 < maxTries
	}

	// The provider refuses even one call alone, so a narrow gate would not help. All
	// who were refused are told, or each would find that out in turn, a pause apart.
	g.width, g.told = 0, &c.session
	for spot := g.waiting.Front(); spot != nil; {
		other, next := callAt(spot), spot.Next()
		if other.refused {
			g.waiting.Remove(spot)
			close(other.woken)
		}
		spot = next
	}
	return false
}

func (g *Gate) narrow(c *call, pause time.Duration) {
	if c.round == g.round {
		g.round, g.floor = g.round+1, max((g.inside+1)/2, 1)
	}
	g.width = max(min(g.inside, cmp.Or(g.width, g.inside)), g.floor)
	if now := time.Now(); now.Add(pause).After(g.pausedUntil) {
		g.pausedUntil, g.heldUntil = now.Add(pause), now.Add(min(pausesToHold*pause, longestHold))
		g.widenAt = g.heldUntil
	}
}
