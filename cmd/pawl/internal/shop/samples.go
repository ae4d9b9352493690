package shop

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/snapshot"
)

// A sample is what a customer says, and what is decided if a call is then held.
type sample struct {
	session, customer string
	says              []string
	decision          pawl.Decision
}

var samples = []sample{
	{session: "hello", customer: "ann", says: []string{"Hello! What can you do?"}},
	{
		session: "cracked-pan", customer: "ann",
		says:     []string{"What was in order 1042?", "It came with a crack. Please refund order 1042."},
		decision: pawl.Decision{Choice: pawl.Approve, By: "maria"},
	},
	{
		session: "used-mixer", customer: "bob", says: []string{"Refund order 1071. I have changed my mind."},
		decision: pawl.Decision{Choice: pawl.Deny, By: "maria", Text: "It was delivered over 90 days ago."},
	},
	{
		session: "scratched-grinder", customer: "chen", says: []string{"The lid is scratched. Can I have a refund on order 1057?"},
		decision: pawl.Decision{Choice: pawl.Approve, By: "omar", Input: `{"order": "1057", "amount": 20}`},
	},
	{session: "wrong-number", customer: "dara", says: []string{"Has order 9999 shipped?", "Sorry, I meant order 1063."}},
	{session: "late-parcel", customer: "dara", says: []string{"Where is order 1063?"}},
	{session: "invoice", customer: "bob", says: []string{"Send me last year's invoices."}},
	{session: "which-order", customer: "eli", says: []string{"I want a refund."}},
	{session: "broken-mixer", customer: "chen", says: []string{"What is order 1071?", "Its motor stopped on the first day. Please refund order 1071."}},
}

// Fill runs the sample sessions. One of them fails, and two are left waiting for a person.
func Fill(ctx context.Context, agent *pawl.Agent) error {
	for _, s := range samples {
		for _, text := range s.says {
			if err := s.say(ctx, agent.Session(s.session), text); err != nil {
				return fmt.Errorf("the sample %s: %w", s.session, err)
			}
		}
	}
	return nil
}

func (s sample) say(ctx context.Context, session *pawl.Session, text string) error {
	run, err := session.Submit(ctx, pawl.Input{Text: text, Principal: s.customer})
	if err != nil {
		return err
	}
	result, err := run.Wait(ctx)
	if errors.Is(err, pawl.ErrHeld) && s.decision.Choice != "" {
		s.decision.Call = result.Pending[0].ID
		if _, err = session.Decide(ctx, s.decision); err == nil {
			_, err = run.Wait(ctx)
		}
	}
	if errors.Is(err, pawl.ErrHeld) || errors.Is(err, snapshot.ModelFailed) {
		return nil
	}
	return err
}
