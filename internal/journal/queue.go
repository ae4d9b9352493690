package journal

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// Each waiting input has a record of its own under KeyWaiting, so that a commit
// costs the same however many wait. Format 1 named them all in the live record,
// and those stay there until they leave the queue.

// A queue is what a writer knows of the records of the waiting inputs.
type queue struct {
	runs   map[string]bool // that have a record
	inline []string        // that the live record names
	change int64           // counts the changes to runs
}

// update writes or deletes an input's record, if it has joined or left the queue.
func (q *queue) update(es *entries, input *snapshot.Input) {
	waits := input.State == snapshot.InputWaiting || input.State == snapshot.InputScheduled
	if i := slices.Index(q.inline, input.Run); i >= 0 {
		if !waits {
			q.inline = slices.Delete(slices.Clone(q.inline), i, i+1)
		}
		return
	}
	if waits == q.runs[input.Run] {
		return
	}
	if q.change++; !waits {
		delete(q.runs, input.Run)
		es.put(Key(KeyWaiting, input.Run), nil)
		return
	}
	if q.runs == nil {
		q.runs = map[string]bool{}
	}
	q.runs[input.Run] = true
	es.put(Key(KeyWaiting, input.Run), input.Run)
}

// live returns the live record of a snapshot with this queue.
func (q *queue) live(s snapshot.Snapshot) live {
	l := live{Waiting: q.inline, Queued: len(q.runs), Change: q.change}
	for call := range s.Calls() {
		l.Calls = append(l.Calls, call.ID)
	}
	for x := range s.Detached() {
		l.Detached = append(l.Detached, x.Call.ID)
	}
	for step := range s.Steps() {
		call, _, _ := strings.Cut(step.Call.ID, ":")
		if i := slices.IndexFunc(l.Steps, func(c stepCount) bool { return c.Call == call }); i >= 0 {
			l.Steps[i].Steps++
		} else {
			l.Steps = append(l.Steps, stepCount{call, 1})
		}
	}
	return l
}

// queued returns the runs that have a record under KeyWaiting.
func (j Journal) queued(ctx context.Context, d *Decoder) (runs []string, err error) {
	for r, err := range j.Records(ctx, KeyWaiting) {
		var run string
		if err == nil {
			err = d.Record(ctx, r, &run)
		}
		if err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// queueOf returns the queue of a live record and the runs that were found for it.
func (j Journal) queueOf(l live, runs []string) (queue, error) {
	q := queue{inline: l.Waiting, change: l.Change}
	if len(runs) != l.Queued {
		return q, &store.DamageError{Ref: j.Ref, Place: "records " + KeyWaiting, Cause: fmt.Sprintf("there are %d, not %d", len(runs), l.Queued)}
	}
	if len(runs) > 0 {
		q.runs = make(map[string]bool, len(runs))
	}
	for _, run := range runs {
		q.runs[run] = true
	}
	return q, nil
}
