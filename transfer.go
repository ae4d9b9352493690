package pawl

import "github.com/pawl/pawl/internal/agent"

// TransferTo lets the agent hand its session over to another, by calling the tool
// transfer_to_NAME. The description tells the model when to. The other agent is a
// [NamedAgent], or what [Resolve] gives for the name, in this process or another.
//
// The run goes on with that agent's model, prompt, tools and hooks, and later inputs
// go to it. Steps and usage count across. The stricter of the two agents' modes
// applies, to later inputs too, and the lower of their limits on tokens, cost, time
// and transfers. The limit on steps is the other agent's.
//
// Named and resolved agents do not inherit this option, and a [SubAgent] cannot have it.
func TransferTo(name, description string) Option {
	return option(func(s *agent.Spec) {
		s.Transfers = append(s.Transfers, agent.Transfer{To: name, Description: description})
	})
}

// Then makes the agent one stage of a job. Once it has given its final reply, the
// run moves to the named agent, as with [TransferTo].
func Then(name string) Option { return option(func(s *agent.Spec) { s.Config.Then = name }) }
