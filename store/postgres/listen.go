package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pawl/pawl/store"
)

const (
	// quiet is how long a listener waits before it checks its connection.
	quiet = 5 * time.Second

	// deafPause is how long to wait before trying again where nothing is heard.
	deafPause = time.Minute
)

var errDeaf = errors.New("it hears nothing that is sent through the store's URL; it must lead to the same database, and not through a pooler in transaction mode")

// ListenURL sets where the one connection that listens for notices is made. Use
// it when the store is reached through a pooler in transaction mode, which carries
// no notices: url must lead to the same database directly, or in session mode.
// Without it, such a store is followed by polling.
func ListenURL(url string) Option { return func(b *backend) { b.listenURL = url } }

// checkListenURL finds a mistake in the URL for listening while it can still be
// reported, since Listen only tries again.
func (b *backend) checkListenURL(ctx context.Context) error {
	if b.listenURL == "" {
		return nil
	}
	conn, err := b.connectListener(ctx)
	if err != nil {
		return fmt.Errorf("postgres: cannot use the URL for listening: %w", err)
	}
	return conn.Close(ctx)
}

func (b *backend) Listen(ctx context.Context, deliver func(store.Notice)) error {
	both, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.db.life, cancel)()
	const shortest, longest = 20 * time.Millisecond, 2 * time.Second
	for pause := shortest; !b.Closed(); pause = min(2*pause, longest) {
		if err := b.listen(both, deliver); err == nil {
			pause = shortest
		} else if errors.Is(err, errDeaf) {
			pause = deafPause
		}
		select {
		case <-both.Done():
		case <-time.After(pause):
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return store.ErrClosed
}

// listen delivers notices until its connection fails or ctx ends. It returns an
// error only if it did not get as far as hearing.
func (b *backend) listen(ctx context.Context, deliver func(store.Notice)) error {
	channel, err := b.channel(ctx)
	if err != nil {
		return err
	}
	conn, err := b.connectListener(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := b.subscribe(ctx, conn, channel); err != nil {
		return err
	}
	deliver(store.Notice{Missed: true})
	for text := []byte(nil); ; {
		n, ok := b.next(ctx, conn)
		if !ok {
			return nil
		}
		if n == nil || n.Channel != channel {
			continue
		}
		following, part, _ := strings.Cut(n.Payload, partMark)
		if text = append(text, part...); following == lastPart {
			for _, notice := range decodeNotices(text) {
				deliver(notice)
			}
			text = nil
		}
	}
}

// channel reads the name of the store's channel. A store with no tables gets them
// now. One of format 1 has no channel, and is left for a writer to migrate.
func (b *backend) channel(ctx context.Context) (name string, err error) {
	exists, err := b.Exists(ctx)
	if err == nil && !exists {
		err = b.create(ctx)
	}
	if err != nil {
		return "", err
	}
	if current, err := b.Current(ctx); !current {
		return "", errors.Join(errors.New("the store has no channel yet"), err)
	}
	err = b.db.run(ctx, "read", func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT channel FROM pawl_store`).Scan(&name)
	})
	return name, err
}

// connectListener returns a connection outside the pool, which is known to hear.
func (b *backend) connectListener(ctx context.Context) (conn *pgx.Conn, err error) {
	if b.listenURL == "" {
		pooled, err := b.db.pool.acquire(ctx, firstTry)
		if err != nil {
			return nil, b.db.pool.judge(ctx, err)
		}
		conn = pooled.Hijack()
	} else if config, err := parse(b.listenURL); err != nil {
		return nil, err
	} else if conn, err = pgx.ConnectConfig(ctx, config.ConnConfig); err != nil {
		return nil, err
	}
	if b.listenURL == "" && !b.pooled {
		return conn, nil
	}
	if err := b.hearEcho(ctx, conn); err != nil {
		_ = conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}

// hearEcho sends conn a notification through the pool. A pooler in transaction mode
// accepts LISTEN, but then lends the server's connection to others, so this is
// tried on a channel that carries nothing else.
func (b *backend) hearEcho(ctx context.Context, conn *pgx.Conn) error {
	channel := "pawl_echo_" + rand.Text()
	if err := b.subscribe(ctx, conn, channel); err != nil {
		return err
	}
	err := b.db.run(ctx, "notify through", func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SELECT pg_notify($1, '')`, channel)
		return err
	})
	if err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, firstTry)
	defer cancel()
	if _, err = conn.WaitForNotification(waiting); pgconn.Timeout(err) && ctx.Err() == nil {
		// A pooler is likely to lend the same connection again, and so to have it cleaned.
		cleaning, cancel := context.WithTimeout(ctx, firstTry)
		defer cancel()
		_, _ = conn.Exec(cleaning, `UNLISTEN `+pgx.Identifier{channel}.Sanitize())
		return errDeaf
	}
	return err
}

// subscribe runs LISTEN with the channel as an argument, since roles that monitor
// the server can read the text of statements.
func (b *backend) subscribe(ctx context.Context, conn *pgx.Conn, channel string) error {
	timed, cancel := context.WithTimeout(ctx, firstTry)
	defer cancel()
	batch := &pgconn.Batch{}
	batch.ExecParams(`SELECT set_config('pawl.channel', $1, true)`, [][]byte{[]byte(channel)}, nil, nil, nil)
	batch.ExecParams(`DO $$ BEGIN EXECUTE format('LISTEN %I', current_setting('pawl.channel')); END $$`, nil, nil, nil, nil)
	return b.judgeListener(ctx, conn.PgConn().ExecBatch(timed, batch).Close())
}

// next waits a while for a notification, and reports whether conn is still good.
func (b *backend) next(ctx context.Context, conn *pgx.Conn) (*pgconn.Notification, bool) {
	waiting, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	n, err := conn.WaitForNotification(waiting)
	if err == nil || ctx.Err() != nil || conn.IsClosed() {
		return n, err == nil && ctx.Err() == nil
	}
	// A server that a failover has made read-only still answers, but has no news.
	const probe = `SELECT current_setting('transaction_read_only') = 'on'`
	probing, cancel := context.WithTimeout(ctx, firstTry)
	defer cancel()
	demoted := false
	if err = conn.QueryRow(probing, probe).Scan(&demoted); demoted {
		err = &pgconn.PgError{Code: readOnlyState}
	}
	return n, b.judgeListener(ctx, err) == nil
}

// judgeListener passes the outcome of a listener's statement to the pool, since
// what is wrong with its connection may be wrong with the pool's.
func (b *backend) judgeListener(ctx context.Context, err error) error {
	if pgconn.Timeout(err) {
		err = errSilent
	}
	return b.db.pool.judge(ctx, err)
}
