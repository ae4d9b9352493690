package postgres

import (
	"context"
	"errors"
	"fmt"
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

const (
	// longestOutage is as long as an owner waits for the database. A lease that
	// expired longer ago than this has no owner left to wait for.
	longestOutage = 15 * time.Minute

	// lookInterval is how often Acquire looks whether an expired lease was renewed.
	lookInterval = 200 * time.Millisecond
)

// A grant is a lease that this back end gave out.
type grant struct {
	ref     store.Ref
	dropped time.Time // when Release failed, which stops its renewal until it is used again
}

// Acquire takes an expired lease in two steps: it sees that the lease has expired,
// and takes it unless it has been renewed since. So a statement that an outage
// holds up cannot take a lease that expires meanwhile. Between the two steps it
// waits for as long as [contact] says.
func (b *backend) Acquire(ctx context.Context, req store.AcquireRequest) (store.Lease, error) {
	if err := contract.CheckRef(req.Ref); err != nil {
		return store.Lease{}, err
	}
	if err := b.create(ctx); err != nil {
		return store.Lease{}, err
	}
	for abandoned := (*time.Time)(nil); ; {
		lease, expired, err := b.take(ctx, req, abandoned)
		if err != nil {
			return store.Lease{}, err
		}
		switch doubt := b.reached(); {
		case lease.Epoch != 0:
			b.mu.Lock()
			b.leases[lease.Epoch] = grant{ref: lease.Ref}
			b.mu.Unlock()
			return lease, nil
		case expired == nil:
			return store.Lease{}, store.ErrLeased
		case doubt <= 0:
			abandoned = expired
		default:
			select {
			case <-time.After(min(doubt, lookInterval)):
			case <-ctx.Done():
				return store.Lease{}, ctx.Err()
			}
		}
	}
}

// take leases a journal that is free, or whose lease still has the expiry
// abandoned. Otherwise it returns no epoch, and when the lease expired if it has.
func (b *backend) take(ctx context.Context, req store.AcquireRequest, abandoned *time.Time) (lease store.Lease, expired *time.Time, err error) {
	const query = `WITH taken AS (
			INSERT INTO pawl_journals AS j (namespace, name, epoch, expires)
			SELECT $1, $2, nextval('pawl_epochs'), ` + expiry + ` FROM pawl_store WHERE format <= $5
			ON CONFLICT (namespace, name) DO UPDATE SET epoch = nextval('pawl_epochs'), expires = ` + expiry + `
			WHERE $3 OR j.epoch IS NULL OR j.expires = $6 OR j.expires < clock_timestamp() - make_interval(secs => $7)
			RETURNING epoch, seq, commit_id)
		SELECT format, coalesce(epoch, 0), coalesce(seq, 0), coalesce(commit_id, ''),
			(SELECT expires FROM pawl_journals WHERE namespace = $1 AND name = $2 AND expires < clock_timestamp())
		FROM pawl_store LEFT JOIN taken ON true`
	lease, format := store.Lease{Ref: req.Ref}, 0
	err = b.db.run(ctx, "lease a session in", func(ctx context.Context, conn *pgx.Conn) error {
		// Giving up at once could leave a lease that nobody knows of, until it expires.
		lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(firstTry, cancel) })()
		args := tables.Args(req.Ref, req.Steal, b.ttl.Seconds(), store.Format, abandoned, longestOutage.Seconds())
		return conn.QueryRow(lingering, query, args...).Scan(&format, &lease.Epoch, &lease.Seq, &lease.CommitID, &expired)
	})
	if err == nil && format > store.Format {
		err = &store.FormatError{Place: b.db.place, Format: format}
	}
	return lease, expired, err
}

// Leased implements [store.LeaseReader].
func (b *backend) Leased(ctx context.Context, refs []store.Ref) ([]bool, error) {
	leased := make([]bool, len(refs))
	if exists, err := b.Exists(ctx); !exists || len(refs) == 0 {
		return leased, err
	}
	namespaces, names := make([][]byte, len(refs)), make([][]byte, len(refs))
	for i, ref := range refs {
		namespaces[i], names[i] = []byte(ref.Namespace), []byte(ref.Name)
	}
	const query = `SELECT array_agg(coalesce(
			(SELECT expires >= clock_timestamp() FROM pawl_journals AS j WHERE (j.namespace, j.name) = (r.namespace, r.name)),
			false) ORDER BY position)
		FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS r (namespace, name, position)`
	err := b.db.run(ctx, "read", func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, query, namespaces, names).Scan(&leased)
	})
	return leased, err
}

// check refuses a lease that this back end did not grant, or knows to be over.
// Any other is in use, and so is renewed from now on.
func (b *backend) check(lease store.Lease) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Closed() {
		return store.ErrClosed
	}
	if g, ok := b.leases[lease.Epoch]; !ok || g.ref != lease.Ref {
		return store.ErrFenced
	}
	b.leases[lease.Epoch] = grant{ref: lease.Ref}
	return nil
}

// drop lets a lease expire, unless its holder tries again.
func (b *backend) drop(lease store.Lease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.leases[lease.Epoch] = grant{ref: lease.Ref, dropped: time.Now()}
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
	switch err := b.db.run(ctx, "release a session in", send(batch)); {
	case errors.Is(err, store.ErrClosed):
		return nil
	case err != nil:
		if b.drop(req.Lease); ctx.Err() != nil {
			return fmt.Errorf("%w: %w", store.ErrUnavailable, err) // the deadline was not the caller's
		}
		return err
	case held:
		return store.ErrMail
	}
	b.forget(req.Lease)
	return nil
}

// held returns the arguments of allLeased for the leases that are in use, or nil
// if there are none.
func (b *backend) held() []any {
	b.mu.Lock()
	defer b.mu.Unlock()
	var namespaces, names [][]byte
	var epochs []int64
	for epoch, g := range b.leases {
		if g.dropped.IsZero() {
			namespaces, names, epochs = append(namespaces, []byte(g.ref.Namespace)), append(names, []byte(g.ref.Name)), append(epochs, epoch)
		} else if time.Since(g.dropped) > longestOutage {
			delete(b.leases, epoch)
		}
	}
	if epochs == nil {
		return nil
	}
	return []any{namespaces, names, epochs}
}

func (b *backend) releaseAll(ctx context.Context) error {
	args := b.held()
	if args == nil {
		return nil
	}
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM pawl_journals WHERE seq = 0 AND `+allLeased, args...)
	batch.Queue(`UPDATE pawl_journals SET epoch = NULL, expires = NULL WHERE `+allLeased, args...)
	return b.db.repeat(ctx, func(ctx context.Context, t *try) error { return send(batch)(ctx, t.conn) })
}
