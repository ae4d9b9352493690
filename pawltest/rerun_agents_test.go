package pawltest_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// costly returns a model that calls the tools in turn and then answers, for 1,000 tokens a reply.
func costly(tools ...string) *script.Model {
	var replies []script.Reply
	for _, name := range tools {
		replies = append(replies, script.Use(name, `{"task":"Go on."}`))
	}
	replies = append(replies, script.Say("Done."))
	for i := range replies {
		replies[i].Usage.Input = snapshot.Figure{Value: 1000, Provenance: snapshot.Reported}
		replies[i].Usage.Output = snapshot.Figure{Provenance: snapshot.Reported}
	}
	return script.New(replies...)
}

func toolOf(name string, class snapshot.Class) tool.Tool {
	return tool.New(name, "", func(context.Context, map[string]string) (string, error) { return name, nil }, tool.Class(class))
}

func TestRerunOfAgentsThatShareASession(t *testing.T) {
	tools := pawl.Tools(toolOf("look", snapshot.ClassFree), toolOf("pay", snapshot.ClassAct), toolOf("refund", snapshot.ClassAct))
	managers := pawl.MayDecide(func(_ context.Context, p pawl.Pending, d pawl.Decision) error {
		if p.Call.Name == "refund" && d.By != "manager" {
			return errors.New("refunds need a manager")
		}
		return nil
	})
	// clerks has a sub-agent's sub-agent call tools, under a prompt.
	clerks := func(system string, calls ...string) pawl.Option {
		return pawl.SubAgent("clerk", "", costly("junior"), pawl.SubAgent("junior", "", costly(calls...), tools, pawl.System(system)))
	}
	for name, c := range map[string]struct {
		options  func(system string) []pawl.Option
		agents   []string // that the inputs name
		deciders []string // who each approve with a loosened mode
		ending   string
	}{
		"a limit that a sub-agent reaches": {func(system string) []pawl.Option {
			return []pawl.Option{pawl.Limits(snapshot.Limits{Tokens: 4000}), clerks(system, "look", "look", "look", "look")}
		}, []string{""}, nil, "max_tokens"},
		"a loosened mode": {func(system string) []pawl.Option {
			return []pawl.Option{managers, clerks(system, "pay", "pay", "refund", "refund")}
		}, []string{""}, []string{"customer", "manager"}, ""},
		"named agents": {func(system string) []pawl.Option {
			return []pawl.Option{pawl.Name("front"), pawl.NamedAgent("back", nil, pawl.System("Backstage."), clerks(system, "look"))}
		}, []string{"front", "back"}, nil, ""},
		"a resolver": {func(system string) []pawl.Option {
			return []pawl.Option{pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
				return nil, []pawl.Option{pawl.Name(id.Agent), pawl.System(id.Agent + id.Principal), clerks(system, "look")}, nil
			})}
		}, []string{"front", "back"}, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, path := t.Context(), filepath.Join(t.TempDir(), "recording.jsonl")
			play := func(s *pawl.Session) error {
				for _, agent := range c.agents {
					run, err := s.Submit(ctx, pawl.Input{Text: "Go.", Agent: agent, Principal: "ann"})
					if err != nil {
						return err
					}
					result, err := run.Wait(ctx)
					for _, by := range c.deciders {
						if _, err := s.Decide(ctx, pawl.Decision{Call: result.Pending[0].ID, Choice: pawl.Approve, By: by, Mode: snapshot.ModeAuto}); err != nil {
							return err
						}
						result, err = run.Wait(ctx)
					}
					if err != nil || result.Run.Detail != c.ending {
						return errors.Join(fmt.Errorf("the run ended with %q", result.Run.Detail), err)
					}
				}
				return nil
			}
			if err := pawltest.Record(ctx, path, play, costly("clerk"), c.options("Be brief.")...); err != nil {
				t.Fatal(err)
			}
			if err := pawltest.Rerun(ctx, path, c.options("Be brief.")...); err != nil {
				t.Errorf("unchanged: %v", err)
			}
			if err := pawltest.Rerun(ctx, path, c.options("Be rude.")...); !strings.Contains(fmt.Sprint(err), "+   system: Be rude.") {
				t.Errorf("with another prompt for the junior: %v", err)
			}
		})
	}
}

func TestRerunOfASubAgentWhoseParentWasAborted(t *testing.T) {
	ctx, path, begun := t.Context(), filepath.Join(t.TempDir(), "recording.jsonl"), make(chan struct{})
	stall := tool.New("stall", "", func(ctx context.Context, _ map[string]string) (string, error) {
		close(begun)
		<-ctx.Done()
		return "", ctx.Err()
	})
	clerk := func(system string) pawl.Option {
		return pawl.SubAgent("clerk", "", costly("stall"), pawl.Tools(stall), pawl.System(system))
	}
	err := pawltest.Record(ctx, path, func(s *pawl.Session) error {
		run, err := s.Submit(ctx, pawl.Input{Text: "Go."})
		if err != nil {
			return err
		}
		<-begun
		return run.Abort(ctx)
	}, costly("clerk"), clerk("Be brief."))
	if err := errors.Join(err, pawltest.Rerun(ctx, path, clerk("Be brief."))); err != nil {
		t.Fatal(err)
	}
	if err := pawltest.Rerun(ctx, path, clerk("Be rude.")); !strings.Contains(fmt.Sprint(err), "sub-agent clerk, in call c1") {
		t.Errorf("with another prompt: %v", err)
	}
}
