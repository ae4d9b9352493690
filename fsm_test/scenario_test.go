package fsmtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/scenariofile"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// TestScenarios plays the files in testdata; its README describes them.
func TestScenarios(t *testing.T) {
	scenariofile.Run(t, func(t *testing.T, printer scenariofile.Printer) func(string) {
		sc := &scenario{t: t, print: printer, now: epoch, rules: fsm.Rules, tickets: map[string]snapshot.Ticket{}}
		sc.config = object{"model": object{"name": "main"}, "tools": []object{
			{"name": "read", "idempotent": true}, {"name": "search"}, {"name": "write", "class": "edit"},
			{"name": "pay", "class": "act"}, {"name": "agent", "idempotent": true},
		}}
		return sc.run
	})
}

const epoch snapshot.Time = 1_700_000_000e6

// A scenario is a session that is being played from a file.
type scenario struct {
	t       *testing.T
	print   scenariofile.Printer
	s       snapshot.Snapshot
	stored  records
	now     snapshot.Time
	rules   int
	config  object
	tickets map[string]snapshot.Ticket // the latest of each call
	index   int                        // of the reply's next block
}

type object = map[string]any

// positional names the fields that a command's bare arguments fill.
var positional = map[string][]string{
	"submit": {"run", "text"}, "abort": {"run"}, "withdraw": {"run"}, "decide": {"call", "choice", "text"},
	"text": {"text"}, "reasoning": {"text"}, "call": {"name", "text"}, "stream_end": {"completion.finish"},
	"fault": {"failure.kind", "failure.message"}, "tool_started": {"call"}, "tool_progress": {"call", "text"},
	"tool_settled": {"call", "result.text"}, "compacted": {"summary"}, "wait": {"for"}, "show": {"what"}, "rules": {"number"},
	"cancel": {"call"}, "begin_step": {"call", "name", "kind"}, "end_step": {"call", "name", "result.text"}, "complete": {"step", "token", "text"},
	"branch": {"base"}, "revise": {"base", "run", "text"},
}

var argument = regexp.MustCompile(`(?:([\w.]+)=)?("(?:[^"\\]|\\.)*"|'[^']*'|\S+)(?:\*(\d+))?`)

func (sc *scenario) parse(line string) (string, object) {
	name, rest, _ := strings.Cut(line, " ")
	fields := object{}
	if name == "config" {
		fields = sc.config
	}
	for i, m := range argument.FindAllStringSubmatch(rest, -1) {
		var value any = strings.Trim(m[2], "'")
		if d, err := time.ParseDuration(m[2]); err == nil {
			value = d
		} else if json.Valid([]byte(m[2])) {
			_ = json.Unmarshal([]byte(m[2]), &value)
		}
		if n, err := strconv.Atoi(m[3]); err == nil {
			value = strings.Repeat(value.(string), n)
		}
		if m[1] == "" {
			m[1] = positional[name][i]
		}
		path, into := strings.Split(m[1], "."), fields
		for _, key := range path[:len(path)-1] {
			if into[key] == nil {
				into[key] = object{}
			}
			into = into[key].(object)
		}
		into[path[len(path)-1]] = value
	}
	return name, fields
}

func (sc *scenario) run(line string) {
	name, fields := sc.parse(line)
	ticket := cmp.Or(sc.tickets[fmt.Sprint(fields["call"])], sc.s.Run().Work.Ticket)
	switch name {
	case "config":
		return
	case "wait":
		sc.now = sc.now.Add(fields["for"].(time.Duration))
		return
	case "rules":
		sc.rules = int(fields["number"].(float64))
		return
	case "show":
		sc.show(fields["what"].(string))
		return
	case "reopen":
		sc.s = snapshot.Snapshot{}.Apply(sc.stored.facts())
		sc.print("= %s", sc.s)
		return
	case "text", "reasoning", "call":
		if fields["type"] = name; name == "call" {
			fields["type"] = "tool_call"
		}
		sc.index++
		name, fields = "emission", object{"ticket": cmp.Or[any](fields["ticket"], ticket), "delta": object{"index": sc.index, "block": fields}}
	case "submit":
		sc.input(fields)
	case "branch", "revise":
		name, fields = "rebase", sc.branch(name, fields)
	}
	for _, key := range []string{"at", "not_before"} {
		if fromNow, ok := fields[key].(time.Duration); ok {
			fields[key] = sc.now.Add(fromNow)
		}
	}
	all := object{"type": name, "at": sc.now, "ticket": ticket, "position": fields["name"]}
	maps.Copy(all, fields)
	sc.step(all)
}

func (sc *scenario) input(fields object) object {
	if fields["config"] = sc.config; fields["text"] != nil {
		fields["blocks"] = []object{{"type": "text", "text": fields["text"]}}
	}
	return fields
}

// branch returns a rebase that keeps the turns through a depth, or that
// replaces the turn there.
func (sc *scenario) branch(name string, fields object) object {
	depth := int(fields["base"].(float64))
	turn := sc.stored.facts().Turns.At(depth - 1)
	if name == "branch" {
		return object{"base": depth, "parent": turn.ID, "checkpoint": sc.s.Checkpoint()}
	}
	return object{"base": depth - 1, "parent": turn.Parent, "checkpoint": sc.s.Checkpoint(), "revision": object{
		"turn": turn.ID, "replacement": sc.input(fields), "runs": sc.stored.runs, "effects": fields["effects"], "confirm": fields["confirm"],
	}}
}

func (sc *scenario) step(fields object) {
	data, _ := json.Marshal(fields)
	sig, err := signal.Unmarshal(data)
	if err != nil {
		sc.t.Fatalf("%s: %v", data, err)
	}
	next, effects := fsm.StepUnder(sc.rules, sc.s, sig)
	// The invariants are today's, and older rules broke some of them.
	if err := pawltest.CheckStep(sc.s, sig, next, effects); err != nil && sc.rules == fsm.Rules {
		sc.t.Error(err)
	}
	for _, e := range effects {
		switch e := e.(type) {
		case effect.Persist:
			sc.stored.put(e.Facts)
			for whole := range e.Facts.Whole.All() {
				sc.print("persist whole result of %s: %s", whole.Call, quote(whole.Text))
			}
			for late := range e.Facts.Late.All() {
				sc.print("persist late result of %s: %s", late.Call, quote(late.Result.Text))
			}
			continue
		case effect.Changed:
			continue
		case effect.RunTool:
			sc.tickets[e.Call.ID] = e.Ticket
		}
		sc.print("%s %s", effect.Name(e), sc.describe(e))
	}
	switch {
	case len(effects) == 0:
		sc.print("nothing")
	case next.String() != sc.s.String():
		sc.print("= %s", next)
	}
	sc.s = next
}
