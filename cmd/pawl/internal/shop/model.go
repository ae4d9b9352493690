package shop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
)

const help = `I am a scripted model, so I know only a few things. Try "Refund order 1042", "Where is order 1063?", ` +
	`"I want a refund" or "Fail". In a what-if, add "Never refund" or "Be brief" to my system prompt, or take a tool away.`

var orderNumber = regexp.MustCompile(`\b\d{4}\b`)

// A model is a script with made-up prices.
type model struct {
	*script.Model
	dollars int64 // for a million tokens of input
}

func newModel(name string, dollars int64, pace time.Duration) model {
	return model{&script.Model{Name: name, Pace: pace, Answer: answer}, dollars}
}

func (m model) Describe() snapshot.Model {
	described := m.Model.Describe()
	described.Prices = snapshot.Prices{Currency: "USD", Input: m.dollars * 1e9, Output: m.dollars * 5e9}
	return described
}

// answer heeds the system prompt, the model's name and the tools, so that a what-if has
// something to change.
func answer(_ context.Context, req snapshot.Request) (script.Reply, error) {
	reply, err := next(req)
	if len(reply.Calls) > 0 && !has(req, reply.Calls[0].Name) {
		reply = script.Say("I have no tool for that, so I will pass it to a colleague.")
	}
	if first, _, cut := strings.Cut(reply.Text, ". "); cut && (mentions(req.System, "brief") || req.Model.Name == "script:small") {
		reply.Text = first + "."
	}
	input, output := int64(len(req.System)/4+60*req.Tools.Len()), len(reply.Text)/4+20*len(reply.Calls)
	for turn := range req.Turns.All() {
		input += turn.Tokens()
	}
	reply.Usage.Input = snapshot.Figure{Value: input, Provenance: snapshot.Estimated}
	reply.Usage.Output = snapshot.Figure{Value: int64(output), Provenance: snapshot.Estimated}
	return reply, err
}

// next chooses a reply by the last thing that the user asked, and the last result since.
func next(req snapshot.Request) (script.Reply, error) {
	var asked string
	var call, result snapshot.Block
	for turn := range req.Turns.All() {
		if turn.Role == snapshot.RoleUser {
			asked, call = turn.Text(), snapshot.Block{}
		}
		for block := range turn.Blocks.All() {
			switch block.Type {
			case snapshot.BlockToolCall:
				call = block
			case snapshot.BlockToolResult:
				result = block
			default:
			}
		}
	}
	if call.Name == "" {
		return begin(req, asked)
	}
	var found order
	_ = json.Unmarshal([]byte(result.Text), &found) // other tools' results leave it empty
	switch {
	case result.Outcome == snapshot.OutcomeDenied:
		return script.Say("That was declined, so I have changed nothing. Is there anything else that I can do?"), nil
	case result.Outcome != "" && result.Outcome != snapshot.OutcomeSuccess:
		return script.Say("That did not work: " + result.Text + ". Could you check the number?"), nil
	case call.Name == "ask_user":
		return begin(req, asked+" "+result.Text)
	case found.Order == "":
		return script.Say(result.Text + " Is there anything else that I can do?"), nil
	case !mentions(asked, "refund"):
		return script.Say(fmt.Sprintf("Order %s is a %s at $%.2f. It is %s.", found.Order, found.Item, found.Amount, found.Status)), nil
	case mentions(req.System, "never refund"):
		return script.Say("I cannot refund that. I can send you a new " + found.Item + " instead."), nil
	}
	text := fmt.Sprintf("I am sorry about the %s. I will refund the $%.2f that you paid.", found.Item, found.Amount)
	return use(text, "refund", refund{found.Order, found.Amount})
}

// begin gives the first reply to a user's words.
func begin(req snapshot.Request, asked string) (script.Reply, error) {
	switch number := orderNumber.FindString(asked); {
	case has(req, "track"):
		return use("", "track", lookup{number})
	case mentions(asked, "fail") || mentions(asked, "invoice"):
		return script.Reply{}, errors.New("the scripted model failed on purpose")
	case number == "" && mentions(asked, "refund"):
		return use("", "ask_user", map[string]string{"question": "Which order is it? The number has four digits, such as 1042."})
	case number == "":
		return script.Say(help), nil
	case mentions(asked, "where"):
		return use("I will ask the courier.", "courier", map[string]string{"task": "Trace order " + number + "."})
	default:
		return use("Let me look that order up.", "find_order", lookup{number})
	}
}

func use(text, tool string, arguments any) (script.Reply, error) {
	input, err := json.Marshal(arguments)
	return script.Reply{Text: text, Calls: []script.Call{{Name: tool, Input: input}}}, err
}

func has(req snapshot.Request, tool string) bool {
	for offered := range req.Tools.All() {
		if offered.Name == tool {
			return true
		}
	}
	return false
}

func mentions(text, words string) bool { return strings.Contains(strings.ToLower(text), words) }
