package postgres

import (
	"bytes"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/tables"
)

// An entry is a commit on its way into the tables.
type entry struct {
	lease    store.Lease
	commit   store.Commit
	line     []byte
	consumes []string

	// These are set before sent is closed.
	stored bool
	err    error
	sent   chan struct{}
}

// Append first tries a commit in a group. If that does not store it, the commit is
// tried alone, so that whatever is wrong with it, or with another, is its own affair.
func (b *backend) Append(ctx context.Context, req store.AppendRequest) error {
	if err := b.check(req.Lease); err != nil {
		return err
	}
	commit, text, err := tables.EncodeCommit(req)
	if err != nil {
		return err
	}
	consumes := slices.DeleteFunc(slices.Clone(req.Consumes), func(id string) bool { return !contract.ValidMailID(id) })
	e := &entry{lease: req.Lease, commit: commit, line: text, consumes: consumes}
	if len(e.line) <= maxGroupBytes {
		if stored, err := b.appendInGroup(ctx, e); stored || err != nil {
			return err
		}
	}
	if err := b.write(ctx, appendWaiting, []*entry{e}); e.stored || err != nil {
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

// A statement appends any number of commits, each of which is numbered n. It does nothing
// with one unless it finds its lease and the commit before it, and returns the numbers of
// the others. The lines come as one string of bytes, $19, in which each value is found too.
// A group passes over a journal that is locked, so no session can hold it up.
const (
	appendSkipping = lockJournals + ` SKIP LOCKED` + writeCommits
	appendWaiting  = lockJournals + writeCommits

	lockJournals = `WITH
	c AS (
		SELECT c.*, found.id
		FROM unnest($1::bytea[], $2::bytea[], $3::bigint[], $5::bigint[], $6::text[], $7::integer[], $8::integer[])
			WITH ORDINALITY AS c (namespace, name, epoch, seq, commit_id, start, size, n),
			LATERAL (SELECT id FROM pawl_journals WHERE (namespace, name, epoch, seq) = (c.namespace, c.name, c.epoch, c.seq - 1) FOR NO KEY UPDATE`

	writeCommits = `) AS found),
	j AS (
		UPDATE pawl_journals AS j SET seq = c.seq, commit_id = c.commit_id, changed = txid_current(), expires = ` + expiry + `
		FROM c WHERE j.id = c.id RETURNING c.*),
	put AS (
		INSERT INTO pawl_records (journal, seq, crc, key, namespace, name, value)
		SELECT j.id, j.seq, r.crc, r.key, CASE WHEN r.listed THEN j.namespace END, CASE WHEN r.listed THEN j.name END,
			convert_from(substr($19::bytea, r.start, r.size), 'UTF8')
		FROM j JOIN unnest($9::bigint[], $10::text[], $11::integer[], $12::integer[], $13::boolean[], $14::bigint[]) AS r (n, key, start, size, listed, crc) USING (n)
		ON CONFLICT (journal, key) DO UPDATE
		SET (seq, crc, namespace, name, value) = (excluded.seq, excluded.crc, excluded.namespace, excluded.name, excluded.value)),
	deleted AS (
		DELETE FROM pawl_records WHERE ctid = ANY(ARRAY(
			SELECT (SELECT ctid FROM pawl_records WHERE journal = j.id AND key = d.key)
			FROM unnest($15::bigint[], $16::text[]) AS d (n, key) JOIN j USING (n)))),
	consumed AS (
		DELETE FROM pawl_mail USING unnest($17::bigint[], $18::text[]) AS m (n, id) JOIN j USING (n)
		WHERE cardinality($17) > 0 AND (pawl_mail.namespace, pawl_mail.name, pawl_mail.id) = (j.namespace, j.name, m.id)),
	added AS (
		INSERT INTO pawl_commits (journal, seq, line) SELECT id, seq, convert_from(substr($19::bytea, start, size), 'UTF8') FROM j)
	SELECT coalesce(array_agg(n), '{}') FROM j`
)

// byIndex has the statement planned once, and not for tables that are still small, which
// they do not stay.
const byIndex = `SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true)`

// write appends commits in one transaction, and marks those that it stored.
func (b *backend) write(ctx context.Context, statement string, entries []*entry) error {
	args, size := b.appendArgs(entries)
	var stored []int64
	batch := &pgx.Batch{}
	batch.Queue(byIndex)
	batch.Queue(statement, args...).QueryRow(func(row pgx.Row) error { return row.Scan(&stored) })
	if err := b.db.allowing(timeToSend(2*size)).run(ctx, "append to", send(batch)); err != nil {
		return err
	}
	for _, n := range stored {
		entries[n-1].stored = true
	}
	return nil
}

// appendArgs returns the arguments of a statement, and the size of its commits.
func (b *backend) appendArgs(entries []*entry) (args []any, size int) {
	var namespaces, names, lines [][]byte
	var epochs, seqs, putBy, sums, deletedBy, consumedBy []int64
	var starts, sizes, valueStarts, valueSizes []int
	var ids, keys, deleted, consumed []string
	var listed []bool
	for i, e := range entries {
		n, at := int64(i+1), 0
		namespaces, names, epochs = append(namespaces, []byte(e.lease.Ref.Namespace)), append(names, []byte(e.lease.Ref.Name)), append(epochs, e.lease.Epoch)
		seqs, ids, lines = append(seqs, e.commit.Seq), append(ids, e.commit.ID), append(lines, e.line)
		starts, sizes = append(starts, 1+size), append(sizes, len(e.line))
		for _, r := range e.commit.Records {
			if r.Value == nil {
				deletedBy, deleted = append(deletedBy, n), append(deleted, r.Key)
				continue
			}
			at += bytes.Index(e.line[at:], r.Value) // the line has them in order, and any equal bytes will do
			putBy, keys, listed, sums = append(putBy, n), append(keys, r.Key), append(listed, r.Listed), append(sums, tables.Checksum(r, e.commit.Seq))
			valueStarts, valueSizes = append(valueStarts, 1+size+at), append(valueSizes, len(r.Value))
		}
		for _, id := range e.consumes {
			consumedBy, consumed = append(consumedBy, n), append(consumed, id)
		}
		size += len(e.line)
	}
	return []any{
		namespaces, names, epochs, b.ttl.Seconds(), seqs, ids, starts, sizes, // $1 to $8
		putBy, keys, valueStarts, valueSizes, listed, sums, // $9 to $14
		deletedBy, deleted, consumedBy, consumed, bytes.Join(lines, nil), // $15 to $19
	}, size
}
