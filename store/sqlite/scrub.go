package sqlite

import (
	"context"
	"errors"
	"os"
	"time"
)

const (
	// maxScrubBytes bounds the file that is rewritten, since other writers wait for that.
	maxScrubBytes = 64 << 20

	// scrubPatience is how long Scrub waits for other connections. A backup may read for hours.
	scrubPatience = 2 * time.Second
)

// vacuum rewrites the file. SQLite overwrites deleted rows, but not the copies that it
// left behind when it moved them between pages.
func (b *backend) vacuum(ctx context.Context) error {
	info, err := os.Stat(b.db.file)
	if err == nil && b.db.owned && info.Size() <= maxScrubBytes {
		_, err = b.db.pool.ExecContext(ctx, `VACUUM`)
	}
	return err
}

// Scrub implements [store.Scrubber]. It rewrites the file and empties the WAL, as far
// as other connections let it. The host's own database is left as it is.
func (b *backend) Scrub(ctx context.Context) error {
	if exists, err := b.Exists(ctx); !exists || !b.db.owned {
		return err
	}
	b.deleted.Store(false)
	empty := func(ctx context.Context) error {
		var busy, pages, moved int
		err := b.db.pool.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &pages, &moved)
		if busy != 0 {
			return errors.New(locked)
		}
		return err
	}
	for _, step := range []func(context.Context) error{b.vacuum, empty} {
		waiting, cancel := context.WithTimeout(ctx, scrubPatience)
		err := whileBusy(waiting, func() error { return step(ctx) })
		if cancel(); err != nil {
			b.deleted.Store(true) // Close tries again
		}
		if err != nil && (ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded)) {
			return b.db.describe("scrub", err)
		}
	}
	return nil
}
