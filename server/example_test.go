package server_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
)

// signedIn stands for your service's own way to tell who is calling.
func signedIn(r *http.Request) (tenant, user string, err error) {
	if r.Header.Get("Authorization") != "Bearer example" {
		return "", "", errors.New("not signed in")
	}
	return "acme", "ann", nil
}

func Example() {
	agent := pawl.New(script.New(script.Say("Hello.")))
	defer agent.Close(context.Background())

	handler := server.New(agent, server.Options{
		Identify: func(r *http.Request) (server.Caller, error) {
			tenant, user, err := signedIn(r)
			return server.Caller{Namespace: tenant, Principal: user}, err
		},
		// Each user has the sessions that start with their name.
		Allow: func(_ context.Context, c server.Caller, action server.Action, session string) bool {
			switch action {
			case server.List:
				return true
			case server.Read, server.Submit, server.Abort, server.Decide, server.Revise:
				return strings.HasPrefix(session, c.Principal+":")
			default:
				return false
			}
		},
	})
	mux := http.NewServeMux()
	mux.Handle("/agent/", http.StripPrefix("/agent", handler))

	for _, session := range []string{"ann:1", "bob:1"} {
		req := httptest.NewRequest(http.MethodPost, "/agent/v1/sessions/"+session+"/runs", strings.NewReader(`{"text": "Hi"}`))
		req.Header.Set("Authorization", "Bearer example")
		req.Header.Set("Content-Type", "application/json")
		resp := httptest.NewRecorder()
		mux.ServeHTTP(resp, req)
		fmt.Println(session, resp.Code)
	}
	// Output:
	// ann:1 202
	// bob:1 403
}
