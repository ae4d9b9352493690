package modeltest

import (
	"strconv"

	"github.com/pawl/pawl/snapshot"
)

const (
	system      = "Answer briefly"
	foreignData = "sealed-by-another-provider"
)

var weather = snapshot.Tool{
	Name: "weather", Description: "Current weather",
	Schema: `{"type":"object","properties":{"city":{"type":"string"},"id":{"type":"integer"}},"required":["city"]}`,
}

// request gives turns the ids and depths that they would have in a session.
func request(turns ...snapshot.Turn) snapshot.Request {
	req := snapshot.Request{Session: "session", System: system, Tools: snapshot.ListOf(weather)}
	for i, turn := range turns {
		turn.ID, turn.Parent, turn.Depth = "turn-"+strconv.Itoa(i), req.Turns.Last().ID, i+1
		req.Turns = req.Turns.Append(turn)
	}
	return req
}

func question() snapshot.Request { return request(user("Weather in Oslo?")) }

func user(text string, files ...snapshot.Block) snapshot.Turn {
	return snapshot.Turn{Role: snapshot.RoleUser, Blocks: snapshot.ListOf(snapshot.Text(text)).Append(files...)}
}

// assistant returns a turn that another model wrote.
func assistant(blocks ...snapshot.Block) snapshot.Turn {
	return snapshot.Turn{Role: snapshot.RoleAssistant, Blocks: snapshot.ListOf(blocks...), Model: "another:model"}
}

// round returns a question, a call and its result.
func round(arguments string, outcome snapshot.Outcome, text string, files ...snapshot.Block) []snapshot.Turn {
	call := snapshot.Block{Type: snapshot.BlockToolCall, ID: "call-1", Name: weather.Name, Text: arguments}
	answer := snapshot.Block{
		Type: snapshot.BlockToolResult, ID: call.ID, Name: call.Name, Outcome: outcome, Text: text, Files: snapshot.ListOf(files...),
	}
	return []snapshot.Turn{user("Weather?"), assistant(call), {Role: snapshot.RoleTool, Blocks: snapshot.ListOf(answer)}}
}

// foreign returns a conversation with data that only another provider can read.
func foreign() []snapshot.Turn {
	data := snapshot.ProviderData{Origin: "another", Version: 1, Data: `{"signature":"` + foreignData + `"}`}
	return []snapshot.Turn{user("Hello"), assistant(
		snapshot.Block{Type: snapshot.BlockReasoning, Text: "A greeting.", Provider: data},
		snapshot.Block{Type: snapshot.BlockOpaque, Provider: data},
		snapshot.Block{Type: snapshot.BlockText, Text: "Hello.", Provider: data},
		snapshot.Block{Type: snapshot.BlockSource, URL: "https://example.com", Name: "Example"},
	), user("Weather?")}
}

// histories returns conversations that any session may come to hold.
func histories() map[string][]snapshot.Turn {
	file := snapshot.File("application/x-unknown", []byte{0, 1, 2})
	return map[string][]snapshot.Turn{
		"a call and its result":         round(`{"city":"Oslo"}`, snapshot.OutcomeSuccess, "Sunny"),
		"arguments that are not JSON":   round(`{"city":`, snapshot.OutcomeError, "The arguments are not valid."),
		"no arguments, and no output":   round("", snapshot.OutcomeSuccess, ""),
		"a result with an unknown file": round("{}", snapshot.OutcomeSuccess, "", file),
		"an unknown file":               {user("Read this", file)},
		"text that is not UTF-8":        {user("caf\xe9 \x00")},
		"two user turns together":       {user("Hello"), user("Weather?")},
		"two replies together":          {user("Hello"), assistant(snapshot.Text("One")), assistant(snapshot.Text("Two")), user("Weather?")},
		"a paused reply":                {user("Hello"), assistant(snapshot.Text("One"))},
		"another provider's blocks":     foreign(),
	}
}
