package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"

	"github.com/pawl/pawl/internal/textfile"
)

// A Server says how to reach one MCP server. It has a Command or a URL.
type Server struct {
	// Command starts a server that speaks on its standard input and output.
	// It inherits the environment without secrets such as API keys, plus Env.
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
	Dir     string            `json:"cwd,omitzero"`

	// URL is the endpoint of a streamable-HTTP server. Headers go with each
	// request to its host. HTTPClient, if set, makes the requests.
	URL        string            `json:"url,omitzero"`
	Headers    map[string]string `json:"headers,omitzero"`
	HTTPClient *http.Client      `json:"-"`

	// Trust lets the server's hints set the class of its tools and say that
	// they are idempotent. Without it, each is of class act and is not.
	Trust bool `json:"trust,omitzero"`
}

func (s *Server) check() error {
	switch {
	case s.Command == "" && s.URL == "":
		return errors.New(`give it a "command" or a "url"`)
	case s.Command != "" && s.URL != "":
		return errors.New(`give it a "command" or a "url", not both`)
	case s.Command != "":
		return nil
	}
	if u, err := url.Parse(s.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New(`its "url" must be an address that starts with http:// or https://`)
	}
	return nil
}

const fileShape = `{"mcpServers": {"NAME": {"command": "...", "args": [...]}}}`

// ReadFile reads the servers of a file in the form that most MCP clients share:
//
//	{"mcpServers": {
//		"files": {"command": "files-server", "args": ["/srv"], "trust": true},
//		"crm":   {"url": "https://crm.example.com/mcp", "headers": {"Authorization": "Bearer ${CRM_TOKEN}"}}
//	}}
//
// ${NAME} and ${NAME:-default} stand for environment variables. An entry with
// "disabled": true is left out, and keys meant for other clients are ignored.
func ReadFile(path string) (map[string]Server, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("MCP file: %w", err)
	}
	var file struct {
		Servers map[string]json.RawMessage `json:"mcpServers"`
	}
	err = json.Unmarshal(text, &file)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && len(bytes.TrimSpace(text)) > 0 {
		line := 1 + bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		return nil, fmt.Errorf("MCP file %s: line %d is not valid JSON: %w", path, line, err)
	}
	if err != nil || file.Servers == nil {
		return nil, fmt.Errorf("MCP file %s: it must have the form %s", path, fileShape)
	}
	servers := map[string]Server{}
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		var e entry
		if err := e.read(file.Servers[name]); err != nil {
			return nil, fmt.Errorf("MCP file %s: server %q: %w", path, name, err)
		}
		if !e.Disabled {
			servers[name] = e.Server
		}
	}
	return servers, nil
}

type entry struct {
	Server
	Type     string `json:"type"`
	Disabled bool   `json:"disabled"`
}

func (e *entry) read(text []byte) error {
	err := json.Unmarshal(text, e)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return explain(mismatch)
	}
	switch {
	case err != nil || e.Disabled:
		return err
	case e.Type == "sse" || e.Type == "ws":
		return fmt.Errorf("the type %q is not supported; use the server's streamable-HTTP address, which often ends in /mcp", e.Type)
	}
	return cmp.Or(e.expand(), e.check())
}

var lastKey = regexp.MustCompile(`\w*$`)

func explain(mismatch *json.UnmarshalTypeError) error {
	key, want := lastKey.FindString(mismatch.Field), "a string"
	switch key {
	case "":
		return errors.New(`it must be an object with a "command" or a "url"`)
	case "args":
		want = "a list of strings"
	case "env", "headers":
		want = "an object whose values are strings"
	case "trust", "disabled":
		want = "true or false"
	}
	return fmt.Errorf("%q must be %s", key, want)
}

var reference = regexp.MustCompile(`\$\{([A-Za-z_]\w*)(:-([^}]*))?\}`)

func (s *Server) expand() (err error) {
	expand := func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(match string) string {
			parts := reference.FindStringSubmatch(match)
			value, set := os.LookupEnv(parts[1])
			if !set && parts[2] == "" && err == nil {
				err = fmt.Errorf("set the environment variable %s, which it uses", parts[1])
			}
			return cmp.Or(value, parts[3])
		})
	}
	s.Command, s.Dir, s.URL = expand(s.Command), expand(s.Dir), expand(s.URL)
	for i, arg := range s.Args {
		s.Args[i] = expand(arg)
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for key, value := range values {
			values[key] = expand(value)
		}
	}
	return err
}
