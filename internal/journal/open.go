package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A State is a session as of one commit. The zero State is a new session.
type State struct {
	Snapshot snapshot.Snapshot
	Head     Head

	blobs   map[string]bool
	summary *summary // nil if the session is not indexed
	queue   queue
}

// Open assembles the session's snapshot from its facts. It costs what the live
// context holds, and is safe while another process writes. It fails with a
// [*store.FormatError] if newer rules have written the session.
func (j Journal) Open(ctx context.Context) (State, error) {
	for {
		state, err := j.open(ctx, true)
		if !errors.Is(err, ErrMoved) {
			return state, err
		}
	}
}

// Glance returns the session's snapshot without its context, and so reads no turns.
func (j Journal) Glance(ctx context.Context) (snapshot.Snapshot, error) {
	state, err := j.open(ctx, false)
	return state.Snapshot, err
}

func (j Journal) open(ctx context.Context, withContext bool) (State, error) {
	head, l, queued, records, err := j.readLive(ctx)
	if err != nil || head.Seq == 0 {
		return State{}, err
	}
	q, err := j.queueOf(l, queued)
	if err != nil {
		return State{}, err
	}
	d := j.Decoder()
	d.seen = map[string]bool{}
	take := func(n int) []store.Record {
		taken := records[:n]
		records = records[n:]
		return taken
	}
	named := func(id string) int { return min(len(id), 1) }
	var sum *summary
	if record := take(1)[0]; record.Value != nil {
		sum = new(summary)
		if err := d.Record(ctx, record, sum); err != nil {
			return State{}, err
		}
	}
	runs, err1 := decodeAll[snapshot.Run](ctx, j, d, take(named(head.Session.Run)))
	inputs, err2 := decodeAll[snapshot.Input](ctx, j, d, take(named(head.Session.Run)+len(l.Waiting)+len(queued)))
	checkpoints, err3 := decodeAll[snapshot.Checkpoint](ctx, j, d, take(named(head.Session.Checkpoint)))
	calls, err4 := decodeAll[snapshot.Call](ctx, j, d, take(len(l.Calls)))
	parts, err5 := decodeAll[[]snapshot.Delta](ctx, j, d, take(head.Parts))
	detached, err6 := decodeAll[snapshot.Detached](ctx, j, d, take(len(l.Detached)))
	steps, err7 := decodeAll[snapshot.CallStep](ctx, j, d, records)
	if err := errors.Join(err1, err2, err3, err4, err5, err6, err7); err != nil {
		return State{}, err
	}

	var s snapshot.Snapshot
	boundary := 0
	if !withContext {
		boundary, checkpoints = head.Session.Depth, nil
	} else if len(checkpoints) > 0 {
		boundary = checkpoints[0].BoundaryDepth
	}
	for turn, err := range j.path(ctx, d, head, boundary) {
		if err != nil {
			return State{}, err
		}
		s = s.Apply(snapshot.Facts{Turns: snapshot.ListOf(turn)})
	}
	s = s.Apply(snapshot.Facts{
		Session: head.Session, Runs: snapshot.ListOf(runs...), Inputs: snapshot.ListOf(inputs...),
		Calls: snapshot.ListOf(calls...), Checkpoints: snapshot.ListOf(checkpoints...),
		Detached: snapshot.ListOf(detached...), Steps: snapshot.ListOf(steps...),
	})
	for _, delta := range slices.Concat(parts...) {
		s = s.Fold(delta)
	}
	return State{Snapshot: s, Head: head, blobs: d.seen, summary: sum, queue: q}, nil
}

// readLive reads, as of one commit, the head and the changing records that it
// names. Which those are is known only from the head, so it reads until the
// head that comes with them names the same.
func (j Journal) readLive(ctx context.Context) (_ Head, _ live, queued []string, _ []store.Record, _ error) {
	keys, d := []string{KeyHead, KeyLive, keySummary}, j.Decoder()
	var scanned int64 // the live record's Change when queued was read
	for {
		records, err := j.get(ctx, keys...)
		if err != nil {
			return Head{}, live{}, nil, nil, err
		}
		head, l := Head{Seq: records[0].Seq}, live{}
		if err := d.Record(ctx, records[0], &head); err != nil {
			return Head{}, live{}, nil, nil, err
		}
		if err := d.Record(ctx, records[1], &l); err != nil {
			return Head{}, live{}, nil, nil, err
		}
		if head.Parts < 0 || int64(head.Parts) > max(head.Seq, importedParts) {
			return Head{}, live{}, nil, nil, &store.DamageError{Ref: j.Ref, Place: "record " + KeyHead, Cause: "its count of parts is impossible"}
		}
		// A scan is not of one commit, so it counts only between two reads with the same Change.
		rescan := l.Queued > 0 && l.Change != scanned
		if scanned = l.Change; rescan {
			if queued, err = j.queued(ctx, d); err != nil {
				return Head{}, live{}, nil, nil, err
			}
		} else if l.Queued == 0 {
			queued = nil
		}
		needed := liveKeys(head, l, queued)
		if !rescan && slices.Equal(needed, keys) {
			return head, l, queued, records[2:], nil
		}
		keys = needed
	}
}

// maxSteps is far more than a call can have. It keeps a damaged count from filling the memory.
const maxSteps = 1 << 16

func liveKeys(head Head, l live, queued []string) []string {
	keys := []string{KeyHead, KeyLive, keySummary}
	if run := head.Session.Run; run != "" {
		keys = append(keys, Key(KeyRun, run), Key(KeyInput, run))
	}
	for _, run := range slices.Concat(l.Waiting, queued) {
		keys = append(keys, Key(KeyInput, run))
	}
	if id := head.Session.Checkpoint; id != "" {
		keys = append(keys, Key(KeyCheckpoint, id))
	}
	for _, id := range l.Calls {
		keys = append(keys, Key(KeyCall, id))
	}
	for i := range head.Parts {
		keys = append(keys, numbered(KeyReply, i))
	}
	for _, id := range l.Detached {
		keys = append(keys, Key(KeyDetached, id))
	}
	for _, count := range l.Steps {
		for i := range min(count.Steps, maxSteps) {
			keys = append(keys, stepKey(count.Call, i))
		}
	}
	return keys
}

// decodeAll decodes records that must exist.
func decodeAll[T any](ctx context.Context, j Journal, d *Decoder, records []store.Record) ([]T, error) {
	values := make([]T, len(records))
	for i, record := range records {
		if record.Value == nil {
			return nil, j.missing(record.Key)
		}
		if err := d.Record(ctx, record, &values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// readAll reads and decodes records that must exist.
func readAll[T any](ctx context.Context, j Journal, d *Decoder, keys []string) ([]T, error) {
	records, err := j.get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	return decodeAll[T](ctx, j, d, records)
}

// importedParts bounds the parts of a reply where its session has fewer commits. Each part
// took a commit, but an import numbers those from 1 again, and leaves out the pruned ones.
const importedParts = 1 << 16
