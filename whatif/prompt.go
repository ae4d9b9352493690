package whatif

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pawl/pawl/internal/recorded"
	"github.com/pawl/pawl/internal/textfile"
	"github.com/pawl/pawl/snapshot"
)

// A Prompt starts a trial in a new session. The trial counts as changed if it does
// not end with an answer, or does not do what is expected.
type Prompt struct {
	Text       string            `json:"prompt"`
	Agent      string            `json:"agent,omitzero"`
	Principal  string            `json:"principal,omitzero"`
	Attributes map[string]string `json:"attributes,omitzero"`

	// Expect is text that the answer must contain, in upper or lower case.
	Expect string `json:"expect,omitzero"`

	// Calls, unless nil, are those that the agent must make, in any order, and no others.
	// They are its recording: each gets its Result.
	Calls []ExpectedCall `json:"calls,omitzero"`
}

// An ExpectedCall is a call, and what to answer it with.
type ExpectedCall struct {
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input,omitzero"`

	// Result is given to the model as it is if it is a string, and otherwise as JSON.
	Result json.RawMessage `json:"result,omitzero"`
}

const maxPrompts = 100_000

// ReadPrompts returns the cases in a JSON Lines file. Each line is a [Prompt], and may also have a "name".
func ReadPrompts(path string) (cases []Case, _ error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if len(cases) == maxPrompts {
			return nil, fmt.Errorf("%s has over %d prompts, which is the limit", path, maxPrompts)
		}
		c, err := parsePrompt(line)
		if err != nil {
			return nil, fmt.Errorf(`%s, line %d: %w; each line is one object such as {"prompt": "Hello", "expect": "Hi"}`, path, number, err)
		}
		c.Name = cmp.Or(c.Name, "line "+strconv.Itoa(number))
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("%s has no prompts", path)
	}
	return cases, nil
}

func parsePrompt(line []byte) (Case, error) {
	const maxLineBytes = 1 << 20
	if len(line) > maxLineBytes {
		return Case{}, errors.New("it is over the limit of 1 MiB")
	}
	var p struct {
		Name string `json:"name"`
		Prompt
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&p)
	switch mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err); {
	case !json.Valid(line) || mismatch != nil && mismatch.Field == "":
		return Case{}, errors.New("it is not one whole JSON object")
	case mismatch != nil:
		return Case{}, fmt.Errorf("%s cannot be a JSON %s", strings.TrimPrefix(mismatch.Field, "Prompt."), mismatch.Value)
	case err != nil:
		return Case{}, fmt.Errorf("%s (there are name, prompt, expect, calls, agent, principal and attributes; a call has name, input and result)", strings.TrimPrefix(err.Error(), "json: "))
	case strings.TrimSpace(p.Text) == "":
		return Case{}, errors.New("it has no prompt")
	}
	for i, call := range p.Calls {
		if call.Name == "" {
			return Case{}, fmt.Errorf("call %d has no name", i+1)
		}
		if len(call.Input) > 0 && call.Input[0] != '{' {
			return Case{}, fmt.Errorf("the input of call %d is not a JSON object", i+1)
		}
	}
	return Case{Name: p.Name, Prompt: &p.Prompt}, nil
}

// asRecorded returns a recording that has only the expected calls.
func (p *Prompt) asRecorded() recorded.Session {
	part := &recorded.Part{Run: "trial"}
	for _, call := range p.Calls {
		result := snapshot.Result{Outcome: snapshot.OutcomeSuccess, Text: string(call.Result)}
		_ = json.Unmarshal(call.Result, &result.Text) // it stays JSON unless it is a string
		part.Calls = append(part.Calls, &recorded.Call{Name: call.Name, Inputs: []string{string(call.Input)}, Result: result})
	}
	return recorded.Session{Parts: []*recorded.Part{part}, Calls: part.Calls}
}

// unmet says what a trial has not done as expected, and marks the calls that were not.
func (p *Prompt) unmet(side *Side, parts []*recorded.Part) (differences []string) {
	expected := p.asRecorded().Calls
	left := map[string]int{}
	for _, call := range expected {
		left[writtenKey(call)]++
	}
	for i, call := range callsOf(parts) {
		if left[writtenKey(call)]--; left[writtenKey(call)] < 0 && (p.Calls != nil || call.Result.Outcome == snapshot.OutcomeNotRun) {
			side.Calls[i].Differs, differences = true, append(differences, "it calls "+describe(call)+", which is not expected")
		}
	}
	for _, call := range expected {
		if left[writtenKey(call)]--; left[writtenKey(call)] >= 0 {
			differences = append(differences, "it does not call "+describe(call))
		}
	}
	switch {
	case side.Ending != string(snapshot.ReasonStop) && !strings.HasPrefix(side.Ending, "tool:"):
		return append(differences, "it ends as "+side.Ending)
	case !strings.Contains(strings.ToLower(side.Text), strings.ToLower(p.Expect)):
		return append(differences, fmt.Sprintf("the answer lacks %.200q", p.Expect))
	default:
		return differences
	}
}
