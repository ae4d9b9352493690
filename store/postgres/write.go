package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/tables"
)

// head returns the last commit of a journal whose lease is still good.
func (b *backend) head(ctx context.Context, lease store.Lease) (seq int64, id string, err error) {
	err = b.db.run(ctx, "read", func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT seq, commit_id FROM pawl_journals WHERE `+leased, tables.Args(lease.Ref, lease.Epoch)...).Scan(&seq, &id)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		b.forget(lease)
		err = store.ErrFenced
	}
	return seq, id, err
}

func (b *backend) Post(ctx context.Context, ref store.Ref, mail store.Mail) error {
	text, err := tables.EncodeMail(ref, mail)
	if err != nil {
		return err
	}
	if err := b.create(ctx); err != nil {
		return err
	}
	batch := guardInbox(ref)
	batch.Queue(`INSERT INTO pawl_mail (namespace, name, id, line) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, tables.Args(ref, mail.ID, text)...)
	// Posting again could bring back mail that was consumed in between.
	return b.db.allowing(timeToSend(len(text))).once(ctx, "post to", send(batch))
}

func (b *backend) Trim(ctx context.Context, req store.TrimRequest) error {
	if err := b.check(req.Lease); err != nil {
		return err
	}
	last, _, err := b.head(ctx, req.Lease)
	if err != nil {
		return err
	}
	if err := contract.CheckFloor(req.Floor, last); err != nil {
		return err
	}
	const query = `WITH
		j AS (UPDATE pawl_journals SET floor = greatest(floor, $5), expires = ` + expiry + ` WHERE ` + leased + ` RETURNING id),
		dropped AS (DELETE FROM pawl_commits WHERE journal = (SELECT id FROM j) AND seq < $5)
		SELECT EXISTS (SELECT FROM j)`
	held := false
	err = b.db.allowing(bulkTime).run(ctx, "trim a session in", func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, query, tables.Args(req.Lease.Ref, req.Lease.Epoch, b.ttl.Seconds(), req.Floor)...).Scan(&held)
	})
	if err == nil && !held {
		return store.ErrFenced
	}
	return err
}

func (b *backend) Delete(ctx context.Context, lease store.Lease) error {
	if err := b.check(lease); err != nil {
		return err
	}
	const query = `WITH
		j AS (DELETE FROM pawl_journals WHERE ` + leased + ` RETURNING id),
		commits AS (DELETE FROM pawl_commits WHERE journal = (SELECT id FROM j)),
		records AS (DELETE FROM pawl_records WHERE journal = (SELECT id FROM j)),
		mail AS (DELETE FROM pawl_mail WHERE EXISTS (SELECT FROM j) AND namespace = $1 AND name = $2)
		SELECT EXISTS (SELECT FROM j)`
	args, held := tables.Args(lease.Ref, lease.Epoch), false
	batch := guardInbox(lease.Ref)
	batch.Queue(`SELECT FROM pawl_journals WHERE `+leased+` FOR UPDATE`, args...) // waits for an append in flight
	batch.Queue(query, args...).QueryRow(func(row pgx.Row) error { return row.Scan(&held) })
	if err := b.db.allowing(bulkTime).once(ctx, "delete a session in", send(batch)); err != nil {
		return err
	}
	if b.forget(lease); !held {
		return store.ErrFenced
	}
	return nil
}
