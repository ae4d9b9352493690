package modelhttp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/modelhttp"
	"github.com/pawl/pawl/snapshot"
)

// acme is a driver for a protocol that was made up for this example.
type acme struct{ url, key string }

// An acmeEvent is the data of an event named "text", "call" or "end".
type acmeEvent struct {
	Block          int
	Text, ID, Tool string
	Reason         snapshot.Finish
	In, Out        int64
}

func (acme) Describe() snapshot.Model { return snapshot.Model{Name: "acme:one", ContextWindow: 32_000} }

func (a acme) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (end snapshot.Completion, err error) {
	post, err := a.request(ctx, req)
	if err != nil {
		return end, err
	}
	resp, err := http.DefaultClient.Do(post)
	if err != nil {
		return end, modelhttp.ConnectionError(ctx, err)
	}
	defer resp.Body.Close()

	for event, err := range modelhttp.Events(req, resp) {
		if err != nil {
			return end, err
		}
		var e acmeEvent
		if event.Name == "error" || json.Unmarshal(event.Data, &e) != nil {
			return end, modelhttp.Classify(req, resp, event.Data)
		}
		switch event.Name {
		case "text":
			emit(snapshot.Delta{Index: e.Block, Block: snapshot.Text(e.Text)})
		case "call":
			emit(snapshot.Delta{Index: e.Block, Block: snapshot.Block{Type: snapshot.BlockToolCall, ProviderID: e.ID, Name: e.Tool, Text: e.Text}})
		case "end":
			end.Finish, end.Usage.Input, end.Usage.Output = e.Reason, reported(e.In), reported(e.Out)
			return end, nil
		}
	}
	return end, modelhttp.ErrCutShort
}

func (a acme) request(ctx context.Context, req snapshot.Request) (*http.Request, error) {
	type message struct {
		Role  snapshot.Role
		Parts []snapshot.Block
	}
	var messages []message
	for turn := range req.Turns.All() {
		// What another provider wants back is not for this one.
		parts := slices.DeleteFunc(turn.Blocks.Slice(), func(b snapshot.Block) bool {
			return b.Type == snapshot.BlockReasoning || b.Type == snapshot.BlockOpaque
		})
		for i := range parts {
			parts[i].Provider = snapshot.ProviderData{}
		}
		messages = append(messages, message{turn.Role, parts})
	}
	body, err := json.Marshal(map[string]any{"system": req.System, "tools": req.Tools, "messages": messages})
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url, bytes.NewReader(body))
	if err == nil {
		post.Header.Set("Authorization", "Bearer "+a.key)
	}
	return post, err
}

func reported(tokens int64) snapshot.Figure {
	if tokens == 0 {
		return snapshot.Figure{}
	}
	return snapshot.Figure{Value: tokens, Provenance: snapshot.Reported}
}

// A driver for another protocol, under an agent.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "event: text\ndata: {\"text\":\"Hello.\"}\n\nevent: end\ndata: {\"reason\":\"stop\"}\n\n")
	}))
	defer server.Close()

	for text, err := range pawl.New(acme{url: server.URL}).StreamText(context.Background(), "Hi") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(text)
	}
	// Output: Hello.
}
