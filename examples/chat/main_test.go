package main

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/teststore"
)

type answer struct {
	Run     string
	Phase   string
	Pending []struct{ ID string }
}

// start serves a store, until stop is called.
func start(t *testing.T, place teststore.Store) (ask func(user, method, path, body string, status int) answer, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	backend := place.Open(t)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- serve(ctx, backend, listener) }()

	ask = func(user, method, path, body string, status int) (a answer) {
		t.Helper()
		req, err := http.NewRequest(method, "http://"+listener.Addr().String()+"/v1/sessions/ann:1"+path, strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		req.Close = true
		req.SetBasicAuth(user, "")
		req.Header.Set("Content-Type", "application/json")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if err := json.NewDecoder(resp.Body).Decode(&a); err != nil || resp.StatusCode != status {
			t.Fatalf("%s %s as %q: status %d, want %d (%v)", method, path, user, resp.StatusCode, status, err)
		}
		return a
	}
	return ask, func() {
		cancel()
		if err := errors.Join(<-done, backend.Close()); err != nil {
			t.Error(err)
		}
	}
}

func TestApprovalAfterARestart(t *testing.T) {
	for _, kind := range []string{"jsonl", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			place := teststore.New(t, kind)
			ask, stop := start(t, place)
			wait := "/runs/" + ask("ann", "POST", "/runs", `{"text": "A17 is broken."}`, 202).Run + "?wait=60"
			pending := ask("ann", "GET", wait, "", 200).Pending
			stop()
			if len(pending) != 1 {
				t.Fatalf("%d calls are pending, want 1", len(pending))
			}

			ask, stop = start(t, place)
			defer stop()
			decide, approve := "/calls/"+pending[0].ID+"/decide", `{"choice": "approve"}`
			ask("", "GET", wait, "", 401)
			ask("bob", "GET", wait, "", 403)
			ask("ann", "POST", decide, approve, 403)
			ask("manager", "POST", decide, approve, 202)
			if phase := ask("ann", "GET", wait, "", 200).Phase; phase != "settled" {
				t.Errorf("the run is %s, want settled", phase)
			}
		})
	}
}
