// Package served lets a provider's driver tell an observer who served a model call.
// None of that is stored, so it is no part of a completion.
package served

import (
	"context"
	"time"
)

// A Call is what is known of one call. A field is zero if it is not known.
type Call struct {
	Host string
	Port int

	FirstChunk time.Duration // how long the first event of the reply took
	ID, Model  string        // as the reply gives them
}

type key struct{}

// Listen returns a context in which each call is reported as it ends.
func Listen(ctx context.Context, report func(Call)) context.Context {
	return context.WithValue(ctx, key{}, report)
}

// Listener returns the function to report to, or nil if nobody listens.
func Listener(ctx context.Context) func(Call) {
	report, _ := ctx.Value(key{}).(func(Call))
	return report
}
