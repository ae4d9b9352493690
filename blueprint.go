package pawl

import "github.com/pawl/pawl/internal/blueprint"

func init() {
	blueprint.Of = func(agent any) blueprint.Agent {
		return agent.(*Agent).core.blueprint() //nolint:forcetypeassert // as its comment says
	}
}

func (c *core) blueprint() blueprint.Agent {
	b := blueprint.Agent{Config: c.config, Check: c.check, Children: map[string]blueprint.Agent{}}
	for name, child := range c.children {
		b.Children[name] = child.core.blueprint()
	}
	return b
}
