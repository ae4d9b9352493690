package server_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/sqlite"
)

// BenchmarkLoad streams thousands of sessions at once over loopback. The clients are
// in the same process, so their time and memory are counted too. It needs some
// 11,000 open files.
func BenchmarkLoad(b *testing.B) {
	for _, l := range []load{
		{name: "paced", sessions: 2000, words: 100, pace: 200 * time.Millisecond},
		{name: "unpaced", sessions: 2000, words: 1000},
		{name: "10000", sessions: 10_000, words: 30, pace: time.Second, http2: true},
	} {
		b.Run(l.name, func(b *testing.B) {
			for b.Loop() {
				for unit, value := range l.run(b) {
					b.ReportMetric(value, unit)
				}
			}
		})
	}
}

func TestLoad(t *testing.T) {
	load{sessions: 40, words: 200}.run(t)
	load{sessions: 40, words: 20, http2: true}.run(t)
}

func BenchmarkStalledReader(b *testing.B) {
	for _, mib := range []int{1, 32} {
		b.Run(strconv.Itoa(mib)+"MiB", func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(float64(stall(b, 100, mib))/1e3, "kB/reader")
			}
		})
	}
}

func TestStalledReaderCostsBoundedMemory(t *testing.T) {
	if cost := stall(t, 10, 4); cost > 1<<20 {
		t.Errorf("a reader that is 4 MiB behind costs %d bytes", cost)
	}
}

func serveOnSQLite(tb testing.TB, model driver.Model, opts ...pawl.Option) (agent *pawl.Agent, web *httptest.Server, stop func()) {
	backend, err := sqlite.Open(tb.Context(), filepath.Join(tb.TempDir(), "pawl.db"))
	if err != nil {
		tb.Fatal(err)
	}
	agent = pawl.New(model, append(opts, pawl.Store(backend))...)
	handler := server.New(agent, server.Options{Identify: func(*http.Request) (server.Caller, error) { return server.Caller{}, nil }, Allow: allow})
	web = httptest.NewUnstartedServer(handler)
	return agent, web, func() {
		handler.Drain()
		web.Close()
		_ = agent.Close(context.Background())
		backend.Close()
	}
}

func memory() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

// A load is also its model, which says "number@time " for each word. After the
// first it waits until every session has a reader.
type load struct {
	name            string
	sessions, words int
	pace            time.Duration
	http2           bool // so that streams share connections, and need no files of their own

	epoch time.Time
	gate  chan struct{}
}

func (load) Describe() snapshot.Model { return snapshot.Model{Name: "load"} }

func (l load) Stream(_ context.Context, _ snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	for i := range l.words {
		emit(snapshot.Delta{Block: snapshot.Text(strconv.Itoa(i) + "@" + strconv.Itoa(int(time.Since(l.epoch).Microseconds())) + " ")})
		if i == 0 {
			<-l.gate
			time.Sleep(rand.N(l.pace + 1))
		}
		time.Sleep(l.pace)
	}
	return snapshot.Completion{Finish: snapshot.FinishStop}, nil
}

func (l load) run(tb testing.TB) map[string]float64 {
	l.epoch, l.gate = time.Now(), make(chan struct{})
	_, web, stop := serveOnSQLite(tb, l, pawl.MaxRuns(l.sessions))
	var protocols http.Protocols
	protocols.SetHTTP1(!l.http2)
	protocols.SetUnencryptedHTTP2(l.http2)
	web.Config.Protocols = &protocols
	web.Start()
	defer stop()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, Protocols: &protocols}}
	defer client.CloseIdleConnections()

	readers := make([]loadReader, l.sessions)
	for i := range readers {
		readers[i].delays = make([]time.Duration, 0, l.words)
	}
	var joined, finished sync.WaitGroup
	joining := make(chan struct{}, 64)
	before, began := memory(), time.Now()
	for i := range readers {
		joining <- struct{}{}
		joined.Add(1)
		join := sync.OnceFunc(func() { <-joining; joined.Done() })
		finished.Go(func() {
			defer join()
			if err := readers[i].read(tb.Context(), l, client, web.URL+"/v1/sessions/s"+strconv.Itoa(i), join); err != nil {
				tb.Errorf("session %d: %v", i, err)
			}
		})
	}
	joined.Wait()
	starting, held := time.Since(began), memory()-before
	began = time.Now()
	close(l.gate)
	finished.Wait()
	streaming := time.Since(began).Seconds()

	var delays []time.Duration
	var events int
	for _, r := range readers {
		delays, events = append(delays, r.delays...), events+r.events
	}
	if slices.Sort(delays); tb.Failed() {
		tb.FailNow()
	}
	return map[string]float64{
		"starts/s": float64(l.sessions) / starting.Seconds(), "kB/session": float64(held) / 1e3 / float64(l.sessions),
		"words/s": float64(len(delays)) / streaming, "events/s": float64(events) / streaming,
		"p50-ms": delays[len(delays)/2].Seconds() * 1e3, "p99-ms": delays[len(delays)*99/100].Seconds() * 1e3,
	}
}

