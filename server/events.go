package server

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/pawl/pawl/internal/feed"
	"github.com/pawl/pawl/internal/journal"
)

// heartbeat is how often a stream shows proxies that it is alive, and asks
// again whether its caller may read.
const heartbeat = 15 * time.Second

// reconnect tells a client how many milliseconds to wait after a stream ends.
const reconnect = "retry: 1000\n"

func (x *exchange) events() error {
	after, err := x.number("after", 0, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	var at feed.Cursor
	if id := x.r.Header.Get("Last-Event-ID"); id == "" {
		at, err = feed.After(x.ctx, x.session, after)
	} else if at, err = feed.Parse(id); err != nil {
		return invalid("Last-Event-ID is %v", err)
	} else {
		_, err = x.session.Snapshot(x.ctx)
	}
	if err != nil {
		return x.cannotStream(err)
	}
	s := x.stream()
	s.write([]byte(reconnect + "\n"))
	err = s.follow(at, func() bool { return false }, func(e feed.Event) {
		head := e.Cursor.Append(append(s.buffer, "id: "...))
		s.send(append(append(append(head, "\nevent: "...), e.Name...), '\n'), e.Data)
	})
	if err != nil {
		_ = x.problemOf(err) // for the log; the client will resume
	}
	return nil
}

// cannotStream answers a request for events that has failed. An EventSource gives
// up for good on any status but 200, and reconnects when a stream ends. So in
// place of a 503, a client that asks as an EventSource does gets an empty stream.
func (x *exchange) cannotStream(err error) error {
	p := x.problemOf(err)
	if p.status != http.StatusServiceUnavailable || x.r.Method != http.MethodGet || !strings.Contains(x.r.Header.Get("Accept"), "text/event-stream") {
		return p
	}
	x.w.Header().Set("Retry-After", retryAfter)
	// No blank line follows, since that makes some clients forget the last event's id.
	x.stream().write([]byte(reconnect + ": " + p.Message + "\n"))
	return nil
}

// A stream is a response of server-sent events. Once a write fails, its context
// ends and it drops the rest.
type stream struct {
	x      *exchange
	cancel context.CancelFunc
	buffer []byte // empty, and reused for small events
	unsent bool
}

func (x *exchange) stream() *stream {
	x.releaseBuffers() // those of the body
	s := &stream{x: x, buffer: make([]byte, 0, 256)}
	x.ctx, s.cancel = context.WithCancel(x.ctx)
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Time{}) // or the host's ReadTimeout would end the stream
	x.w.Header().Set("Content-Type", "text/event-stream")
	x.w.Header().Set("Cache-Control", "no-store, no-transform")
	x.w.Header().Set("X-Accel-Buffering", "no")
	return s
}

func (s *stream) write(data []byte) {
	defer s.x.releaseBuffers()
	if s.unsent = true; s.x.ctx.Err() == nil && (s.x.takeBuffer(int64(len(data))) != nil || s.x.write(data) != nil) {
		s.cancel()
	}
	s.rest()
}

// rest lifts the deadline of the last write. HTTP/2 would end the stream when that
// passed, even if the time went on waiting for the store and not for the client.
func (s *stream) rest() {
	if s.x.r.ProtoMajor > 1 {
		_ = http.NewResponseController(s.x.w).SetWriteDeadline(time.Time{})
	}
}

// send writes an event: the lines in head, and then data as JSON.
func (s *stream) send(head []byte, data any) {
	text, err := json.Marshal(data)
	if err != nil {
		s.x.log(err)
		s.cancel()
	}
	s.write(append(append(append(head, "data: "...), text...), "\n\n"...))
}

func (s *stream) flush() {
	if !s.unsent {
		return
	}
	s.unsent = false
	defer s.rest()
	control := http.NewResponseController(s.x.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // not every writer has deadlines
	if err := control.Flush(); err != nil {
		if errors.Is(err, http.ErrNotSupported) {
			s.x.log(errors.New("the response cannot be flushed; give the middleware's ResponseWriter an Unwrap method"))
		}
		s.cancel()
	}
}

// follow passes on the session's events until done says so, the client leaves,
// or the handler drains.
func (s *stream) follow(at feed.Cursor, done func() bool, send func(feed.Event)) error {
	x := s.x
	f := feed.Open(x.session, at)
	defer f.Close()
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for last := x.r.Method == http.MethodHead; ; {
		err := f.Next(x.ctx, send)
		if errors.Is(err, journal.ErrMoved) {
			err = nil // the feed is about to hear of the move
		}
		if s.flush(); err != nil || last || done() {
			return err
		}
		select {
		case <-f.Ready():
		case <-beat.C:
			if err := x.need(Read, x.session.ID()); err != nil {
				return err
			}
			f.Recheck()
			s.write([]byte(":\n\n"))
		case <-x.handler.draining:
			last = true
		case <-x.ctx.Done():
			return nil
		}
	}
}
