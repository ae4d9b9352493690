package main

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/pawl/pawl/bench/internal/trial"
)

// A run is some rounds, each of a reply and its one call, and then one more delta.
const (
	rounds = 20
	deltas = 200 // in the reply of each round

	key       = "not-a-key"
	piece     = "word "
	prompt    = "Go on."
	toolName  = "lookup"
	toolAbout = "Looks a key up"
	arguments = `{"key":"k"}`
)

var result = strings.Repeat("Some facts", 200)

type query struct {
	Key string `json:"key"`
}

// lookup is the tool. The server refuses any answer but the right one.
func lookup(q query) string {
	if q.Key != "k" {
		return "no such key"
	}
	return result
}

// seen is what the consumer of one run was given.
type seen struct{ text, results int }

// A client is an agent that talks to the server.
type client struct {
	run   func() (seen, error)
	close func() error
}

// timed returns the contender that takes a client's CPU time for each round.
// Each sample has a new client.
func timed(name string, dial func() (client, error)) trial.Contender {
	return trial.Contender{Name: name, Sample: func() (trial.Sample, error) {
		c, err := dial()
		if err != nil {
			return trial.Sample{}, err
		}
		sample, err := trial.TimeBy(cpuTime, rounds, 0, func() error {
			got, err := c.run()
			if want := (seen{(rounds*deltas + 1) * len(piece), rounds}); err == nil && got != want {
				return fmt.Errorf("the consumer saw %+v, not %+v", got, want)
			}
			return err
		})
		return sample, errors.Join(err, c.close())
	}}
}

// cpuTime is what all threads of this process have used, in the kernel too.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err) // it fails only for a bad argument
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
