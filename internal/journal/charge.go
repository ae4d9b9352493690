package journal

import (
	"cmp"
	"context"
	"time"

	"github.com/pawl/pawl/internal/figures"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A Charge is what a session spent on one model, for one principal and agent, on one
// day. It leaves out sub-agents, whose sessions have charges of their own.
//
// A writer adds to its last charge for as long as all of those stay the same. It
// never adds to another writer's, so opening a session reads none.
type Charge struct {
	// ID stays with a charge that is copied, by an import or to outlive its
	// session, so that it is counted once.
	ID string `json:"id"`

	Day       string         `json:"day"`
	Principal string         `json:"principal,omitzero"`
	Agent     string         `json:"agent,omitzero"`
	Model     string         `json:"model,omitzero"`
	Sub       bool           `json:"sub,omitzero"` // its session is a sub-agent's
	Usage     snapshot.Usage `json:"usage"`
}

// DayOf returns the day of a time, in UTC, in a form that sorts.
func DayOf(t snapshot.Time) string {
	const latest snapshot.Time = 253402300799_000000 // the last year of four digits
	return min(max(t, 0), latest).Time().Format(time.DateOnly)
}

func chargePrefix(day, principal string) string {
	return keyCharge + day + "/" + short(principal) + "/"
}

func (c Charge) entry() entry { return entry{Key(chargePrefix(c.Day, c.Principal), c.ID), &c, true} }

// account charges what a step has added to the usage of the run. The digest is that
// of the step, which no other step of any session has.
func (ix *index) account(es *entries, before snapshot.Snapshot, sig signal.Signal, f *snapshot.Facts, digest string) {
	// What a run gains while it calls tools, or from such a report, is its sub-agents'.
	if _, reported := sig.(signal.ChildProgress); reported || before.Phase() == snapshot.Dispatching || f.Runs.Len() == 0 {
		return
	}
	was := before.Run()
	for run := range f.Runs.All() {
		usage, grew := Gained(was.Usage, run.Usage)
		if run.ID != was.ID || !grew {
			continue
		}
		session, input, model := before.Session(), before.Input(), before.Model().Name
		if was.Phase == snapshot.Compacting {
			model = cmp.Or(input.Config.Compaction.Model.Name, model)
		}
		c := Charge{
			ID: ix.charge.ID, Day: DayOf(max(session.Now, f.Session.Now)), Principal: input.Principal, Agent: was.Agent,
			Model: model, Sub: session.Parent.Session != "", Usage: ix.charge.Usage,
		}
		if c != ix.charge || c.Usage.Currency != usage.Currency {
			c.ID, c.Usage = short(digest), snapshot.Usage{}
		}
		c.Usage = c.Usage.Add(usage)
		ix.charge, was.Usage = c, run.Usage
		es.add(c.entry())
	}
}

// Gained returns what a total has gained since an earlier one, and whether that is
// anything. Each figure has the provenance of the later total.
func Gained(before, after snapshot.Usage) (gain snapshot.Usage, grew bool) {
	gain = after
	was := figures.Of(&before)
	for i, f := range figures.Of(&gain) {
		f.Value = max(f.Value-was[i].Value, 0)
		grew = grew || f.Value > 0
	}
	return gain, grew
}

// Charges returns all the charges of one session.
func (j Journal) Charges(ctx context.Context) (charges []Charge, err error) {
	records, err := j.get(ctx, KeyHead, keySummary)
	if err != nil {
		return nil, err
	}
	if records[0].Value != nil && records[1].Value == nil {
		var head Head
		if err := j.Decoder().Record(ctx, records[0], &head); err != nil {
			return nil, err
		}
		return j.pastCharges(ctx, head.Session)
	}
	for c, err := range Scan[Charge](ctx, j, keyCharge) {
		if err != nil {
			return nil, err
		}
		charges = append(charges, c)
	}
	return charges, nil
}

// Adopt has the next commit take in the charges of a sub-agent's session that is
// about to be deleted.
func (w *Writer) Adopt(charges []Charge) {
	for _, c := range charges {
		b := w.batch()
		b.extra = append(b.extra, c.entry())
	}
}
