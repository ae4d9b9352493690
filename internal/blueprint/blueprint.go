// Package blueprint lets package pawltest see what an agent would decide,
// without a way to run its model or tools and without a public name for it.
package blueprint

import (
	"context"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// An Agent is the config that an agent gives its runs, and its verdicts.
type Agent struct {
	Config   snapshot.Config
	Check    func(context.Context, store.Ref, effect.Check) signal.Checked
	Children map[string]Agent // by the name of their tool
}

// Of returns the blueprint of a *pawl.Agent. Package pawl sets it.
var Of func(agent any) Agent
