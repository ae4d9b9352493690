// Package modeltest checks that a [driver.Model] keeps the rules of its
// contract. Pawl's own drivers pass it, and so should any other.
//
// The checks know no protocol. They describe a [Reply], and the driver's author
// says how the provider would send it:
//
//	func TestConformance(t *testing.T) {
//		modeltest.RunHTTP(t, modeltest.Protocol{
//			Open:   func(url, key string) driver.Model { return acme.New(url, key) },
//			Encode: func(r modeltest.Reply) string { ... },
//		})
//	}
//
// [Run] is for a model that does not speak HTTP.
package modeltest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/snapshot"
)

// A Reply is what the provider is to say, in this order.
type Reply struct {
	// Text holds the pieces of one text.
	Text []string

	Calls []Call

	// Finish is stop, tool_calls, length or content_filter.
	Finish snapshot.Finish

	// If InputTokens and OutputTokens are zero, the provider reports no usage.
	InputTokens, OutputTokens int64
}

// A Call is a call that the model makes.
type Call struct {
	ID, Name string

	// Input holds the arguments, as a JSON object.
	Input string
}

// Run checks a model, one subtest a rule. Each subtest calls open for a model
// whose provider answers every request with the given reply.
func Run(t *testing.T, open func(t *testing.T, reply Reply) driver.Model) {
	for _, rule := range modelRules {
		t.Run(rule.name, func(t *testing.T) {
			if err := rule.check(t.Context(), open(t, rule.reply), rule.reply); err != nil {
				t.Error(err)
			}
		})
	}
}

// patience is how long a model may take over a reply that is ready, or to stop.
const patience = 30 * time.Second

// A result is what came of one call of Stream.
type result struct {
	snapshot.Completion
	blocks []snapshot.Block
	err    error // the model's
	misuse error // of emit, or of time
}

// stream calls a model, and watches how it uses emit. If each is not nil, it is
// called for each delta.
func stream(ctx context.Context, model driver.Model, req snapshot.Request, each func()) result {
	var (
		mu                     sync.Mutex
		seen                   snapshot.Snapshot
		over, overlapped, late atomic.Bool
	)
	r, done := result{}, make(chan struct{})
	req.Model = model.Describe()
	go func() {
		defer close(done)
		defer over.Store(true)
		r.Completion, r.err = model.Stream(ctx, req, func(d snapshot.Delta) {
			if over.Load() {
				late.Store(true)
				return
			}
			if !mu.TryLock() {
				overlapped.Store(true)
				return
			}
			defer mu.Unlock()
			if seen = seen.Fold(d); each != nil {
				each()
			}
		})
	}()
	select {
	case <-done:
	case <-time.After(patience):
		return result{misuse: fmt.Errorf("the call of Stream had not returned after %v", patience)}
	}
	mu.Lock()
	defer mu.Unlock()
	switch r.blocks = seen.Reply().Blocks(); {
	case overlapped.Load():
		r.misuse = errors.New("two calls of emit overlapped")
	case late.Load():
		r.misuse = errors.New("emit was called after Stream had returned")
	}
	return r
}

// kind returns how Step would treat the model's error.
func (r *result) kind() snapshot.FailureKind {
	f, _ := errors.AsType[snapshot.Failure](r.err)
	if r.err != nil && f.Kind == "" {
		return snapshot.FailurePermanent
	}
	return f.Kind
}
