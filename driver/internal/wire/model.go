// Package wire is what the provider drivers share: HTTP, the reading of event
// streams, one classification of errors, and the encoding of a conversation
// with a cache of earlier turns.
//
// A driver describes its [Protocol], implements a [Codec] and calls [New].
package wire

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"sync/atomic"

	"github.com/pawl/pawl/driver/internal/gate"
	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/served"
	"github.com/pawl/pawl/internal/catalogue"
	"github.com/pawl/pawl/snapshot"
)

// Object is the JSON object that requests are built from.
type Object = jsontree.Object

// A Protocol is the fixed facts about one model's endpoint.
type Protocol struct {
	Name       string // begins the names of its models, and is the Origin of its data
	DefaultURL string
	Version    string // such as "/v1"; it follows a base URL that has no version of its own
	Path       string // follows that, and may have a query
	KeyHeader  string // "Authorization" takes a bearer token
	Header     http.Header

	List    string         // the member of a request that holds the conversation
	CallID  *regexp.Regexp // the call ids that it accepts, which must include nine letters and digits
	Resumes bool           // whether it continues a paused reply with no new user message

	Budgets    bool // whether an effort can be a number of tokens
	VendorChat bool // whether it is chat completions, and not a gateway's
}

// A Codec translates to and from one protocol.
type Codec interface {
	// Accepts reports whether a file block can be sent.
	Accepts(file snapshot.Block) bool

	// Messages translates a turn. The result must depend on nothing else,
	// because it is cached.
	Messages(t Turn) []Message

	// Append writes messages[i], followed by a comma. It can see at least two
	// messages before that one and three after, where there are so many. Only
	// what it writes for the last three may depend on req.
	Append(dst []byte, req *Request, messages []Message, i int) []byte

	// Body returns the request without the turns. They go after any elements
	// that it has put in the protocol's List.
	Body(req *Request) Object

	// Decoder returns a decoder for one reply.
	Decoder(s *Stream) Decoder
}

// A Model is a driver.Model that speaks a protocol over HTTP.
type Model struct {
	info     snapshot.Model
	facts    catalogue.Model
	protocol Protocol
	codec    Codec
	endpoint endpoint
	gate     *gate.Gate
	err      error // what is wrong with the options

	cache   cache
	refused refusals
	tools   atomic.Pointer[toolSet]

	revises atomic.Bool // see [Arguments]
}

// New returns the named model. Bad options fail its calls.
func New(name string, o Options, p Protocol, codec Codec) *Model {
	m := &Model{info: o.Model, protocol: p, codec: codec}
	m.describe(name)
	if m.endpoint, m.err = newEndpoint(o, p); name == "" {
		m.err = permanent("the model's name is empty: give one after %q", m.info.Name)
	}
	m.gate = gate.For(o.MaxCalls, m.info.Name, m.endpoint.account(o.Key))
	m.endpoint.secrets = append(m.endpoint.secrets, o.headerValues()...)
	return m
}

// Describe returns the model's name, settings, window and prices.
func (m *Model) Describe() snapshot.Model { return m.info }

// Stream makes one attempt at req, once the model's gate lets it.
func (m *Model) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	if m.err != nil {
		return snapshot.Completion{}, m.err
	}
	if req.Model.Name == "" {
		req.Model.Name = m.info.Name
	}
	s := &Stream{origin: m.protocol.Name, emit: emit, revises: &m.revises}
	body, err := m.encode(&s.Request, req)
	if err != nil {
		return snapshot.Completion{}, err
	}
	unused := *s
	err = m.gate.Do(ctx, req.Session, func() (begun bool, err error) {
		*s = unused
		if report := served.Listener(ctx); report != nil {
			s.witness = newWitness(m.endpoint.url)
			defer func() { report(s.witness.Call) }()
		}
		err = m.negotiate(ctx, body, s)
		return s.size > 0, err
	})
	if err == nil {
		m.reprice(s)
		m.billApart(s)
		return s.completion(), nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	} else if f, ok := errors.AsType[snapshot.Failure](err); ok {
		err = m.endpoint.publish(f, s)
	}
	return snapshot.Completion{Usage: s.failedUsage()}, err
}
