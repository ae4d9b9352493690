package main

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
)

func TestTheDocsAndTheHelpNameCurrentModels(t *testing.T) {
	u := newUser(t)
	var listed []listedModel
	if err := json.Unmarshal([]byte(u.pawl(0, "models", "--json").stdout.String()), &listed); err != nil {
		t.Fatal(err)
	}
	contains(t, u.pawl(0, "models").said("genai-prices", "catwalk").stdout.String(), listed[0].Name, "WINDOW")

	texts := map[string]string{"the error for no model": u.pawl(2, "run", "Hi").stderr.String()}
	root := newApp().root()
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		texts[cmd.CommandPath()] = cmd.Long + cmd.UsageString()
	}
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/*/main.go", "pawl.go", "driver/*/example_test.go"} {
		paths, _ := filepath.Glob("../../" + pattern)
		for _, path := range paths {
			data, _ := os.ReadFile(path)
			texts[path] = string(data)
		}
	}
	named := regexp.MustCompile(`(?:New\("|NewChat\("|(?:anthropic|openai|chat|responses|gemini):)((?:claude|gpt|gemini)-[\w.-]*\w)`)
	if !named.MatchString(texts["../../README.md"]) {
		t.Error("the README names no model")
	}
	for where, text := range texts {
		for _, m := range named.FindAllStringSubmatch(text, -1) {
			if !slices.ContainsFunc(listed, func(l listedModel) bool { return strings.HasSuffix(l.Name, ":"+m[1]) }) {
				t.Errorf("%s names %s, which is not a current model", where, m[1])
			}
		}
	}
}

// A gateway refuses the model "down", repeating its header, and has any other
// write a file and then finish. Each reply costs 100,000 tokens of input.
type gateway struct {
	mu       sync.Mutex
	requests []string // the header X-Team, and then the body
}

func newGateway(t *testing.T) (*gateway, string) {
	g := &gateway{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		g.mu.Lock()
		g.requests = append(g.requests, r.Header.Get("X-Team")+" "+string(body))
		g.mu.Unlock()
		choice := `"delta": {"tool_calls": [{"id": "x", "function": {"name": "write_file", "arguments": "{\"path\":\"a\",\"content\":\"b\"}"}}]}`
		switch {
		case strings.Contains(string(body), `"model":"down"`):
			http.Error(w, "no such model for "+r.Header.Get("X-Team"), http.StatusForbidden)
			return
		case strings.Contains(string(body), `"role":"tool"`):
			choice = `"delta": {"content": "Done."}`
		}
		fmt.Fprintf(w, `data: {"choices": [{%s, "finish_reason": "stop"}], "usage": {"prompt_tokens": 100000, "completion_tokens": 0}}`+"\n\ndata: [DONE]\n\n", choice)
	}))
	t.Cleanup(server.Close)
	return g, "--base-url=" + server.URL
}

func (g *gateway) last() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.requests[len(g.requests)-1]
}

func TestARunResumesWithItsFallbackHeaderAndExtraBody(t *testing.T) {
	for about, again := range map[string][]string{
		"remembered": nil,
		"repeated":   {"--model=openai-chat:down", "--fallback=openai-chat:up", `--extra-body={"seed":7}`, "--context-window=0"},
	} {
		t.Run(about, func(t *testing.T) {
			u := newUser(t)
			g, baseURL := newGateway(t)
			shared := []string{baseURL, "--workspace=.", "--header=X-Team: blue-secret"}
			u.pawl(3, append(shared, "run", "Hi", "--session=s", "--model=openai-chat:down", "--fallback=openai-chat:up", `--extra-body={ "seed": 7 }`)...)
			p := u.pawl(0, slices.Concat(shared, again, []string{"resume", "s", "--approve=auto"})...).printed("Done.\n")
			equal(t, "warned", strings.Contains(p.stderr.String(), "no effect"), false)
			contains(t, g.last(), "blue-secret {", `"model":"up"`, `"seed":7`)

			_ = filepath.WalkDir(u.dir, func(path string, _ fs.DirEntry, _ error) error {
				data, _ := os.ReadFile(path)
				equal(t, "the header is in "+path, strings.Contains(string(data), "blue-secret"), false)
				return nil
			})
		})
	}
}

func TestMaxCostStopsARunOfAKnownModel(t *testing.T) {
	u := newUser(t)
	_, baseURL := newGateway(t)
	args := []string{"run", "Hi", "--model=openai-chat:gpt-4.1", baseURL, "--workspace=.", "--approve=auto"}
	u.pawl(0, append(args, "--max-cost=$0.50")...).said("0.4 USD")
	u.pawl(4, append(args, "--max-cost=0.15")...).said("0.2 USD")
}

func TestBadModelFlagsAreRefusedBeforeAnyRun(t *testing.T) {
	u := newUser(t)
	g, baseURL := newGateway(t)
	for flag, want := range map[string]string{
		"--max-cost=1":             "prices of openai-chat:gpt-9 are unknown",
		"--max-cost=0":             "above 0",
		"--max-cost=NaN":           "above 0",
		"--max-cost=0,50":          "0.50",
		"--extra-body=[1]":         "JSON object",
		"--extra-body=null":        "JSON object",
		"--header=Bearer hunter2":  "NAME: VALUE",
		"--header=A: hunter2\nB:c": "one line",
		"--fallback=gpt-4.1":       "--fallback PROTOCOL:NAME",
		"--fallback=script:none":   "check --fallback",
	} {
		p := u.pawl(2, "run", "Hi", "--model=openai-chat:gpt-9", baseURL, flag).said(want)
		equal(t, "the header is repeated", strings.Contains(p.stderr.String(), "hunter2"), false)
	}
	equal(t, "requests", len(g.requests), 0)
}

func TestAServersFlagsGoToNoOtherVendor(t *testing.T) {
	f := agentFlags{model: "openai-chat:m"}
	for prefix, want := range map[string]bool{"openai": true, "openai-chat": true, "anthropic": false, "gemini": false, "ollama": false} {
		equal(t, prefix, f.sharesServer(protocols[prefix]), want)
	}
}
