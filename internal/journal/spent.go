package journal

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A Period chooses charges.
type Period struct {
	Namespace    string
	Principal    string // empty for all
	Since, Until string // the first and the last day, as [DayOf] gives them; empty for no bound
}

func (p Period) has(c *Charge) bool {
	return c.Day >= p.Since && (p.Until == "" || c.Day <= p.Until) && (p.Principal == "" || c.Principal == p.Principal)
}

// A Sum adds up usage in any number of currencies. The zero Sum is empty.
type Sum struct {
	Usage snapshot.Usage             // as [snapshot.Usage.Add] has it, so with the cost in one currency
	Costs map[string]snapshot.Figure // by currency
}

// Add adds usage to the sum.
func (s *Sum) Add(u snapshot.Usage) {
	if s.Usage = s.Usage.Add(u); !u.Cost.Known() {
		return
	}
	if s.Costs == nil {
		s.Costs = map[string]snapshot.Figure{}
	}
	s.Costs[u.Currency] = snapshot.Usage{Cost: s.Costs[u.Currency]}.Add(snapshot.Usage{Cost: u.Cost}).Cost
}

// Spent returns what a namespace, or one of its principals unless that is empty, has
// spent since the start of a time's day in UTC. It costs what the charges of those
// days hold. It leaves out what is damaged, and sessions that are not indexed, which
// nobody has written since the first release did.
func Spent(ctx context.Context, backend store.Backend, namespace, principal string, since snapshot.Time) (sum Sum, err error) {
	t := tally{Period: Period{Namespace: namespace, Principal: principal, Since: DayOf(since)}, backend: backend}
	t.visit = func(_ string, c Charge) error {
		sum.Add(c.Usage)
		return nil
	}
	err = t.recorded(ctx)
	return sum, err
}

// Charges calls visit once for each charge of a period, with the name of its session,
// or of the one at the top if that is a sub-agent's. The name is empty if the session
// was erased. It goes on past sessions that cannot be read, and then returns their errors.
func Charges(ctx context.Context, backend store.Backend, p Period, visit func(session string, c Charge)) error {
	t := tally{Period: p, backend: backend}
	t.visit = func(session string, c Charge) (err error) {
		if c.Sub {
			session, err = t.top(ctx, session)
		}
		visit(session, c)
		return err
	}
	// These come first, so that one which is indexed meanwhile is not missed.
	if err := t.unindexed(ctx); err != nil {
		return err
	}
	if err := t.recorded(ctx); err != nil {
		return err
	}
	return t.unreadable.Err()
}

// A tally is one reading of a period's charges.
type tally struct {
	Period
	backend    store.Backend
	visit      func(session string, c Charge) error
	counted    map[string]bool // the ids of the charges of sessions that are not indexed
	unreadable Skipped
}

// top returns the session above a sub-agent's that has none above it.
func (t *tally) top(ctx context.Context, name string) (string, error) {
	for nesting := math.MaxInt; nesting > 1; {
		head, err := Journal{t.backend, store.Ref{Namespace: t.Namespace, Name: name}}.Head(ctx)
		if err != nil && !t.unreadable.Add(err) {
			return name, err
		}
		parent := head.Session.Parent
		name, nesting = cmp.Or(parent.Session, name), min(parent.Nesting, nesting-1)
	}
	return name, nil
}

func (t *tally) unindexed(ctx context.Context) error {
	t.counted = map[string]bool{}
	s := search{ctx: ctx, backend: t.backend, Query: Query{Namespace: t.Namespace}}
	for name := range places(s.listed(KeySession, false), "") {
		charges, err := s.journal(name).Charges(ctx)
		if err != nil && !t.unreadable.Add(err) {
			return err
		}
		for _, c := range charges {
			if t.counted[c.ID] = true; !t.has(&c) {
				continue
			}
			if err := t.visit(name, c); err != nil {
				return err
			}
		}
	}
	t.unreadable.Add(s.unreadable.Err())
	return s.err
}

// recorded reads the listed charges, going from each day that has any to the next.
func (t *tally) recorded(ctx context.Context) error {
	for from := keyCharge + t.Since; ; {
		first, err := t.backend.List(ctx, store.ListRequest{Namespace: t.Namespace, Prefix: keyCharge, AfterKey: from, Limit: 1})
		if err != nil && !t.unreadable.Add(err) {
			return err
		}
		if len(first) == 0 {
			return nil
		}
		day, _, _ := strings.Cut(strings.TrimPrefix(first[0].Record.Key, keyCharge), "/")
		if t.Until != "" && day > t.Until {
			return nil
		}
		if err := t.day(ctx, day); err != nil {
			return err
		}
		from = keyCharge + day + "0" // '0' follows '/'
	}
}

// day visits the charges of a day. Of the copies of a charge it takes the greatest,
// and of equal ones that of a session which still exists.
func (t *tally) day(ctx context.Context, day string) error {
	type found struct {
		session string
		Charge
	}
	var charges []found
	at, prefix := map[string]int{}, keyCharge+day+"/"
	if t.Principal != "" {
		prefix = chargePrefix(day, t.Principal)
	}
	for listing, err := range List(ctx, t.backend, store.ListRequest{Namespace: t.Namespace, Prefix: prefix}) {
		var c found
		if err == nil {
			err = Journal{t.backend, listing.Ref}.Decoder().Record(ctx, listing.Record, &c.Charge)
		}
		if t.unreadable.Add(err) || t.counted[c.ID] {
			continue
		} else if err != nil {
			return err
		}
		if !strings.HasPrefix(listing.Ref.Name, "@") {
			c.session = listing.Ref.Name
		}
		if i, ok := at[c.ID]; !ok {
			at[c.ID], charges = len(charges), append(charges, c)
		} else if cmp.Or(cmp.Compare(c.tokens(), charges[i].tokens()), strings.Compare(c.session, charges[i].session)) > 0 {
			charges[i] = c
		}
	}
	for _, c := range charges {
		if err := t.visit(c.session, c.Charge); err != nil {
			return err
		}
	}
	return nil
}

func (c *Charge) tokens() int64 { return c.Usage.Input.Value + c.Usage.Output.Value }
