package agent

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// A Definition is one agent, ready to give runs their config and to do their work.
// It never changes.
type Definition struct {
	Spec // whose Config is complete

	Children map[string]*Definition // the sub-agents, by the name of their tool

	id     int64 // tells it from every other definition in the process
	models []driver.Model
	tools  map[string]tool.Tool // also by their former names
	holds  bool                 // some call may need approval, so the mode matters
	bound  *binding             // unless it is a sub-agent, which is bound to each call
}

var definitions atomic.Int64

// Define returns the agent that a spec describes.
func Define(spec Spec) *Definition {
	d := &Definition{Spec: spec, Children: map[string]*Definition{}, id: definitions.Add(1), tools: map[string]tool.Tool{}}
	config := &d.Config
	use := func(model driver.Model) snapshot.Model {
		if model == nil {
			return snapshot.Model{}
		}
		d.models = append(d.models, model)
		return model.Describe()
	}
	config.Model = use(d.Model)
	for _, fallback := range d.Fallbacks {
		config.Fallbacks = config.Fallbacks.Append(use(fallback))
	}
	config.Compaction.Model, config.Compaction.ByHost = use(d.Summariser), d.Summarise != nil
	for _, model := range d.Alternatives {
		if name := use(model).Name; model != nil && len(d.BeforeModel) > 0 && !sameModel(d.model(name), model) {
			panic(fmt.Sprintf("pawl: the agent has two models named %q, and a hook picks one by name; wrap the extra one to describe it by another", name))
		}
	}
	for _, former := range d.FormerModels {
		if former.Today != nil {
			use(renamed{former.Today, former.Name})
		}
	}

	tools := slices.Clip(d.Tools)
	for _, member := range d.SubAgents {
		d.Children[member.Name], tools = d.defineChild(member), append(tools, taskTool(member))
	}
	if config.LargeResults.Bytes > 0 {
		tools = append(tools, readerTool)
	}
	for _, transfer := range d.Transfers {
		t := transfer.tool()
		tools, config.Transfers = append(tools, t), config.Transfers.Append(snapshot.Transfer{Tool: t.Describe().Name, Agent: transfer.To})
	}
	tools = d.deferTools(tools)
	described := make([]snapshot.Tool, len(tools))
	for i, t := range tools {
		described[i] = t.Describe()
		d.tools[described[i].Name] = t
		d.holds = d.holds || described[i].Class == snapshot.ClassEdit || described[i].Class == snapshot.ClassAct
	}
	d.adoptFormerTools()
	d.holds = d.holds || len(d.Children) > 0 || d.MayTransfer()
	for _, text := range d.Instructions {
		config.System = paragraphs(config.System, text)
	}
	config.Tools = snapshot.ListOf(described...)
	hasClientTools := slices.ContainsFunc(described, func(t snapshot.Tool) bool { return t.Client }) // which no Run validates
	config.Checks = snapshot.Checks{Held: true, Calls: len(d.BeforeTool) > 0 || hasClientTools, Stop: len(d.Stops) > 0, Model: len(d.BeforeModel) > 0}
	return d
}

func (d *Definition) defineChild(member Member) *Definition {
	spec := NewSpec(nil, nil)
	spec.Logger, spec.Observer = d.Logger, d.Observer
	spec.Config.Indeterminate, spec.Config.Approval.Expiry = d.Config.Indeterminate, d.Config.Approval.Expiry
	child := Define(spec.with(member.Model, member.Options))
	if child.MayTransfer() {
		panic(fmt.Sprintf("pawl: the sub-agent %q cannot transfer, since its caller waits for its reply", member.Name))
	}
	return child
}

func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n\n" + second
}

// HasTool reports whether the agent has a tool, deferred or not.
func (d *Definition) HasTool(name string) bool { return d.tools[name] != nil }

// hasModel reports whether the agent can answer for a model, now or formerly.
func (d *Definition) hasModel(name string) bool { return d.model(name) != nil }

func (d *Definition) model(name string) driver.Model {
	for _, model := range d.models {
		if model.Describe().Name == name {
			return model
		}
	}
	return nil
}

func sameModel(a, b driver.Model) bool {
	if reflect.ValueOf(a).Comparable() {
		return a == b
	}
	return reflect.TypeOf(a) == reflect.TypeOf(b) // such values have no identity to go by
}

// A renamed model answers under the name that it, or the model it replaces, had.
type renamed struct {
	today driver.Model
	name  string
}

func (m renamed) Describe() snapshot.Model { return snapshot.Model{Name: m.name} }

func (m renamed) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	req.Model.Name = m.today.Describe().Name
	return m.today.Stream(ctx, req, emit)
}
