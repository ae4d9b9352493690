package fsm

import (
	"fmt"
	"unicode/utf8"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/internal/jsonfault"
	"github.com/pawl/pawl/internal/nearest"
	"github.com/pawl/pawl/snapshot"
)

// quotedBytes is how much of invalid arguments is quoted on each side of the fault.
const quotedBytes = 40

// unknownTool returns what the model is told of a call to a tool that is not there.
func (d *draft) unknownTool(name string) string {
	text := fmt.Sprintf("There is no tool named %q.", name)
	if !d.rules.explainsBadCalls() {
		return text
	}
	_, removed := d.tool(name) // by a hook, so no search would bring it back
	if search := d.input.Config.Deferred.Search; search != "" && d.offers(search) && !removed {
		text = fmt.Sprintf("No tool named %q is loaded; use %s to find and load it.", name, search)
	}
	tools := d.offered()
	meant := nearest.Name(name, func(yield func(string) bool) {
		for i := 0; i < tools.Len() && yield(tools.At(i).Name); {
			i++
		}
	})
	if meant == "" {
		return text
	}
	return text + ` Did you mean "` + meant + `"?`
}

// invalidArguments returns what the model is told of arguments that are not a
// JSON object. It quotes the place, because providers refuse such arguments in
// a request, so the model sees {} where it wrote them.
func (d *draft) invalidArguments(input string) string {
	if !d.rules.explainsBadCalls() {
		return "The arguments are not a valid JSON object."
	}
	at, problem := jsonfault.Find(input)
	from := max(at-quotedBytes, 0)
	for from < at && !utf8.RuneStart(input[from]) {
		from++
	}
	return fmt.Sprintf("The arguments are not a valid JSON object: %s. You wrote, at byte %d:\n%s<<HERE>>%s",
		problem, at, input[from:at], clip.Head(input[at:], quotedBytes))
}

const repeatRemark = "\n\n[This call has now had the same arguments and the same result three times in a row. " +
	"Unless you are waiting for something to change, try another way, or say what is stopping you.]"

// remarkOnRepeat adds a remark to the first of a round's results that the two
// rounds before also had, from the same call. The context ends with the reply
// that the results answer.
//
// The remark becomes part of the turn, so later requests extend this one. It
// also makes the result differ from the next, so it comes every third time.
func (d *draft) remarkOnRepeat(results []snapshot.Block) {
	if !d.rules.remarksOnRepeats() {
		return
	}
	// From the newest, these are replies and results by turns.
	var recent [5]snapshot.List[snapshot.Block]
	context := d.s.Context()
	for i := range recent {
		turn := context.Prefix(context.Len() - i).Last()
		if turn.Run != d.run.ID || turn.Role == snapshot.RoleUser || (turn.Role == snapshot.RoleTool) != (i%2 == 1) {
			return
		}
		recent[i] = turn.Blocks
	}
	n := 0
	for call := range recent[0].All() {
		if !isCall(call) || n == len(results) {
			continue
		}
		if result := &results[n]; d.hadExchange(recent[2], recent[1], call.Text, result) && d.hadExchange(recent[4], recent[3], call.Text, result) {
			result.Text += repeatRemark
			return
		}
		n++
	}
}

// hadExchange reports whether a round had a call with these arguments and this result.
func (d *draft) hadExchange(reply, results snapshot.List[snapshot.Block], input string, want *snapshot.Block) bool {
	n := 0
	for call := range reply.All() {
		if !isCall(call) || n == results.Len() {
			continue
		}
		if call.Text == input && call.Name == want.Name {
			if got := results.At(n); d.sameResult(input, &got, want) {
				return true
			}
		}
		n++
	}
	return false
}

// sameResult reports whether two calls with the same input had the same result.
// Words that Step wrote are compared by their length alone, because that is all
// that a redacted export keeps of them in the turns before a prune.
func (d *draft) sameResult(input string, a, b *snapshot.Block) bool {
	switch {
	case a.Outcome != b.Outcome || len(a.Text) != len(b.Text) || !a.Files.Equal(b.Files):
		return false
	case a.Text == b.Text || a.Outcome != snapshot.OutcomeSuccess && a.Outcome != snapshot.OutcomeError:
		return true
	default:
		_, known := d.tool(a.Name)
		_, valid := arguments(input)
		return !known || !valid
	}
}
