package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/pawl/pawl/internal/textfile"
)

const (
	fileShape   = `{"mcpServers": {"NAME": {"command": "...", "args": [...]}}}`
	maxBrackets = 100_000 // the parser recurses at each
)

// ReadFile reads the servers of a file as Claude Desktop, Claude Code, Cursor
// or VS Code writes it:
//
//	{"mcpServers": {
//		"files": {"command": "files-server", "args": ["/srv"], "trust": true},
//		"crm":   {"url": "https://crm.example.com/mcp", "headers": {"Authorization": "Bearer ${CRM_TOKEN}"}}
//	}}
//
// ${NAME}, ${NAME:-default} and ${env:NAME} stand for environment variables, and
// ${workspaceFolder} for the project that the file is in. An entry that is
// switched off is left out, and keys meant for other clients are ignored.
func ReadFile(path string) (map[string]Server, error) { return Defaults{}.ReadFile(path) }

// Defaults holds the settings that a program applies to the servers of a file.
type Defaults struct {
	// Workspace, if set, is the folder that ${workspaceFolder} stands for.
	Workspace string

	// Elicit is [Server.Elicit] for each server whose entry has no "elicit".
	Elicit bool
}

// ReadFile is like the function [ReadFile], with these defaults.
func (d Defaults) ReadFile(path string) (map[string]Server, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("MCP file: %w", err)
	}
	entries, vsCode, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("MCP file %s: %w", path, err)
	}
	folder, err := workspaceFolder(d.Workspace, path)
	if err != nil {
		return nil, fmt.Errorf("MCP file %s: %w", path, err)
	}
	servers := map[string]Server{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entry{Server: Server{Elicit: d.Elicit}, Enabled: true, Required: true, folder: folder, vsCode: vsCode}
		if err := e.read(entries[name]); err != nil {
			return nil, fmt.Errorf("MCP file %s: server %q: %w", path, name, err)
		}
		if !e.off() {
			servers[name] = e.Server
		}
	}
	return servers, nil
}

// maxCommas bounds a file's values, each of which takes a hundred bytes or more once it is parsed.
const maxCommas = 500_000

var syntaxError = regexp.MustCompile(`^hujson: (line \d+), column \d+: `)

// parse returns a file's entries, and whether it has one of VS Code's forms.
func parse(text []byte) (entries map[string]json.RawMessage, vsCode bool, err error) {
	errShape := errors.New("it must have the form " + fileShape)
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, false, errShape
	}
	if bytes.Count(text, []byte(",")) > maxCommas {
		return nil, false, fmt.Errorf("it has more than the limit of %d commas", maxCommas)
	}
	if !json.Valid(text) {
		if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > maxBrackets {
			return nil, false, fmt.Errorf("it is not plain JSON, and has more than the limit of %d lists and objects", maxBrackets)
		}
		if text, err = hujson.Standardize(append(text, '\n')); err != nil { // a last comment needs its line end
			return nil, false, errors.New(syntaxError.ReplaceAllString(err.Error(), "$1 is not valid JSON: "))
		}
	}
	var file struct {
		MCPServers, Servers map[string]json.RawMessage
		MCP                 struct{ Servers map[string]json.RawMessage } // in settings.json
	}
	_ = json.Unmarshal(text, &file) // a key of another shape is not meant for us, and stays nil
	for i, entries := range []map[string]json.RawMessage{file.MCPServers, file.Servers, file.MCP.Servers} {
		if len(entries) > 0 {
			return entries, i > 0, nil
		} else if entries != nil {
			errShape = nil
		}
	}
	return nil, false, errShape
}

// An entry is one server in a file.
type entry struct {
	Server
	Variables map[string]any `json:"env"`
	EnvFile   string         `json:"envFile"`
	ServerURL string         `json:"serverUrl"`
	HTTPURL   string         `json:"httpUrl"`
	Type      string         `json:"type"`
	Disabled  bool           `json:"disabled"`
	Enabled   bool           `json:"enabled"`
	Required  bool           `json:"required"`

	folder string // what ${workspaceFolder} stands for
	vsCode bool
}

func (e *entry) off() bool { return e.Disabled || !e.Enabled }

func (e *entry) read(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(e)
	mismatch, mismatched := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case e.off():
		return nil
	case mismatched:
		return mustBe(lastKey.FindString(mismatch.Field))
	case err != nil:
		return err
	case e.Type == "ws":
		return fmt.Errorf("the type %q is not supported; use the server's streamable-HTTP address, which often ends in /mcp", e.Type)
	}
	e.URL, e.SSE, e.Optional = cmp.Or(e.URL, e.ServerURL, e.HTTPURL), strings.EqualFold(e.Type, "sse"), !e.Required
	if err := cmp.Or(e.readVariables(), e.expand(), e.check()); err != nil || e.Command == "" {
		return err
	}
	if e.vsCode { // it starts a server in the workspace
		e.Dir = e.inFolder(e.Dir)
	}
	return e.readEnvFile()
}

func (e *entry) readVariables() error {
	if e.Variables != nil {
		e.Env = map[string]string{}
	}
	for name, value := range e.Variables {
		switch value := value.(type) {
		case nil:
			e.Env[name] = ""
		case string:
			e.Env[name] = value
		case json.Number:
			if e.Env[name] = value.String(); !e.vsCode {
				return mustBe("env")
			}
		default:
			return mustBe("env")
		}
	}
	return nil
}

func (e *entry) inFolder(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.folder, path)
}

var lastKey = regexp.MustCompile(`\w*$`)

func mustBe(key string) error {
	want := "a string"
	switch key {
	case "":
		return errors.New(`it must be an object with a "command" or a "url"`)
	case "args", "disabledTools", "roots":
		want = "a list of strings"
	case "env", "headers":
		want = "an object whose values are strings"
	case "trust", "disabled", "enabled", "required", "elicit", "legacy":
		want = "true or false"
	}
	return fmt.Errorf("%q must be %s", key, want)
}
