// Package adapter is what the server lends to a protocol that has a package of its own.
package adapter

import (
	"context"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/feed"
	"github.com/pawl/pawl/internal/runview"
)

// A Protocol answers a POST with a stream of events.
type Protocol interface {
	Path() string

	// Serve returns an error only if it has not begun the stream.
	Serve(ctx context.Context, x Exchange) error

	// Failure is the event that tells of an error, of one of the kinds in openapi.yaml.
	Failure(kind, message string) any
}

// An Exchange is a request from a caller whom the host has identified. Each method
// asks the host whether the caller may do that.
type Exchange interface {
	// Decode reads the body, and ignores the fields that v lacks.
	Decode(v any) error

	// Open names the session, which need not exist. It comes before the methods below.
	Open(session string) (*pawl.Session, error)

	// Submit submits a user's message. Unless it is to queue, it interrupts the run under way.
	Submit(input pawl.Input, queue bool) (*pawl.Run, error)

	Respond(responses ...runview.Response) error

	// MayEdit reports whether the caller may change the arguments of a call that they approve.
	MayEdit() bool

	// ProviderErrors reports whether the client may see what a provider said of a failure.
	ProviderErrors() bool

	// Send writes an event. The first begins the stream.
	Send(event any)

	// Follow passes on the session's events until done says so, once the stream has begun.
	// If it has to stop before that, it sends a Failure, and reports false.
	Follow(at feed.Cursor, done func() bool, take func(feed.Event)) bool
}
