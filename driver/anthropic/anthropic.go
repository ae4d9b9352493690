// Package anthropic connects Pawl to Anthropic's Messages protocol.
//
//	agent := pawl.New(anthropic.New("claude-sonnet-5-5"))
//
// The key comes from ANTHROPIC_API_KEY unless an option gives one. Prompt
// caching is on; provider.ExtraBody(`{"cache_control": null}`) turns it off.
package anthropic

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/driver/provider"
)

const protocol = "anthropic"

type object = jsontree.Object

var callID = regexp.MustCompile(`^[\w-]{1,64}$`)

// codec speaks the protocol to one model.
type codec struct {
	name           string
	claude, vertex bool
}

// New returns a model named "anthropic:" and then name.
//
// A base URL that ends in "/publishers/anthropic" is taken to be Vertex AI's.
func New(name string, opts ...provider.Option) driver.Model {
	o := wire.Configure("ANTHROPIC_API_KEY", opts)
	c := codec{name: name, claude: strings.Contains(name, "claude"), vertex: strings.Contains(o.BaseURL, "/publishers/anthropic")}
	p := wire.Protocol{
		Name: protocol, DefaultURL: "https://api.anthropic.com", Version: "/v1", Path: "/messages", KeyHeader: "X-Api-Key",
		Header: http.Header{"Anthropic-Version": {"2023-06-01"}},
		List:   "messages", CallID: callID, Resumes: true, Budgets: true,
	}
	if c.vertex {
		p.Path = "/models/" + name + ":streamRawPredict"
	}
	return wire.New(name, o, p, c)
}
