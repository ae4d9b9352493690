package fsm

import (
	"math"
	"slices"

	"github.com/pawl/pawl/snapshot"
)

// The loaded tools are part of the checkpoint. So they are stored only when they
// change, a branch or a fork has those that were loaded on it, and under one
// checkpoint each request still extends the last.

const maxLoaded = 32

// loaded returns the deferred tools that a run with a config has.
func (d *draft) loaded(config *snapshot.Config) snapshot.List[snapshot.Tool] {
	if config.Deferred.Search != "" {
		if l := d.s.Checkpoint().Loaded; l.Agent == config.Agent && l.Version == config.Deferred.Version {
			return without(l.Tools, config.Tools)
		}
	}
	return snapshot.List[snapshot.Tool]{}
}

// without returns the tools whose names are not those of others.
func without(tools, others snapshot.List[snapshot.Tool]) snapshot.List[snapshot.Tool] {
	taken := others.Slice()
	return own(slices.DeleteFunc(tools.Slice(), func(t snapshot.Tool) bool { return indexOfTool(taken, t.Name) >= 0 }))
}

func indexOfTool(tools []snapshot.Tool, name string) int {
	return slices.IndexFunc(tools, func(t snapshot.Tool) bool { return t.Name == name })
}

// load takes in the tools that a finished call has found, if it was a search.
func (d *draft) load(search *snapshot.Call, found snapshot.List[snapshot.Tool]) {
	config := &d.input.Config
	if found.Len() == 0 || search.Name != config.Deferred.Search || search.Result.Outcome != snapshot.OutcomeSuccess {
		return
	}
	was := d.loaded(config).Slice()
	chosen := d.choose(was, without(found, config.Tools).Slice())

	// Those that stay keep their places, so that finding them again changes nothing.
	var now []snapshot.Tool
	for _, tool := range was {
		if i := indexOfTool(chosen, tool.Name); i >= 0 {
			now, chosen = append(now, chosen[i]), slices.Delete(chosen, i, i+1)
		}
	}
	if now = append(now, chosen...); !slices.Equal(now, was) {
		d.setLoaded(snapshot.Loaded{Agent: config.Agent, Version: config.Deferred.Version, Tools: own(now)})
	}
}

// choose returns the tools to have loaded after a search. No compaction shortens
// them, so they get a quarter of the window: first what was found, from the best, and
// then what was loaded, from the newest. Two kinds are taken whatever their size: the
// best match, and the tool of an unfinished call, which stays as its approver saw it.
func (d *draft) choose(was, found []snapshot.Tool) (chosen []snapshot.Tool) {
	room := or(d.model().ContextWindow, math.MaxInt64) / 4
	take := func(tool snapshot.Tool, anySize bool) {
		tokens := int64(d.gauge().toolSize(&tool) / bytesPerToken)
		if len(chosen) < maxLoaded && (anySize || tokens <= room) && indexOfTool(chosen, tool.Name) < 0 {
			chosen, room = append(chosen, tool), room-tokens
		}
	}
	for _, call := range d.round() {
		if i := indexOfTool(was, call.Name); i >= 0 && call.Stage != snapshot.StageDone {
			take(was[i], true)
		}
	}
	for i, tool := range found {
		if checkConfig(&snapshot.Config{Tools: snapshot.ListOf(tool)}) == "" {
			take(tool, i == 0)
		}
	}
	for _, tool := range slices.Backward(was) {
		take(tool, false)
	}
	return chosen
}

// unload drops the loaded tools, and reports whether there were any. One of them
// may be why no model takes the request, and that must not end the session for good.
func (d *draft) unload() bool {
	if d.loaded(&d.input.Config).Len() == 0 {
		return false
	}
	d.setLoaded(snapshot.Loaded{})
	return true
}

func (d *draft) setLoaded(loaded snapshot.Loaded) {
	c := d.s.Checkpoint()
	c.Reason, c.Loaded = snapshot.TriggerTools, loaded
	d.setCheckpoint(c, d.estimate())
}
