// React is the back end of the page in src/, which is built on the AI SDK's useChat:
//
//	go run ./examples/react
//	cd examples/react && npm ci && npm run dev
//
// Its model is scripted, so it needs no key, and it believes whatever name a
// caller gives.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

type Refund struct {
	Order string `json:"order"`
}

// answer stands in for a model.
func answer(_ context.Context, req snapshot.Request) (script.Reply, error) {
	last := req.Turns.Last()
	reply := script.Say("You said: " + last.Text())
	switch words := strings.ToLower(last.Text()); {
	case last.Role == snapshot.RoleTool:
		reply.Text = "That is all from me for now."
	case last.Status == snapshot.TurnRuntime: // the outcome of a detached call
		reply.Text = "Your report is ready."
	case strings.Contains(words, "refund"):
		reply = script.Use("refund", `{"order": "A17"}`)
	case strings.Contains(words, "time"):
		reply = script.Use("time_zone", `{}`)
	case strings.Contains(words, "clipboard"):
		reply = script.Use("clipboard", `{}`)
	case strings.Contains(words, "report"):
		reply = script.Use("report", `{}`)
	case strings.Contains(words, "story"):
		reply.Text = "Once upon a time " + strings.Repeat("a parcel went from van to van, and ", 8) + "it arrived."
	}
	for block := range last.Blocks.All() {
		if block.Type == snapshot.BlockFile {
			reply.Text += fmt.Sprintf("\nI see %s, of %d bytes.", block.Name, len(block.Data))
		}
	}
	reply.Usage.Output = snapshot.Figure{Value: int64(len(strings.Fields(reply.Text))), Provenance: snapshot.Reported}
	return reply, nil
}

// newAgent has a tool that needs approval, two that the browser runs, and one that is
// detached, and ends when wait returns.
func newAgent(model driver.Model, wait func(context.Context)) *pawl.Agent {
	refund := tool.New("refund", "Refund an order", func(_ context.Context, r Refund) (string, error) {
		return "Refunded " + r.Order + ".", nil
	}, tool.Class(snapshot.ClassAct))
	report := tool.New("report", "Count the year's orders", func(ctx context.Context, _ struct{}) (string, error) {
		wait(ctx)
		return "12 orders", ctx.Err()
	})
	zone := tool.Client[struct{}]("time_zone", "Get the user's time zone", tool.Idempotent())
	clipboard := tool.Client[struct{}]("clipboard", "Read the user's clipboard")
	return pawl.New(model, pawl.Tools(refund, report, zone, clipboard), pawl.Detach("report"))
}

// identify is where a real service checks a cookie or a token.
func identify(r *http.Request) (server.Caller, error) {
	user, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		return server.Caller{}, errors.New("not signed in")
	}
	return server.Caller{Principal: user}, nil
}

// allow gives users the sessions that start with their name.
func allow(_ context.Context, c server.Caller, action server.Action, session string) bool {
	switch action {
	case server.Read, server.Submit, server.Abort, server.Decide, server.Revise:
		return strings.HasPrefix(session, c.Principal+":")
	default:
		return false
	}
}

func newHandler(agent *pawl.Agent, page string) *server.Handler {
	return server.New(agent, server.Options{Identify: identify, Allow: allow, CORS: []string{page}})
}

func main() {
	agent := newAgent(&script.Model{Answer: answer, Pace: 80 * time.Millisecond}, func(ctx context.Context) {
		select {
		case <-time.After(5 * time.Second):
		case <-ctx.Done():
		}
	})
	web := &http.Server{Addr: "127.0.0.1:8080", Handler: newHandler(agent, "http://localhost:5173"), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(web.ListenAndServe())
}
