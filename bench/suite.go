package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/pawl/pawl/bench/internal/agents"
	"github.com/pawl/pawl/bench/internal/protocols"
	"github.com/pawl/pawl/bench/internal/trial"
)

type suite struct {
	rounds   int
	fixtures string
	only     []string // the names of the rows to measure, or none for all

	postgres, temporal string    // the servers, if there are any
	notes              io.Writer // is told what is left out
}

// A row is one piece of work, done by Pawl and its peers. Lower is better.
type row struct {
	Name     string             `json:"name"`
	Unit     string             `json:"unit"`
	Pawl     float64            `json:"pawl"`
	BestPeer float64            `json:"best_peer"`
	Peers    map[string]float64 `json:"peers"`

	about       string
	target      float64    // of ratio
	best        string     // the name of the best peer
	allocations [2]float64 // Pawl's, and the best peer's
}

func (r row) ratio() float64 { return r.BestPeer / r.Pawl }

// measure fills in a row from its contenders, of which Pawl is the first.
func (s suite) measure(r row, contenders ...trial.Contender) (row, error) {
	medians, err := trial.Compare(s.rounds, contenders...)
	if err != nil {
		return r, err
	}
	var names []string
	for _, c := range contenders {
		names = append(names, c.Name)
	}
	return r.with(names, medians), nil
}

// with fills in a row from medians, of which Pawl's is the first. A peer that has
// several is judged by its best.
func (r row) with(names []string, medians []trial.Sample) row {
	r.Pawl, r.allocations[0] = math.Round(medians[0].Value), medians[0].Allocations
	r.Peers, r.BestPeer = map[string]float64{}, math.Inf(1)
	for i, peer := range names[1:] {
		median := medians[1+i]
		value := math.Round(median.Value)
		if other, ok := r.Peers[peer]; !ok || value < other {
			r.Peers[peer] = value
		}
		if value < r.BestPeer {
			r.BestPeer, r.best, r.allocations[1] = value, peer, median.Allocations
		}
	}
	return r
}

func timed(w agents.Work, runtimes ...agents.Runtime) (contenders []trial.Contender) {
	for _, r := range runtimes {
		contenders = append(contenders, r.Timed(w))
	}
	return contenders
}

// A measurement fills in a row. It returns one for each protocol that it tries,
// or none if it lacks a server.
type measurement func(row) ([]row, error)

func (s suite) among(contenders ...trial.Contender) measurement {
	return func(r row) ([]row, error) {
		r, err := s.measure(r, contenders...)
		return []row{r}, err
	}
}

func (s suite) eachProtocol(work protocols.Work) measurement {
	return func(blank row) (rows []row, err error) {
		for _, p := range protocols.All {
			r, err := s.measure(blank, p.Contenders(s.fixtures, work)...)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", p.Name, err)
			}
			r.about += ", " + p.Name
			rows = append(rows, r)
		}
		return rows, nil
	}
}

func (s suite) atMost(rounds int) suite {
	s.rounds = min(s.rounds, rounds)
	return s
}

// An entry is a row that is yet to be measured.
type entry struct {
	name, unit string
	target     float64
	about      string
	measure    measurement
}

func (s suite) entries() []entry {
	const parked = 5000
	all := []agents.Runtime{agents.Pawl, agents.Fantasy, agents.Eino, agents.FantasyParallel}
	return []entry{
		{"round", "ns", 10, "CPU time of a round over HTTP", s.overHTTP()},
		{"round_durable", "ns", 4, "CPU time of a round over HTTP, with Pawl on SQLite", s.overHTTP("-sqlite")},
		{"durable", "ns", 1.5, "A round on PostgreSQL, in a run of 20", s.durable(1, 3, 20)},
		{"durable_64", "ns", 3, "The same, with 64 sessions at once", s.atMost(5).durable(64, 1, 8, 20, 65)},
		{"delta", "ns", 2, "A delta, in a reply of 10,000", s.among(timed(agents.Reply(10_000), all[:3]...)...)},
		{"turn", "ns", 1.5, "A turn of 20 deltas and a call, in a run of 50", s.among(timed(agents.Turns(50), all...)...)},
		{"history", "ns", 15, "A turn after 10,000 messages", s.among(timed(agents.History(10_000), all[:3]...)...)},
		{"fanout", "ns", 1.1, "A reply with 64 calls", s.among(timed(agents.Fanout(64), all...)...)},
		{
			"parked", "B", 1.3, "A run stopped in mid-stream, of 5,000", // memory hardly varies
			s.atMost(3).among(agents.Pawl.Parked(parked), agents.Fantasy.Parked(parked), agents.Eino.Parked(parked)),
		},
		{"chunk", "ns", 5, "A streamed chunk", s.eachProtocol(protocols.Chunks(5000))},
		{"request", "ns", 10, "The next request after 1,000 messages", s.eachProtocol(protocols.NextRequest(1000))},
	}
}

// compare returns the rows of the comparison, and those of each protocol. Where
// there are several protocols, the comparison has the one with the worst ratio.
func (s suite) compare() (rows, byProtocol []row, err error) {
	var names []string
	for _, e := range s.entries() {
		names = append(names, e.name)
	}
	for _, name := range s.only {
		if !slices.Contains(names, name) {
			return nil, nil, fmt.Errorf("there is no row %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	rows = []row{} // which is a list in JSON even if it stays empty
	for _, e := range s.entries() {
		if len(s.only) > 0 && !slices.Contains(s.only, e.name) {
			continue
		}
		each, err := e.measure(row{Name: e.name, Unit: e.unit, target: e.target, about: e.about})
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", e.name, err)
		}
		if len(each) > 0 {
			rows = append(rows, slices.MinFunc(each, func(a, b row) int { return cmp.Compare(a.ratio(), b.ratio()) }))
		}
		if len(each) > 1 {
			byProtocol = append(byProtocol, each...)
		}
	}
	return rows, byProtocol, nil
}

// growth sets Pawl against itself at ten times the size.
func (s suite) growth() (table, error) {
	t := table{{"Growth", "Small", "Ten times that", "Large ÷ small", "Limit"}}
	for _, c := range []struct {
		about string
		work  func(int) agents.Work
		size  int
	}{
		{"A delta, in a reply of 10,000 and 100,000", agents.Reply, 10_000},
		{"A turn, after 10,000 and 100,000 messages", agents.History, 10_000},
		{"A turn, in a run of 50 and 500", agents.Turns, 50},
	} {
		m, err := trial.Compare(s.rounds, agents.Pawl.Timed(c.work(c.size)), agents.Pawl.Timed(c.work(10*c.size)))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.about, err)
		}
		t = append(t, []string{c.about, figure(m[0].Value, "ns"), figure(m[1].Value, "ns"), fmt.Sprintf("%.2f×", m[1].Value/m[0].Value), "1.3×"})
	}
	return t, nil
}
