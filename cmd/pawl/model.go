package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/anthropic"
	"github.com/pawl/pawl/driver/gemini"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/textfile"
)

const (
	protocolList = "openai (or openai-responses), openai-chat, anthropic, gemini, ollama, or script:FILE"
	scriptPrefix = "script:"
)

var protocols = map[string]struct {
	model   func(string, ...provider.Option) driver.Model
	key     string // the variable that holds it; empty if none is sent
	baseURL string // if not the driver's own
}{
	"openai":           {model: openai.New, key: "OPENAI_API_KEY"},
	"openai-responses": {model: openai.New, key: "OPENAI_API_KEY"},
	"openai-chat":      {model: openai.NewChat, key: "OPENAI_API_KEY"},
	"anthropic":        {model: anthropic.New, key: "ANTHROPIC_API_KEY"},
	"gemini":           {model: gemini.New, key: "GEMINI_API_KEY"},
	"ollama":           {model: openai.NewChat, baseURL: "http://localhost:11434/v1"},
}

// newModel returns the model of --model. It refuses what could only fail the
// first call, so that no run is recorded for a slip of the keyboard.
func (f *agentFlags) newModel() (driver.Model, error) {
	prefix, name, _ := strings.Cut(f.model, ":")
	p, known := protocols[prefix]
	switch {
	case f.model == "":
		return nil, usagef("no model; pass --model PROTOCOL:NAME, such as anthropic:claude-sonnet-4-5, or try pawl demo")
	case !known && prefix+":" != scriptPrefix:
		return nil, usagef("unknown protocol %q in --model PROTOCOL:NAME; use %s", prefix, protocolList)
	case name == "":
		return nil, usagef("--model needs a name after %q", prefix+":")
	case f.idleTimeout < 0:
		return nil, usagef("--idle-timeout cannot be negative; use 0 to wait for ever")
	case !known:
		return f.scriptModel(name)
	}

	baseURL, key := cmp.Or(f.baseURL, p.baseURL), strings.TrimSpace(os.Getenv(p.key))
	if baseURL == "" && key == "" {
		return nil, usagef("no API key for %s; set %s, or pass the --base-url of a server that needs none", prefix, p.key)
	}
	if u, err := url.Parse(baseURL); baseURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return nil, usagef("--base-url needs an http or https address, such as http://localhost:8080/v1")
	}
	return p.model(name,
		provider.BaseURL(baseURL), provider.APIKey(key), provider.IdleTimeout(f.idleTimeout),
		provider.ContextWindow(int64(f.contextWindow)), provider.MaxOutputTokens(int64(f.maxOutputTokens)),
		provider.ReasoningEffort(f.reasoningEffort),
	), nil
}

// scriptModel is named by its file's absolute path, so that a run can be resumed
// from any folder.
func (f *agentFlags) scriptModel(path string) (driver.Model, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, usagef("%v; check --model", err)
	}
	replies, err := parseScript(text)
	if err != nil {
		return nil, usagef(`%s: %v; a script is a JSON array, or JSON Lines, of replies such as {"text": "Hello."}`, path, err)
	}
	model := script.New(replies...)
	model.Name, model.ContextWindow = scriptPrefix+absolute(path), int64(f.contextWindow)
	return model, nil
}

func parseScript(text []byte) (replies []script.Reply, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		if err := decoder.Decode(&replies); err != nil {
			return nil, err
		}
		if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
			return nil, errors.New("there is more after the array")
		}
	}
	for {
		var reply script.Reply
		switch err := decoder.Decode(&reply); {
		case err == nil:
			replies = append(replies, reply)
		case !errors.Is(err, io.EOF):
			return nil, fmt.Errorf("reply %d: %w", len(replies)+1, err)
		case len(replies) == 0:
			return nil, errors.New("there are no replies")
		default:
			return replies, nil
		}
	}
}

// absolute returns the absolute form of a path, if it has one.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil && path != "" {
		return abs
	}
	return path
}
