package main

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/anthropic"
	"github.com/pawl/pawl/driver/gemini"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/textfile"
	"github.com/pawl/pawl/snapshot"
)

const (
	protocolList = "openai (or openai-responses), openai-chat, anthropic, gemini, ollama, or script:FILE"
	scriptPrefix = "script:"
)

// A protocol is what the prefix of a --model stands for.
type protocol struct {
	model   func(string, ...provider.Option) driver.Model
	key     string // the variable that holds it; empty if none is sent
	baseURL string // if not the driver's own
}

var protocols = map[string]protocol{
	"openai":           {model: openai.New, key: "OPENAI_API_KEY"},
	"openai-responses": {model: openai.New, key: "OPENAI_API_KEY"},
	"openai-chat":      {model: openai.NewChat, key: "OPENAI_API_KEY"},
	"anthropic":        {model: anthropic.New, key: "ANTHROPIC_API_KEY"},
	"gemini":           {model: gemini.New, key: "GEMINI_API_KEY"},
	"ollama":           {model: openai.NewChat, baseURL: "http://localhost:11434/v1"},
}

// newModels returns the model of --model, and then those of --fallback. It
// refuses what could only fail the first call, so that no run is recorded for a
// slip of the keyboard.
func (f *agentFlags) newModels() ([]driver.Model, error) {
	var extra map[string]any
	switch {
	case f.model == "":
		return nil, usagef("no model; pass --model PROTOCOL:NAME, such as anthropic:claude-sonnet-5-5, or try pawl demo")
	case f.idleTimeout < 0:
		return nil, usagef("--idle-timeout cannot be negative; use 0 to wait for ever")
	case f.extraBody != "" && (json.Unmarshal([]byte(f.extraBody), &extra) != nil || extra == nil):
		return nil, usagef(`--extra-body needs a JSON object, such as '{"top_p": 0.9}'`)
	}
	headers, err := headerOptions(f.headers)
	if err != nil {
		return nil, err
	}
	var models []driver.Model
	flag := "--model"
	for _, spec := range slices.Concat([]string{f.model}, f.fallbacks) {
		model, err := f.newModel(flag, spec, headers)
		if err != nil {
			return nil, err
		}
		models, flag = append(models, model), "--fallback"
	}
	return models, nil
}

// newModel returns the model that a flag names.
func (f *agentFlags) newModel(flag, spec string, headers []provider.Option) (driver.Model, error) {
	prefix, name, _ := strings.Cut(spec, ":")
	p, known := protocols[prefix]
	switch {
	case !known && prefix+":" != scriptPrefix:
		return nil, usagef("unknown protocol %q in %s PROTOCOL:NAME; use %s", prefix, flag, protocolList)
	case name == "":
		return nil, usagef("%s needs a name after %q", flag, prefix+":")
	case !known:
		return f.scriptModel(flag, name)
	}

	baseURL, key := p.baseURL, strings.TrimSpace(os.Getenv(p.key))
	options := []provider.Option{
		provider.APIKey(key), provider.IdleTimeout(f.idleTimeout), provider.ContextWindow(int64(f.contextWindow)),
		provider.MaxOutputTokens(int64(f.maxOutputTokens)), provider.ReasoningEffort(f.reasoningEffort),
	}
	remedy := ", or give --fallback the protocol of --model"
	if f.sharesServer(p) {
		baseURL, remedy = cmp.Or(f.baseURL, baseURL), ", or pass the --base-url of a server that needs none"
		options = append(append(options, headers...), provider.ExtraBody(f.extraBody))
	}
	if baseURL == "" && key == "" {
		return nil, usagef("no API key for %s; set %s%s", prefix, p.key, remedy)
	}
	if u, err := url.Parse(baseURL); baseURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return nil, usagef("--base-url needs an http or https address, such as http://localhost:8080/v1")
	}
	model := p.model(name, append(options, provider.BaseURL(baseURL))...)
	if f.maxCost > 0 && model.Describe().Prices == (snapshot.Prices{}) {
		return nil, usagef("--max-cost cannot be kept, because the prices of %s are unknown; choose one of pawl models, or use --max-steps", spec)
	}
	return model, nil
}

// sharesServer reports whether --base-url, --header and --extra-body apply to a
// protocol. They describe the server of the first model that has one, and no
// other vendor's key may go there, nor its headers to another vendor.
func (f *agentFlags) sharesServer(p protocol) bool {
	for _, spec := range slices.Concat([]string{f.model}, f.fallbacks) {
		prefix, _, _ := strings.Cut(spec, ":")
		if first, known := protocols[prefix]; known {
			return first.key == p.key
		}
	}
	return false
}

var headerLine = regexp.MustCompile("^([\\w!#$%&'*+.^`|~-]+):([\t[:^cntrl:]]*)$")

// headerOptions reads the values of --header. Its error quotes none of them,
// since they may be secret.
func headerOptions(lines []string) (options []provider.Option, err error) {
	header := http.Header{}
	for i, line := range lines {
		m := headerLine.FindStringSubmatch(strings.TrimSpace(line))
		if m == nil {
			return nil, usagef("--header number %d is not one line of the form 'NAME: VALUE'", i+1)
		}
		header.Add(m[1], strings.Join(strings.Fields(m[2]), " "))
	}
	for name, values := range header {
		options = append(options, provider.Header(name, strings.Join(values, ", ")))
	}
	return options, nil
}

// modelName returns the name under which a run's config has the model of a flag.
func modelName(spec string) string {
	prefix, name, _ := strings.Cut(spec, ":")
	if p, known := protocols[prefix]; known {
		return p.model(name).Describe().Name
	}
	return portable(spec)
}

// portable returns a form of a --model that means the same in any folder.
func portable(spec string) string {
	if path, ok := strings.CutPrefix(spec, scriptPrefix); ok {
		return scriptPrefix + absolute(path)
	}
	return spec
}

// scriptModel is named by its file's absolute path, so that a run can be resumed
// from any folder.
func (f *agentFlags) scriptModel(flag, path string) (driver.Model, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, usagef("%v; check %s", err, flag)
	}
	replies, err := script.Parse(text)
	if err != nil {
		return nil, usagef(`%s: %v; a script is a JSON array, or JSON Lines, of replies such as {"text": "Hello."}`, path, err)
	}
	if f.maxCost > 0 && !slices.ContainsFunc(replies, func(r script.Reply) bool { return r.Usage.Cost.Value > 0 }) {
		return nil, usagef("--max-cost cannot be kept, because a script's prices are unknown and no reply in %s gives a cost", path)
	}
	model := script.New(replies...)
	model.Name, model.ContextWindow = scriptPrefix+absolute(path), int64(f.contextWindow)
	return model, nil
}

// absolute returns the absolute form of a path, if it has one.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil && path != "" {
		return abs
	}
	return path
}
