package provider_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/snapshot"
)

// escape returns text as it is written inside a JSON string.
func escape(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

// state returns the events that state one call to f, with its arguments in the
// given pieces. Gemini has no pieces, and no index.
func (p protocol) state(index int, id string, pieces ...string) string {
	return p.stateCall(index, id, "f", pieces...)
}

func (p protocol) stateCall(index int, id, name string, pieces ...string) string {
	var all []string
	at := strconv.Itoa(index)
	switch p.name {
	case chat.name:
		all = append(all, piece(`"index":`+at+`,"id":"`+id+`",`, name, escape(pieces[0])))
		for _, text := range pieces[1:] {
			all = append(all, piece(`"index":`+at+`,`, "", escape(text)))
		}
	case responses.name:
		all = append(all, item("added", at, `"type":"function_call","call_id":"`+id+`","name":"`+name+`"`))
		for _, text := range pieces {
			all = append(all, `{"type":"response.function_call_arguments.delta","output_index":`+at+`,"delta":"`+escape(text)+`"}`)
		}
	case claude.name:
		all = append(all, `{"type":"content_block_start","index":`+at+`,"content_block":{"type":"tool_use","id":"`+id+`","name":"`+name+`","input":{}}}`)
		for _, text := range pieces {
			all = append(all, `{"type":"content_block_delta","index":`+at+`,"delta":{"type":"input_json_delta","partial_json":"`+escape(text)+`"}}`)
		}
	default:
		all = append(all, parts(`{"functionCall":{"id":"`+id+`","name":"`+name+`","args":`+strings.Join(pieces, "")+`}}`, ""))
	}
	return events(all...)
}

func TestARestatedCallRunsOnce(t *testing.T) {
	const want = `{"x":1,"y":"a b"}`
	inPieces := []string{`{"x":`, `1,"y":"a `, `b"}`}
	eachProtocol(t, func(t *testing.T, p protocol) {
		cases := map[string][][]string{
			"whole, twice":             {{want}, {want}},
			"whole, and corrected":     {{`{"x":2}`}, {want}},
			"pieces, then whole":       {inPieces, {want}},
			"whole, then pieces":       {{want}, inPieces},
			"pieces, twice":            {inPieces, inPieces},
			"growing objects":          {{`{"x":1}`}, {`{"x":1,"y":"a"}`}, {want}},
			"a placeholder first":      {{`{}`}, {want}},
			"a placeholder in pieces":  {{`{`, `}`}, inPieces},
			"a placeholder last":       {inPieces, {`{}`}},
			"whole, and a placeholder": {{want}, {`{ }`}},
		}
		if p.name != google.name {
			cases["pieces, then reordered"] = [][]string{inPieces, {`{"y": "a\u0020b", "x": 1}`}}
			cases["cumulative"] = [][]string{{`{`}, {`{"x":`}, {`{"x":1,`}, {`{"x":1,"y":"a`}, {want}}
			cases["cumulative pieces"] = [][]string{{`{"x"`, `{"x":`, want}}
			cases["a placeholder among the pieces"] = [][]string{append([]string{`{}`}, inPieces...)}
			cases["whole after the pieces"] = [][]string{append(slices.Clone(inPieces), want)}
			cases["unfinished, then whole"] = [][]string{{`{"x":1,`}, {want}}
			cases["the head before each piece"] = [][]string{inPieces[:1], inPieces[1:2], inPieces[2:]}
			cases["the head again at the end"] = [][]string{inPieces, {""}}
		}
		for about, statements := range cases {
			var stream string
			for _, pieces := range statements {
				stream += p.state(0, "a", pieces...)
			}
			same(t, about, p.peer().says(stream+p.end("")).ask(t).String(), "a:f("+want+") tool_calls")
		}
	})
}

func TestCallsWithTheirOwnIDOrIndexAllRun(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		const x = `{"x":1}`
		result := func(stream string) string { return p.peer().says(stream + p.end("")).ask(t).String() }
		same(t, "own ids", result(p.state(0, "a", x)+p.state(0, "b", x)), `a:f({"x":1}) b:f({"x":1}) tool_calls`)
		same(t, "no ids", result(p.state(0, "", x)+p.state(1, "", x)), `:f({"x":1}) :f({"x":1}) tool_calls`)
		same(t, "both restated", result(strings.Repeat(p.state(0, "a", x)+p.state(1, "b", `{"x":2}`), 2)), twoCalls)
		if p.name != google.name {
			same(t, "own indexes", result(p.state(0, "a", x)+p.state(1, "a", x)), `a:f({"x":1}) a:f({"x":1}) tool_calls`)
		}
	})
}

func TestArgumentsThatWereShownAndThenReplaced(t *testing.T) {
	for _, p := range []protocol{chat, responses, claude} {
		server, stream := p.peer(), p.state(0, "a", `{"x":`, `1}`)+p.state(0, "a", `{"x":2}`)+p.end("")
		same(t, p.name, server.says(stream).ask(t).String(), `a:f({"x":1}) failed:transient`)
		same(t, p.name+", tried again", server.says(stream).ask(t).String(), `a:f({"x":2}) tool_calls`)
	}
}

func TestANestedObjectIsNoRestatement(t *testing.T) {
	for p, length := range map[*protocol]string{&chat: "length", &responses: "max_output_tokens", &claude: "max_tokens"} {
		cut := p.state(0, "a", `{"x":`, `{"x":1}`) + p.end(length)
		same(t, p.name, p.peer().says(cut).ask(t).String(), `a:f({"x":{"x":1}) length`)
	}
	value := rapid.SampledFrom([]string{`1`, `"{"`, `"}"`, `"\"}{"`, `{}`, `[]`, `{"x":1}`})
	rapid.Check(t, func(t *rapid.T) {
		text := value.Draw(t, "leaf")
		for range rapid.IntRange(0, 4).Draw(t, "depth") {
			layout := rapid.SampledFrom([]string{`{"x":%s}`, `{"x": %s, "y":{}}`, `{"x":[%s,{"x":1}]}`, `{"x":[{},%s]}`})
			text = fmt.Sprintf(layout.Draw(t, "layout"), text)
		}
		text = `{"x":` + text + `}`
		pieces := []string{""}
		for _, c := range text {
			if (c == '{' || pieces[len(pieces)-1] == "{" || c == ',') && rapid.Bool().Draw(t, "cut") {
				pieces = append(pieces, "")
			}
			pieces[len(pieces)-1] += string(c)
		}
		for _, p := range []protocol{chat, responses, claude} {
			same(t, p.name, p.peer().says(p.state(0, "a", pieces...)+p.end("")).ask(t).String(), "a:f("+text+") tool_calls")
		}
	})
}

func TestArgumentsInPiecesAreShownAsTheyArrive(t *testing.T) {
	for _, p := range []protocol{chat, responses, claude} {
		same(t, p.name, p.peer().says(p.state(0, "a", `{"x":`, `1`)).ask(t).text(snapshot.BlockToolCall), `{"x":1`)
	}
}

func TestTurnsThatAWrapperChangedAreSentAsChanged(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		server, req := p.peer(), history(p, 20)
		turns := slices.Collect(req.Turns.All())
		for _, at := range []int{0, 10, len(turns) - 1} {
			for _, text := range []string{"version 1", "version 2"} {
				changed := slices.Clone(turns)
				changed[at].Blocks = snapshot.ListOf(snapshot.Text(text))
				req.Turns = snapshot.History{}.Append(changed...)
				same(t, text, server.render(t, req).String(), p.peer().render(t, req).String())
			}
		}
	})
}
