package fsm

import (
	"slices"

	"github.com/pawl/pawl/snapshot"
)

// tools returns all the tools that the run has: the config's, and those that are loaded.
func (d *draft) tools() snapshot.List[snapshot.Tool] {
	config := &d.input.Config
	if loaded := d.loaded(config); loaded.Len() > 0 {
		return config.Tools.Append(loaded.Slice()...)
	}
	return config.Tools
}

func (d *draft) tool(name string) (snapshot.Tool, bool) {
	for tool := range d.tools().All() {
		if tool.Name == name {
			return tool, true
		}
	}
	return snapshot.Tool{}, false
}

// offers reports whether the plan of the model call leaves a tool on offer.
func (d *draft) offers(name string) bool {
	for plan := range d.run.Work.Plan.All() {
		for offered := range plan.Tools.All() {
			if offered == name {
				return true
			}
		}
		return !plan.Narrow
	}
	return true
}

// offered returns the tools that the model is shown. It can call no other.
func (d *draft) offered() snapshot.List[snapshot.Tool] {
	if plan := d.run.Work.Plan; plan.Len() == 0 || !plan.At(0).Narrow {
		return d.tools()
	}
	return own(slices.DeleteFunc(d.tools().Slice(), func(t snapshot.Tool) bool { return !d.offers(t.Name) }))
}

func (d *draft) isOffered(name string) bool {
	_, ok := d.tool(name)
	return ok && d.offers(name)
}

// Tools returns all the tools that a session's run has. A check before a model call may
// narrow the request to some of them.
func Tools(s snapshot.Snapshot) snapshot.List[snapshot.Tool] {
	var d draft
	d.begin(Rules, s)
	return d.tools()
}
