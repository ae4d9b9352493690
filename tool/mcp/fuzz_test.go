package mcp

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/pawl/pawl/snapshot"
)

// No text from a server, a file or a person may cause a panic, and what is made
// of it must be fit to store and to send.
func FuzzDecoders(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"result":{"x":NaN}}`), "")
	f.Add([]byte("event: message\ndata: [{\"jsonrpc\":\"2.0\",\"method\":\"ping\"}]\n\n"), "")
	f.Add([]byte(`{"content":[{"type":"resource","resource":{"blob":"AA=="}}],"structuredContent":{"a":1e400}}`), "")
	f.Add([]byte(`{"tools":[{"name":"a","inputSchema":{"properties":{"a":{"$ref":"#"}}}}]}`), "")
	f.Add([]byte(`{"message":"?","requestedSchema":{"properties":{"a":{"type":"array","items":{"enum":["x"],"enumNames":["X"]}}},"required":["a"]}}`), "x, y")
	f.Add([]byte(`{"servers":{"a":{"command":"x",},},} // c`), "")
	f.Fuzz(func(t *testing.T, text []byte, typed string) {
		(&frame{text: text}).decode()
		for e := range events(bytes.NewReader(text)) {
			e.data.decode()
		}
		if json.Valid(text) && !json.Valid(usableTools(text)) {
			t.Error("a page of tools is no longer JSON")
		}
		if r := (reply{}); json.Unmarshal(text, &r) == nil && r.result().Outcome == "" {
			t.Error("a result has no outcome")
		}
		if form, err := readForm(text); err == nil {
			form.prompt("s")
			if r, err := form.respond(snapshot.Hold{State: snapshot.HoldAnswered, Text: typed}); err == nil {
				if _, err := json.Marshal(state{Form: form, Answers: []answer{{form.digest(), r}}}); err != nil {
					t.Error(err)
				}
			}
		}
		_, _, _ = parse(bytes.Clone(text))
	})
}
