package whatif

import (
	"errors"
	"sync"

	"github.com/pawl/pawl/snapshot"
)

// A Budget bounds what a whole eval spends, judges included. A zero field is no bound.
// It is checked before each model call of a trial, so the calls under way, and the
// scoring of their trials, can pass it. The cases that are left are skipped.
type Budget struct {
	// Tokens counts input and output together.
	Tokens int64

	// Cost is counted as in [snapshot.Usage]. If it is set and a model's cost is unknown,
	// the eval stops with an error.
	Cost int64
}

var (
	errBudget   = errors.New("the budget is spent")
	errUnpriced = errors.New("whatif: the budget cannot be kept, because a model's prices are unknown; give them, or a budget of tokens")
)

// spending adds up what an eval has spent.
type spending struct {
	budget Budget

	mu       sync.Mutex
	total    snapshot.Usage
	unpriced bool
}

func (s *spending) add(usage snapshot.Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total = s.total.Add(usage)
	s.unpriced = s.unpriced || s.budget.Cost > 0 && tokens(usage) > 0 && !usage.Cost.Known()
}

// check returns errBudget or errUnpriced if no more may be spent, given some usage that has not been added.
func (s *spending) check(more ...snapshot.Usage) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	total := s.total
	for _, usage := range more {
		total = total.Add(usage)
	}
	switch b := s.budget; {
	case s.unpriced:
		return errUnpriced
	case b.Tokens > 0 && tokens(total) >= b.Tokens, b.Cost > 0 && total.Cost.Value >= b.Cost:
		return errBudget
	default:
		return nil
	}
}

// err is for when nothing more is being spent.
func (s *spending) err() error {
	if s.unpriced {
		return errUnpriced
	}
	return nil
}

func tokens(u snapshot.Usage) int64 { return u.Input.Value + u.Output.Value }
