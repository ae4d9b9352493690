package replay_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

func TestReplayEqualsTheLiveRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := generated(t)
		steps := withoutEmissions(collect(t, w.recording()))
		if len(steps) != len(w.kept) {
			t.Fatalf("replayed %d steps of %d", len(steps), len(w.kept))
		}
		for i, step := range steps {
			if live := w.kept[i]; !step.Snapshot.Equal(live.Snapshot) || len(step.Effects) != len(live.Effects) {
				t.Fatalf("step %d is %v, but was %v", step.Number, step.Snapshot, live.Snapshot)
			}
		}
		report, err := w.recording().Verify(ctx)
		if check(t, err); report.Floor != w.floor || !report.Last.Snapshot.Equal(w.s) {
			t.Fatalf("%v; want floor %d and %v", report, w.floor, w.s)
		}
	})
}

func TestRequestIsWhatTheModelSaw(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := generated(t)
		seen := map[string][]snapshot.Request{}
		for _, step := range w.kept {
			for _, e := range step.Effects {
				if run := step.Snapshot.Run().ID; effect.Name(e) == "invoke_model" {
					seen[run] = append(seen[run], e.(effect.InvokeModel).Request)
				}
			}
		}
		for run, requests := range seen {
			got, err := w.recording().Request(ctx, run, len(requests))
			if w.floor != 0 && err != nil && strings.Contains(err.Error(), "began after the floor") {
				continue
			}
			if check(t, err); !cmp.Equal(got, requests[len(requests)-1]) {
				t.Fatalf("request %d of %s differs", len(requests), run)
			}
		}
	})
}

func TestWhatIsNotThere(t *testing.T) {
	w := weather(t, inmem.New(), ref)
	r := w.recording()
	second := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		`session "nobody"`:                    second(replay.Stored(w.backend, store.Ref{Name: "nobody"}).Verify(ctx)),
		`session "none"`:                      replay.Export(ctx, &bytes.Buffer{}, w.backend, store.Ref{Name: "none"}),
		"step 8; the last is step 7":          second(r.Until(ctx, 8)),
		"steps count from 1":                  second(r.Until(ctx, 0)),
		`run "r2"`:                            second(r.Request(ctx, "r2", 1)),
		`request 3 of run "r1", which made 2`: second(r.Request(ctx, "r1", 3)),
		`request 0 of run "r1", which made 2`: second(r.Request(ctx, "r1", 0)),
	} {
		if !errors.Is(err, replay.ErrNotFound) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want not found: %s", err, want)
		}
	}
	if _, err := (replay.Recording{}).Verify(ctx); err == nil {
		t.Error("the zero Recording replayed")
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := r.Verify(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("after its context ended: %v", err)
	}
}

func TestFloor(t *testing.T) {
	w := newScribe(t, inmem.New(), ref)
	w.submit("r1", "Weather in Oslo?", weatherConfig)
	w.trim()
	w.reply(call("weather", "{}"))
	w.settle(w.s.Tickets()[0], 1, "rain")

	report, err := w.recording().Verify(ctx)
	if check(t, err); !strings.HasPrefix(report.String(), "replayed 4 steps from the floor at commit 2") {
		t.Errorf("the report is %q", report)
	}
	// A base of newer rules may hold state that this release would drop.
	_, err = replay.Stored(altered{w.backend, edit(2, "", `"rules":`, `"rules":9`)}, ref).Verify(ctx)
	if _, ok := errors.AsType[*replay.RulesError](err); !ok {
		t.Errorf("a base of newer rules: %v", err)
	}
	// The run's first call is gone, so the one that is left must not pass for it.
	if _, err := w.recording().Request(ctx, "r1", 1); !errors.Is(err, replay.ErrNotFound) {
		t.Errorf("request 1 of a run from before the floor: %v", err)
	}
}

func TestATransferAfterTheFloorDoesNotPassForTheRunsStart(t *testing.T) {
	w, config := newScribe(t, inmem.New(), ref), weatherConfig
	config.Agent, config.Transfers = "triage", snapshot.ListOf(snapshot.Transfer{Tool: "weather", Agent: "billing"})
	w.submit("r1", "Weather in Oslo?", config)
	w.trim()
	w.reply(call("weather", "{}"))
	w.settle(w.s.Tickets()[0], 1, "moved")
	w.step(signal.Checked{At: w.after(1), Ticket: w.s.Tickets()[0], Config: snapshot.Config{Agent: "billing", Model: config.Model}})
	w.reply(snapshot.Text("It is raining."))

	if run := w.s.Run(); run.Agent != "billing" || run.Steps != 2 {
		t.Fatalf("the run did not go on after its transfer: %+v", run)
	}
	if _, err := w.recording().Request(ctx, "r1", 1); !errors.Is(err, replay.ErrNotFound) {
		t.Errorf("request 1 of a run from before the floor: %v", err)
	}
}

