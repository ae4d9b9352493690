package changes

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/store"
)

// The keys of a consumer's records.
const (
	keyConsumer = "consumer" // its name; listed
	keyCursor   = "cursor/"  // by hash of a session's name: position
	keyProgress = "progress" // progress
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
		if journal.Damaged(err) && !slices.ContainsFunc(journal.Split(err), damagedConsumer) {
			break // another session's damage holds up no pruning
		}
		var at position
		consumer := journal.Journal{Backend: session.Backend, Ref: listing.Ref}
		if err == nil {
			_, err = consumer.Read(ctx, cursorKey(session.Ref), &at)
		}
		var seq int64
		if err == nil {
			seq, err = at.in(ctx, session, head)
		}
		if err == nil && seq < slowest.Seq {
			slowest.Seq, err = seq, consumer.Decoder().Record(ctx, listing.Record, &slowest.Consumer)
		}
		if err != nil {
			return Lag{}, err
		}
	}
	return slowest, nil
}

func damagedConsumer(err error) bool {
	return strings.HasPrefix(journal.DamagedRef(err).Name, "@consumer.")
}
