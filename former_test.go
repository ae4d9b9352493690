package pawl_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// leaveInput has a build accept an input and stop before it starts, and returns its run's id.
func leaveInput(t *testing.T, build *pawl.Agent, text string) string {
	t.Helper()
	run := must(build.Session("s").Submit(t.Context(), pawl.Input{Text: text, NotBefore: time.Now().Add(time.Second)}))(t)
	ok(t, build.Close(t.Context()))
	return run.ID()
}

func TestModelHooksKnowARenamedToolByTodaysName(t *testing.T) {
	for name, c := range map[string]struct {
		hook pawl.Option
		ran  []string
	}{
		"taken off the list": {hook: pawl.BeforeModel(func(_ context.Context, c *pawl.ModelCall) error {
			c.Tools = slices.DeleteFunc(c.Tools, func(name string) bool { return name == "new" })
			return nil
		})},
		"left on the list": {ran: []string{"{}"}, hook: pawl.BeforeModel(func(_ context.Context, c *pawl.ModelCall) error {
			c.Tools = []string{"new"}
			return nil
		})},
		"call removed": {hook: pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
			r.Text, r.Calls = "No.", slices.DeleteFunc(r.Calls, func(b snapshot.Block) bool { return b.Name == "new" })
			return nil
		})},
		"call rewritten": {ran: []string{`{"n":1}`}, hook: pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
			if len(r.Calls) > 0 && r.Calls[0].Name == "new" {
				r.Calls[0].Text = `{"n":1}`
			}
			return nil
		})},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				shared, today := pawl.Bundle(pawl.Name("a"), pawl.Store(backend)), newProbe("new")
				id := leaveInput(t, pawl.New(echo(), shared, pawl.Tools(newProbe("old"), newProbe("other"))), "use old")
				must(pawl.New(echo(), shared, pawl.Tools(today), pawl.FormerTool("old", "new"), c.hook).Session("s").Run(id).Wait(t.Context()))(t)
				equal(t, today.calls(), c.ran)
			})
		})
	}
}

func TestADetachedCallIsNotAskedAgainUnderAnotherName(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		act, shared := tool.Class(snapshot.ClassAct), pawl.Bundle(pawl.Store(backend), pawl.Detach("old"))
		ask(t, pawl.New(echo(), shared, pawl.Tools(newProbe("old", act))).Session("s"), "use old")
		synctest.Wait()
		agent := pawl.New(echo(), shared, pawl.Tools(newProbe("new", act)), pawl.FormerTool("old", "new"))
		contains(t, ask(t, agent.Session("s"), "use new").Text(), "the same call, c1, still waits")
		equal(t, len(collect(t, agent.Pending(t.Context(), ""))), 1)
	})
}

func TestARecordedTransferReachesItsRenamedTarget(t *testing.T) {
	first := []pawl.Option{pawl.Name("triage"), pawl.TransferTo("payments", "")}
	renamed := pawl.Name("payments", "billing")
	for name, c := range map[string]struct {
		build pawl.Option
		want  string
	}{
		"named": {pawl.Bundle(pawl.Bundle(first...), pawl.NamedAgent("payments", nil, renamed)), "payments"},
		"resolved": {pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
			if id.Agent == "triage" {
				return echo(), first, nil
			}
			return echo(), []pawl.Option{renamed}, nil
		}), "payments"},
		"no longer a target": {pawl.Bundle(pawl.Name("triage"), pawl.TransferTo("sales", ""), pawl.NamedAgent("sales", nil), pawl.NamedAgent("payments", nil, renamed)), "triage"},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				before := pawl.New(echo(), pawl.Store(backend), pawl.Name("triage"), pawl.TransferTo("billing", ""), pawl.NamedAgent("billing", nil))
				id := leaveInput(t, before, "use transfer_to_billing")
				equal(t, must(pawl.New(echo(), pawl.Store(backend), c.build).Session("s").Run(id).Wait(t.Context()))(t).Run.Agent, c.want)
			})
		})
	}
}

func TestTheCheckFindsCallsThatWaitForATimeOrTheOutside(t *testing.T) {
	waits := map[string]func(context.Context, struct{}) (string, error){
		"sleep": func(ctx context.Context, _ struct{}) (string, error) { return "", tool.Sleep(ctx, "nap", time.Hour) },
		"await": func(ctx context.Context, _ struct{}) (string, error) {
			return tool.Await[string](ctx, "hook", func(context.Context, string) error { return nil })
		},
	}
	for _, wait := range waits {
		for _, detach := range []pawl.Option{{}, pawl.Detach("old")} {
			bubble(t, func(t *testing.T, backend store.Backend) {
				build := func(name string, opts ...pawl.Option) *pawl.Agent {
					return pawl.New(echo(), pawl.Name("a"), pawl.Store(backend), pawl.Tools(tool.New(name, "", wait, tool.Steps())), pawl.Bundle(opts...))
				}
				before := build("old", detach)
				run := submit(t, before.Session("s"), "use old")
				synctest.Wait()
				ok(t, before.Close(t.Context()))
				equal(t, collect(t, build("new").Stranded(t.Context())),
					[]pawl.Stranded{{Session: "s", Run: run.ID(), Agent: "a", Call: "c1", Reason: "the tool is no longer available"}})
				equal(t, collect(t, build("new", pawl.FormerTool("old", "new")).Stranded(t.Context())), nil)
			})
		}
	}
}

func TestNamesThatStandForNothingAreLogged(t *testing.T) {
	var log strings.Builder
	pawl.New(echo(), pawl.Logger(slog.New(slog.NewTextHandler(&log, nil))), pawl.Detach("refund", "refnud"), pawl.TransferTo("biling", ""),
		pawl.NamedAgent("billing", nil, pawl.Tools(newProbe("refund")), pawl.FormerTool("old", "refund2")))
	var names []string
	for line := range strings.Lines(log.String()) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), " name=")
		names = append(names, name)
	}
	equal(t, names, []string{"refnud", "biling", "refund2"})
}
