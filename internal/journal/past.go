package journal

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/pawl/pawl/snapshot"
)

// A past is what a session that is not indexed would have on record if it were. It
// is worked out from the session's runs and inputs, so it costs what those hold.
type past struct {
	summary    summary
	principals []string
	charges    []Charge
}

// past reads a session's past, but for its charges.
func (j Journal) past(ctx context.Context, session snapshot.Session) (p past, err error) {
	for run, err := range j.Runs(ctx, 0) {
		if err != nil {
			return p, err
		}
		if run.ID == session.Run {
			break
		}
		p.summary.Earlier = p.summary.Earlier.Add(run.Usage)
	}
	type author struct {
		Principal string `json:"principal"`
		Order     int64  `json:"order"` // the session's version, negated if the input went first
	}
	first := map[string]int64{}
	for input, err := range Scan[author](ctx, j, KeyInput) {
		if err != nil {
			return p, err
		}
		version := max(input.Order, -input.Order)
		if at, ok := first[input.Principal]; input.Principal != "" && (!ok || version < at) {
			first[input.Principal] = version
		}
	}
	p.principals = slices.SortedFunc(maps.Keys(first), func(a, b string) int { return cmp.Compare(first[a], first[b]) })
	if len(p.principals) > 0 {
		p.summary.Principal = p.principals[0]
	}
	return p, nil
}

// pastCharges returns one charge for each run that used a model, with the day on
// which the run ended and the model of its last reply.
func (j Journal) pastCharges(ctx context.Context, session snapshot.Session) (charges []Charge, err error) {
	delegated, err := j.delegated(ctx)
	if err != nil {
		return nil, err
	}
	for run, err := range j.Runs(ctx, 0) {
		var input snapshot.Input
		var reply snapshot.Turn
		if err == nil {
			input, _, err = j.Input(ctx, run.ID)
		}
		if err == nil && run.Reply != "" && input.Config.Fallbacks.Len() > 0 {
			reply, _, err = j.Turn(ctx, run.Reply)
		}
		if err != nil {
			return nil, err
		}
		if usage, grew := Gained(delegated[run.ID], run.Usage); grew {
			charges = append(charges, Charge{
				ID:  short(ageOf(session.Created) + session.ID + "/" + run.ID),
				Day: DayOf(cmp.Or(run.Ended, session.Now)), Principal: input.Principal, Agent: run.Agent,
				Model: cmp.Or(reply.Model, input.Config.Model.Name), Sub: session.Parent.Session != "", Usage: usage,
			})
		}
	}
	return charges, nil
}

// delegated returns, by run, how much of its usage is that of its sub-agents.
func (j Journal) delegated(ctx context.Context) (map[string]snapshot.Usage, error) {
	byRun := map[string]snapshot.Usage{}
	for call, err := range Scan[callStub](ctx, j, KeyCall) {
		if err != nil {
			return nil, err
		}
		if call.Child.Usage.Len() > 0 && (call.Stage == snapshot.StageDone || call.Child.Reported != 0) {
			byRun[call.Run] = byRun[call.Run].Add(call.Child.Usage.At(0))
		}
	}
	return byRun, nil
}
