//go:build unix

package durabilitytest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

// A flood is many runs that are accepted at once by a process, which is then killed.
// Another recovers them. Both may open only so many files, and the provider takes only
// so many calls at a time and refuses the rest.
type flood struct {
	runs, files, calls int
	call               time.Duration // how long one takes
	delay              string        // the provider's Retry-After
}

func TestAFloodOfRunsIsRecovered(t *testing.T) {
	for _, kind := range []string{"jsonl", "sqlite"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			flood{runs: 150, files: 128, calls: 4, call: 5 * time.Millisecond, delay: "0.01"}.run(t, kind)
		})
	}
}

func BenchmarkFlood(b *testing.B) {
	for _, kind := range []string{"jsonl", "sqlite"} {
		for _, runs := range []int{500, 2000, 5000} {
			b.Run(fmt.Sprint(kind, "/", runs), func(b *testing.B) {
				for b.Loop() {
					for unit, value := range (flood{runs: runs, files: 1024, calls: 20, call: 200 * time.Millisecond, delay: "1"}).run(b, kind) {
						b.ReportMetric(value, unit)
					}
				}
			})
		}
	}
}

func (f flood) run(tb testing.TB, kind string) map[string]float64 {
	var killed atomic.Bool
	var served, refused, beforeQuiet atomic.Int64
	calls := make(chan struct{}, f.calls)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !killed.Load() {
			<-r.Context().Done()
			return
		}
		select {
		case calls <- struct{}{}:
			if bytes.Contains(body, []byte("Quietly")) {
				beforeQuiet.Store(served.Load())
			}
			time.Sleep(f.call)
			<-calls
			served.Add(1)
			fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
		default:
			refused.Add(1)
			w.Header().Set("Retry-After", f.delay)
			http.Error(w, "too many requests", http.StatusTooManyRequests)
		}
	}))
	defer web.Close()

	args := []string{teststore.New(tb, kind).Location, web.URL, strconv.Itoa(f.runs), strconv.Itoa(f.files)}
	first := start(tb, "flood", args...)
	accepted := first.line()
	_ = first.Process.Kill()
	_ = first.Wait()
	equal(tb, "the first process", accepted, "accepted")
	killed.Store(true)

	began, second := time.Now(), start(tb, "ebb", args...)
	var queued, heap int
	must(fmt.Sscan(second.line(), &queued, &heap))
	asked := served.Load()
	settled, took := must(strconv.Atoi(second.line())), time.Since(began)
	check(second.Wait())
	equal(tb, "settled runs and served calls", []int{settled, int(served.Load())}, []int{f.runs, f.runs + 1})
	return map[string]float64{
		"recovery-s": took.Seconds(), "cpu-s": (second.ProcessState.UserTime() + second.ProcessState.SystemTime()).Seconds(),
		"refusals": float64(refused.Load()), "heap-MB": float64(heap) / 1e6,
		"queued": float64(queued), "ahead-of-quiet": float64(beforeQuiet.Load() - asked),
	}
}

// floodAgent lowers the limit on open files, and returns an agent and the number of runs.
func floodAgent(backend store.Backend) (*pawl.Agent, int) {
	var limit syscall.Rlimit
	must(fmt.Sscan(os.Args[4]+" "+os.Args[4], &limit.Cur, &limit.Max))
	check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	model := openai.NewChat("flood", provider.BaseURL(os.Args[2]), provider.APIKey(""))
	return pawl.New(model, pawl.Store(backend)), must(strconv.Atoi(os.Args[3]))
}

// submitFlood submits all the runs at once, and waits to be killed.
func submitFlood(ctx context.Context, backend store.Backend) {
	agent, runs := floodAgent(backend)
	var all sync.WaitGroup
	for range runs {
		all.Go(func() { must(agent.NewSession().Submit(ctx, pawl.Input{Text: "Hello"})) })
	}
	all.Wait()
	printLine("accepted")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// recoverFlood serves until no run is left, and has another tenant ask for one meanwhile.
// It prints how many runs are queued by then and the size of the heap and stacks, and
// at the end how many runs settled.
func recoverFlood(ctx context.Context, backend store.Backend) {
	agent, runs := floodAgent(backend)
	go func() { check(agent.Serve(ctx)) }()
	pause := time.NewTicker(time.Duration(runs) * time.Millisecond / 2)
	for <-pause.C; must(agent.Load(ctx)).Queued == 0 && len(must(collect(agent.Active(ctx, "")))) > 0; {
		<-pause.C
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	printLine(fmt.Sprint(must(agent.Load(ctx)).Queued, memory.HeapAlloc+memory.StackInuse))
	must(agent.In("quiet").Text(ctx, "Quietly"))

	for pause.Reset(50 * time.Millisecond); must(agent.Load(ctx)).Running > 0 || len(must(collect(agent.Active(ctx, "")))) > 0; {
		<-pause.C
	}
	settled := 0
	for _, o := range must(collect(agent.Sessions(ctx, ""))) {
		if o.Run.Phase == snapshot.Settled {
			settled++
		}
	}
	printLine(strconv.Itoa(settled))
}
