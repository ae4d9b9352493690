package postgres

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/store/internal/tables"
)

// The statements that append do nothing with a commit unless they find its lease and the
// commit before it, and return the numbers of the others, from 1. All lines come as one
// string of bytes, $15, in which each record's value is found too. It is the last argument, so
// that no buffer which holds it has to grow again.
const (
	putRecords = `put AS (
		INSERT INTO pawl_records (journal, seq, crc, key, namespace, name, value)
		SELECT j.id, j.seq, r.crc, r.key, CASE WHEN r.listed THEN j.namespace END, CASE WHEN r.listed THEN j.name END,
			convert_from(substr($15::bytea, r.start, r.size), 'UTF8')
		FROM j, unnest($9::text[], $10::integer[], $11::integer[], $12::boolean[], $13::bigint[], $14::bigint[]) AS r (key, start, size, listed, crc, n)
		WHERE r.n = j.n
		ON CONFLICT (journal, key) DO UPDATE
		SET (seq, crc, namespace, name, value) = (excluded.seq, excluded.crc, excluded.namespace, excluded.name, excluded.value))`

	// One commit has a statement of its own, which costs the server less to set up.
	appendOne = `WITH
	j AS (
		UPDATE pawl_journals SET seq = $5, commit_id = $6, changed = txid_current(), expires = ` + expiry + `
		WHERE id = (SELECT id FROM pawl_journals WHERE ` + leased + ` AND seq = $5::bigint - 1 FOR NO KEY UPDATE `
	endOne = `) RETURNING id, namespace, name, seq, 1 AS n), ` + putRecords + `
	INSERT INTO pawl_commits (journal, seq, line) SELECT id, seq, convert_from(substr($15::bytea, $7::integer, $8::integer), 'UTF8') FROM j RETURNING 1`

	appendMany = `WITH
	c AS (
		SELECT c.*, found.id
		FROM unnest($1::bytea[], $2::bytea[], $3::bigint[], $5::bigint[], $6::text[], $7::integer[], $8::integer[])
			WITH ORDINALITY AS c (namespace, name, epoch, seq, commit_id, start, size, n),
			LATERAL (SELECT id FROM pawl_journals WHERE (namespace, name, epoch, seq) = (c.namespace, c.name, c.epoch, c.seq - 1)
				FOR NO KEY UPDATE SKIP LOCKED) AS found),
	j AS (
		UPDATE pawl_journals AS j SET seq = c.seq, commit_id = c.commit_id, changed = txid_current(), expires = ` + expiry + `
		FROM c WHERE j.id = c.id RETURNING c.*), ` + putRecords + `,
	added AS (INSERT INTO pawl_commits (journal, seq, line) SELECT id, seq, convert_from(substr($15::bytea, start, size), 'UTF8') FROM j)
	SELECT n FROM j`

	// These follow in the same transaction, for the commits that it has stored.
	ofStored = `USING unnest($1::bytea[], $2::bytea[], $3::text[], $4::text[]) AS d (namespace, name, commit_id, key),
		LATERAL (SELECT id FROM pawl_journals WHERE (namespace, name, commit_id) = (d.namespace, d.name, d.commit_id) AND changed = txid_current() LIMIT 1) AS j`
	deleteRecords = `DELETE FROM pawl_records AS r ` + ofStored + ` WHERE (r.journal, r.key) = (j.id, d.key)`
	consumeMail   = `DELETE FROM pawl_mail AS m ` + ofStored + ` WHERE (m.namespace, m.name, m.id) = (d.namespace, d.name, d.key)`

	// byIndex has a statement planned once, and not for tables that are still small, which they do not stay.
	byIndex = `SELECT set_config('plan_cache_mode', 'force_generic_plan', true), set_config('enable_seqscan', 'off', true)`
)

