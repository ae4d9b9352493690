package sqlite

import (
	"context"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/contract"
	"github.com/pawl/pawl/store/internal/tables"
)

const (
	// lockStore takes the write lock, and matches only if a newer release has
	// migrated the store meanwhile.
	lockStore    = `UPDATE pawl_store SET format = format WHERE format > $1`
	selectFormat = `SELECT format FROM pawl_store`

	// selectHead finds a journal even if damage has taken its commits.
	selectHead = `SELECT j.id, CAST(coalesce(c.seq, 0) AS INTEGER), coalesce(c.id, '')
		FROM pawl_journals AS j LEFT JOIN pawl_commits AS c ON c.journal = j.id AND c.seq = (SELECT max(seq) FROM pawl_commits WHERE journal = j.id)
		WHERE j.namespace = $1 AND j.name = $2`
	selectMail = `SELECT id FROM pawl_mail WHERE namespace = $1 AND name = $2 LIMIT 1`

	// insertJournal passes over the number of a journal that has lost only its own row.
	insertJournal = `INSERT INTO pawl_journals (id, namespace, name)
		VALUES (1 + max((SELECT coalesce(max(id), 0) FROM pawl_journals), (SELECT CAST(coalesce(max(journal), 0) AS INTEGER) FROM pawl_commits)), $1, $2)
		RETURNING id`

	// The casts save making a string of what may be many megabytes.
	insertCommit = `INSERT INTO pawl_commits (journal, seq, id, line) VALUES ($1, $2, $3, CAST($4 AS TEXT))`
	insertMail   = `INSERT INTO pawl_mail (namespace, name, id, line) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`
	putRecord    = `INSERT INTO pawl_records (journal, key, seq, crc, namespace, name, value) VALUES ($1, $2, $3, $4, $5, $6, CAST($7 AS TEXT))
		ON CONFLICT (journal, key) DO UPDATE SET seq = $3, crc = $4, namespace = $5, name = $6, value = excluded.value`
	raiseFloor = `UPDATE pawl_journals SET floor = max(floor, $1) WHERE id = $2`

	// numbered leaves out a row that damage has given text, which is greater than any number.
	numbered = `changed < ''`

	// latestChange is at least the greatest number that namespace $1 has ever had.
	// That may go with a deleted journal, so keepChanged saves it first.
	latestChange = `max((SELECT coalesce(max(changed), 0) FROM pawl_journals WHERE namespace = $1 AND ` + numbered + `), (SELECT changed FROM pawl_store))`

	// markChanged moves a journal to the front, and writes nothing if it is there.
	markChanged = `UPDATE pawl_journals SET changed = 1 + ` + latestChange + ` WHERE id = $2 AND changed < ` + latestChange
	keepChanged = `UPDATE pawl_store SET changed = max(pawl_store.changed, j.changed) FROM pawl_journals AS j WHERE j.id = $1 AND j.` + numbered

	deleteJournal = `DELETE FROM pawl_journals WHERE id = $1`
	deleteCommits = `DELETE FROM pawl_commits WHERE journal = $1 AND seq < $2`
	deleteRecord  = `DELETE FROM pawl_records WHERE journal = $1 AND key = $2`
	deleteRecords = `DELETE FROM pawl_records WHERE journal = $1`
	deleteMail    = `DELETE FROM pawl_mail WHERE namespace = $1 AND name = $2 AND id = $3`
	deleteInbox   = `DELETE FROM pawl_mail WHERE namespace = $1 AND name = $2`
)

// writes lists every statement that a transaction runs.
var writes = []string{
	lockStore, selectFormat, selectHead, selectMail, insertJournal, insertCommit, insertMail, putRecord, raiseFloor, markChanged, keepChanged,
	deleteJournal, deleteCommits, deleteRecord, deleteRecords, deleteMail, deleteInbox,
}

// A head is a journal's number and last commit, or zero if it has none.
type head struct {
	journal, seq int64
	id           string
}

func (t *transaction) head(ref store.Ref) (h head) {
	t.row(selectHead, tables.Args(ref), &h.journal, &h.seq, &h.id)
	return h
}

func (b *backend) Append(ctx context.Context, req store.AppendRequest) error {
	h, err := b.held(req.Lease)
	if err != nil {
		return err
	}
	defer h.mu.Unlock()
	commit, text, err := tables.EncodeCommit(req)
	if err != nil {
		return err
	}
	return b.write(ctx, func(t *transaction) error {
		last := t.head(h.ref)
		if fresh, err := contract.Follows(req, last.seq, last.id); !fresh {
			return err
		}
		if last.journal == 0 {
			t.row(insertJournal, tables.Args(h.ref), &last.journal)
		}
		t.exec(insertCommit, last.journal, commit.Seq, commit.ID, text)
		t.exec(markChanged, []byte(h.ref.Namespace), last.journal)
		for _, r := range commit.Records {
			if r.Value == nil {
				t.exec(deleteRecord, last.journal, r.Key)
				continue
			}
			var namespace, name any
			if r.Listed {
				namespace, name = []byte(h.ref.Namespace), []byte(h.ref.Name)
			}
			t.exec(putRecord, last.journal, r.Key, commit.Seq, tables.Checksum(r, commit.Seq), namespace, name, r.Value)
		}
		for _, id := range req.Consumes {
			t.exec(deleteMail, tables.Args(h.ref, id)...)
		}
		return nil
	})
}

func (b *backend) Post(ctx context.Context, ref store.Ref, mail store.Mail) error {
	text, err := tables.EncodeMail(ref, mail)
	if err != nil {
		return err
	}
	if _, err := b.create(ctx); err != nil {
		return err
	}
	return b.write(ctx, func(t *transaction) error {
		t.exec(insertMail, tables.Args(ref, mail.ID, text)...)
		return nil
	})
}

func (b *backend) Trim(ctx context.Context, req store.TrimRequest) error {
	h, err := b.held(req.Lease)
	if err != nil {
		return err
	}
	defer h.mu.Unlock()
	b.deleted.Store(true)
	return b.write(ctx, func(t *transaction) error {
		last := t.head(h.ref)
		if err := contract.CheckFloor(req.Floor, last.seq); err != nil {
			return err
		}
		t.exec(raiseFloor, req.Floor, last.journal)
		t.exec(deleteCommits, last.journal, req.Floor)
		return nil
	})
}

func (b *backend) Delete(ctx context.Context, lease store.Lease) error {
	h, err := b.held(lease)
	if err != nil {
		return err
	}
	defer h.mu.Unlock()
	b.deleted.Store(true)
	err = b.write(ctx, func(t *transaction) error {
		last := t.head(h.ref)
		t.exec(deleteCommits, last.journal, last.seq+1)
		t.exec(deleteRecords, last.journal)
		t.exec(keepChanged, last.journal)
		t.exec(deleteJournal, last.journal)
		t.exec(deleteInbox, tables.Args(h.ref)...)
		return nil
	})
	if err == nil {
		b.end(h)
	}
	return err
}
