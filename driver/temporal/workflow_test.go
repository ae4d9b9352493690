package temporal

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"
	"pgregory.net/rapid"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/inmem"
)

func newEnvironment() *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(slog.New(slog.DiscardHandler))
	return suite.NewTestWorkflowEnvironment().SetTestTimeout(time.Minute)
}

func TestWorkflow(t *testing.T) {
	const week = 7 * 24 * time.Hour
	type drive struct {
		next  time.Duration // from the start; zero for never
		wakes int           // that come while it runs
		err   error
	}
	for name, c := range map[string]struct {
		drives []drive
		wakeAt time.Duration
		want   []time.Duration // when each drive starts
	}{
		"an idle session completes":       {drives: []drive{{}}, want: []time.Duration{0}},
		"a timer is served":               {drives: []drive{{next: week}, {}}, want: []time.Duration{0, week}},
		"a wake cuts a timer short":       {drives: []drive{{next: week}, {}}, wakeAt: time.Hour, want: []time.Duration{0, time.Hour}},
		"a timer outlasts an idle wake":   {drives: []drive{{next: week}, {next: week}, {}}, wakeAt: time.Hour, want: []time.Duration{0, time.Hour, week}},
		"wakes during a drive make one":   {drives: []drive{{wakes: 3}, {}}, want: []time.Duration{0, 0}},
		"a timer that is past is no spin": {drives: []drive{{next: -time.Hour}, {}}, want: []time.Duration{0, minPause}},
		"a failed drive is tried again":   {drives: []drive{{err: errors.New("no store")}, {}}, want: []time.Duration{0, 100 * time.Millisecond}},
	} {
		t.Run(name, func(t *testing.T) {
			env, start := newEnvironment(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
			env.SetStartTime(start)
			env.RegisterWorkflowWithOptions((&worker{heartbeat: time.Minute}).session, workflow.RegisterOptions{Name: workflowName})
			var got []time.Duration
			env.RegisterActivityWithOptions(func(address) (next time.Time, err error) {
				d := c.drives[min(len(got), len(c.drives)-1)]
				got = append(got, env.Now().Sub(start))
				for range d.wakes {
					env.SignalWorkflow(signalName, nil)
				}
				if d.next != 0 {
					next = start.Add(d.next)
				}
				return next, d.err
			}, activity.RegisterOptions{Name: activityName})
			if c.wakeAt != 0 {
				env.RegisterDelayedCallback(func() { env.SignalWorkflow(signalName, nil) }, c.wakeAt)
			}
			env.ExecuteWorkflow(workflowName, address{})
			if diff := cmp.Diff(c.want, got); diff != "" || env.GetWorkflowError() != nil {
				t.Errorf("ended with %v after drives at\n%s", env.GetWorkflowError(), diff)
			}
		})
	}
}

func TestWorkflowContinuesAsNew(t *testing.T) {
	env, drives := newEnvironment(), 0
	env.RegisterWorkflowWithOptions((&worker{heartbeat: time.Minute}).session, workflow.RegisterOptions{Name: workflowName})
	env.RegisterActivityWithOptions(func(address) (time.Time, error) {
		drives++
		return env.Now().Add(time.Hour), nil
	}, activity.RegisterOptions{Name: activityName})
	env.ExecuteWorkflow(workflowName, addressOf("acme", "chat"))
	next, ok := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
	if !ok || drives != drivesPerRun {
		t.Fatalf("got %v after %d drives", env.GetWorkflowError(), drives)
	}
	if input := string(next.Input.GetPayloads()[0].GetData()); input != `{"namespace":"acme","session":"chat"}` {
		t.Errorf("it goes on with %s", input)
	}
}

// heart is a Temporal that only answers heartbeats.
type heart struct {
	client.Client
	answer func() error
}

func (h heart) RecordActivityHeartbeat(context.Context, []byte, ...any) error { return h.answer() }

func TestDriveOutlastsAnOutageAndStopsWhenCancelled(t *testing.T) {
	var beats, calls atomic.Int32
	var beatsWhenStopped atomic.Int32
	c := heart{answer: func() error {
		if calls.Load() == 1 && beats.Add(1) == 4 {
			return temporal.NewCanceledError()
		}
		return serviceerror.NewUnavailable("Temporal is down")
	}}
	stopped := make(chan struct{})
	model := &script.Model{Answer: func(ctx context.Context, _ snapshot.Request) (script.Reply, error) {
		if calls.Add(1) == 1 {
			<-ctx.Done()
			beatsWhenStopped.Store(beats.Load())
			close(stopped)
		}
		return script.Say("Hello."), nil
	}}
	stored := pawl.Store(teststore.New(t, "jsonl").Open(t))
	server := pawl.New(model, stored, pawl.Handoff(func(context.Context, string, string) error { return nil }))
	run, err := server.In("\xff/").Session("chat").Submit(t.Context(), pawl.Input{Text: "Hi."})
	if err != nil {
		t.Fatal(err)
	}

	env := newEnvironment()
	w := &worker{client: c, agent: pawl.New(model, stored, pawl.Logger(slog.New(slog.DiscardHandler))), heartbeat: time.Second}
	env.RegisterWorkflowWithOptions((&worker{heartbeat: time.Minute}).session, workflow.RegisterOptions{Name: workflowName})
	env.RegisterActivityWithOptions(w.drive, activity.RegisterOptions{Name: activityName})
	env.ExecuteWorkflow(workflowName, addressOf("\xff/", "chat"))
	if err := env.GetWorkflowError(); err != nil {
		t.Fatal(err)
	}
	<-stopped
	if result, err := run.Wait(t.Context()); err != nil || result.Text() != "Hello." || beatsWhenStopped.Load() != 4 {
		t.Errorf("got %q, %v; the first drive stopped after %d heartbeats", result.Text(), err, beatsWhenStopped.Load())
	}
}

// With one fixed pause, stranded runs and the workers that poll in turn fall into step.
func TestAStrandedRunComesBackAfterDifferentPauses(t *testing.T) {
	stored, model := pawl.Store(teststore.New(t, "jsonl").Open(t)), &script.Model{}
	server := pawl.New(model, stored, pawl.Name("billing"), pawl.Handoff(func(context.Context, string, string) error { return nil }))
	if _, err := server.Session("chat").Submit(t.Context(), pawl.Input{Text: "Hi."}); err != nil {
		t.Fatal(err)
	}
	w := &worker{agent: pawl.New(model, stored, pawl.Name("triage"), pawl.Logger(slog.New(slog.DiscardHandler))), heartbeat: time.Hour}
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(slog.New(slog.DiscardHandler))
	env := suite.NewTestActivityEnvironment()
	env.RegisterActivityWithOptions(w.drive, activity.RegisterOptions{Name: activityName})

	pauses := map[time.Duration]bool{}
	for range 4 {
		_, err := env.ExecuteActivity(activityName, addressOf("", "chat"))
		stranded, ok := errors.AsType[*temporal.ApplicationError](err)
		if !ok || stranded.Type() != "stranded" || stranded.NextRetryDelay() < time.Second || stranded.NextRetryDelay() > 3*time.Second {
			t.Fatalf("got %v, want a stranded run and a pause of 1 to 3 s", err)
		}
		pauses[stranded.NextRetryDelay()] = true
	}
	if len(pauses) == 1 {
		t.Errorf("every pause was the same: %v", pauses)
	}
}

func TestInvalidAddressIsNotRetried(t *testing.T) {
	for _, at := range []address{{Session: "%zz"}, addressOf("", "not an id")} {
		env := newEnvironment()
		(&worker{agent: pawl.New(nil), heartbeat: time.Minute}).register(env)
		env.ExecuteWorkflow(workflowName, at)
		if err, ok := errors.AsType[*temporal.ApplicationError](env.GetWorkflowError()); !ok || !err.NonRetryable() {
			t.Errorf("%v: got %v", at, env.GetWorkflowError())
		}
	}
}

func TestWorkflowIDsNameOneSession(t *testing.T) {
	part := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte("a/%2F\x00\xff ")), 0, 8), func(b []byte) string { return string(b) })
	rapid.Check(t, func(t *rapid.T) {
		namespace, session := part.Draw(t, "namespace"), part.Draw(t, "session")
		id := (&Cluster{queue: "pawl/store"}).workflowID(addressOf(namespace, session))
		parts := strings.Split(id, "/")
		n, s, err := address{parts[2], parts[3]}.decode()
		if err != nil || len(parts) != 4 || n != namespace || s != session || strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Fatalf("%q names %q and %q: %v", id, n, s, err)
		}
	})
}

func TestBadSetUpIsRefused(t *testing.T) {
	ctx, agent := t.Context(), pawl.New(nil)
	_, noClient := New(ctx, nil, inmem.New())
	_, inMemory := New(ctx, heart{}, inmem.New())
	cluster := &Cluster{}
	for want, err := range map[string]error{
		"needs a client": noClient,
		"in memory":      inMemory,
		"needs an agent": cluster.Work(ctx, nil),
		"at least 1s":    cluster.Work(ctx, agent, HeartbeatTimeout(time.Millisecond)),
		"0 sessions":     cluster.Work(ctx, agent, MaxSessions(0)),
		"negative":       cluster.Work(ctx, agent, Grace(-1)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
