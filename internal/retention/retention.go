// Package retention raises the floors of sessions.
//
// A floor is a base commit, which holds the whole state, and a base can only be
// written at the end of a journal. So there are two steps: write a base, and
// trim to it once all that is before it is old and has been read. For a session
// that has lain idle long enough, one follows the other at once.
package retention

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/changes"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// Reasons to leave a session for later.
var (
	ErrBusy   = errors.New("the session is in use")
	ErrUnread = errors.New("a consumer has not read the session")
)

// Dropped counts what was removed from a session.
type Dropped struct{ Commits, Runs, Turns int }

// A mark is the record [journal.KeyBase]. It names no Seq, as an import
// changes those: until it is done, its own commit is the base.
type mark struct {
	At     snapshot.Time `json:"at"`            // of the last signal before the base
	Digest string        `json:"digest"`        // of all steps before the base
	Done   bool          `json:"done,omitzero"` // the base is the floor, and nothing dead is left

	seq int64
}

func (m mark) pending() bool { return m.seq != 0 && !m.Done }

// A pruning is one visit to a session.
type pruning struct {
	journal.Journal
	before snapshot.Time
	head   journal.Head
	mark   mark
	lag    changes.Lag

	unindexed bool // the first release wrote it

	lease   store.Lease
	state   journal.State
	writer  *journal.Writer
	dropped Dropped
}

// Prune drops what a session recorded before a time, as far as it may. Every
// step leaves a session that opens and replays, and the next call goes on from
// there. It also indexes a session of the first release. It takes the lease only
// if there is something to do.
func Prune(ctx context.Context, j journal.Journal, before snapshot.Time) (Dropped, error) {
	p := pruning{Journal: j, before: before}
	if work, err := p.survey(ctx); !work {
		return Dropped{}, err
	}
	var err error
	if p.lease, err = acquire(ctx, j); err != nil {
		return Dropped{}, err
	}
	defer j.Release(ctx, p.lease)
	if work, err := p.survey(ctx); !work {
		return Dropped{}, err
	}
	err = p.prune(ctx)
	return p.dropped, err
}

func acquire(ctx context.Context, j journal.Journal) (store.Lease, error) {
	lease, err := j.TryLock(ctx)
	if errors.Is(err, store.ErrLeased) {
		err = ErrBusy
	}
	return lease, err
}

// survey reports whether there is anything to do, and if not, what is in the way.
func (p *pruning) survey(ctx context.Context) (bool, error) {
	records, err := p.Backend.Get(ctx, store.GetRequest{Ref: p.Ref, Keys: []string{journal.KeyHead, journal.KeyBase, journal.KeySession}})
	if err != nil {
		return false, err
	}
	d := p.Decoder()
	p.head, p.mark = journal.Head{Seq: records[0].Seq}, mark{seq: records[1].Seq}
	if err := cmp.Or(d.Record(ctx, records[0], &p.head), d.Record(ctx, records[1], &p.mark)); err != nil {
		return false, err
	}
	if p.unindexed = records[2].Value != nil; !p.old() {
		return p.unindexed, nil
	}
	if p.lag, err = changes.Slowest(ctx, p.Journal, p.head); err != nil {
		return false, err
	}
	if p.mark.pending() && !p.ripe() && !p.unindexed {
		return false, unread(p.lag)
	}
	return true, nil
}

func unread(lag changes.Lag) error { return fmt.Errorf("%w: %q", ErrUnread, lag.Consumer) }

// old reports whether the session may have signals from before the time.
func (p *pruning) old() bool {
	fresh := p.mark.pending() || p.mark.Digest != p.head.Digest
	return p.head.Seq > 0 && fresh && cmp.Or(p.mark.At, p.head.Session.Created) <= p.before
}

// ripe reports whether there is a base that can become the floor.
func (p *pruning) ripe() bool {
	return p.mark.pending() && p.mark.At <= p.before && p.lag.Seq >= p.mark.seq-1
}

func (p *pruning) prune(ctx context.Context) (err error) {
	if p.state, err = p.Open(ctx); err != nil {
		return err
	}
	p.writer = journal.NewWriter(p.state, fsm.Rules)
	if p.lag.Seq >= p.head.Seq {
		p.lag.Seq = math.MaxInt64 // the commits that follow tell a consumer nothing
	}
	if p.unindexed { // first, since its usage is worked out from runs that may be dropped
		if err := p.writer.Index(ctx, p.Journal); err != nil {
			return err
		}
		p.writer.Flush()
		if err := p.commit(ctx, mark{}); err != nil {
			return err
		}
	}
	for p.old() {
		if !p.mark.pending() {
			p.writer.Base()
			if err := p.commit(ctx, mark{At: p.head.Session.Now, Digest: p.head.Digest}); err != nil {
				return err
			}
		}
		if p.mark.At > p.before {
			return nil
		}
		if !p.ripe() {
			return unread(p.lag)
		}
		if err := p.raise(ctx); err != nil {
			return err
		}
	}
	return nil
}

// raise makes the base the floor. The commits go first, since they cannot be
// read without their blobs. The second trim frees the records that died.
func (p *pruning) raise(ctx context.Context) error {
	trim := store.TrimRequest{Lease: p.lease, Floor: p.mark.seq}
	floor, err := p.Floor(ctx)
	if err != nil {
		return err
	}
	if floor.Seq < trim.Floor {
		if err := p.Backend.Trim(ctx, trim); err != nil {
			return err
		}
		p.dropped.Commits += int(trim.Floor - floor.Seq)
	}
	if err := p.sweep(ctx); err != nil {
		return err
	}
	// The commit of an earlier call, which was cut short, needs it too.
	if trim.Floor < p.head.Seq {
		if err := p.Backend.Trim(ctx, trim); err != nil {
			return err
		}
	}
	return p.commit(ctx, mark{At: p.mark.At, Digest: p.mark.Digest, Done: true})
}

// commit appends what the writer has, with a new mark unless that is zero.
func (p *pruning) commit(ctx context.Context, m mark) error {
	if m.Digest != "" {
		p.writer.Put(journal.KeyBase, &m)
	}
	c := p.writer.Take(p.state.Snapshot)
	if c == nil {
		return nil
	}
	if err := c.Append(ctx, p.Backend, p.lease); err != nil {
		return err
	}
	if p.head.Seq = c.Seq; m.Digest != "" {
		p.mark, p.mark.seq = m, c.Seq
	}
	return nil
}
