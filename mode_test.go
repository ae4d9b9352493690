package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

var refundsNeedAManager = pawl.MayDecide(func(_ context.Context, p pawl.Pending, d pawl.Decision) error {
	if p.Call.Name == "refund" && d.By != "manager" {
		return errors.New("refunds need a manager")
	}
	return nil
})

// helpers adds the sub-agent "helper", and one to that, both with the options.
func helpers(opts ...pawl.Option) pawl.Option {
	model := planner("model")
	return pawl.SubAgent("helper", "", model, append([]pawl.Option{pawl.SubAgent("helper", "", model, opts...)}, opts...)...)
}

// A till is two tools that need approval, for an agent and its helpers.
type till struct {
	backend     store.Backend
	pay, refund *probe
}

func newTill(backend store.Backend) till {
	return till{backend, newPay(), newProbe("refund", tool.Class(snapshot.ClassAct))}
}

// open starts a process whose agent has some options, and its helpers others.
func (k till) open(own []pawl.Option, theirs ...pawl.Option) *pawl.Agent {
	synctest.Wait() // or an earlier process may still have the lease, and would do the work
	tools := pawl.Tools(k.pay, k.refund, tool.AskUser(), newProbe("block", tool.Idempotent()))
	return pawl.New(planner("model"), append(own, pawl.Store(k.backend), tools, helpers(append(theirs, tools)...))...)
}

func (k till) session(opts ...pawl.Option) *pawl.Session { return k.open(opts).Session("s") }

func (k till) counts() []int { return []int{len(k.pay.calls()), len(k.refund.calls())} }

// at returns the id of a call of the sub-agent at a depth in a [nested] plan.
func at(depth int, id string) string { return strings.Repeat("c1.", depth) + id }

func loosen(call, by string) pawl.Decision {
	return pawl.Decision{Call: call, Choice: pawl.Approve, By: by, Mode: snapshot.ModeAuto}
}

// decideAndHold makes a decision, and returns the ids of the calls that are held next.
func decideAndHold(t testing.TB, s *pawl.Session, d pawl.Decision) (ids []string) {
	t.Helper()
	result, err := decide(t, s, d)
	is(t, err, pawl.ErrHeld)
	for _, call := range result.Pending {
		ids = append(ids, call.ID)
	}
	return ids
}

// atEachDepth runs a test for an agent, its sub-agent and that one's.
func atEachDepth(t *testing.T, test func(t *testing.T, backend store.Backend, depth int)) {
	t.Helper()
	for depth := range 3 {
		t.Run(fmt.Sprint("depth ", depth), func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) { test(t, backend, depth) })
		})
	}
}

// importReleased imports the unfinished session "s" as the first release left it.
func importReleased(t *testing.T, backend store.Backend, name string) {
	t.Helper()
	file := must(os.Open("testdata/rules1/" + name + ".export"))(t)
	defer file.Close()
	must(replay.Import(t.Context(), file, backend, ""))(t)
}

func TestALoosenedModeReleasesOnlyItsAuthorsCallsInThisRound(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		k := newTill(backend)
		s := k.session(refundsNeedAManager)
		hold(t, s, plan(round{use("pay"), use("refund"), use("pay")}))
		is(t, errOf(s.Decide(t.Context(), loosen("c2", "customer"))), effect.Forbidden)
		equal(t, decideAndHold(t, s, loosen("c1", "customer")), []string{"c2"})
		equal(t, k.counts(), []int{2, 0})
	})
}

func TestALoosenedModeReleasesOnlyItsAuthorsCallsInLaterRoundsAndProcesses(t *testing.T) {
	atEachDepth(t, func(t *testing.T, backend store.Backend, depth int) {
		k := newTill(backend)
		restart := func() *pawl.Session { return k.session(refundsNeedAManager) }
		both := round{use("pay"), use("refund")}
		hold(t, restart(), nested(depth, round{use("pay")}, both, both, both))
		equal(t, decideAndHold(t, restart(), loosen(at(depth, "c1"), "customer")), []string{at(depth, "c3")})
		equal(t, k.counts(), []int{2, 0})

		once := pawl.Decision{Call: at(depth, "c3"), Choice: pawl.Approve, By: "manager"}
		equal(t, decideAndHold(t, restart(), once), []string{at(depth, "c5")})
		equal(t, k.counts(), []int{3, 1})

		must(decide(t, restart(), loosen(at(depth, "c5"), "manager")))(t)
		equal(t, k.counts(), []int{4, 3})
		equal(t, len(hold(t, restart(), nested(depth, both))), 2) // the next run begins as strict as ever
	})
}

