package whatif_test

import (
	"context"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/whatif"
)

// desk returns the agents of the tenant acme, with a name for the second and for its tool.
func desk(t *testing.T, second, refund string, former ...pawl.Option) *pawl.Agent {
	model := script.New(script.Use("transfer_to_"+second, "{}"), script.Use(refund, "{}"), script.Say("Done."))
	pay := tool.New(refund, "", func(context.Context, struct{}) (string, error) { return "Paid.", nil })
	agent := pawl.New(nil, pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
		switch {
		case id.Namespace != "acme":
			return nil, nil, pawl.ErrNoAgent
		case id.Agent == "" || id.Agent == "triage":
			return model, []pawl.Option{pawl.Name("triage"), pawl.TransferTo(second, "")}, nil
		default:
			return model, append([]pawl.Option{pawl.Name(second), pawl.Tools(pay)}, former...), nil
		}
	}))
	t.Cleanup(func() { _ = agent.Close(context.Background()) })
	return agent.In("acme")
}

func TestRenamedToolsAndTargetsAreTheSame(t *testing.T) {
	s := desk(t, "billing", "refund").Session("chat")
	say(t, s, "Refund me.")
	today := desk(t, "payments", "refund2", pawl.Name("payments", "billing"), pawl.FormerTool("refund", "refund2"))
	equal(t, try(t, whatif.Eval{Agent: today}, caseOf(s), whatif.Same).Case, "acme/chat")
	try(t, whatif.Eval{Agent: desk(t, "billing", "refund2")}, caseOf(s), whatif.Changed)
}

func TestACaseIsInTheAgentsNamespaceByDefault(t *testing.T) {
	prompt := &whatif.Prompt{Text: "Refund me.", Calls: []whatif.ExpectedCall{{Name: "transfer_to_billing"}, {Name: "refund"}}}
	try(t, whatif.Eval{Agent: desk(t, "billing", "refund")}, whatif.Case{Prompt: prompt}, whatif.Same)
}

func TestOptionsCannotAddAnAgent(t *testing.T) {
	_, err := whatif.Eval{Model: script.New(), Options: []pawl.Option{pawl.NamedAgent("billing", nil)}}.Run(t.Context())
	equal(t, err != nil && strings.Contains(err.Error(), "NamedAgent"), true)
}
