package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// startTime is long enough for a launcher such as npx to fetch the server.
const startTime = time.Minute

var (
	errClosed = errors.New("the client is closed")
	errSlow   = errors.New("no answer within a minute; check that it is an MCP server")
)

// A link keeps one server connected.
type link struct {
	name     string
	server   Server
	client   *sdk.Client
	progress progress

	life    context.Context // ends at close
	end     context.CancelFunc
	closing sync.WaitGroup // counts the retired connections that are not yet closed

	turn    chan struct{} // a lock on current, which a caller can give up waiting for
	current *connection
}

// A connection is one session with a server.
type connection struct {
	session *sdk.ClientSession
	tools   []*sdk.Tool
	wire    wire
}

// A wire is the transport of one connection.
type wire interface {
	sdk.Transport

	// explain adds what the transport knows to the error that ended its use.
	explain(err error) error

	// close releases the transport. It may be called more than once.
	close()
}

func newLink(name string, server Server) *link {
	l := &link{name: name, server: server, turn: make(chan struct{}, 1)}
	l.life, l.end = context.WithCancel(context.Background())
	l.client = sdk.NewClient(&sdk.Implementation{Name: "pawl", Version: "1"}, &sdk.ClientOptions{
		Capabilities:                &sdk.ClientCapabilities{}, // no roots, sampling or elicitation
		ProgressNotificationHandler: l.progress.deliver,
	})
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

func (l *link) dial(ctx context.Context) (_ *connection, err error) {
	if err := l.server.check(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTime, errSlow)
	defer cancel()
	conn := &connection{wire: &stdioWire{server: l.server}}
	if l.server.URL != "" {
		conn.wire = newHTTPWire(l.server)
	}
	if conn.session, err = l.client.Connect(ctx, conn.wire, nil); err == nil {
		err = conn.list(ctx)
	}
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		conn.close()
		return nil, conn.wire.explain(err)
	}
	return conn, nil
}

func (c *connection) list(ctx context.Context) error {
	if offered := c.session.InitializeResult().Capabilities; offered == nil || offered.Tools == nil {
		return nil
	}
	byName, cursors := map[string]bool{}, map[string]bool{}
	for cursor := ""; !cursors[cursor]; { // the last page gives "" again, and a faulty server may go round
		cursors[cursor] = true
		page, err := c.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return err
		}
		for _, t := range page.Tools {
			if t != nil && !byName[t.Name] {
				byName[t.Name] = true
				c.tools = append(c.tools, t)
			}
		}
		cursor = page.NextCursor
	}
	slices.SortFunc(c.tools, func(a, b *sdk.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

// close waits for the calls in progress.
func (c *connection) close() {
	if c.session != nil {
		c.session.Close()
	}
	c.wire.close()
}

// retire makes the next call connect afresh, if conn is current or nil. Other
// calls on the connection may finish.
func (l *link) retire(conn *connection) {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	if l.current != nil && (conn == nil || conn == l.current) {
		l.closing.Go(l.current.close)
		l.current = nil
	}
}

func (l *link) close() {
	l.end()
	l.retire(nil)
	l.closing.Wait()
}
