// Package protocols has Pawl and the official SDKs talk to a loopback server
// that plays the project's stream fixtures.
package protocols

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/pawl/pawl/bench/internal/trial"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/anthropic"
	"github.com/pawl/pawl/driver/gemini"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
)

const (
	key   = "not-a-key"
	piece = "word "

	// The text fixtures say this, starting with a chunk of its own.
	firstChunk, otherChunks = "It is ", "4 °C in Tromsø ☔.\n"
)

var message = strings.Repeat("Some words", 20)

// A Protocol is one provider's API.
type Protocol struct {
	Name string // of its folder of fixtures
	SDK  string

	model string
	open  func(name string, opts ...provider.Option) driver.Model
	sdk   dialer
}

// All is the protocols that Pawl speaks.
var All = []Protocol{
	{"openai-chat", "openai-go", "gpt-5", openai.NewChat, dialChat},
	{"openai-responses", "openai-go", "gpt-5", openai.New, dialResponses},
	{"anthropic", "anthropic-sdk-go", "claude-sonnet-4-5", anthropic.New, dialAnthropic},
	{"gemini", "genai", "gemini-3-pro", gemini.New, dialGemini},
}

// A dialer returns a conversation with the server at url, which already has so
// many messages.
type dialer func(url, model string, history int) (conversation, error)

// A conversation sends one more message and streams the reply into r. An SDK's
// builds only the new messages, and keeps no reply but through r.
type conversation func(ctx context.Context, r *reply) error

// A reply is what a client made of a stream.
type reply struct {
	text  strings.Builder
	calls []call
}

type call struct{ ID, Name, Arguments string }

// A server answers every request with the same stream.
type server struct {
	*httptest.Server
	received atomic.Int64 // bytes in the last request
}

func serve(stream string) *server {
	s, body := &server{}, []byte(stream)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body) // a short count fails the trial
		s.received.Store(n)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = w.Write(body) // and so does a short reply
	}))
	return s
}

func (p Protocol) fixture(fixtures, name string) (string, error) {
	data, err := os.ReadFile(filepath.Join(fixtures, p.Name, name+".sse"))
	return string(data), err
}

// A Work is a number of exchanges in one conversation.
type Work struct {
	History   int // messages before the first
	Chunks    int // of five bytes in each reply, besides the rest of the fixture
	Exchanges int // at most, after one to warm up
}

// Chunks is replies of n chunks.
func Chunks(n int) Work { return Work{Chunks: n, Exchanges: 10} }

// NextRequest is requests of n messages on average, each following the last.
func NextRequest(n int) Work { return Work{History: n - 22, Chunks: 1, Exchanges: 20} }

// Contenders returns Pawl and the SDK. Their fixtures are in a folder.
func (p Protocol) Contenders(fixtures string, w Work) []trial.Contender {
	contender := func(name string, dial dialer) trial.Contender {
		return trial.Contender{Name: name, Sample: func() (trial.Sample, error) { return p.sample(fixtures, w, dial) }}
	}
	return []trial.Contender{contender("pawl", p.dialPawl), contender(p.SDK, p.sdk)}
}

func (p Protocol) sample(fixtures string, w Work, dial dialer) (trial.Sample, error) {
	stream, err := p.fixture(fixtures, "text")
	if err != nil {
		return trial.Sample{}, err
	}
	events := strings.SplitAfter(stream, "\n\n")
	for i, event := range events {
		if strings.Contains(event, `"`+firstChunk+`"`) {
			events[i] = strings.Repeat(strings.Replace(event, firstChunk, piece, 1), w.Chunks)
		}
	}
	s := serve(strings.Join(events, ""))
	defer s.Close()
	send, err := dial(s.URL, p.model, w.History)
	if err != nil {
		return trial.Sample{}, err
	}
	want := strings.Repeat(piece, w.Chunks) + otherChunks
	return trial.Time(w.Chunks, w.Exchanges, func() error {
		var r reply
		r.text.Grow(len(want))
		switch err := send(context.Background(), &r); {
		case err != nil:
			return err
		case r.text.String() != want:
			return errors.New("the text is not what the server sent")
		case s.received.Load() < int64((w.History+1)*len(message)):
			return fmt.Errorf("a request of %d bytes cannot hold the history", s.received.Load())
		}
		return nil
	})
}
