// Package gemini connects Pawl to Google's Gemini protocol.
//
//	agent := pawl.New(gemini.New("gemini-3.8-flash"))
//
// The key comes from GEMINI_API_KEY unless an option gives one.
package gemini

import (
	"regexp"
	"strings"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/driver/provider"
)

type object = jsontree.Object

var (
	callID     = regexp.MustCompile(`^[!-~]{1,128}$`)
	olderModel = regexp.MustCompile(`gemini-[12]\.`)
)

// codec speaks the protocol to one model.
type codec struct {
	older  bool // from before Gemini 3
	vertex bool
}

// New returns a model named "gemini:" and then name.
//
// A base URL that ends in "/publishers/google" is taken to be Vertex AI's.
func New(name string, opts ...provider.Option) driver.Model {
	o := wire.Configure("GEMINI_API_KEY", opts)
	path := "/" + name + ":streamGenerateContent?alt=sse"
	if !strings.HasPrefix(name, "models/") && !strings.HasPrefix(name, "tunedModels/") {
		path = "/models" + path
	}
	return wire.New(name, o, wire.Protocol{
		Name: "gemini", DefaultURL: "https://generativelanguage.googleapis.com", Version: "/v1beta", Path: path,
		KeyHeader: "X-Goog-Api-Key", List: "contents", CallID: callID, Budgets: true,
	}, codec{older: olderModel.MatchString(name), vertex: strings.Contains(o.BaseURL, "/publishers/")})
}
