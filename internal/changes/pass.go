package changes

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/store"
)

const (
	saveEvery   = 128 // commits of a session that a crash can have delivered again
	trimEvery   = 256 // commits that a consumer's own journal grows by, at least
	fewSessions = 8   // so many are all visited by every pass
)

// A Reader hands a namespace's changes to one consumer.
type Reader struct {
	Backend   store.Backend
	Namespace string
	Name      string
	Handle    func(journal.Journal, Change) error
}

// progress lets a pass visit only the sessions that have changed.
type progress struct {
	Position string   `json:"position"`         // for the store's Tracker
	Unread   []string `json:"unread,omitzero"`  // the sessions that could not be read
	Sessions int      `json:"sessions"`         // how many the last full pass visited
	Visited  int      `json:"visited,omitzero"` // by the passes since
}

// wantsFullPass reports whether it is time to visit every session, which is how
// the cursors of deleted ones are found. That at most doubles the visits.
func (p progress) wantsFullPass() bool { return p.Sessions <= fewSessions || p.Visited >= p.Sessions }

// A pass is one reading of a namespace, under the consumer's lease.
type pass struct {
	Reader
	consumer journal.Journal
	lease    store.Lease
	progress progress
	skipped  []error // of sessions that could not be read
	advanced bool    // a cursor has moved
	refused  bool    // Handle failed
}

// Consume hands over what the consumer has not read, session by session. It stops
// at an error of Handle's. A session that cannot be read holds up no other.
func (r Reader) Consume(ctx context.Context) error {
	p := pass{Reader: r}
	err := p.run(ctx)
	if len(p.skipped) == 0 {
		return err
	}
	return errors.Join(append(p.skipped, err)...)
}

func (p *pass) run(ctx context.Context) (err error) {
	p.consumer = Consumer(p.Backend, p.Namespace, p.Name)
	if p.lease, err = p.consumer.Lock(ctx); err != nil {
		return err
	}
	defer p.consumer.Release(ctx, p.lease)
	first := p.lease.Seq
	if first == 0 {
		err = p.consumer.Append(ctx, &p.lease, store.Record{Key: keyConsumer, Value: codec.AppendString(nil, p.Name), Listed: true})
	}
	if err == nil {
		err = p.namespace(ctx)
	}
	// A trim may copy every cursor, so the more there are, the less often it comes.
	if every := int64(max(trimEvery, p.progress.Sessions)); err == nil && p.lease.Seq/every > first/every {
		err = p.Backend.Trim(ctx, store.TrimRequest{Lease: p.lease, Floor: p.lease.Seq})
	}
	return err
}

func (p *pass) namespace(ctx context.Context) error {
	var last progress
	if _, err := p.consumer.Read(ctx, keyProgress, &last); err != nil {
		return err
	}
	full, after := last.wantsFullPass() || last.Position == "", last.Position
	if full {
		after = ""
	}
	changed, err := p.changed(ctx, after)
	if journal.Damaged(err) {
		p.skipped, full = append(p.skipped, err), false // a session that is not listed may still exist
	} else if err != nil {
		return err
	}
	p.progress = progress{Position: changed.Position, Sessions: last.Sessions, Visited: last.Visited + len(changed.Names)}
	names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(changed.Names, last.Unread))))
	for _, name := range names {
		if err := p.session(ctx, journal.Journal{Backend: p.Backend, Ref: store.Ref{Namespace: p.Namespace, Name: name}}); err != nil {
			return err
		}
	}
	var records []store.Record
	if full {
		p.progress.Sessions, p.progress.Visited = len(changed.Names), 0
		if records, err = p.deadCursors(ctx, names); err != nil {
			return err
		}
	}
	// A pass that found nothing writes nothing, though the position may have moved.
	moved := len(changed.Names) > 0 && p.progress.Sessions > fewSessions && p.progress.Position != last.Position
	if moved || p.advanced || len(records) > 0 || !slices.Equal(p.progress.Unread, last.Unread) {
		value, err := codec.Marshal(&p.progress)
		if err != nil {
			return err
		}
		return p.consumer.Append(ctx, &p.lease, append(records, store.Record{Key: keyProgress, Value: value})...)
	}
	return nil
}

// changed returns the sessions that may have changed since a position. With a
// store that cannot tell, it returns them all, and no position.
func (r Reader) changed(ctx context.Context, after string) (changed store.Changed, err error) {
	if tracker, ok := r.Backend.(store.Tracker); ok {
		changed, err = tracker.Changed(ctx, store.ChangedRequest{Namespace: r.Namespace, After: after})
		changed.Names = slices.DeleteFunc(changed.Names, func(name string) bool { return strings.HasPrefix(name, "@") })
		return changed, err
	}
	for j, err := range journal.Sessions(ctx, r.Backend, journal.Filter{Namespace: r.Namespace}) {
		if err != nil {
			return changed, err
		}
		changed.Names = append(changed.Names, j.Ref.Name)
	}
	return changed, nil
}

// deadCursors returns the records that delete the cursors of all but these sessions.
func (p *pass) deadCursors(ctx context.Context, sessions []string) (dead []store.Record, err error) {
	live := make(map[string]bool, len(sessions))
	for _, name := range sessions {
		live[cursorKey(store.Ref{Name: name})] = true
	}
	for r, err := range p.consumer.Records(ctx, keyCursor) {
		if err != nil {
			return nil, err
		}
		if !live[r.Key] {
			dead = append(dead, store.Record{Key: r.Key})
		}
	}
	return dead, nil
}

// skip leaves a session for the next pass.
func (p *pass) skip(j journal.Journal, err error) {
	p.skipped, p.progress.Unread = append(p.skipped, err), append(p.progress.Unread, j.Ref.Name)
}

func (p *pass) session(ctx context.Context, j journal.Journal) error {
	var at position
	if _, err := p.consumer.Read(ctx, cursorKey(j.Ref), &at); err != nil {
		return err
	}
	saved, read := at, 0
	head, err := j.Head(ctx)
	if err == nil {
		at.Seq, err = at.in(ctx, j, head)
	}
	if err == nil && head.Seq == 0 {
		// A session that is being imported comes to light without a commit of its own.
		if head, err = j.Unhidden().Head(ctx); err == nil && head.Seq > 0 {
			p.progress.Unread = append(p.progress.Unread, j.Ref.Name)
		}
		if err == nil {
			return nil
		}
	}
	if err != nil {
		p.skip(j, err)
		return ctx.Err()
	}
	save := func() error {
		if at == saved {
			return nil
		}
		saved, p.advanced = at, true
		value, err := codec.Marshal(&at)
		if err != nil {
			return err
		}
		// What was handled before ctx ended need not be handled again.
		return p.consumer.Append(context.WithoutCancel(ctx), &p.lease, store.Record{Key: cursorKey(j.Ref), Value: value})
	}
	for change, unread := range Changes(ctx, j, at.Seq, head.Seq) {
		if unread != nil {
			if p.skip(j, unread); errors.Is(unread, effect.Expired) {
				at = position{} // it has been told, and goes on from the floor
			}
			break
		}
		if err = ctx.Err(); err == nil && !change.Empty() {
			err = p.Handle(j, change)
			p.refused = err != nil
		}
		if err != nil {
			break
		}
		if at, read = positionOf(change), read+1; read%saveEvery == 0 {
			if err := save(); err != nil {
				return err
			}
		}
	}
	if unsaved := save(); unsaved != nil {
		return errors.Join(err, unsaved)
	}
	return err
}
