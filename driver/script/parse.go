package script

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/pawl/pawl/internal/jsonsize"
	"github.com/pawl/pawl/snapshot"
)

// A script's elements are counted down to its calls, whose input stays text.
const (
	countedLevels = 3
	maxElements   = 1_000_000
)

// Parse reads the replies of a script: a JSON array of them, or one after
// another as in JSON Lines. A figure of usage may be a plain number, which
// counts as reported. Its errors name the line and the reply.
//
//	{"text": "Let me look.", "calls": [{"name": "read_file", "input": {"path": "go.mod"}}]}
//	{"text": "It is a Go module.", "usage": {"input": 1200, "output": 6}}
func Parse(text []byte) ([]Reply, error) {
	if err := jsonsize.Check(text, countedLevels, maxElements); err != nil {
		return nil, err
	}
	if err := checkSyntax(text); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		_, _ = decoder.Token() // the syntax has been checked
	}
	var replies []Reply
	for decoder.More() {
		start := len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], ", \t\r\n"))
		reply, err := decodeReply(decoder)
		if err != nil {
			return nil, fmt.Errorf("line %d, reply %d: %w", lineOf(text, start), len(replies)+1, err)
		}
		replies = append(replies, reply)
	}
	if len(replies) == 0 {
		return nil, errors.New("there are no replies")
	}
	return replies, nil
}

// checkSyntax comes first because a decoder's offsets are not those of the
// text once it has been asked for tokens.
func checkSyntax(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		start := len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n"))
		var value json.RawMessage
		err := decoder.Decode(&value)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("line %d is not valid JSON: %w", lineOf(text, int(syntax.Offset)-1), err)
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the JSON that starts on line %d is not closed", lineOf(text, start))
		case value[0] == '[' && len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0:
			return fmt.Errorf("there is more after the array that ends on line %d", lineOf(text, int(decoder.InputOffset())))
		}
	}
}

func lineOf(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(max(offset, 0), len(text))], []byte("\n"))
}

const fields = "a reply has text, reasoning, calls, finish and usage; a call has name and input; " +
	"usage has input, output, reasoning, cache_read, cache_write, cost and currency"

func decodeReply(decoder *json.Decoder) (Reply, error) {
	var written *struct {
		Reply
		Usage writtenUsage `json:"usage"`
	}
	err := decoder.Decode(&written)
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case isMismatch && mismatch.Field != "":
		want := map[reflect.Kind]string{reflect.String: "a string", reflect.Slice: "an array", reflect.Struct: "an object"}[mismatch.Type.Kind()]
		return Reply{}, fmt.Errorf("%s has a JSON %s where %s belongs", strings.TrimPrefix(mismatch.Field, "Reply."), mismatch.Value, want)
	case isMismatch || err == nil && written == nil:
		return Reply{}, errors.New("it is not a JSON object")
	case err != nil: // an unknown field
		return Reply{}, fmt.Errorf("%s (%s)", strings.TrimPrefix(err.Error(), "json: "), fields)
	}
	written.Reply.Usage, err = written.Usage.read()
	return written.Reply, err
}

// writtenUsage is a [snapshot.Usage] whose figures have yet to be read.
type writtenUsage struct {
	Input      json.RawMessage `json:"input"`
	Output     json.RawMessage `json:"output"`
	Reasoning  json.RawMessage `json:"reasoning"`
	CacheRead  json.RawMessage `json:"cache_read"`
	CacheWrite json.RawMessage `json:"cache_write"`
	Cost       json.RawMessage `json:"cost"`
	Currency   string          `json:"currency"`
}

func (w writtenUsage) read() (snapshot.Usage, error) {
	var err error
	figure := func(name, unit string, text json.RawMessage) snapshot.Figure {
		f, ok := figureOf(text)
		if !ok && err == nil {
			err = fmt.Errorf("usage.%s must be a whole number of %s, such as 1200, not %.40s", name, unit, text)
		}
		return f
	}
	usage := snapshot.Usage{
		Input:      figure("input", "tokens", w.Input),
		Output:     figure("output", "tokens", w.Output),
		Reasoning:  figure("reasoning", "tokens", w.Reasoning),
		CacheRead:  figure("cache_read", "tokens", w.CacheRead),
		CacheWrite: figure("cache_write", "tokens", w.CacheWrite),
		Cost:       figure("cost", "billionths of the currency", w.Cost),
		Currency:   w.Currency,
	}
	return usage, err
}

// figureOf reads a plain number, or the JSON of a [snapshot.Figure].
func figureOf(text json.RawMessage) (f snapshot.Figure, ok bool) {
	if text == nil || string(text) == "null" {
		return f, true
	}
	if n, err := strconv.ParseFloat(string(text), 64); err == nil { // 1200.0 and 1e6 are whole too
		return snapshot.Figure{Value: int64(n), Provenance: snapshot.Reported}, n == math.Trunc(n) && 0 <= n && n < 1<<53
	}
	err := f.UnmarshalJSON(text)
	if f.Value != 0 {
		f.Provenance = cmp.Or(f.Provenance, snapshot.Reported)
	}
	return f, err == nil && f.Value >= 0
}
