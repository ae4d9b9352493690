package driver

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/store"
)

const (
	sweepInterval = time.Second
	sweepWidth    = 8 // sessions opened at once

	// A session that was handed off or queued, or that this loop could not take on,
	// is left alone for this many intervals.
	sweepsToWait = 10

	// Serve reads about this many due sessions an interval. With more it sweeps less
	// often, down to once in sweepsToWait intervals.
	sweepPace = 1000
)

// Serve picks up, in every namespace, the sessions that need an owner and have
// none: runs that a crash or a shutdown left, unread mail, and timers that are
// due, such as an approval's expiry. It looks once a second, or less often if
// thousands are due, until ctx ends or the loop is closed, and returns which it was.
func (l *Loop) Serve(ctx context.Context) error {
	var waits map[store.Ref]int
	var last error // one that lasts is logged once
	for !l.closing.Load() {
		began := time.Now()
		refs, err := l.unattended(ctx)
		if errors.Is(err, store.ErrClosed) {
			return err
		}
		if err != nil && ctx.Err() == nil && (last == nil || err.Error() != last.Error()) {
			l.log.Warn("pawl: cannot look everywhere for work", "error", err)
		}
		last = err
		intervals := min(1+len(refs)/sweepPace, sweepsToWait)
		waits = l.sweep(ctx, refs, waits, intervals)
		select {
		case <-time.After(time.Duration(intervals)*sweepInterval - time.Since(began)):
		case <-l.ctx.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return ErrClosed
}

func (l *Loop) unattended(ctx context.Context) ([]store.Ref, error) {
	due, err := journal.Due(ctx, l.opts.Store, now())
	mailed, mailErr := l.opts.Store.Inboxes(ctx)
	return append(due, mailed...), cmp.Or(err, mailErr)
}

// sweep attends to sessions. It takes and returns how many intervals each should sit
// out, and is told how many there are until the next sweep.
func (l *Loop) sweep(ctx context.Context, refs []store.Ref, waits map[store.Ref]int, intervals int) map[store.Ref]int {
	next := make(map[store.Ref]int, len(refs))
	var due []store.Ref
	for _, ref := range refs {
		if _, seen := next[ref]; !seen {
			if next[ref] = waits[ref] - intervals; waits[ref] <= 0 && !l.has(ref) {
				due = append(due, ref)
			}
		}
	}
	// Asking is far cheaper than failing to take each lease. If it fails, that is done instead.
	leased, _, _ := journal.Leased(ctx, l.opts.Store, due)
	var mu sync.Mutex
	var all sync.WaitGroup
	slots := make(chan struct{}, sweepWidth)
	for i, ref := range due {
		if leased[i] {
			continue
		}
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			if !l.attend(ctx, ref) {
				mu.Lock()
				defer mu.Unlock()
				next[ref] = sweepsToWait
			}
		})
	}
	all.Wait()
	return next
}

// has reports whether the loop owns a session, or has it in the queue.
func (l *Loop) has(ref store.Ref) bool {
	s := l.loaded(ref)
	return s != nil && s.owned() || l.places.waits(ref)
}

// attend reports whether it is worth looking at the session again soon. A loop
// that hands work off does so as it gives the lease back, and so it leaves alone
// the sessions that a worker is driving.
func (l *Loop) attend(ctx context.Context, ref store.Ref) bool {
	if l.places.putOff(ref) {
		return false
	}
	cmd := command{swept: true}
	switch err := l.Session(ref).command(ctx, &cmd); {
	case errors.Is(err, store.ErrLeased) || errors.Is(err, ErrClosed) || ctx.Err() != nil:
		return l.opts.Handoff == nil
	case err != nil:
		l.log.Warn("pawl: cannot resume a session", "session", ref.Name, "error", err)
		return false
	case cmd.Stranded != nil:
		l.log.Info("pawl: leaving a session to another agent", "session", ref.Name, "reason", cmd.Stranded)
	}
	return l.opts.Handoff == nil && cmd.Stranded == nil
}

func (l *Loop) handOff(ctx context.Context, ref store.Ref) {
	if err := l.opts.Handoff(ctx, ref); err != nil && ctx.Err() == nil {
		l.log.Warn("pawl: cannot hand a session off", "session", ref.Name, "error", err)
	}
}
