package pawl_test

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
)

// planner is a model whose prompt is a [plan]. It gives the plan's replies in turn
// and then its own name. Each reply uses 1,000 tokens, which cost 1,000.
func planner(name string) *script.Model {
	return &script.Model{Name: name, Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		var replies []script.Reply
		given := 0
		for turn := range req.Turns.Backward() {
			if turn.Role == snapshot.RoleUser {
				_ = json.Unmarshal([]byte(turn.Text()), &replies) // any other prompt is an empty plan
				break
			}
			if turn.Role == snapshot.RoleAssistant {
				given++
			}
		}
		reply := append(replies, script.Say(name))[given]
		reported := func(n int64) snapshot.Figure { return snapshot.Figure{Value: n, Provenance: snapshot.Reported} }
		reply.Usage = snapshot.Usage{Input: reported(900), Output: reported(100), Cost: reported(1000), Currency: "USD"}
		return reply, nil
	}}
}

// A round is the calls of one reply.
type round []script.Call

// plan returns the prompt that has a [planner] make these rounds of calls.
func plan(rounds ...round) string {
	replies := make([]script.Reply, len(rounds))
	for i, calls := range rounds {
		replies[i].Calls = calls
	}
	text, _ := json.Marshal(replies) // the arguments are valid
	return string(text)
}

// use returns a call of a tool. Its arguments may follow its name, as in `pay{"n":1}`.
func use(call string) script.Call {
	name, arguments, found := strings.Cut(call, "{")
	if !found {
		arguments = "}"
	}
	return script.Call{Name: name, Input: json.RawMessage("{" + arguments)}
}

// delegate returns a call that gives a plan to the sub-agent "helper".
func delegate(rounds ...round) script.Call {
	arguments, _ := json.Marshal(map[string]string{"task": plan(rounds...)}) // a string always encodes
	return script.Call{Name: "helper", Input: arguments}
}

// nested returns a plan in which the sub-agent at a depth makes the rounds.
func nested(depth int, rounds ...round) string {
	for range depth {
		rounds = []round{{delegate(rounds...)}}
	}
	return plan(rounds...)
}
