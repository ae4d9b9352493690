package pawltest

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/pawl/pawl/snapshot"
)

// Dice make every random choice, from a seed.
type dice struct {
	*rand.Rand
	source *rand.PCG
}

func newDice(seed uint64) dice {
	source := rand.NewPCG(seed, 0x9e3779b97f4a7c15)
	return dice{rand.New(source), source}
}

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

// sometimes returns one of values with the given chance, and otherwise zero.
func sometimes[T any](d dice, percent int, values ...T) (zero T) {
	if d.chance(percent) {
		return pick(d, values...)
	}
	return zero
}

var (
	longText = strings.Repeat("Många ord. ", 40)
	hugeText = strings.Repeat("0123456789", 600)
	modes    = []snapshot.Mode{snapshot.ModeManual, snapshot.ModeAcceptEdits, snapshot.ModeAuto}
	tools    = snapshot.ListOf(
		snapshot.Tool{Name: "read", Description: "Reads", Schema: `{"type":"object","properties":{"path":{"type":"string"}}}`, Idempotent: true},
		snapshot.Tool{Name: "search", Class: snapshot.ClassFree},
		snapshot.Tool{Name: "write", Class: snapshot.ClassEdit, Idempotent: true, Exclusive: true},
		snapshot.Tool{Name: "pay", Class: snapshot.ClassAct, Timeout: time.Minute},
	)
)

func (d dice) text() string {
	switch n := d.IntN(100); {
	case n < 2:
		return hugeText
	case n < 17:
		return longText
	case n < 25:
		return pick(d, "", " \n", "a\x00b", "\xff\xfe", `"quoted" \ <b>`, "日本語 🙂")
	default:
		return pick(d, "Hello.", "Go on.", "It is 4 °C in Oslo.", "Done.")
	}
}

func (d dice) file() snapshot.Block {
	if d.chance(20) {
		return snapshot.Block{Type: snapshot.BlockFile, MediaType: "image/png", URL: "https://example.com/a.png"}
	}
	return snapshot.File(pick(d, "image/png", "application/pdf", "text/plain"), []byte("\x89PNG\x00"))
}

func (d dice) model(name string) snapshot.Model {
	return snapshot.Model{
		Name: name, ContextWindow: sometimes[int64](d, 60, 300, 600, 4000),
		Prices: sometimes(d, 50, snapshot.Prices{Currency: "USD", Input: 3e9, Output: 15e9, CacheRead: 3e8}),
	}
}

func (d dice) config() snapshot.Config {
	c := snapshot.Config{
		Model: d.model("test:main"), System: sometimes(d, 50, "Be brief.", "Be brief.", "请简短回答。", longText+longText), Tools: sometimes(d, 95, tools),
		Output: sometimes(d, 12, snapshot.Output{Name: "answer", Schema: `{"type":"object"}`, Repairs: d.IntN(3)}),
		Limits: snapshot.Limits{
			Steps: sometimes(d, 20, 1, 2, 5), Tokens: sometimes[int64](d, 10, 100, 1000), Cost: sometimes[int64](d, 15, 1e5, 1e7),
			Timeout: sometimes(d, 15, time.Second, time.Hour), StopOnTools: sometimes(d, 10, snapshot.ListOf("search")),
			Calls: sometimes(d, 15, 1, 2), ArgumentBytes: sometimes(d, 10, 8, 100), ResultBytes: sometimes(d, 20, 16, 200),
			RoundBytes: sometimes(d, 15, 300), Recoveries: sometimes(d, 40, 1),
		},
		Retry: snapshot.Retry{Max: d.IntN(3), Delay: sometimes(d, 30, time.Millisecond, time.Minute)},
		Compaction: snapshot.Compaction{
			Enabled: d.chance(75), Model: sometimes(d, 25, d.model("test:summariser")), Percent: sometimes(d, 30, 20, 100),
			KeepTurns: sometimes(d, 40, 1, 3), KeepTokens: sometimes[int64](d, 20, 10, 10000),
		},
		Approval:      snapshot.Approval{Mode: sometimes(d, 50, modes...), Expiry: sometimes(d, 30, time.Second, time.Hour)},
		Checks:        snapshot.Checks{Held: d.chance(20), Calls: d.chance(25), Stop: d.chance(15)},
		Indeterminate: sometimes(d, 75, snapshot.IndeterminateFault, snapshot.IndeterminateHold, snapshot.IndeterminateTell),
	}
	d.addContext(&c)
	if d.chance(35) {
		c.Tools = c.Tools.Append(snapshot.Tool{Name: "order", Steps: true, Idempotent: true, Timeout: time.Minute},
			snapshot.Tool{Name: "book", Steps: true, Idempotent: true, Class: pick(d, snapshot.ClassFree, snapshot.ClassEdit), Exclusive: d.chance(20)})
	}
	if d.chance(15) {
		c.Tools = c.Tools.Append(snapshot.Tool{Name: "locate", Client: true, Class: pick(d, snapshot.ClassFree, snapshot.ClassAct)})
	}
	for tool := range sometimes(d, 35, c.Tools).All() {
		if d.chance(50) {
			c.Detach = c.Detach.Append(tool.Name)
		}
	}
	c.Limits.Detached, c.Limits.Chain = sometimes(d, 30, 1, 2), sometimes(d, 30, 1, 2)
	if d.chance(25) {
		c.Fallbacks = snapshot.ListOf(d.model("test:fallback"))
	}
	c.Checks.Model, c.Limits.SendBacks, c.Limits.Transfers = d.chance(20), sometimes(d, 30, 1), sometimes(d, 40, 1, 2)
	if d.chance(20) {
		c.Agent, c.Then = pick(d, "front", "back"), sometimes(d, 30, "front", "back")
		c.Tools = c.Tools.Append(snapshot.Tool{Name: "to_front"}, snapshot.Tool{Name: "to_back"})
		c.Transfers = snapshot.ListOf(snapshot.Transfer{Tool: "to_front", Agent: "front"}, snapshot.Transfer{Tool: "to_back", Agent: "back"})
	}
	return c
}

