package durabilitytest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// An errand is a run with several rounds, approvals, a sub-agent and compaction.
// Its diary has a line for each thing that the outside world saw.
type errand struct {
	policy snapshot.Indeterminate
	pace   time.Duration // of a word, and of a tool
	note   func(line string)
}

func (e errand) agent(backend store.Backend) *pawl.Agent {
	work := func(verb, result string) func(context.Context, struct{}) (string, error) {
		return func(ctx context.Context, _ struct{}) (string, error) {
			e.note(verb + " " + tool.Request(ctx).Key())
			time.Sleep(e.pace)
			return result, nil
		}
	}
	look := tool.New("look", "", work("looked", strings.Repeat("seen ", 120)), tool.Idempotent())
	pay := tool.New("pay", "", work("paid", "Paid."), tool.Class(snapshot.ClassAct))
	both := script.Reply{Text: "Two at once.", Calls: []script.Call{{Name: "pay"}, {Name: "look"}}}
	model := script.New(script.Use("look", "{}"), both, script.Use("clerk", `{"task":"Pay."}`), script.Use("look", "{}"), script.Use("pay", "{}"), script.Say("All is done."))
	clerk := script.New(script.Use("pay", "{}"), script.Say("It is paid."))
	model.ContextWindow, model.Pace = 600, e.pace
	limits := pawl.Limits(snapshot.Limits{Recoveries: 1000})
	return pawl.New(model, pawl.Store(backend), quiet, limits, pawl.Tools(look, pay), pawl.Indeterminate(e.policy),
		pawl.Compaction(snapshot.Compaction{KeepTurns: 2}),
		pawl.SubAgent("clerk", "", clerk, pawl.Tools(pay), limits))
}

// play is a user who sees the errand through, and can be called again after any error.
func (e errand) play(ctx context.Context, s *pawl.Session) error {
	run, err := s.Submit(ctx, pawl.Input{Text: "Run the errand.", Key: "errand"})
	if err != nil {
		return err
	}
	e.note("accepted " + s.ID() + "/" + run.ID())
	for {
		result, err := run.Wait(ctx)
		if _, faulted := errors.AsType[snapshot.Error](err); faulted || err == nil {
			e.note(fmt.Sprintf("ended %s/%s/%d", s.ID(), result.Run.Phase, result.Run.Ended))
			return nil
		} else if !errors.Is(err, pawl.ErrHeld) {
			return err
		}
		call := result.Pending[0]
		d := pawl.Decision{Call: call.ID, Choice: pawl.Approve}
		if call.Hold.Kind == snapshot.HoldIndeterminate {
			d.Choice, d.Text = pawl.Answer, "The bank has it."
		}
		if _, err := s.Decide(ctx, d); err != nil {
			return err
		}
		e.note(fmt.Sprintf("decided %s/%s/%s", s.ID(), call.ID, call.Hold.Kind))
	}
}

type diary struct {
	mu    sync.Mutex
	lines []string
}

func (d *diary) note(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, line)
}

func (d *diary) all(verb string) (found []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, line := range d.lines {
		if rest, ok := strings.CutPrefix(line, verb+" "); ok {
			found = append(found, rest)
		}
	}
	slices.Sort(found)
	return found
}

// audit holds the store against the diary, once every errand is over. It
// returns how many payments are of unknown outcome or were settled by a person.
func (e errand) audit(t *testing.T, backend store.Backend, d *diary) (doubtful int) {
	t.Helper()
	ctx, reader := t.Context(), newAgent(t, backend, nil)
	replays(t, backend)
	for _, verb := range []string{"paid", "decided"} {
		equal(t, "what was "+verb+", each once", d.all(verb), slices.Compact(d.all(verb)))
	}
	var accepted, ended, recorded []string
	for _, o := range must(collect(reader.Sessions(ctx, ""))) {
		s, run, root := reader.Session(o.Session.ID), o.Run, o.Session.Parent.Session == ""
		equal(t, "the number of runs", len(must(collect(s.Runs(ctx, 0)))), 1)
		if run.Phase != snapshot.Settled && (e.policy != snapshot.IndeterminateFault || run.Error.Kind != snapshot.ToolIndeterminate) {
			t.Fatalf("session %s ended as %s: %v", s.ID(), run.Phase, run.Err())
		}
		if root {
			accepted, ended = append(accepted, s.ID()+"/"+run.ID), append(ended, fmt.Sprintf("%s/%s/%d", s.ID(), run.Phase, run.Ended))
		}
		if root && run.Phase == snapshot.Settled {
			equal(t, "the depth, the reply and a checkpoint", []any{o.Session.Depth, must(s.Run(run.ID).Result(ctx)).Text(), o.Session.Checkpoint != ""}, []any{12, "All is done.", true})
		}
		for i := range o.Session.Counters.Calls {
			call := must(s.Call(ctx, fmt.Sprint("c", i+1))).Call
			key := s.ID() + "/" + run.ID + "/" + call.ID
			if call.Started != 0 {
				recorded = append(recorded, key)
			}
			switch verb := map[string]string{"pay": "paid", "look": "looked"}[call.Name]; {
			case call.Result.Outcome == snapshot.OutcomeUnknown || call.Hold.Kind == snapshot.HoldIndeterminate:
				doubtful++
			case verb != "" && call.Result.Outcome == snapshot.OutcomeSuccess && !slices.Contains(d.all(verb), key):
				t.Fatalf("call %s succeeded, but never ran", key)
			case run.Phase == snapshot.Settled && call.Result.Outcome != snapshot.OutcomeSuccess:
				t.Fatalf("call %s ended as %+v", key, call.Result)
			}
		}
	}
	for _, key := range append(d.all("paid"), d.all("looked")...) {
		if !slices.Contains(recorded, key) {
			t.Fatalf("call %s ran, but its start is not on record", key)
		}
	}
	equal(t, "the runs that were acknowledged", slices.Compact(d.all("accepted")), slices.Sorted(slices.Values(accepted)))
	equal(t, "the endings that were seen", slices.Compact(d.all("ended")), slices.Sorted(slices.Values(ended)))
	return doubtful
}
