// Package modelhttp has the parts of a model driver that are the same for any
// protocol over HTTP: it classifies errors, and reads server-sent events.
//
//	resp, err := client.Do(post)
//	if err != nil {
//		return end, modelhttp.ConnectionError(ctx, err)
//	}
//	defer resp.Body.Close()
//	for event, err := range modelhttp.Events(req, resp) {
//		if err != nil {
//			return end, err
//		}
//		... // emit a delta, or return at the event that ends the reply
//	}
//	return end, modelhttp.ErrCutShort
//
// The package's example is a whole driver, and package modeltest checks one.
package modelhttp

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"

	"github.com/pawl/pawl/driver/internal/sse"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

// ErrCutShort is the transient failure of a reply that ends before the provider has
// said that it is over.
var ErrCutShort = wire.ErrCut

// An Event is one server-sent event.
type Event struct {
	// Name is empty if the event has none.
	Name string

	// Data is valid only until the next event.
	Data []byte
}

// Events iterates over the events of the response to req. It leaves out an
// event that the end of the body cuts short, and does not close the body.
//
// An error ends the sequence. It is the context's, or else a [snapshot.Failure]:
// for a status other than 2xx, a lost connection, or an event over 32 MiB.
func Events(req snapshot.Request, resp *http.Response) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if resp.StatusCode/100 != 2 {
			yield(Event{}, Classify(req, resp, wire.ErrorBody(resp.Body)))
			return
		}
		ctx := context.Background()
		if resp.Request != nil {
			ctx = resp.Request.Context()
		}
		for events := sse.NewReader(resp.Body, wire.MaxEvent); ; {
			switch event, err := events.Next(); {
			case errors.Is(err, sse.ErrTooLong):
				yield(Event{}, wire.ErrLongEvent)
			case ctx.Err() != nil, err != nil && !errors.Is(err, io.EOF):
				yield(Event{}, ConnectionError(ctx, err))
			case err == nil && !event.Unterminated && yield(Event{string(event.Name), event.Data}, nil):
				continue
			}
			return
		}
	}
}

// Classify turns the body of an error into a failure, as Pawl's own drivers do.
// With a status of 2xx, body is an error that came inside the reply.
//
// It knows the common layouts and wordings, and finds the request's id and any
// delay. Keys in the headers or the query of resp.Request are hidden.
func Classify(req snapshot.Request, resp *http.Response, body []byte) snapshot.Failure {
	return wire.Classify(req, resp, body)
}

// ConnectionError returns the error for a connection that could not be made, or was
// lost. That is ctx's error if ctx has ended, and otherwise a failure that does
// not quote the URL, which may hold a key.
func ConnectionError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return wire.ConnectionFailure("lost or cannot reach the server", err)
}