type loadReader struct {
	delays []time.Duration // from the model to the client, of each word but the first
	events int
}

// read submits an input, and checks that each word and event comes once, in order.
func (r *loadReader) read(ctx context.Context, l load, client *http.Client, session string, joined func()) error {
	submit, _ := http.NewRequestWithContext(ctx, http.MethodPost, session+"/runs", strings.NewReader(`{"text":"go"}`))
	submit.Header.Set("Content-Type", "application/json")
	accepted, err := client.Do(submit)
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, accepted.Body)
	accepted.Body.Close()
	follow, _ := http.NewRequestWithContext(ctx, http.MethodGet, session+"/events", nil)
	stream, err := client.Do(follow)
	if err != nil {
		return err
	}
	defer stream.Body.Close()

	var story []string
	for lines, words := bufio.NewReaderSize(stream.Body, 512), 0; ; r.events++ {
		e, err := readEvent(lines)
		now := time.Since(l.epoch)
		var data struct{ Text, Role, Phase string }
		if err == nil {
			err = json.Unmarshal([]byte(e.data), &data)
		}
		if err != nil {
			return fmt.Errorf("%s, %s, and after %d words: %w", accepted.Status, stream.Status, words, err)
		}
		for word := range strings.FieldsSeq(data.Text) {
			number, at, _ := strings.Cut(word, "@")
			micros, err := strconv.Atoi(at)
			if err != nil || number != strconv.Itoa(words) {
				return fmt.Errorf("word %d is %q", words, word)
			}
			if words++; words > 1 {
				r.delays = append(r.delays, now-time.Duration(micros)*time.Microsecond)
			}
			joined()
		}
		if e.name != "delta" && e.name != "state" {
			story = append(story, fmt.Sprint(data.Role, data.Phase, "@", words))
		}
		if e.name == "run" {
			if want := fmt.Sprintf("[user@0 assistant@%d settled@%[1]d]", l.words); fmt.Sprint(story) != want {
				return fmt.Errorf("the events are %v, want %s", story, want)
			}
			return nil
		}
	}
}

// stall streams replies of 64 KiB to readers who never read, and returns how
// much memory each one frees by hanging up.
func stall(tb testing.TB, readers, mib int) int64 {
	agent, web, stop := serveOnSQLite(tb, script.New(script.Say(strings.Repeat(strings.Repeat("x", 255)+" ", 256))))
	var open sync.WaitGroup
	web.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			_ = conn.(*net.TCPConn).SetWriteBuffer(4 << 10) // or the kernel would do the reading
		case http.StateClosed:
			open.Done()
		}
	}
	web.Start()
	defer stop()
	session := agent.Session("s")
	defer runtime.KeepAlive(session)
	ask := func() {
		for _, err := range session.Stream(tb.Context(), pawl.Input{Text: "go"}) {
			if err != nil {
				tb.Fatal(err)
			}
		}
	}

	ask()
	conns := make([]net.Conn, readers)
	open.Add(readers)
	for i := range conns {
		conn, err := new(net.Dialer).DialContext(tb.Context(), "tcp", web.Listener.Addr().String())
		if err == nil {
			_, _ = io.WriteString(conn, "GET /v1/sessions/s/events HTTP/1.1\r\nHost: pawl\r\n\r\n")
			_, err = conn.Read(make([]byte, 1))
		}
		if conns[i] = conn; err != nil {
			tb.Fatal(err)
		}
	}
	for range mib*16 - 1 {
		ask()
	}
	with := memory()
	for _, conn := range conns {
		conn.Close()
	}
	open.Wait()
	return (with - memory()) / int64(readers)
}
