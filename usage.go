package pawl

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/snapshot"
)

// Usage returns what all the session's runs have spent, with their sub-agents and the
// runs that a revision replaced. A fork starts from nothing.
func (s *Session) Usage(ctx context.Context) (snapshot.Usage, error) {
	if s.invalid != nil {
		return snapshot.Usage{}, s.invalid
	}
	row, err := s.journal.Row(ctx)
	if err == nil && row.Session.Version == 0 {
		err = s.notFound()
	}
	return row.Total, err
}

// Grouping says how [Agent.Usage] groups its totals.
type Grouping string

// The groupings. With none, there is one total, whose key is "total".
const (
	// BySession counts a sub-agent's usage under the session at the top.
	BySession Grouping = "session"

	// ByPrincipal groups by the principal of the input that began the run.
	ByPrincipal Grouping = "principal"

	ByAgent Grouping = "agent"
	ByModel Grouping = "model"

	// ByDay groups by the day in UTC, with keys such as "2026-12-27".
	ByDay Grouping = "day"
)

// A UsageQuery says what [Agent.Usage] adds up. The zero UsageQuery adds up everything.
type UsageQuery struct {
	By Grouping

	// Principal, if set, counts only what this principal spent.
	Principal string

	// Since and Until, if set, are times in the first and the last day that count, in UTC.
	Since, Until time.Time

	// Sessions, if set, says whether a session counts. It is asked once for each that is
	// not a sub-agent's. What erased sessions spent always counts.
	Sessions func(id string) bool
}

// A UsageTotal is what one session, principal, agent, model or day has spent.
type UsageTotal struct {
	// Key names the session, principal, agent, model or day. It is empty for usage that has
	// no principal or agent name, and for an erased principal or session.
	Key string `json:"key"`

	Usage snapshot.Usage `json:"usage"`

	// Costs is set only if there is more than one currency, and has the cost in each.
	// Usage then has one of them, marked as an estimate.
	Costs map[string]snapshot.Figure `json:"costs,omitzero"`
}

// Usage adds up what the namespace has spent, and returns the totals in order of key.
// Each model call counts once, under the agent, model and day that it had. If a session
// cannot be read, the totals of the others are returned with its error.
func (a *Agent) Usage(ctx context.Context, q UsageQuery) ([]UsageTotal, error) {
	if !slices.Contains([]Grouping{"", BySession, ByPrincipal, ByAgent, ByModel, ByDay}, q.By) {
		return nil, reject(effect.Invalid, "usage can be added up by session, principal, agent, model or day")
	}
	day := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return journal.DayOf(snapshot.TimeOf(t))
	}
	sums, chosen := map[string]journal.Sum{}, map[string]bool{"": true}
	period := journal.Period{Namespace: a.namespace, Principal: q.Principal, Since: day(q.Since), Until: day(q.Until)}
	err := journal.Charges(ctx, a.backend(), period, func(session string, c journal.Charge) {
		if q.Sessions != nil {
			if _, asked := chosen[session]; !asked {
				chosen[session] = q.Sessions(session)
			}
			if !chosen[session] {
				return
			}
		}
		key := q.By.key(session, &c)
		sum := sums[key]
		sum.Add(c.Usage)
		sums[key] = sum
	})
	if err != nil && !journal.Unreadable(err) {
		return nil, err
	}
	totals := make([]UsageTotal, 0, len(sums))
	for _, key := range slices.Sorted(maps.Keys(sums)) {
		total := UsageTotal{Key: key, Usage: sums[key].Usage}
		if costs := sums[key].Costs; len(costs) > 1 {
			total.Costs = costs
		}
		totals = append(totals, total)
	}
	return totals, err
}

func (by Grouping) key(session string, c *journal.Charge) string {
	switch by {
	case BySession:
		return session
	case ByPrincipal:
		return c.Principal
	case ByAgent:
		return c.Agent
	case ByModel:
		return c.Model
	case ByDay:
		return c.Day
	default:
		return "total"
	}
}
