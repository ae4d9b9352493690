package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/line"
	"github.com/pawl/pawl/store/internal/tables"
)

const (
	// leased matches the journal whose lease is $1, $2 and $3. A lease that has
	// expired stays good until someone else takes the journal.
	leased = `namespace = $1 AND name = $2 AND epoch = $3`

	// expiry is the end of a lease that lasts $4 seconds from now.
	expiry = `clock_timestamp() + make_interval(secs => $4)`

	// allLeased matches the journals of many leases, given as three arrays.
	allLeased = `(namespace, name, epoch) IN (SELECT * FROM unnest($1::bytea[], $2::bytea[], $3::bigint[]))`
)

func (b *backend) Acquire(ctx context.Context, req store.AcquireRequest) (store.Lease, error) {
	if err := contract.CheckRef(req.Ref); err != nil {
		return store.Lease{}, err
	}
	if err := b.create(ctx); err != nil {
		return store.Lease{}, err
	}
	const query = `WITH taken AS (
			INSERT INTO pawl_journals AS j (namespace, name, epoch, expires)
			SELECT $1, $2, nextval('pawl_epochs'), ` + expiry + ` FROM pawl_store WHERE format <= $5
			ON CONFLICT (namespace, name) DO UPDATE SET epoch = nextval('pawl_epochs'), expires = ` + expiry + `
			WHERE $3 OR j.epoch IS NULL OR j.expires < clock_timestamp()
			RETURNING epoch, seq, commit_id)
		SELECT format, coalesce(epoch, 0), coalesce(seq, 0), coalesce(commit_id, '') FROM pawl_store LEFT JOIN taken ON true`
	lease, format := store.Lease{Ref: req.Ref}, 0
	err := b.db.run(ctx, "lease a session in", func(ctx context.Context, conn *pgx.Conn) error {
		// Giving up now could leave a lease that nobody knows of, until it expires.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		args := tables.Args(req.Ref, req.Steal, b.ttl.Seconds(), store.Format)
		return conn.QueryRow(ctx, query, args...).Scan(&format, &lease.Epoch, &lease.Seq, &lease.CommitID)
	})
	switch {
	case err != nil:
		return store.Lease{}, err
	case format > store.Format:
		return store.Lease{}, &store.FormatError{Place: b.db.place, Format: format}
	case lease.Epoch == 0:
		return store.Lease{}, store.ErrLeased
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leases[lease.Epoch] = lease.Ref
	return lease, nil
}

// check refuses a lease that this back end did not grant, or knows to be over.
func (b *backend) check(lease store.Lease) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Closed() {
		return store.ErrClosed
	}
	if ref, ok := b.leases[lease.Epoch]; !ok || ref != lease.Ref {
		return store.ErrFenced
	}
	return nil
}

func (b *backend) forget(lease store.Lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.leases, lease.Epoch)
}

// guardInbox starts a transaction that excludes the others on ref's mail, and
// whose later statements see all that those did.
func guardInbox(ref store.Ref) *pgx.Batch {
	batch := &pgx.Batch{}
	batch.Queue(`SELECT pg_advisory_xact_lock(`+lockClass+`, $1)`, int32(line.Checksum([]byte(ref.Namespace+"/"+ref.Name))))
	return batch
}

func send(batch *pgx.Batch) func(context.Context, *pgx.Conn) error {
	return func(ctx context.Context, conn *pgx.Conn) error {
		// A batch remembers what one connection prepared, so each try has its own.
		fresh := &pgx.Batch{}
		for _, q := range batch.QueuedQueries {
			fresh.Queue(q.SQL, q.Arguments...).Fn = q.Fn
		}
		return conn.SendBatch(ctx, fresh).Close()
	}
}

func (b *backend) Release(ctx context.Context, req store.ReleaseRequest) error {
	if b.check(req.Lease) != nil {
		return nil //nolint:nilerr // releasing a stale lease does nothing
	}
	const free = leased + ` AND ($4 OR NOT EXISTS (SELECT FROM pawl_mail WHERE namespace = $1 AND name = $2))`
	args, held := tables.Args(req.Lease.Ref, req.Lease.Epoch, req.Force), false
	batch := guardInbox(req.Lease.Ref)
	batch.Queue(`DELETE FROM pawl_journals WHERE seq = 0 AND `+free, args...)
	batch.Queue(`UPDATE pawl_journals SET epoch = NULL, expires = NULL WHERE `+free, args...)
	batch.Queue(`SELECT EXISTS (SELECT FROM pawl_journals WHERE `+leased+`)`, args[:3]...).
		QueryRow(func(row pgx.Row) error { return row.Scan(&held) })
	// If a crash of the server undoes this, the lease expires: it needs no sync.
	batch.Queue(`SELECT set_config('synchronous_commit', 'off', true)`)

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	err := b.db.run(ctx, "release a session in", send(batch))
	if errors.Is(err, store.ErrClosed) {
		return nil
	} else if err == nil && held {
		return store.ErrMail
	}
	b.forget(req.Lease) // after a failure too, so that it expires
	return err
}

// held returns the arguments of allLeased, or nil if there are no leases.
func (b *backend) held() []any {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.leases) == 0 {
		return nil
	}
	var namespaces, names [][]byte
	var epochs []int64
	for epoch, ref := range b.leases {
		namespaces, names, epochs = append(namespaces, []byte(ref.Namespace)), append(names, []byte(ref.Name)), append(epochs, epoch)
	}
	return []any{namespaces, names, epochs}
}

// heartbeat renews all leases with one statement. A row that is locked is being
// written, which renews it too.
func (b *backend) heartbeat() {
	const query = `UPDATE pawl_journals SET expires = ` + expiry + `
		WHERE id IN (SELECT id FROM pawl_journals WHERE ` + allLeased + ` FOR UPDATE SKIP LOCKED)`
	ticker := time.NewTicker(b.ttl / 3)
	defer ticker.Stop()
	for {
		select {
		case <-b.db.life.Done():
			return
		case <-ticker.C:
		}
		if args := b.held(); args != nil {
			// A failure is tried again, and a lost lease shows at its next append.
			ctx, cancel := context.WithTimeout(b.db.life, max(b.ttl/3, time.Second))
			_ = b.db.repeatable(ctx, func(ctx context.Context, conn *pgx.Conn) error {
				_, err := conn.Exec(ctx, query, append(args, b.ttl.Seconds())...)
				return err
			})
			cancel()
		}
	}
}

func (b *backend) releaseAll(ctx context.Context) error {
	args := b.held()
	if args == nil {
		return nil
	}
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM pawl_journals WHERE seq = 0 AND `+allLeased, args...)
	batch.Queue(`UPDATE pawl_journals SET epoch = NULL, expires = NULL WHERE `+allLeased, args...)
	return b.db.repeatable(ctx, send(batch))
}
