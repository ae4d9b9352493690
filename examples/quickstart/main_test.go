package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
)

// vendor stands in for the network, so that nothing leaves the process. It asks
// for the weather, and then repeats what the tool said.
type vendor struct{}

func (vendor) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	block, stop := `{"type":"tool_use","id":"toolu_1","name":"weather","input":{}}`, "tool_use"
	delta := `{"type":"input_json_delta","partial_json":"{\"Name\":\"Oslo\"}"}`
	if strings.Contains(string(body), "Sunny in Oslo") {
		block, delta, stop = `{"type":"text","text":""}`, `{"type":"text_delta","text":"It is sunny in Oslo."}`, "end_turn"
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []string{
		`{"type":"message_start","message":{}}`,
		`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
		`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"}}`,
		`{"type":"message_stop"}`,
	} {
		w.Body.WriteString("data: " + event + "\n\n")
	}
	return w.Result(), err
}

func Example() {
	http.DefaultTransport = vendor{}
	_ = os.Setenv("ANTHROPIC_API_KEY", "not-a-real-key")
	main()
	// Output: It is sunny in Oslo.
}
