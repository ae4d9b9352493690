package driver

import (
	"context"

	"github.com/pawl/pawl/snapshot"
)

// A Model answers requests. It must be safe for concurrent use.
type Model interface {
	// Describe returns the model's name, settings, window and prices, which go
	// into the config of each run. The name must tell it from the other models
	// of the same agent.
	Describe() snapshot.Model

	// Stream makes one attempt at req, with the settings in req.Model. It calls
	// emit for each piece of the reply, one call at a time and never after it
	// has returned, and stops soon after ctx ends. It does not retry.
	//
	// A call is a block of type tool_call with a Name, the provider's id in
	// ProviderID, and the raw arguments in Text.
	//
	// A reply that ends before the provider says that it is over is an error.
	// An error that is, or wraps, a [snapshot.Failure] is handled by its kind;
	// any other is permanent. The Completion's Usage counts even with an error.
	Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error)
}
