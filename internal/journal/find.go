package journal

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Query is pawl.SessionQuery, in a namespace.
type Query struct {
	Namespace string
	Principal string
	Agent     string
	Phase     snapshot.Phase
	Prefix    string
	Newest    bool
	After     string
}

var phases = []snapshot.Phase{
	"", snapshot.Idle, snapshot.Invoking, snapshot.Streaming, snapshot.Dispatching, snapshot.Compacting, snapshot.Settled, snapshot.Faulted,
}

func (q Query) check() error {
	switch {
	case !slices.Contains(phases, q.Phase):
		return effect.Reject{Code: effect.Invalid, Message: "the phase must be idle, invoking, streaming, dispatching, compacting, settled or faulted"}
	case q.Newest && q.After != "" && (len(q.After) <= ageDigits || strings.Trim(q.After[:ageDigits], "0123456789") != ""):
		return effect.Reject{Code: effect.Invalid, Message: "that is not the cursor of a list that has the newest first"}
	default:
		return nil
	}
}

// A Row is what a list shows of a session.
type Row struct {
	Journal   Journal
	Session   snapshot.Session
	Run       snapshot.Run
	Principal string         // of the first input that had one
	Total     snapshot.Usage // of all its runs
	Detached  bool           // it has a detached call that is unfinished
	Cursor    string
}

// Find iterates once over the sessions that a query chooses. It goes on after an
// error that is [Unreadable], whose row has only the Journal. Any other comes last.
func Find(ctx context.Context, backend store.Backend, q Query) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		if err := q.check(); err != nil {
			yield(Row{}, err)
			return
		}
		s, told := search{ctx: ctx, backend: backend, Query: q}, 0
		// What a list of the back end's has skipped is told as soon as it is known.
		tell := func() bool {
			for ; told < len(s.unreadable.errs); told++ {
				if err := s.unreadable.errs[told]; !yield(Row{Journal: Journal{backend, DamagedRef(err)}}, err) {
					return false
				}
			}
			return true
		}
		for place := range s.candidates() {
			row, member, err := s.journal(place).row(ctx, q.Principal)
			row.Cursor = place
			chosen := member && cmp.Or(q.Agent, row.Run.Agent) == row.Run.Agent && cmp.Or(q.Phase, row.Run.Phase) == row.Run.Phase
			if !tell() || (chosen || err != nil) && !yield(row, err) || err != nil && !Unreadable(err) {
				return
			}
		}
		if tell() && s.err != nil {
			yield(Row{}, s.err)
		}
	}
}

// Row reads the session's row. Its Session is zero if there is no such session.
func (j Journal) Row(ctx context.Context) (Row, error) {
	row, _, err := j.row(ctx, "")
	return row, err
}

// row also reports whether the session exists and has had an input from a principal,
// or only whether it exists if that is empty.
func (j Journal) row(ctx context.Context, principal string) (row Row, member bool, err error) {
	row.Journal = j
	records, err := j.get(ctx, KeyHead, keySummary, string(principalGroup(principal)), keyBackground)
	if err != nil {
		return row, false, err
	}
	var head Head
	var p past
	d := j.Decoder()
	if err := cmp.Or(d.Record(ctx, records[0], &head), d.Record(ctx, records[1], &p.summary)); err != nil || head.Session.Version == 0 {
		return row, false, err
	}
	run, err := j.Latest(ctx, head)
	if err == nil && records[1].Value == nil {
		p, err = j.past(ctx, head.Session)
	}
	if err != nil {
		return row, false, err
	}
	row.Session, row.Run, row.Principal, row.Total = head.Session, run, p.summary.Principal, p.summary.Earlier.Add(run.Usage)
	row.Detached = records[3].Value != nil
	return row, principal == "" || records[2].Value != nil || slices.Contains(p.principals, principal), nil
}

// Latest reads the current or latest run, as of a head.
func (j Journal) Latest(ctx context.Context, head Head) (run snapshot.Run, err error) {
	if head.Session.Run == "" {
		return snapshot.Run{Phase: snapshot.Idle}, nil
	}
	run, _, err = j.Run(ctx, head.Session.Run)
	if head.Parts > 0 && run.Phase == snapshot.Invoking {
		run.Phase = snapshot.Streaming
	}
	return run, err
}

// Dormant reports whether a session that needs an owner is not listed as due, so
// that no server will take it up. An import leaves it so.
func (j Journal) Dormant(ctx context.Context) (bool, error) {
	records, err := j.Backend.Scan(ctx, store.ScanRequest{Ref: j.Ref, Prefix: KeyDue, Limit: 1})
	return err == nil && len(records) == 0, err
}
