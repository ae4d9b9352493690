package acp_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pawl/pawl/acp"
)

func TestBadMessagesGetAnErrorAndTheNextIsServed(t *testing.T) {
	const initialize = `{"jsonrpc":"2.0","id":"next","method":"initialize","params":{"protocolVersion":1}}`
	padded := func(size int) string {
		const head = `{"jsonrpc":"2.0","id":7,"method":"none","params":"`
		return head + strings.Repeat("x", size-len(head)-2) + `"}`
	}
	for line, want := range map[string]string{
		`hello`: "null -32700",
		`{"jsonrpc":"2.0","id":7,"method":"initialize","params":{`:       "7 -32700",
		`{"jsonrpc":"2.0","id":7,"result":{`:                             "null -32700", // the id is not one of the editor's
		strings.Repeat("[", 20_000):                                      "null -32700",
		`[` + initialize + `]`:                                           "null -32600",
		`null`:                                                           "null -32600",
		`{"jsonrpc":"2.0"}`:                                              "null -32600",
		`{"id":7,"method":"initialize"}`:                                 "7 -32600",
		`{"jsonrpc":"2.0","id":{},"method":"initialize"}`:                "null -32600",
		`{"jsonrpc":"2.0","id":7,"method":5}`:                            "7 -32600",
		`{"jsonrpc":"2.0","id":7,"method":"session/prompt","params":[]}`: "7 -32602",
		`{"jsonrpc":"2.0","id":7,"method":"session/list","params":{}}`:   "7 -32601",
		`{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":""}}`:    "",
		"\r":               "",
		padded(10<<20 - 2): "7 -32601",
		padded(10<<20 - 1): "7 -32600",
		padded(21 << 20):   "7 -32600",
	} {
		var out bytes.Buffer
		must(t, acp.Serve(t.Context(), strings.NewReader(line+"\n"+initialize), &out, nil))
		var refusals []string
		served := 0
		for reply := range strings.Lines(out.String()) {
			var m struct {
				ID    json.RawMessage
				Error *struct{ Code int }
			}
			if must(t, json.Unmarshal([]byte(reply), &m)); m.Error != nil {
				refusals = append(refusals, fmt.Sprint(string(m.ID), " ", m.Error.Code))
			} else if string(m.ID) == `"next"` {
				served++
			}
		}
		if strings.Join(refusals, ", ") != want || served != 1 {
			t.Errorf("%.80s: want %q and one result, got:\n%s", line, want, &out)
		}
	}
}
