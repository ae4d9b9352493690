package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// renewInterval is the time between two renewals of the leases.
func (b *backend) renewInterval() time.Duration { return b.ttl / 3 }

// renewLimit is the deadline of one renewal. It leaves time for another before
// the leases expire.
func (b *backend) renewLimit() time.Duration { return max(b.ttl/5, time.Second) }

// heartbeat renews the leases until the back end closes. After a failure it
// tries again soon, so that it is among the first to reach a database that has
// come back. A lease that was lost shows at its next append.
func (b *backend) heartbeat() {
	timer := time.NewTimer(b.renewInterval())
	defer timer.Stop()
	for {
		select {
		case <-b.db.life.Done():
			return
		case <-timer.C:
		}
		timer.Reset(b.renewInterval())
		if args := b.held(); args != nil && !b.renew(b.db.pool, args) && !b.renewApart(args) {
			timer.Reset(b.renewInterval() / 10)
		}
	}
}

// renew renews leases with one statement, and reports whether it could. A row
// that is locked is being written, which renews it too.
func (b *backend) renew(p *pool, args []any) bool {
	const query = `UPDATE pawl_journals SET expires = ` + expiry + `
		WHERE id IN (SELECT id FROM pawl_journals WHERE ` + allLeased + ` FOR UPDATE SKIP LOCKED)`
	err := p.attempt(b.db.life, &try{wait: b.renewLimit(), limit: b.renewLimit()}, func(ctx context.Context, t *try) error {
		_, err := t.conn.Exec(ctx, query, append(args, b.ttl.Seconds())...)
		return err
	})
	if err == nil {
		b.reached()
	}
	return err == nil
}

// renewApart renews leases on a new connection, for when those of the pool are
// all busy or stuck. It is made as the pool's are, with the host's hooks.
func (b *backend) renewApart(args []any) bool {
	config := b.db.pool.Config()
	config.MinConns, config.MinIdleConns = 0, 0
	config.ConnConfig.ConnectTimeout = b.renewLimit() / 2 // for each host, so that a second one gets its turn
	apart, err := pgxpool.NewWithConfig(b.db.life, config)
	if err != nil {
		return false
	}
	defer apart.Close()
	return b.renew(&pool{Pool: apart}, args)
}

// contact records whether this process has been able to write to the database.
//
// An expired lease shows that its owner is gone only if the owner could have
// renewed it. A process that was cut off, or has only just looked, cannot tell.
// So it leaves expired leases alone until it has been in touch for a while.
type contact struct {
	mu    sync.Mutex
	last  time.Time // when a statement last renewed or asked for a lease
	doubt time.Time // until when an expired lease proves nothing
}

// reached notes that a statement on leases has succeeded, and returns how much
// longer expired leases are to be left alone.
func (b *backend) reached() time.Duration {
	c := &b.contact
	c.mu.Lock()
	defer c.mu.Unlock()
	now, failed := time.Now(), b.db.pool.lastFailure()
	if now.Sub(c.last) > b.renewInterval()+b.renewLimit() {
		// Owners get the time of one renewal, or a whole TTL if an outage was seen.
		c.doubt = now.Add(max(b.renewInterval(), failed.Add(b.ttl).Sub(now)))
	} else if brief := now.Add(b.renewInterval() / 5); failed.After(c.last) && brief.After(c.doubt) {
		// An outage that this process's leases outlast may have ended shorter ones.
		// Their owners try again soon, so lone failures need not put a takeover off for long.
		c.doubt = brief
	}
	c.last = now
	return c.doubt.Sub(now)
}
