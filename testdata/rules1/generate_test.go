// This file ran in the root package of the first release (commit 6d2343d), beside
// a copy of plan_test.go, and wrote the exports in this folder. They never change.
package pawl_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

func TestGenerate(t *testing.T) {
	story := func(name string, act func(*testing.T, *pawl.Session)) {
		bubble(t, func(t *testing.T, backend store.Backend) {
			block := tool.New("block", "", func(ctx context.Context, _ map[string]int) (string, error) {
				<-ctx.Done()
				return "", ctx.Err()
			}, tool.Idempotent())
			model := planner("model")
			tools := pawl.Tools(newPay(), newProbe("refund", tool.Class(snapshot.ClassAct)), tool.AskUser(), block)
			agent := pawl.New(model, pawl.Store(durable{backend}), tools, pawl.SubAgent("helper", "", model, tools, pawl.SubAgent("helper", "", model, tools)))
			act(t, agent.Session("s"))
			synctest.Wait()
			_ = closeWithin(t, agent, time.Second)
			synctest.Wait()
			file := must(os.Create(name + ".export"))(t)
			ok(t, replay.Export(t.Context(), file, backend, store.Ref{Name: "s"}))
			ok(t, file.Close())
		})
	}
	for _, depth := range []int{0, 2} {
		story(fmt.Sprint("loosened-", depth), func(t *testing.T, s *pawl.Session) {
			held := hold(t, s, nested(depth, round{use("pay")}, round{use(`ask_user{"question":"More?"}`)}, round{use("refund")}))
			_, err := decide(t, s, pawl.Decision{Call: held[0].ID, Choice: pawl.Approve, By: "customer", Mode: snapshot.ModeAuto})
			is(t, err, pawl.ErrHeld)
		})
	}
	story("held-2", func(t *testing.T, s *pawl.Session) { hold(t, s, nested(2, round{use("pay")})) })
	story("running-2", func(t *testing.T, s *pawl.Session) { submit(t, s, nested(2, round{use("block")})) })
}