// write appends commits in one transaction, and marks those that it stored. It passes over
// a journal that is locked, unless it is to wait for it, which only one commit can.
func (b *backend) write(ctx context.Context, entries []*entry, wait bool) error {
	rows := newRows(entries)
	if len(entries) == 1 {
		rows.text = entries[0].line // which may be large
	} else {
		joined, _ := lineBuffers.Get().(*bytes.Buffer)
		defer lineBuffers.Put(joined) // pgx has copied the arguments by then
		joined.Reset()
		for _, e := range entries {
			joined.Write(e.line)
		}
		rows.text = joined.Bytes()
	}
	batch := &pgx.Batch{}
	if len(entries) > 1 || len(rows.deleted.keys)+len(rows.consumed.keys) > 0 {
		batch.Queue(byIndex)
	}
	var stored []int
	statement, args := rows.statement(b.ttl.Seconds(), wait)
	batch.Queue(statement, args...).Query(func(numbers pgx.Rows) (err error) {
		stored, err = pgx.CollectRows(numbers, pgx.RowTo[int])
		return err
	})
	rows.deleted.queue(batch, deleteRecords)
	rows.consumed.queue(batch, consumeMail)
	if err := b.db.allowing(timeToSend(2*rows.size)).run(ctx, "append to", send(batch)); err != nil {
		return err
	}
	for _, n := range stored {
		entries[n-1].stored = true
	}
	return nil
}

// rows are what some commits write, column by column.
type rows struct {
	namespaces, names [][]byte
	epochs, seqs      []int64
	ids               []string
	starts, sizes     []int
	size              int    // of all lines
	text              []byte // all lines

	put struct {
		keys          []string
		starts, sizes []int
		listed        []bool
		sums, commits []int64
	}
	deleted, consumed removals
}

var lineBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func newRows(entries []*entry) *rows {
	records := 0
	for _, e := range entries {
		records += len(e.commit.Records)
	}
	r := &rows{}
	r.put.keys, r.put.starts, r.put.sizes = make([]string, 0, records), make([]int, 0, records), make([]int, 0, records)
	r.put.listed, r.put.sums, r.put.commits = make([]bool, 0, records), make([]int64, 0, records), make([]int64, 0, records)
	for _, e := range entries {
		r.add(e)
	}
	return r
}

func (r *rows) add(e *entry) {
	start := 1 + r.size
	r.namespaces, r.names = append(r.namespaces, []byte(e.lease.Ref.Namespace)), append(r.names, []byte(e.lease.Ref.Name))
	r.epochs, r.seqs, r.ids = append(r.epochs, e.lease.Epoch), append(r.seqs, e.commit.Seq), append(r.ids, e.commit.ID)
	r.starts, r.sizes = append(r.starts, start), append(r.sizes, len(e.line))
	put, at := &r.put, 0
	for _, record := range e.commit.Records {
		if record.Value == nil {
			r.deleted.add(e, record.Key)
			continue
		}
		at += bytes.Index(e.line[at:], record.Value) // the line has them in order, and any equal bytes will do
		put.keys, put.starts, put.sizes = append(put.keys, record.Key), append(put.starts, start+at), append(put.sizes, len(record.Value))
		put.listed, put.sums = append(put.listed, record.Listed), append(put.sums, tables.Checksum(record, e.commit.Seq))
		put.commits = append(put.commits, int64(len(r.ids)))
	}
	for _, id := range e.consumes {
		r.consumed.add(e, id)
	}
	r.size += len(e.line)
}

func (r *rows) statement(ttl float64, wait bool) (statement string, args []any) {
	put := []any{r.put.keys, r.put.starts, r.put.sizes, r.put.listed, r.put.sums, r.put.commits} // $9 to $14
	if len(r.ids) > 1 {
		return appendMany, slices.Concat([]any{r.namespaces, r.names, r.epochs, ttl, r.seqs, r.ids, r.starts, r.sizes}, put, []any{r.text})
	}
	args = slices.Concat([]any{r.namespaces[0], r.names[0], r.epochs[0], ttl, r.seqs[0], r.ids[0], r.starts[0], r.sizes[0]}, put, []any{r.text})
	if wait {
		return appendOne + endOne, args
	}
	return appendOne + `SKIP LOCKED` + endOne, args
}

// removals are the records, or the mail, that some commits remove.
type removals struct {
	namespaces, names [][]byte
	commits, keys     []string
}

func (r *removals) add(e *entry, key string) {
	r.namespaces, r.names = append(r.namespaces, []byte(e.lease.Ref.Namespace)), append(r.names, []byte(e.lease.Ref.Name))
	r.commits, r.keys = append(r.commits, e.commit.ID), append(r.keys, key)
}

func (r *removals) queue(batch *pgx.Batch, statement string) {
	if len(r.keys) > 0 {
		batch.Queue(statement, r.namespaces, r.names, r.commits, r.keys)
	}
}
