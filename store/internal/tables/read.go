package tables

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
)

// Journal is the number of the journal that $1 and $2 name.
const Journal = `(SELECT id FROM pawl_journals WHERE namespace = $1 AND name = $2)`

const (
	// SQLite lets any column hold text. The casts leave that for the checksum to find.
	checkColumns  = `CAST(seq AS bigint), CAST(crc AS bigint)`
	recordColumns = `key, value, name IS NOT NULL, ` + checkColumns
	pastKeys      = "\x7f" // greater than any byte of a key
	maxCommits    = 512    // a server sends all the rows that were asked for
)

var errPageFull = errors.New("the page is full")

// collect returns what decode makes of each row. Each read is one statement, so
// it sees whole commits only.
func collect[T any](ctx context.Context, r *Reader, query string, args []any, decode func(row Scan, n int) (T, error)) (all []T, err error) {
	if exists, err := r.Exists(ctx); !exists {
		return nil, err
	}
	err = r.db.Query(ctx, query, args, func(rows Rows) error {
		for all = nil; rows.Next(); {
			item, err := decode(rows.Scan, len(all))
			if errors.Is(err, errPageFull) {
				break
			} else if err != nil {
				return err
			}
			all = append(all, item)
		}
		return nil
	})
	if err != nil && r.Closed() {
		return nil, store.ErrClosed
	} else if err != nil {
		return nil, err
	}
	return all, nil
}

// Commits implements [store.Backend].
func (r *Reader) Commits(ctx context.Context, req store.CommitsRequest) ([]store.Commit, error) {
	if err := contract.CheckLimit(req.Limit); err != nil {
		return nil, err
	}
	const query = `SELECT (SELECT CAST(floor AS bigint) FROM pawl_journals WHERE namespace = $1 AND name = $2), line
		FROM pawl_commits WHERE journal = ` + Journal + ` AND seq > $3 ORDER BY seq LIMIT $4`
	size := 0
	return collect(ctx, r, query, Args(req.Ref, req.After, min(req.Limit, maxCommits)), func(scan Scan, n int) (c store.Commit, err error) {
		if n == 0 {
			size = 0
		} else if size > contract.PageBytes {
			return c, errPageFull
		}
		var floor int64
		var text []byte
		if err := scan(&floor, &text); err != nil {
			return c, err
		}
		size += len(text)
		seq := max(floor, req.After+1) + int64(n)
		l, err := r.parse(req.Ref, text, "commit", seq)
		if err == nil && l.Seq != seq {
			err = r.damage(req.Ref, fmt.Sprint("commit ", seq), "it is missing")
		}
		return store.Commit{Seq: l.Seq, ID: l.ID, Body: l.Body, Records: l.Records}, err
	})
}

func (r *Reader) record(ref store.Ref, scan Scan) (record store.Record, err error) {
	var sum int64
	if err := scan(&record.Key, &record.Value, &record.Listed, &record.Seq, &sum); err != nil {
		return record, err
	}
	return record, r.verify(ref, record, sum)
}

func (r *Reader) verify(ref store.Ref, record store.Record, sum int64) error {
	if sum != Checksum(record, record.Seq) {
		return r.damage(ref, fmt.Sprintf("record %q of commit %d", record.Key, record.Seq), "the checksum does not match")
	}
	return nil
}

// Get implements [store.Backend].
func (r *Reader) Get(ctx context.Context, req store.GetRequest) ([]store.Record, error) {
	among, keys := r.db.Among(slices.DeleteFunc(slices.Clone(req.Keys), func(key string) bool { return !contract.Printable(key) }))
	query := `SELECT ` + recordColumns + ` FROM pawl_records WHERE journal = ` + Journal + ` AND key ` + among
	found, err := collect(ctx, r, query, Args(req.Ref, keys), func(scan Scan, _ int) (store.Record, error) { return r.record(req.Ref, scan) })
	if err != nil {
		return nil, err
	}
	byKey := make(map[string]store.Record, len(found))
	for _, record := range found {
		byKey[record.Key] = record
	}
	records := make([]store.Record, len(req.Keys))
	for i, key := range req.Keys {
		records[i] = byKey[key]
		records[i].Key = key
	}
	return records, nil
}

// bound returns text that any database takes, and that divides keys as s does.
func bound(s string) string {
	for i, c := range []byte(s) {
		if c < ' ' {
			return s[:i] + " "
		} else if c > '~' {
			return s[:i] + pastKeys
		}
	}
	return s
}

