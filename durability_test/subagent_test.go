package durabilitytest

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// family returns an agent whose grandchild calls a tool of a class that never returns.
func family(t *testing.T, backend store.Backend, class snapshot.Class) *pawl.Agent {
	stall := tool.New("stall", "", func(ctx context.Context, _ struct{}) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	}, tool.Class(class), tool.Idempotent())
	manager := script.New(script.Use("helper", `{"task": "Stall."}`))
	return newAgent(t, backend, manager, pawl.SubAgent("helper", "", manager,
		pawl.SubAgent("helper", "", script.New(script.Use("stall", "{}")), pawl.Tools(stall))))
}

func TestAnAbortReachesEverySubAgentThroughACrashAtEveryCommit(t *testing.T) {
	for name, class := range map[string]snapshot.Class{"running": snapshot.ClassFree, "held": snapshot.ClassAct} {
		t.Run(name, func(t *testing.T) {
			leftToServe := 0
			atEveryWrite(t, "inmem", func(t *testing.T, m *mortal) bool {
				ctx, first := t.Context(), family(t, m, class)
				input := pawl.Input{Text: "Go.", Key: "go"}
				run, err := first.Session("chat").Submit(ctx, input)
				if time.Sleep(time.Minute); err == nil {
					err = run.Abort(ctx)
				}
				time.Sleep(time.Minute)
				reached := m.bury(first)

				second := family(t, &mortal{Backend: m.Backend}, class)
				if err != nil { // the caller never heard that its abort was stored
					run = must(second.Session("chat").Submit(ctx, input))
					if err := run.Abort(ctx); !errors.Is(err, effect.Unknown) {
						check(err)
					}
				} else if len(must(collect(second.Active(ctx, "")))) > 0 {
					leftToServe++
				}
				serve(t, second)
				time.Sleep(time.Minute)
				synctest.Wait()
				for _, o := range must(collect(second.Sessions(ctx, ""))) {
					if o.Run.Phase != snapshot.Idle { // as is a sub-agent that never got its task
						equal(t, "the ending of "+o.Session.ID, o.Run.Error.Kind, snapshot.Aborted)
					}
					equal(t, "the sub-agents to abort", must(second.Session(o.Session.ID).Snapshot(ctx)).ChildrenToAbort(), nil)
				}
				replays(t, m.Backend)
				return reached
			})
			if leftToServe == 0 {
				t.Error("no crash came between the abort of the parent and that of a sub-agent")
			}
		})
	}
}
