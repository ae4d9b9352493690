package mcp

import (
	"errors"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Server says how to reach one MCP server. It has a Command or a URL.
type Server struct {
	// Command starts a server that speaks on its standard input and output.
	// It inherits the environment without secrets such as API keys, plus Env.
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
	Dir     string            `json:"cwd,omitzero"`

	// URL is the endpoint of a server over HTTP. Headers go with each request
	// to its host. HTTPClient, if set, makes the requests.
	URL        string            `json:"url,omitzero"`
	Headers    map[string]string `json:"headers,omitzero"`
	HTTPClient *http.Client      `json:"-"`

	// SSE says that the URL speaks the older SSE transport rather than
	// streamable HTTP. If the server refuses one, the other is tried.
	SSE bool `json:"-"`

	// Legacy skips the newest protocol, for a server that offers it but asks
	// for roots or answers in the way of the older ones.
	Legacy bool `json:"legacy,omitzero"`

	// Trust lets the server's hints set the class of its tools and say that
	// they are idempotent. Without it, each is of class act and is not.
	Trust bool `json:"trust,omitzero"`

	// DisabledTools are left out. The names are the server's own.
	DisabledTools []string `json:"disabledTools,omitzero"`

	// Optional lets [Connect] go on if the server fails; see [Client.Skipped].
	Optional bool `json:"-"`

	// Timeout limits each call, as tool.Timeout does. Zero means no limit.
	Timeout time.Duration `json:"-"`

	// Roots are the folders in which the server is asked to work. Some servers
	// take them in place of the folders in their Args.
	Roots []string `json:"roots,omitzero"`

	// Elicit lets the server ask the user questions during a call. The call is
	// held as for tool.Ask, but the answer goes to the server.
	Elicit bool `json:"elicit,omitzero"`

	// Watch keeps a request open to a streamable-HTTP server, on which it can
	// say between calls that its tools have changed. Roots and Elicit imply it.
	// The other transports can always say so.
	Watch bool `json:"-"`
}

func (s *Server) check() error {
	switch {
	case s.Command == "" && s.URL == "":
		return errors.New(`give it a "command" or a "url"`)
	case s.Command != "" && s.URL != "":
		return errors.New(`give it a "command" or a "url", not both`)
	case s.Timeout < 0:
		return errors.New("its timeout is negative; use zero for none")
	case s.Command != "":
		return nil
	}
	if u, err := url.Parse(s.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New(`its "url" must be an address that starts with http:// or https://`)
	}
	return nil
}

func (s *Server) watched() bool { return s.Command != "" || s.Watch || s.Elicit || len(s.Roots) > 0 }

//nolint:staticcheck // the newest protocol deprecates roots, but servers rely on them
func (s *Server) capabilities() *sdk.ClientCapabilities {
	var offered sdk.ClientCapabilities
	if len(s.Roots) > 0 {
		offered.RootsV2 = &sdk.RootCapabilities{}
	}
	if s.Elicit {
		offered.Elicitation = &sdk.ElicitationCapabilities{Form: &sdk.FormElicitationCapabilities{}}
	}
	return &offered
}

//nolint:staticcheck // as above
func (s *Server) roots() *sdk.ListRootsResult {
	result := &sdk.ListRootsResult{Roots: []*sdk.Root{}}
	for _, dir := range s.Roots {
		if absolute, err := filepath.Abs(dir); err == nil {
			dir = absolute
		}
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}
		result.Roots = append(result.Roots, &sdk.Root{Name: filepath.Base(dir), URI: uri.String()})
	}
	return result
}