// Scan implements [store.Backend].
func (r *Reader) Scan(ctx context.Context, req store.ScanRequest) ([]store.Record, error) {
	if err := contract.CheckLimit(req.Limit); err != nil {
		return nil, err
	}
	const query = `SELECT ` + recordColumns + ` FROM pawl_records
		WHERE journal = ` + Journal + ` AND key >= $3 AND key < $4 ORDER BY key LIMIT $5`
	args := Args(req.Ref, bound(contract.ScanStart(req)), bound(req.Prefix+pastKeys), req.Limit)
	return collect(ctx, r, query, args, func(scan Scan, _ int) (store.Record, error) { return r.record(req.Ref, scan) })
}

// List implements [store.Backend]. It leaves out the rows that are damaged, and
// returns the errors of them all, joined.
func (r *Reader) List(ctx context.Context, req store.ListRequest) ([]store.Listing, error) {
	if err := contract.CheckLimit(req.Limit); err != nil {
		return nil, err
	}
	// A short page is the last, so one that damage has shortened is read again with more rows.
	for size := req.Limit; ; req.Limit *= 2 {
		query, args := ListQuery(req)
		rows, err := collect(ctx, r, query, args, r.listing)
		if err != nil {
			return nil, err
		}
		var page []store.Listing
		var damage []error
		for _, row := range rows {
			if len(page) == size {
				break
			}
			if row.damage != nil {
				damage = append(damage, row.damage)
			} else {
				page = append(page, row.Listing)
			}
		}
		if len(page) == size || len(rows) < req.Limit {
			return page, errors.Join(damage...)
		}
	}
}

// ListQuery returns the statement that reads a page of listings.
func ListQuery(req store.ListRequest) (query string, args []any) {
	// The page starts at the first listing that is not less than key and from.
	key, from := req.AfterKey, store.Ref{Namespace: req.AfterRef.Namespace, Name: req.AfterRef.Name + "\x00"}
	if key < req.Prefix || !contract.Printable(key) {
		key, from = max(key, req.Prefix), store.Ref{}
	}
	query = `SELECT namespace, name, key, value, ` + checkColumns + ` FROM pawl_records WHERE name IS NOT NULL AND `
	if req.AllNamespaces {
		query += `(key, namespace, name) >= ($3, $1, $2) AND key < $4 ORDER BY key, namespace, name LIMIT $5`
	} else {
		query += `namespace = $1 AND (key, name) >= ($3, $2) AND key < $4 ORDER BY key, name LIMIT $5`
		if from.Namespace > req.Namespace {
			key += "\x00"
		}
		if from.Namespace != req.Namespace {
			from = store.Ref{Namespace: req.Namespace}
		}
	}
	return query, Args(from, bound(key), bound(req.Prefix+pastKeys), req.Limit)
}

type listedRow struct {
	store.Listing
	damage error
}

func (r *Reader) listing(scan Scan, _ int) (l listedRow, err error) {
	var namespace, name []byte
	var sum int64
	if err := scan(&namespace, &name, &l.Record.Key, &l.Record.Value, &l.Record.Seq, &sum); err != nil {
		return l, err
	}
	l.Ref, l.Record.Listed = store.Ref{Namespace: string(namespace), Name: string(name)}, true
	l.damage = r.verify(l.Ref, l.Record, sum)
	return l, nil
}

// Inbox implements [store.Backend].
func (r *Reader) Inbox(ctx context.Context, ref store.Ref) ([]store.Mail, error) {
	const query = `SELECT id, line FROM pawl_mail WHERE namespace = $1 AND name = $2 ORDER BY position`
	return collect(ctx, r, query, Args(ref), func(scan Scan, _ int) (mail store.Mail, err error) {
		var text []byte
		if err := scan(&mail.ID, &text); err != nil {
			return mail, err
		}
		l, err := r.parse(ref, text, "mail", mail.ID)
		if mail.Body = l.Body; err == nil && l.ID != mail.ID {
			err = r.damage(ref, "mail "+mail.ID, "it was posted with another id")
		}
		return mail, err
	})
}

// InboxesQuery reads only the mail that waits, however many journals there are.
const InboxesQuery = `SELECT DISTINCT namespace, name FROM pawl_mail ORDER BY namespace, name`

// Inboxes implements [store.Backend].
func (r *Reader) Inboxes(ctx context.Context) ([]store.Ref, error) {
	return collect(ctx, r, InboxesQuery, nil, func(scan Scan, _ int) (store.Ref, error) {
		var namespace, name []byte
		err := scan(&namespace, &name)
		return store.Ref{Namespace: string(namespace), Name: string(name)}, err
	})
}
