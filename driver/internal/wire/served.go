package wire

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strconv"
	"time"

	"github.com/pawl/pawl/driver/internal/served"
	"github.com/pawl/pawl/internal/clip"
)

const (
	namingEvents = 3 // a reply names itself at once, or after a ping or a filter's report
	maxNameBytes = 256
)

// A witness notes who serves a call, for an observer. A nil witness notes nothing.
type witness struct {
	served.Call
	began  time.Time
	events int
}

func newWitness(endpoint *url.URL) *witness {
	w := &witness{began: time.Now()}
	w.Host = endpoint.Hostname()
	if w.Port, _ = strconv.Atoi(endpoint.Port()); w.Port == 0 {
		w.Port = map[string]int{"http": 80, "https": 443}[endpoint.Scheme]
	}
	return w
}

// see takes an event of any protocol.
func (w *witness) see(event []byte) {
	if w == nil || w.events == namingEvents || w.ID != "" {
		return
	}
	if w.events++; w.events == 1 {
		w.FirstChunk = time.Since(w.began)
	}
	type names struct{ ID, Model string }
	var e struct {
		names                           // chat completions, and any reply that is not streamed
		Message, Response        names  // Anthropic's messages, and OpenAI's responses
		ResponseID, ModelVersion string // Gemini
	}
	_ = json.Unmarshal(event, &e) // the decoder says what is wrong with an event
	w.ID = clip.Head(cmp.Or(e.Message.ID, e.Response.ID, e.ResponseID, e.ID), maxNameBytes)
	w.Model = clip.Head(cmp.Or(e.Message.Model, e.Response.Model, e.ModelVersion, e.Model, w.Model), maxNameBytes)
}
