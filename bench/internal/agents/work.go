// Package agents has Pawl and its peers do the same scripted work. Each gets a
// model that answers from memory, one typed tool, and a consumer that reads
// every event.
package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pawl/pawl/bench/internal/trial"
)

const (
	piece     = "word "
	prompt    = "Go on."
	toolName  = "lookup"
	toolAbout = "Looks a key up"
	arguments = `{"key":"k"}`
	answer    = "ok"
)

var message = strings.Repeat("Some words", 20)

// A Work is one run: some rounds of calls, and then a reply without any.
type Work struct {
	History int // messages before the prompt
	Rounds  int
	Calls   int // in each round
	Deltas  int // in the reply of each round
	Closing int // deltas in the last reply
	Units   int // what the cost of a run is divided by

	Piece    string // the text of each delta, if it is not five bytes
	Sessions int    // how many runs go at once, if more than one
}

// Reply is one reply of n deltas.
func Reply(n int) Work { return Work{Closing: n, Units: n} }

// Turns is n turns, each of 20 deltas and a call.
func Turns(n int) Work { return Work{Rounds: n, Calls: 1, Deltas: 20, Closing: 1, Units: n} }

// History is one turn of 20 deltas after n messages.
func History(n int) Work { return Work{History: n, Closing: 20, Units: 1} }

// Fanout is one reply with n calls.
func Fanout(n int) Work { return Work{Rounds: 1, Calls: n, Closing: 1, Units: 1} }

// Durable is so many sessions at once, each of 20 rounds of a 200-byte reply and a call.
func Durable(sessions int) Work {
	return Work{Rounds: 20, Calls: 1, Deltas: 1, Closing: 1, Units: 20, Piece: message, Sessions: sessions}
}

// A Runtime is one library's agent.
type Runtime struct {
	Name  string
	build func(*script) (agent, error)
}

// An agent does its script's work each time that it is run.
type agent struct {
	run   func() (seen, error)
	close func() error // may be nil

	// start, if set, begins a run that needs no goroutine of the caller's.
	start func() (wait func() (seen, error), err error)
}

// begin starts a run, and returns the function that waits for it.
func (a agent) begin() (wait func() (seen, error), err error) {
	if a.start != nil {
		return a.start()
	}
	var got seen
	ended := make(chan error, 1)
	go func() {
		var err error
		got, err = a.run()
		ended <- err
	}()
	return func() (seen, error) {
		err := <-ended
		return got, err
	}, nil
}

// seen is what the consumer of one run was given.
type seen struct{ text, results int }

// A script is the model's side of a Work, and counts what is asked of it.
type script struct {
	Work
	ids  [][]string // of the calls, by round
	gate *gate      // if set, each reply stops at it

	requests, calls atomic.Int64
}

func newScript(w Work) *script {
	w.Piece, w.Sessions = cmp.Or(w.Piece, piece), max(w.Sessions, 1)
	s := &script{Work: w, ids: make([][]string, w.Rounds)}
	for round := range s.ids {
		for i := range w.Calls {
			s.ids[round] = append(s.ids[round], "call_"+strconv.Itoa(round*w.Calls+i))
		}
	}
	return s
}

// reply returns the answer to a request of so many messages, of which each
// round has added perRound. A request without the whole history is not counted.
func (s *script) reply(messages, perRound int) (round, deltas int, calls []string) {
	if messages > s.History {
		s.requests.Add(1)
	}
	if round = min((messages-s.History-1)/perRound, s.Rounds); round < s.Rounds {
		return round, s.Deltas, s.ids[round]
	}
	return round, s.Closing, nil
}

type query struct {
	Key string `json:"key"`
}

func (s *script) lookup(_ context.Context, q query) (string, error) {
	if q.Key == "k" {
		s.calls.Add(1)
	}
	return answer, nil
}

// check fails unless a run's consumer saw everything.
func (s *script) check(got seen, err error) error {
	if want := (seen{(s.Rounds*s.Deltas + s.Closing) * len(s.Piece), s.Rounds * s.Calls}); err == nil && got != want {
		return fmt.Errorf("the consumer saw %+v, not %+v", got, want)
	}
	return err
}

// runAll does a run in each session at once, and checks them.
func (s *script) runAll(a agent) error {
	if s.Sessions == 1 {
		return s.check(a.run())
	}
	var wg sync.WaitGroup
	errs := make([]error, s.Sessions)
	for i := range errs {
		wg.Go(func() { errs[i] = s.check(a.run()) })
	}
	wg.Wait()
	return cmp.Or(errs...)
}

// finish closes an agent, and fails unless its runs did all their work.
func (s *script) finish(a agent, runs int) (err error) {
	if a.close != nil {
		err = a.close()
	}
	if requests, calls := int(s.requests.Load()), int(s.calls.Load()); requests != runs*(s.Rounds+1) || calls != runs*s.Rounds*s.Calls {
		return errors.Join(err, fmt.Errorf("%d runs of %+v made %d requests and %d calls", runs, s.Work, requests, calls))
	}
	return err
}

// Timed returns the contender that times a Work. Each sample has a new agent.
func (r Runtime) Timed(w Work) trial.Contender {
	return trial.Contender{Name: r.Name, Sample: func() (trial.Sample, error) {
		s, runs := newScript(w), 0
		a, err := r.build(s)
		if err != nil {
			return trial.Sample{}, err
		}
		sample, err := trial.Time(s.Units*s.Sessions, 0, func() error {
			runs += s.Sessions
			return s.runAll(a)
		})
		return sample, errors.Join(err, s.finish(a, runs))
	}}
}

// A gate holds replies open after their deltas.
type gate struct {
	reached sync.WaitGroup
	open    chan struct{}

	mu     sync.Mutex
	resume []func()
}

// wait is for a model that streams on its caller's goroutine.
func (g *gate) wait() {
	if g != nil {
		g.reached.Done()
		<-g.open
	}
}

// leave is for one that needs no goroutine, and says how to end its reply.
func (g *gate) leave(resume func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.resume = append(g.resume, resume)
	g.reached.Done()
}

// Parked returns the contender that stops runs in mid-stream and weighs them.
func (r Runtime) Parked(runs int) trial.Contender {
	return trial.Contender{Name: r.Name, Sample: func() (trial.Sample, error) {
		s, g := newScript(Reply(20)), &gate{open: make(chan struct{})}
		s.gate = g
		a, err := r.build(s)
		if err != nil {
			return trial.Sample{}, err
		}
		waits, reached := make([]func() (seen, error), runs), make(chan struct{})
		before := trial.Memory()
		g.reached.Add(runs)
		for i := range waits {
			if waits[i], err = a.begin(); err != nil {
				return trial.Sample{}, err
			}
		}
		go func() {
			g.reached.Wait()
			close(reached)
		}()
		select {
		case <-reached:
		case <-time.After(time.Minute):
			return trial.Sample{}, errors.New("some runs never reached the model")
		}
		time.Sleep(100 * time.Millisecond) // for consumers on other goroutines to catch up
		sample := trial.Sample{Value: (trial.Memory() - before) / float64(runs)}

		close(g.open)
		for _, resume := range g.resume {
			resume()
		}
		for _, wait := range waits {
			err = errors.Join(err, s.check(wait()))
		}
		return sample, errors.Join(err, s.finish(a, runs))
	}}
}
