package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/tables"
)

// appendCommit does nothing unless its first part finds the lease and the
// commit before this one.
const appendCommit = `WITH
	j AS (
		UPDATE pawl_journals SET seq = $5, commit_id = $6, changed = txid_current(), expires = ` + expiry + `
		WHERE ` + leased + ` AND seq = $5::bigint - 1 RETURNING id),
	put AS (
		INSERT INTO pawl_records (journal, seq, crc, key, namespace, name, value)
		SELECT j.id, $5, r.crc, r.key, CASE WHEN r.listed THEN $1::bytea END, CASE WHEN r.listed THEN $2::bytea END, r.value
		FROM j, unnest($8::text[], $9::text[], $10::boolean[], $11::bigint[]) AS r (key, value, listed, crc)
		ON CONFLICT (journal, key) DO UPDATE
		SET (seq, crc, namespace, name, value) = (excluded.seq, excluded.crc, excluded.namespace, excluded.name, excluded.value)),
	deleted AS (
		DELETE FROM pawl_records WHERE cardinality($12::text[]) > 0 AND journal = (SELECT id FROM j) AND key = ANY($12)),
	consumed AS (
		DELETE FROM pawl_mail
		WHERE cardinality($13::text[]) > 0 AND EXISTS (SELECT FROM j) AND namespace = $1 AND name = $2 AND id = ANY($13))
	INSERT INTO pawl_commits (journal, seq, line) SELECT id, $5, $7 FROM j`

func (b *backend) Append(ctx context.Context, req store.AppendRequest) error {
	if err := b.check(req.Lease); err != nil {
		return err
	}
	commit, text, err := tables.EncodeCommit(req)
	if err != nil {
		return err
	}
	var keys, values, deleted []string
	var listed []bool
	var sums []int64
	for _, r := range commit.Records {
		if r.Value == nil {
			deleted = append(deleted, r.Key)
			continue
		}
		keys, values = append(keys, r.Key), append(values, string(r.Value))
		listed, sums = append(listed, r.Listed), append(sums, tables.Checksum(r, commit.Seq))
	}
	consumed := slices.DeleteFunc(slices.Clone(req.Consumes), func(id string) bool { return !contract.ValidMailID(id) })
	args := tables.Args(req.Lease.Ref, req.Lease.Epoch, b.ttl.Seconds(), commit.Seq, commit.ID, string(text), keys, values, listed, sums, deleted, consumed)
	done := false
	err = b.db.allowing(timeToSend(2*len(text))).run(ctx, "append to", func(ctx context.Context, conn *pgx.Conn) error {
		tag, err := conn.Exec(ctx, appendCommit, args...)
		done = tag.RowsAffected() > 0
		return err
	})
	if err != nil || done {
		return err
	}
	seq, id, err := b.head(ctx, req.Lease)
	if err != nil {
		return err
	}
	if fresh, err := contract.Follows(req, seq, id); !fresh {
		return err
	}
	return store.ErrSequence // the commit before it came just too late
}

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
