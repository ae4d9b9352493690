package whatif

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/internal/jsonvalue"
	"github.com/pawl/pawl/internal/recorded"
	"github.com/pawl/pawl/snapshot"
)

// results finds the recorded result of a call.
type results struct {
	all  []*recorded.Call
	own  map[string][]*recorded.Call // the part's calls that have not been matched, in order
	last map[string]*recorded.Call   // what stands once those are used up
}

func newResults(own, all []*recorded.Call, todaysName func(string) string) *results {
	r := &results{all: all, own: map[string][]*recorded.Call{}, last: map[string]*recorded.Call{}}
	before := true // the part's own calls; the latest of those before wins, or else the earliest after
	for _, call := range all {
		before = before && (len(own) == 0 || call != own[0])
		for _, key := range keysOf(call, todaysName(call.Name)) {
			if concluded(call) && (before || r.last[key] == nil) {
				r.last[key] = call
			}
		}
	}
	for _, call := range own {
		for _, key := range keysOf(call, todaysName(call.Name)) {
			if call.Result.Outcome != "" {
				r.own[key] = append(r.own[key], call)
			}
		}
	}
	return r
}

// concluded reports whether a call's outcome is its own, and not that of an interruption.
func concluded(call *recorded.Call) bool {
	return slices.Contains([]snapshot.Outcome{snapshot.OutcomeSuccess, snapshot.OutcomeError, snapshot.OutcomeDenied}, call.Result.Outcome)
}

// has reports whether there is a result for a call.
func (r *results) has(name, input string) bool {
	key := keyOf(name, input)
	return len(r.own[key]) > 0 || r.last[key] != nil
}

// next returns the result for a call. Equal calls get their recorded results in order, and then the last again.
func (r *results) next(req *dispatch.Request) (snapshot.Result, bool) {
	key := keyOf(req.Call.Name, req.Call.Input)
	if queue := r.own[key]; len(queue) > 0 {
		r.last[key], r.own[key] = queue[0], queue[1:]
	}
	call := r.last[key]
	if call == nil {
		return snapshot.Result{}, false
	}
	result := call.Result
	if result.Outcome == snapshot.OutcomeUnknown { // Step will put these words before it again
		result.Text = strings.TrimPrefix(result.Text, "Outcome unknown: the tool started, and may or may not have done its work. ")
	}
	if req.WholeBytes > 0 {
		result.Text = cmp.Or(call.Whole, result.Text)
	}
	return result, true
}

// whole returns the results of which some turns show only a part, for the tool that reads those.
func (r *results) whole(turns []snapshot.Turn) (whole snapshot.List[snapshot.WholeResult]) {
	shown := map[string]string{}
	for _, turn := range turns {
		for block := range turn.Blocks.All() {
			if block.Type == snapshot.BlockToolResult {
				shown[block.ID] = block.Text
			}
		}
	}
	for _, call := range r.all {
		text := cmp.Or(call.Whole, call.Result.Text)
		if part, ok := shown[call.ID]; ok && !strings.Contains(part, text) {
			whole = whole.Append(snapshot.WholeResult{Call: call.ID, Text: text})
		}
	}
	return whole
}

func keysOf(call *recorded.Call, name string) (keys []string) {
	for _, input := range call.Inputs {
		if key := keyOf(name, input); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// keyOf is the same for calls that differ only in how their JSON is written.
func keyOf(name, input string) string {
	return name + " " + jsonvalue.Canonical(cmp.Or(strings.TrimSpace(input), "{}"))
}
