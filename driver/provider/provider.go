// Package provider holds the options that the openai, anthropic and gemini
// drivers share.
//
//	model := openai.NewChat("llama3.2",
//		provider.BaseURL("http://localhost:11434/v1"),
//		provider.ContextWindow(8192),
//		provider.Temperature(0.2),
//	)
//
// A model in the catalogue, which "pawl models" lists, needs no window or prices,
// and a setting that it cannot take is mapped to the nearest or left out.
//
// A later option replaces an earlier one of the same name. An invalid option
// fails the model's first call, before it connects.
package provider

import (
	"net/http"
	"strconv"
	"time"

	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

// An Option configures a model.
type Option func(*wire.Options)

// BaseURL sets the server's address as the vendor's SDK takes it: with "/v1"
// for OpenAI, with or without a version for Anthropic and Gemini. A query in it
// is kept. With a base URL of your own a key is optional, but one in the
// environment is still sent. The empty string means the default.
func BaseURL(url string) Option { return func(o *wire.Options) { o.BaseURL = url } }

// APIKey sets the key, in place of the one in the environment. With the empty
// string no key is sent.
func APIKey(key string) Option { return func(o *wire.Options) { o.Key = key } }

// HTTPClient sets the client that makes the requests, for a proxy or for a
// transport that signs them. With a client of your own, a key is optional.
func HTTPClient(client *http.Client) Option { return func(o *wire.Options) { o.Client = client } }

// Header sets a header on every request, replacing any that the driver would
// send under that name. An empty value removes the header.
func Header(name, value string) Option {
	return func(o *wire.Options) { o.Header.Set(name, value) }
}

// IdleTimeout sets how long the server may stay silent before the call fails
// and is retried. The default is five minutes; zero or less waits for ever.
func IdleTimeout(d time.Duration) Option { return func(o *wire.Options) { o.IdleTimeout = d } }

// MaxCalls bounds the calls that the process makes at once to this model, at this
// address and with this key. The others wait, and use no retries. Without it the
// bound is found from the provider's refusals. Of several models that share a bound,
// the last one to be made sets it.
func MaxCalls(n int) Option { return func(o *wire.Options) { o.MaxCalls = n } }

// ContextWindow says how many tokens the model can hold. The default is the
// catalogue's. Where neither says, a session is compacted only after the provider
// has refused it as too long.
func ContextWindow(tokens int64) Option {
	return func(o *wire.Options) { o.Model.ContextWindow = tokens }
}

// Prices says what the model charges, for providers that do not report a cost.
// The default is the catalogue's.
func Prices(prices snapshot.Prices) Option {
	return func(o *wire.Options) { o.Model.Prices = prices }
}

// Temperature sets the sampling temperature.
func Temperature(t float64) Option {
	return func(o *wire.Options) { o.Model.Settings.Temperature = strconv.FormatFloat(t, 'f', -1, 64) }
}

// MaxOutputTokens limits the length of each reply, reasoning included.
func MaxOutputTokens(n int64) Option {
	return func(o *wire.Options) { o.Model.Settings.MaxOutputTokens = n }
}

// Stop sets the sequences at which a reply ends.
func Stop(sequences ...string) Option {
	stop := snapshot.ListOf(sequences...)
	return func(o *wire.Options) { o.Model.Settings.Stop = stop }
}

// ReasoningEffort says how hard the model should think: "none", "minimal",
// "low", "medium", "high", "xhigh", "max", or another word that the provider
// knows. A number, such as "4096", is a budget in tokens. A model in the
// catalogue gets the nearest that it has.
func ReasoningEffort(effort string) Option {
	return func(o *wire.Options) { o.Model.Settings.ReasoningEffort = effort }
}

// ToolChoice is "auto", "none", "required" or the name of a tool. The last two
// force a call only in the first reply to an input, so that the run can end.
func ToolChoice(choice string) Option {
	return func(o *wire.Options) { o.Model.Settings.ToolChoice = choice }
}

// ExtraBody merges a JSON object into every request. Objects merge member by
// member, null removes a member, a "tools" array adds to the agent's tools, and
// any other value replaces the driver's own. It is stored with the session, so
// keep secrets out of it.
func ExtraBody(object string) Option {
	return func(o *wire.Options) { o.Model.Settings.ExtraBody = object }
}
