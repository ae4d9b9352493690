package postgres

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
)

// A notice is sent as base64 of the namespace and name, each after a byte of
// length, and the payload. PostgreSQL takes fewer than 8,000 bytes at a time, so
// a long one goes in two parts, which one transaction keeps together. Each part
// starts with a mark.
const (
	partSize = 7900
	morePart = "+"
	lastPart = "."

	// channel keeps the stores of one database apart.
	channel = `'pawl_' || md5(current_schema())`

	// quiet is how long a listener waits before it checks its connection.
	quiet = 5 * time.Second
)

func encodeNotice(ref store.Ref, payload []byte) []string {
	raw := append([]byte{byte(len(ref.Namespace))}, ref.Namespace...)
	raw = append(append(raw, byte(len(ref.Name))), ref.Name...)
	text := base64.RawStdEncoding.EncodeToString(append(raw, payload...))
	if len(text) > partSize {
		return []string{morePart + text[:partSize], lastPart + text[partSize:]}
	}
	return []string{lastPart + text}
}

// decodeNotice takes what it cannot read for a notice that was missed.
func decodeNotice(text string) store.Notice {
	raw, err := base64.RawStdEncoding.DecodeString(text)
	var n store.Notice
	for _, part := range []*string{&n.Ref.Namespace, &n.Ref.Name} {
		if err != nil || len(raw) == 0 || len(raw) <= int(raw[0]) {
			return store.Notice{Missed: true}
		}
		end := 1 + int(raw[0])
		*part, raw = string(raw[1:end]), raw[end:]
	}
	n.Payload = raw
	return n
}

func (b *backend) Notify(ctx context.Context, ref store.Ref, payload []byte) error {
	if err := contract.CheckRef(ref); err != nil {
		return err
	}
	if len(payload) >= store.MaxPayload {
		return fmt.Errorf("postgres: a payload of %d bytes is too long; send fewer than %d", len(payload), store.MaxPayload)
	}
	const query = `SELECT pg_notify(` + channel + `, part), set_config('synchronous_commit', 'off', true) FROM unnest($1::text[]) AS part`
	return b.db.once(ctx, "notify through", func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, query, encodeNotice(ref, payload))
		return err
	})
}

func (b *backend) Listen(ctx context.Context, deliver func(store.Notice)) error {
	both, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.db.life, cancel)()
	const shortest, longest = 20 * time.Millisecond, 2 * time.Second
	for pause := shortest; !b.Closed(); pause = min(2*pause, longest) {
		if b.listen(both, deliver) {
			pause = shortest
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

// listen delivers notices until its connection fails or ctx ends, and reports
// whether it got as far as hearing.
func (b *backend) listen(ctx context.Context, deliver func(store.Notice)) bool {
	pooled, err := b.db.pool.acquire(ctx, firstTry)
	if b.db.pool.judge(ctx, err) != nil {
		return false
	}
	conn := pooled.Hijack() // so that it takes no place in the pool
	defer conn.Close(ctx)
	starting, cancel := context.WithTimeout(ctx, firstTry)
	defer cancel()
	var name string
	if err = conn.QueryRow(starting, `SELECT `+channel).Scan(&name); err == nil {
		_, err = conn.Exec(starting, `LISTEN `+name)
	}
	if !b.sound(ctx, err) {
		return false
	}
	deliver(store.Notice{Missed: true})
	for text := ""; ; {
		n, ok := b.next(ctx, conn)
		switch {
		case !ok:
			return true
		case n == nil || n.Channel != name || n.Payload == "":
		case n.Payload[:1] == morePart:
			text = n.Payload[1:]
		default:
			deliver(decodeNotice(text + n.Payload[1:]))
			text = ""
		}
	}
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
	return n, b.sound(ctx, err)
}

// sound reports whether a statement of the listener's succeeded. What is wrong
// with its connection may be wrong with the pool's, so the pool is told.
func (b *backend) sound(ctx context.Context, err error) bool {
	if pgconn.Timeout(err) {
		err = errSilent
	}
	return b.db.pool.judge(ctx, err) == nil
}
