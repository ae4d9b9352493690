package provider_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/snapshot"
)

// A roundTripper answers the body of a request with a stream.
type roundTripper func(body []byte) string

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(f(body)))}, err
}

func (f roundTripper) option() provider.Option {
	return provider.HTTPClient(&http.Client{Transport: f})
}

// long returns the text fixture with its first chunk sent n times.
func long(p protocol, n int) string {
	all := strings.SplitAfter(fixture(p, "text"), "\n\n")
	for i, event := range all {
		if strings.Contains(event, `"It is "`) {
			all[i] = strings.Repeat(strings.Replace(event, "It is ", "word ", 1), n)
		}
	}
	return strings.Join(all, "")
}

var sentence = strings.Repeat("Some words", 20)

// history returns a request with about n messages of 200 bytes.
func history(p protocol, n int) snapshot.Request {
	req := request(user(sentence))
	for range n / 2 {
		req.Turns = extend(extend(req.Turns, p.by(snapshot.Text(sentence))), user(sentence))
	}
	return req
}

// successors returns n requests, each two turns longer than the one before.
func successors(p protocol, req snapshot.Request, n int) (all []snapshot.Request) {
	for range n {
		req.Turns = extend(extend(req.Turns, p.by(snapshot.Text(sentence))), user(sentence))
		all = append(all, req)
	}
	return all
}

func loopback(b *testing.B, p protocol, reply string) func() driver.Model {
	stream := []byte(reply)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = w.Write(stream)
	}))
	b.Cleanup(server.Close)
	return func() driver.Model { return p.open(p.model, provider.BaseURL(server.URL), provider.APIKey(key)) }
}

func send(t testing.TB, model driver.Model, req snapshot.Request) {
	if _, err := model.Stream(t.Context(), req, func(snapshot.Delta) {}); err != nil {
		t.Fatal(err)
	}
}

func BenchmarkChunk(b *testing.B) {
	for _, p := range protocols {
		for _, chunks := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(p.name, "/", chunks), func(b *testing.B) {
				model, req := loopback(b, p, long(p, chunks))(), request(user("Hello"))
				for b.Loop() {
					send(b, model, req)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*chunks), "ns/chunk")
			})
		}
	}
}

// BenchmarkRequest sends a request of 1,000 messages and reads a short reply.
// "next" follows one that is two turns shorter; "first" has nothing to reuse.
func BenchmarkRequest(b *testing.B) {
	for _, p := range protocols {
		open := loopback(b, p, events(p.say("a"))+p.end(""))
		requests := successors(p, history(p, 950), 50)
		b.Run(p.name+"/next", func(b *testing.B) {
			var model driver.Model
			for i := 0; b.Loop(); i++ {
				if i%(len(requests)-1) == 0 {
					b.StopTimer()
					model = open()
					send(b, model, requests[0])
					b.StartTimer()
				}
				send(b, model, requests[1+i%(len(requests)-1)])
			}
		})
		b.Run(p.name+"/first", func(b *testing.B) {
			for b.Loop() {
				send(b, open(), requests[len(requests)/2])
			}
		})
	}
}

func TestAChunkAllocatesOnlyItsText(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		const chunks = 2000
		server, reply, req := p.peer(), long(p, chunks), request(user("Hello"))
		if each := testing.AllocsPerRun(2, func() { send(t, server.says(reply), req) }) / chunks; each > 1.25 {
			t.Errorf("%.2f allocations a chunk", each)
		}
	})
}

func TestEarlierTurnsAreNotEncodedAgain(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		allocations := func(messages int) float64 {
			server, reply, requests := p.peer(), p.end(""), successors(p, history(p, messages), 11)
			return testing.AllocsPerRun(len(requests)-1, func() {
				send(t, server.says(reply), requests[0])
				requests = requests[1:]
			})
		}
		// The margin is for the server, whose buffer grows with the body.
		if short, long := allocations(10), allocations(1000); long > short+25 {
			t.Errorf("%v allocations after 10 messages, but %v after 1,000", short, long)
		}
	})
}
