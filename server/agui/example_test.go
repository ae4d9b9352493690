package agui_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/server/agui"
)

func Example() {
	agent := pawl.New(script.New(script.Say("Hello.")))
	defer agent.Close(context.Background())

	handler := server.New(agent, server.Options{
		Identify:  identify,
		Allow:     allow,
		Protocols: []server.Protocol{agui.New(agui.Options{})},
	})

	body := `{"threadId": "t", "runId": "1", "messages": [{"id": "m", "role": "user", "content": "Hi"}]}`
	req := httptest.NewRequest(http.MethodPost, "/v1/agui", strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer acme/ann")
	req.Header.Set("Content-Type", "application/json")
	resp := httptest.NewRecorder()
	handler.ServeHTTP(resp, req)
	events := strings.Split(strings.TrimSpace(resp.Body.String()), "\n")
	fmt.Println(events[len(events)-1])
	// Output:
	// data: {"outcome":{"type":"success"},"runId":"1","threadId":"t","type":"RUN_FINISHED"}
}
