package replay_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

var (
	ctx = context.Background()
	ref = store.Ref{Name: "simulated"}
)

// Each generated session is hundreds of steps, so by default there are fewer.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.checks", "25"); err != nil {
		panic(err)
	}
	m.Run()
}

// failer is a *testing.T, *testing.B or *rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// A scribe steps signals and writes their journal, as a driver does.
type scribe struct {
	t       failer
	backend store.Backend
	ref     store.Ref
	lease   store.Lease
	writer  *journal.Writer
	s       snapshot.Snapshot
	now     snapshot.Time
	kept    []replay.Step // since the floor, without emissions
	floor   int64
}

func newScribe(t failer, backend store.Backend, ref store.Ref) *scribe {
	lease, err := backend.Acquire(ctx, store.AcquireRequest{Ref: ref})
	check(t, err)
	return &scribe{t: t, backend: backend, ref: ref, lease: lease, writer: journal.NewWriter(journal.State{}, fsm.Rules), now: 1_790_000_000e6}
}

func (w *scribe) step(sig signal.Signal) []effect.Effect {
	next, effects := fsm.Step(w.s, sig)
	w.writer.Record(w.s, sig, next, effects)
	if w.s = next; journal.Persists(effects) {
		w.kept = append(w.kept, replay.Step{Signal: sig, Snapshot: next, Effects: effects})
	}
	return effects
}

func (w *scribe) commit() (seq int64) {
	if c := w.writer.Take(w.s); c != nil {
		check(w.t, c.Append(ctx, w.backend, w.lease))
		seq = c.Seq
	}
	return seq
}

// disarm takes the step that an import adds.
func (w *scribe) disarm() {
	w.step(signal.Cancel{All: true, Copied: true, Reason: "The session was imported."})
	w.commit()
}

// trim raises the floor to now, as retention does.
func (w *scribe) trim() {
	w.commit()
	w.writer.Base()
	w.floor, w.kept = w.commit(), nil
	check(w.t, w.backend.Trim(ctx, store.TrimRequest{Lease: w.lease, Floor: w.floor}))
}

func (w *scribe) recording() replay.Recording { return replay.Stored(w.backend, w.ref) }

// after returns the time once some milliseconds have passed.
func (w *scribe) after(ms int) snapshot.Time {
	w.now += snapshot.Time(ms) * 1000
	return w.now
}

func (w *scribe) submit(run, text string, config snapshot.Config) {
	w.step(signal.Submit{At: w.after(1), Session: w.ref.Name, Run: run, Blocks: snapshot.ListOf(snapshot.Text(text)), Config: config})
	w.commit()
}

// reply answers the model call, and the compaction before it if there is one.
func (w *scribe) reply(blocks ...snapshot.Block) {
	if w.s.Phase() == snapshot.Compacting {
		w.step(signal.Compacted{At: w.after(700), Ticket: w.s.Tickets()[0], Summary: "The user asked about the weather."})
	}
	_, ticket := w.s.Receiving()
	for i, block := range blocks {
		w.step(signal.Emission{Ticket: ticket, Delta: snapshot.Delta{Index: i, Block: block}})
	}
	w.step(signal.StreamEnd{At: w.after(900), Ticket: ticket})
	for _, ticket := range w.s.Tickets() {
		w.step(signal.ToolStarted{At: w.after(2), Ticket: ticket})
	}
	w.commit()
}

func (w *scribe) settle(ticket snapshot.Ticket, ms int, result string) {
	w.step(signal.ToolSettled{At: w.after(ms), Ticket: ticket, Result: snapshot.Result{Text: result}})
	w.commit()
}

func call(name, arguments string) snapshot.Block {
	return snapshot.Block{Type: snapshot.BlockToolCall, Name: name, Text: arguments}
}

var weatherConfig = snapshot.Config{
	Model: snapshot.Model{Name: "script:weather"}, System: "Be brief.",
	Tools: snapshot.ListOf(snapshot.Tool{Name: "weather", Description: "Current weather"}),
}

// weather writes a run of 7 steps in 4 commits: a question, a call, its result, an answer.
func weather(t failer, backend store.Backend, ref store.Ref) *scribe {
	w := newScribe(t, backend, ref)
	w.submit("r1", "Weather in Oslo?", weatherConfig)
	w.reply(call("weather", `{"city":"Oslo"}`))
	w.settle(w.s.Tickets()[0], 300, "4°C, rain")
	w.reply(snapshot.Text("It is raining."))
	return w
}

// long writes runs of 7 steps each, in a context that compaction bounds if there is a window.
func long(t failer, backend store.Backend, runs int, window int64) *scribe {
	w, config := newScribe(t, backend, ref), weatherConfig
	config.Model.ContextWindow, config.Compaction.Enabled = window, true
	for i := range runs {
		text := fmt.Sprintf("%06d ", i) + strings.Repeat("word ", 39)
		w.submit(fmt.Sprint("r", i), "Q"+text, config)
		w.reply(call("weather", `{"city":"Oslo"}`))
		w.settle(w.s.Tickets()[0], 300, "R"+text)
		w.reply(snapshot.Text("A" + text))
		w.kept = nil
	}
	return w
}

// A plot is anything that can happen, cut into commits at random and sometimes trimmed.
type plot struct {
	signals      []signal.Signal
	every, floor int
}

func drawPlot(t *rapid.T) plot {
	p := plot{pawltest.Signals().Draw(t, "signals"), rapid.IntRange(1, 6).Draw(t, "every"), -1}
	if rapid.Bool().Draw(t, "trimmed") {
		p.floor = int(rapid.Uint64().Draw(t, "floor") * 2654435761 % uint64(len(p.signals)))
	}
	return p
}

func generated(t *rapid.T) *scribe { return drawPlot(t).write(t) }

func (p plot) write(t *rapid.T) *scribe {
	w := newScribe(t, inmem.New(), ref)
	for i, sig := range p.signals {
		if w.step(sig); i%p.every == 0 {
			w.commit()
		}
		if i == p.floor && w.s.Session().Version > 0 {
			w.trim()
		}
	}
	if w.commit(); w.s.Session().Version == 0 {
		t.Skip("nothing was accepted")
	}
	return w
}

func collect(t failer, r replay.Recording) (steps []replay.Step) {
	t.Helper()
	for step, err := range r.Steps(ctx) {
		check(t, err)
		steps = append(steps, step)
	}
	return steps
}

func withoutEmissions(steps []replay.Step) []replay.Step {
	return slices.DeleteFunc(steps, func(s replay.Step) bool { return signal.Name(s.Signal) == "emission" })
}

func exported(t failer, w *scribe) []byte {
	t.Helper()
	var b bytes.Buffer
	check(t, replay.Export(ctx, &b, w.backend, w.ref))
	return b.Bytes()
}

func saved(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "export.jsonl")
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

// altered is a store whose commits read other than they were written.
type altered struct {
	store.Backend
	change func([]store.Commit) []store.Commit
}

func (a altered) Commits(ctx context.Context, req store.CommitsRequest) ([]store.Commit, error) {
	commits, err := a.Backend.Commits(ctx, req)
	return a.change(slices.Clone(commits)), err
}
