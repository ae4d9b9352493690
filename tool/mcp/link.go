package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

var errClosed = errors.New("the client is closed")

// A link keeps one server connected.
type link struct {
	name   string
	server Server

	life    context.Context // ends at close
	end     context.CancelFunc
	workers sync.WaitGroup // counts followTools, and the retired connections that are not yet closed

	turn      chan struct{} // a lock on the next two, which a caller can give up waiting for
	current   *connection
	handshake handshake // the first to try, which is the one that last worked

	listed  atomic.Pointer[listing]
	stale   chan struct{} // receives when the server says that its tools have changed
	changed chan struct{} // the client's

	parked parking
}

func newLink(name string, server Server, changed chan struct{}) *link {
	l := &link{name: name, server: server, turn: make(chan struct{}, 1), stale: make(chan struct{}, 1), changed: changed}
	l.life, l.end = context.WithCancel(context.Background())
	if server.SSE && server.URL != "" {
		l.handshake = overSSE
	} else if server.Legacy {
		l.handshake = older
	}
	return l
}

func (l *link) blame(err error) error { return fmt.Errorf("MCP server %q: %w", l.name, err) }

// connection returns the current connection, which it makes if there is none.
func (l *link) connection(ctx context.Context) (*connection, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if l.life.Err() != nil {
		return nil, errClosed
	}
	if l.current == nil {
		conn, err := l.dial(ctx)
		if err != nil {
			return nil, err
		}
		l.current = conn
	}
	return l.current, nil
}

// setHandshake says how the next connection begins.
func (l *link) setHandshake(how handshake) {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	l.handshake = how
}

// retire makes the next call connect afresh, if conn is current or nil. Other
// calls on the connection may finish.
func (l *link) retire(conn *connection) {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	if l.current != nil && (conn == nil || conn == l.current) {
		l.workers.Go(l.current.close)
		l.current = nil
	}
}

func (l *link) close() {
	l.end()
	l.retire(nil)
	l.workers.Wait()
}

// offerTo sends v on a buffered channel, unless the channel is full.
func offerTo[T any](ch chan<- T, v T) {
	select {
	case ch <- v:
	default:
	}
}