func TestASubAgentsOwnRulesLimitAModeThatWasLoosenedAboveIt(t *testing.T) {
	for name, c := range map[string]struct {
		rule pawl.Option
		held []string
	}{
		"who may decide": {refundsNeedAManager, []string{"c2.c1.c2"}},
		"a fixed mode":   {pawl.Approval(snapshot.Approval{FixedMode: true}), []string{"c2.c1.c1", "c2.c1.c2"}},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, backend store.Backend) {
				k := newTill(backend)
				s := k.open(nil, c.rule).Session("s")
				hold(t, s, plan(round{use("pay")}, round{delegate(round{delegate(round{use("pay"), use("refund")})})}))
				equal(t, decideAndHold(t, s, loosen("c1", "customer")), c.held)
			})
		})
	}
}

func TestAModeThatTheFirstReleaseLoosenedIsVettedFromNowOn(t *testing.T) {
	for _, depth := range []int{0, 2} {
		bubble(t, func(t *testing.T, backend store.Backend) {
			importReleased(t, backend, fmt.Sprint("loosened-", depth))
			k := newTill(backend)
			s := k.session(refundsNeedAManager)
			equal(t, decideAndHold(t, s, pawl.Decision{Call: at(depth, "c2"), Choice: pawl.Answer, Text: "Yes"}), []string{at(depth, "c3")})
			equal(t, k.counts(), []int{0, 0})
			must(decide(t, s, pawl.Decision{Call: at(depth, "c3"), Choice: pawl.Approve, By: "manager"}))(t)
			equal(t, k.counts(), []int{0, 1})
		})
		bubble(t, func(t *testing.T, backend store.Backend) { // with no rule, it stays as loose as it was
			importReleased(t, backend, fmt.Sprint("loosened-", depth))
			k := newTill(backend)
			must(decide(t, k.session(), pawl.Decision{Call: at(depth, "c2"), Choice: pawl.Answer, Text: "Yes"}))(t)
			equal(t, k.counts(), []int{0, 1})
		})
	}
}

func TestAFixedModeCannotBeLoosened(t *testing.T) {
	fixed := pawl.Approval(snapshot.Approval{FixedMode: true})
	twice := []round{{use("pay")}, {use("pay")}}
	atEachDepth(t, func(t *testing.T, backend store.Backend, depth int) {
		k, first := newTill(backend), at(depth, "c1")
		hold(t, k.session(fixed), nested(depth, twice...))
		is(t, errOf(k.session(fixed).Decide(t.Context(), loosen(first, "manager"))), effect.Forbidden)
		is(t, errOf(pawl.New(nil, pawl.Store(backend)).Session("s").Decide(t.Context(), loosen(first, "manager"))), effect.Forbidden)
		equal(t, decideAndHold(t, k.session(fixed), pawl.Decision{Call: first, Choice: pawl.Approve}), []string{at(depth, "c2")})
	})
	atEachDepth(t, func(t *testing.T, backend store.Backend, depth int) { // it was loosened before a deploy fixed it
		k := newTill(backend)
		hold(t, k.session(), nested(depth, twice...))
		is(t, errOf(k.session(fixed).Decide(t.Context(), loosen(at(depth, "c1"), "manager"))), effect.Forbidden)
		must(pawl.New(nil, pawl.Store(backend)).Session("s").Decide(t.Context(), loosen(at(depth, "c1"), "manager")))(t)
		is(t, errOf(must(k.session(fixed).Resume(t.Context()))(t).Wait(t.Context())), pawl.ErrHeld)
		equal(t, k.counts(), []int{1, 0})
	})
}

func TestANamedAgentCannotUndoItsHostsRules(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx, k := t.Context(), newTill(backend)
		s := k.session(refundsNeedAManager, pawl.Approval(snapshot.Approval{FixedMode: true}), pawl.NamedAgent("lax", nil,
			pawl.MayDecide(func(context.Context, pawl.Pending, pawl.Decision) error { return nil }),
			pawl.Approval(snapshot.Approval{Mode: snapshot.ModeAcceptEdits})))
		is(t, errOf(must(s.Submit(ctx, pawl.Input{Agent: "lax", Text: plan(round{use("pay"), use("refund")})}))(t).Wait(ctx)), pawl.ErrHeld)
		is(t, errOf(s.Decide(ctx, loosen("c1", "manager"))), effect.Forbidden)
		is(t, errOf(s.Decide(ctx, pawl.Decision{Call: "c2", Choice: pawl.Approve, By: "customer"})), effect.Forbidden)
	})
}
