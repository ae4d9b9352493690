package changes

import (
	"context"
	"errors"
	"math"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/store"
)

// The keys of a consumer's records.
const (
	keyConsumer = "consumer" // its name; listed
	keyCursor   = "cursor/"  // by hash of a session's name: position
)

const (
	saveEvery = 128 // commits of a session that a crash can have delivered again
	trimEvery = 256 // commits that a consumer's own journal grows by
)

// Consumer returns the journal that holds a consumer's cursors.
func Consumer(backend store.Backend, namespace, name string) journal.Journal {
	return journal.Plain(backend, namespace, "consumer", name)
}

func cursorKey(session store.Ref) string { return keyCursor + codec.Hash("key", session.Name)[:32] }

// A Lag is the consumer that is furthest behind in a session.
type Lag struct {
	Consumer string
	Seq      int64 // the last commit that it has read; the greatest number if there is no consumer
}

// Slowest returns how far all of the namespace's consumers have read a session.
func Slowest(ctx context.Context, session journal.Journal, head journal.Head) (Lag, error) {
	slowest := Lag{Seq: math.MaxInt64}
	for listing, err := range journal.List(ctx, session.Backend, store.ListRequest{Namespace: session.Ref.Namespace, Prefix: keyConsumer}) {
		var at position
		consumer := journal.Journal{Backend: session.Backend, Ref: listing.Ref}
		if err == nil {
			_, err = consumer.Read(ctx, cursorKey(session.Ref), &at)
		}
		if seq := at.in(head); err == nil && seq < slowest.Seq {
			slowest.Seq, err = seq, consumer.Decoder().Record(ctx, listing.Record, &slowest.Consumer)
		}
		if err != nil {
			return Lag{}, err
		}
	}
	return slowest, nil
}

// in returns the position's Seq, or zero if it is of an earlier session, or
// the session has been restored to before it.
func (p position) in(head journal.Head) int64 {
	if p.Created != head.Session.Created || p.Seq > head.Seq {
		return 0
	}
	return p.Seq
}

// A pass is one reading of a namespace, under the consumer's lease.
type pass struct {
	consumer journal.Journal
	lease    store.Lease
	handle   func(journal.Journal, Change) error
	skipped  []error // of sessions that could not be read
}

// Consume hands over what a consumer has not read, session by session. It stops
// at an error of handle's. A session that cannot be read holds up no other.
func Consume(ctx context.Context, backend store.Backend, namespace, name string, handle func(journal.Journal, Change) error) (err error) {
	p := pass{consumer: Consumer(backend, namespace, name), handle: handle}
	if p.lease, err = p.consumer.Lock(ctx); err != nil {
		return err
	}
	defer p.consumer.Release(ctx, p.lease)
	first := p.lease.Seq
	if first == 0 {
		err = p.consumer.Append(ctx, &p.lease, store.Record{Key: keyConsumer, Value: codec.AppendString(nil, name), Listed: true})
	}
	if err == nil {
		err = p.namespace(ctx)
	}
	if err == nil && p.lease.Seq/trimEvery > first/trimEvery {
		err = backend.Trim(ctx, store.TrimRequest{Lease: p.lease, Floor: p.lease.Seq})
	}
	if len(p.skipped) == 0 {
		return err
	}
	return errors.Join(append(p.skipped, err)...)
}

func (p *pass) namespace(ctx context.Context) error {
	cursors, d := map[string]position{}, p.consumer.Decoder()
	for r, err := range p.consumer.Records(ctx, keyCursor) {
		if err == nil {
			err = with(ctx, d, r, func(at position) { cursors[r.Key] = at })
		}
		if err != nil {
			return err
		}
	}
	backend := p.consumer.Backend
	for listing, err := range journal.List(ctx, backend, store.ListRequest{Namespace: p.consumer.Ref.Namespace, Prefix: journal.KeySession}) {
		key := cursorKey(listing.Ref)
		if err == nil {
			err = p.session(ctx, journal.Journal{Backend: backend, Ref: listing.Ref}, cursors[key])
		}
		if delete(cursors, key); err != nil {
			return err
		}
	}
	if len(cursors) == 0 {
		return nil
	}
	gone := make([]store.Record, 0, len(cursors))
	for key := range cursors {
		gone = append(gone, store.Record{Key: key})
	}
	return p.consumer.Append(ctx, &p.lease, gone...)
}

func (p *pass) session(ctx context.Context, j journal.Journal, from position) error {
	head, err := j.Head(ctx)
	if err != nil {
		p.skipped = append(p.skipped, err)
		return ctx.Err()
	}
	saved := from.in(head)
	at := position{Created: head.Session.Created, Seq: saved}
	save := func() error {
		if at.Seq == saved {
			return nil
		}
		saved = at.Seq
		value, err := codec.Marshal(&at)
		if err != nil {
			return err
		}
		// What was handled before ctx ended need not be handled again.
		return p.consumer.Append(context.WithoutCancel(ctx), &p.lease, store.Record{Key: cursorKey(j.Ref), Value: value})
	}
	for change, unread := range Changes(ctx, j, saved, head.Seq) {
		if unread != nil {
			if p.skipped = append(p.skipped, unread); errors.Is(unread, effect.Expired) {
				at.Seq = 0 // it has been told, and goes on from the floor
			}
			break
		}
		if err = ctx.Err(); err == nil && !change.Empty() {
			err = p.handle(j, change)
		}
		if err != nil {
			break
		}
		if at.Seq = change.Seq; at.Seq-saved >= saveEvery {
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
