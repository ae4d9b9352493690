package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/pawl/pawl/bench/internal/agents"
	"github.com/pawl/pawl/bench/internal/protocols"
	"github.com/pawl/pawl/bench/internal/trial"
)

type suite struct {
	rounds   int
	fixtures string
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

// measure fills in a row from its contenders, of which Pawl is the first. A peer
// that has several entries is judged by its best.
func (s suite) measure(r row, contenders ...trial.Contender) (row, error) {
	medians, err := trial.Compare(s.rounds, contenders...)
	if err != nil {
		return r, fmt.Errorf("%s: %w", r.Name, err)
	}
	r.Pawl, r.allocations[0] = math.Round(medians[0].Value), medians[0].Allocations
	r.Peers, r.BestPeer = map[string]float64{}, math.Inf(1)
	for i, peer := range contenders[1:] {
		median := medians[1+i]
		value := math.Round(median.Value)
		if other, ok := r.Peers[peer.Name]; !ok || value < other {
			r.Peers[peer.Name] = value
		}
		if value < r.BestPeer {
			r.BestPeer, r.best, r.allocations[1] = value, peer.Name, median.Allocations
		}
	}
	return r, nil
}

func timed(w agents.Work, runtimes ...agents.Runtime) (contenders []trial.Contender) {
	for _, r := range runtimes {
		contenders = append(contenders, r.Timed(w))
	}
	return contenders
}

// compare returns the seven rows of the comparison, and those of each protocol.
func (s suite) compare() (rows, byProtocol []row, err error) {
	const parked = 5000
	all := []agents.Runtime{agents.Pawl, agents.Fantasy, agents.Eino, agents.FantasyParallel}
	for _, c := range []struct {
		row
		contenders []trial.Contender
	}{
		{row{Name: "delta", Unit: "ns", target: 2.5, about: "A delta, in a reply of 10,000"}, timed(agents.Reply(10_000), all[:3]...)},
		{row{Name: "turn", Unit: "ns", target: 1.5, about: "A turn of 20 deltas and a call, in a run of 50"}, timed(agents.Turns(50), all...)},
		{row{Name: "history", Unit: "ns", target: 20, about: "A turn after 10,000 messages"}, timed(agents.History(10_000), all[:3]...)},
		{row{Name: "fanout", Unit: "ns", target: 2.5, about: "A reply with 64 calls"}, timed(agents.Fanout(64), all...)},
		{
			row{Name: "parked", Unit: "B", target: 1.3, about: "A run stopped in mid-stream, of 5,000"},
			[]trial.Contender{agents.Pawl.Parked(parked), agents.Fantasy.Parked(parked), agents.Eino.Parked(parked)},
		},
	} {
		of := s
		if c.Unit == "B" {
			of.rounds = min(s.rounds, 3) // memory hardly varies
		}
		r, err := of.measure(c.row, c.contenders...)
		if err != nil {
			return nil, nil, err
		}
		rows = append(rows, r)
	}

	for _, c := range []struct {
		row
		work protocols.Work
	}{
		{row{Name: "chunk", Unit: "ns", target: 5, about: "A streamed chunk"}, protocols.Chunks(5000)},
		{row{Name: "request", Unit: "ns", target: 10, about: "The next request after 1,000 messages"}, protocols.NextRequest(1000)},
	} {
		var each []row
		for _, p := range protocols.All {
			r, err := s.measure(c.row, p.Contenders(s.fixtures, c.work)...)
			if err != nil {
				return nil, nil, fmt.Errorf("%s: %w", p.Name, err)
			}
			r.about += ", " + p.Name
			each = append(each, r)
		}
		rows = append(rows, slices.MinFunc(each, func(a, b row) int { return cmp.Compare(a.ratio(), b.ratio()) }))
		byProtocol = append(byProtocol, each...)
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
