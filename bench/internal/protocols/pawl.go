package protocols

import (
	"context"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

func (p Protocol) driver(url, model string) driver.Model {
	return p.open(model, provider.BaseURL(url), provider.APIKey(key))
}

// dialPawl goes through a whole agent, where an SDK is only a client.
func (p Protocol) dialPawl(url, model string, history int) (conversation, error) {
	session := pawl.New(p.driver(url, model)).NewSession()
	turns := make([]snapshot.Turn, history)
	for i := range turns {
		role := [...]snapshot.Role{snapshot.RoleUser, snapshot.RoleAssistant}[i%2]
		turns[i] = snapshot.Turn{Role: role, Blocks: snapshot.ListOf(snapshot.Text(message))}
	}
	if history > 0 {
		if err := session.Seed(context.Background(), turns...); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, r *reply) error {
		defer session.Subscribe(func(event effect.Event) {
			if delta, ok := event.(effect.TextDelta); ok {
				r.text.WriteString(delta.Text)
			}
		})()
		run, err := session.Submit(ctx, pawl.Input{Text: message})
		if err == nil {
			_, err = run.Wait(ctx)
		}
		return err
	}, nil
}
