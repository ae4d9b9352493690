package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pawl/pawl/store"
)

const (
	// resetInterval keeps a server that stays read-only from a storm of connections.
	resetInterval = time.Second

	readOnlyState = "25006" // the SQLSTATE of a write in a read-only transaction
)

var (
	errSilent = errors.New("no answer")
	errLost   = errors.New("the connection was lost")
)

// A pool lends connections under a deadline, and replaces them all when one
// shows that they lead nowhere.
type pool struct {
	*pgxpool.Pool

	mu            sync.Mutex
	failed, reset time.Time // when the database was last unavailable, and the connections last replaced
}

// A try is one use of one connection.
type try struct {
	wait  time.Duration // for a connection
	limit time.Duration // for an answer on it
	final bool          // it may have done what must not be repeated

	conn  *pgx.Conn
	timer *time.Timer
}

// allow moves the try's deadline to limit from now.
func (t *try) allow(limit time.Duration) {
	t.limit = limit
	t.timer.Reset(limit)
}

// attempt makes one try.
func (p *pool) attempt(ctx context.Context, t *try, do func(context.Context, *try) error) error {
	conn, err := p.acquire(ctx, t.wait)
	if err != nil {
		return p.judge(ctx, err)
	}
	defer conn.Release()
	timed, cancel := context.WithCancel(ctx)
	defer cancel()
	t.conn, t.timer = conn.Conn(), time.AfterFunc(t.limit, cancel)
	defer t.timer.Stop()

	err = do(timed, t)
	if timed.Err() != nil && t.conn.IsClosed() {
		conn.Hijack() // or it would keep its place in the pool while pgx waits for the server to hang up
	}
	switch {
	case err == nil || ctx.Err() != nil:
	case timed.Err() != nil:
		err = fmt.Errorf("%w in %v", errSilent, t.limit.Round(time.Millisecond))
	case t.conn.IsClosed():
		err = fmt.Errorf("%w: %w", errLost, err)
	}
	return p.judge(ctx, err)
}

func (p *pool) acquire(ctx context.Context, wait time.Duration) (*pgxpool.Conn, error) {
	timed, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	conn, err := p.Acquire(timed)
	if err != nil && ctx.Err() == nil && timed.Err() != nil {
		err = fmt.Errorf("%w in %v while waiting for a connection", errSilent, wait)
	}
	return conn, err
}

// judge wraps [store.ErrUnavailable] around a failure that is expected to pass.
// If the failure is likely to be shared by the other connections, it has the
// pool replace them: at once if they are idle, and otherwise after their use.
func (p *pool) judge(ctx context.Context, err error) error {
	if refusal := poolerRefusal(err); refusal != nil {
		return refusal
	}
	if err == nil || ctx.Err() != nil || !passing(err) {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failed = time.Now(); stale(err) && p.failed.Sub(p.reset) >= resetInterval {
		p.reset = p.failed
		p.Reset()
	}
	return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
}

func (p *pool) lastFailure() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failed
}

// passing reports whether a failure is expected to pass. A wrong password, a
// missing right or a bad certificate is not.
func passing(err error) bool {
	if errors.Is(err, errLost) || stale(err) || gaveWay(err) {
		return true
	}
	switch code := sqlState(err); code {
	case "":
		_, connecting := errors.AsType[*pgconn.ConnectError](err)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return connecting && !untrusted
	case "53100", "53200", "53300": // the server is short of disk, memory or connections
		return true
	case "57P01", "57P02", "57P03": // the server is stopping, recovering or starting
		return true
	default:
		return strings.HasPrefix(code, "08") // a pooler or proxy cannot reach the server
	}
}

// gaveWay reports whether a statement gave way to another transaction, or ran out of the server's time.
func gaveWay(err error) bool {
	return slices.Contains([]string{"40001", "40P01", "55P03", "57014"}, sqlState(err))
}

// stale reports whether a failure is what open connections show after the
// network has dropped them unannounced, or after a failover.
func stale(err error) bool { return errors.Is(err, errSilent) || readOnly(err) }

func readOnly(err error) bool { return sqlState(err) == readOnlyState }

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}