func (d dice) usage(input int64) snapshot.Usage {
	reported := func(n int64) snapshot.Figure { return snapshot.Figure{Value: n, Provenance: snapshot.Reported} }
	if d.chance(30) {
		return snapshot.Usage{}
	}
	u := snapshot.Usage{Input: reported(input + d.Int64N(40)), Output: reported(d.Int64N(50)), CacheRead: sometimes(d, 20, reported(input/2))}
	if d.chance(10) {
		u.Cost, u.Currency = reported(d.Int64N(1e6)), pick(d, "USD", "EUR")
	}
	return u
}

func (d dice) failure() snapshot.Failure {
	f := snapshot.Failure{Kind: snapshot.FailureTransient, Message: "it went wrong", Status: 500, RetryAfter: sometimes(d, 20, time.Second, time.Hour)}
	if d.chance(55) {
		f.Status, f.Kind = 400, pick(d, snapshot.FailurePermanent, snapshot.FailureOverflow, snapshot.FailureOverflow,
			snapshot.FailureReasoning, snapshot.FailureFile, snapshot.FailureContent)
	}
	return f
}

// reply returns the blocks of a reply, and how many of them are calls.
func (d dice) reply(r *snapshot.Request) (blocks []snapshot.Block, calls int) {
	if last := r.Turns.Last(); last.Role == snapshot.RoleTool && last.Blocks.At(0).Outcome == snapshot.OutcomeError && d.chance(40) {
		// The model is stuck, and makes its failed calls again.
		blocks = slices.DeleteFunc(r.Turns.Prefix(r.Turns.Len()-1).Last().Blocks.Slice(), func(b snapshot.Block) bool { return b.Type != snapshot.BlockToolCall })
		return blocks, len(blocks)
	}
	signature := snapshot.ProviderData{Origin: "test", Version: 1, Data: "signed"}
	if d.chance(20) {
		blocks = append(blocks, snapshot.Block{Type: snapshot.BlockReasoning, Text: d.text(), Provider: sometimes(d, 60, signature)})
	}
	if d.chance(65) {
		blocks = append(blocks, snapshot.Text(d.text()))
	}
	if d.chance(8) {
		blocks = append(blocks, pick(d, d.file(), snapshot.Block{Type: snapshot.BlockOpaque, Provider: signature},
			snapshot.Block{Type: snapshot.BlockSource, Name: "Example", URL: "https://example.com"}))
	}
	calls = sometimes(d, 65, 1, 1, 2, 2, 3, 4)
	for range calls {
		call := snapshot.Block{
			Type: snapshot.BlockToolCall, ProviderID: pick(d, "", "call_0", "call_1", "toolu:2"),
			Name: pick(d, "missing", "no such tool!", "", "functions.pay", "serach"), Text: pick(d, `{"path":"a"}`, `{}`, ""), Provider: sometimes(d, 10, signature),
		}
		if r.Tools.Len() > 0 && d.chance(94) {
			tool := r.Tools.At(d.IntN(r.Tools.Len()))
			if call.Name = tool.Name; strings.Contains(tool.Schema, `"required"`) && d.chance(90) {
				call.Text = d.arguments(tool.Schema)
			}
		}
		if d.chance(3) {
			call.Name = tools.At(d.IntN(tools.Len())).Name // which may not be on offer
		}
		if d.chance(10) {
			call.Text = pick(d, `{"path":`, "{\"path\":\"a\nb\"}", `{"path":"C:\Users"}`, `{"n":1 2}`, "[1]", "null", `{"path":"`+longText+`"}`)
		}
		blocks = append(blocks, call)
	}
	return blocks, calls
}