// edit replaces text in the body of one commit, or in its records with a prefix.
func edit(seq int64, prefix, old, now string) func([]store.Commit) []store.Commit {
	return func(commits []store.Commit) []store.Commit {
		for i := range commits {
			c := &commits[i]
			if c.Seq == seq && prefix == "" {
				c.Body = bytes.Replace(c.Body, []byte(old), []byte(now), 1)
			} else if c.Seq == seq {
				c.Records = slices.Clone(c.Records)
				for i, r := range c.Records {
					if strings.HasPrefix(r.Key, prefix) {
						c.Records[i].Value = bytes.Replace(r.Value, []byte(old), []byte(now), 1)
					}
				}
			}
		}
		return commits
	}
}

func drop(seq int64) func([]store.Commit) []store.Commit {
	return func(commits []store.Commit) []store.Commit {
		return slices.DeleteFunc(commits, func(c store.Commit) bool { return c.Seq == seq })
	}
}

func TestThreeWaysToFail(t *testing.T) {
	const damage, divergence, rules = "*store.DamageError", "*replay.DivergenceError", "*replay.RulesError"
	for _, c := range []struct {
		name   string
		change func([]store.Commit) []store.Commit
		kind   string
		held   int // steps
		says   []string
	}{
		{"another result", edit(3, "", "rain", "snow"), divergence, 4, []string{"step 5 (tool_settled, commit 3)", `-       "text": "4°C, rain"`, `+       "text": "4°C, snow"`}},
		{"another tool", edit(2, "", `"name":"weather"`, `"name":"whether"`), divergence, 2, []string{"step 3", "- run_tool ticket=2 call=c1", "+ invoke_model"}},
		{"a signal that is ignored", edit(3, "", `"ticket":2`, `"ticket":9`), divergence, 4, []string{"- accepted", "+ ignored"}},
		{"a signal that is rejected", edit(1, "", `"run":"r1"`, `"run":""`), divergence, 0, []string{"+ rejected: a submit needs a run id"}},
		{"a delta of no reply", edit(2, "", `"ticket":1`, `"ticket":7`), divergence, 1, []string{"- receiving ticket=7"}},
		{"other rules", edit(3, "", `"rules":`, `"rules":9`), rules, 4, []string{"commit 3", "rules 9"}},
		{"other rules with other signals", edit(3, "", `,"digest"`, `9,"steps":[{"signal":{"type":"new"}}],"digest"`), rules, 4, nil},
		{"a body that is not JSON", edit(3, "", `"steps":[`, `"steps":`), damage, 4, []string{"commit 3"}},
		{"a step with no signal", edit(3, "", `"signal"`, `"other"`), damage, 4, []string{"no signal"}},
		{"a fact that was changed", edit(3, "turn/", "rain", "snow"), damage, 4, []string{"record turn/", `-       "text": "4°C, snow"`}},
		{"a gap", drop(2), damage, 1, []string{"commit 2: it is missing"}},
		{"no end", drop(4), damage, 5, []string{"commit 4: it is missing"}},
		{"no start", drop(1), damage, 0, []string{"no base"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			backend := inmem.New()
			weather(t, backend, ref)
			report, err := replay.Stored(altered{backend, c.change}, ref).Verify(ctx)
			if fmt.Sprintf("%T", err) != c.kind || report.Last.Number != c.held {
				t.Fatalf("got %T after %d steps, want %s after %d: %v", err, report.Last.Number, c.kind, c.held, err)
			}
			for _, want := range c.says {
				if !strings.Contains(err.Error(), want) {
					t.Errorf("the error does not say %q:\n%v", want, err)
				}
			}
		})
	}
}

func TestRecordsThatOpenAsAnotherState(t *testing.T) {
	w := weather(t, inmem.New(), ref)
	run := w.s.Run()
	run.Steps = 99
	w.writer.Put("run/r1", run)
	w.commit()
	_, err := w.recording().Verify(ctx)
	if _, ok := errors.AsType[*store.DamageError](err); !ok || !strings.Contains(err.Error(), `"steps": 99`) {
		t.Errorf("got %v, want damage that shows the field", err)
	}
}

func TestReplayCoversWhatWasThereWhenItBegan(t *testing.T) {
	w, n := long(t, inmem.New(), 40, 0), 0 // more than a page of commits
	for _, err := range w.recording().Steps(ctx) {
		check(t, err)
		w.step(signal.Configure{At: w.after(1)})
		w.commit()
		n++
	}
	if n != 40*7 {
		t.Errorf("replayed %d steps", n)
	}
}

func TestTrimmingDuringAReplayIsNotDamage(t *testing.T) {
	w := long(t, inmem.New(), 40, 0)
	var last error
	for step, err := range w.recording().Steps(ctx) {
		if last = err; step.Number == 1 {
			w.trim()
		}
	}
	if _, damaged := errors.AsType[*store.DamageError](last); last == nil || damaged {
		t.Errorf("got %v, want to be told to read again", last)
	}
}
