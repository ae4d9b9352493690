package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// serving is set in the environment of the copy of this program that is the server.
const serving = "PAWL_BENCH_SERVING"

// startServer starts the model's side in another process, whose CPU time is not ours.
func startServer() (url string, stop func() error, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), serving+"=1"), os.Stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return "", nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	stop = func() error { return errors.Join(input.Close(), cmd.Wait()) }
	if _, err := fmt.Fscanln(output, &url); err != nil {
		return "", nil, errors.Join(fmt.Errorf("the server gave no address: %w", err), stop())
	}
	return url, stop, nil
}

// serveIfAsked never returns in the server's process. That prints its address,
// and serves until its input ends.
func serveIfAsked() {
	if os.Getenv(serving) == "" {
		return
	}
	mux := http.NewServeMux()
	for _, p := range protocols {
		mux.Handle("POST "+p.path(), p.handler())
	}
	fmt.Println(httptest.NewServer(mux).URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // an error is an end too
	os.Exit(0)
}

// handler tells the round from the results in a request, and refuses one that
// lacks any of the history. It writes each reply at once, so that the number of
// reads does not depend on how the two processes are scheduled.
func (p protocol) handler() http.HandlerFunc {
	streams := make([]string, rounds+1)
	for round := range rounds {
		streams[round] = p.stream(deltas, "call_"+strconv.Itoa(round))
	}
	streams[rounds] = p.stream(1, "")
	reply := strings.TrimSpace(strings.Repeat(piece, deltas))
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		count := func(text string) int { return bytes.Count(body, []byte(text)) }
		round := count(result)
		if err != nil || round > rounds || count(reply) != round || count(prompt) != 1 || count(toolAbout) != 1 {
			http.Error(w, "the request lacks the tool or some of the history", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, streams[round]) // a short reply fails the trial
	}
}
