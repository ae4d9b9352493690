package pawl_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// paged reads a list one call at a time, by its cursors, and names each as "session/call".
func paged(t *testing.T, list func(after string) func(func(pawl.Pending, error) bool)) (names []string) {
	t.Helper()
	for after := ""; ; {
		rest := collect(t, list(after))
		if len(rest) == 0 {
			return names
		}
		names, after = append(names, rest[0].Session+"/"+rest[0].Call.ID), rest[0].Cursor
	}
}

func TestApprovalsAreListedAndCancelledByRequester(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		ctx := t.Context()
		sign := flow(func(ctx context.Context) (string, error) { return "", tool.Approval(ctx, "sign", "") })
		agent := pawl.New(echo(), pawl.Store(backend), sign, pawl.Detach("pay", "flow"),
			pawl.Tools(newPay(), newProbe("mail", tool.Class(snapshot.ClassAct))))
		var runs []string
		for _, in := range [][3]string{{"b", "ann", "pay"}, {"a", "bob", "pay"}, {"a", "ann", "flow"}, {"a", "ann", "pay"}, {"c", "ann", "mail"}} {
			runs = append(runs, must(agent.Session(in[0]).Submit(ctx, pawl.Input{Principal: in[1], Text: "use " + in[2]}))(t).ID())
			elapse(1e6)
		}
		approvals := func(q pawl.ApprovalQuery) []string {
			return paged(t, func(after string) func(func(pawl.Pending, error) bool) {
				q.After = after
				return agent.Approvals(ctx, q)
			})
		}
		detached := func() []string {
			return paged(t, func(after string) func(func(pawl.Pending, error) bool) { return agent.Detached(ctx, after) })
		}
		equal(t, approvals(pawl.ApprovalQuery{}), []string{"b/c1", "a/c1", "a/c2:sign", "a/c3", "c/c1"})
		equal(t, approvals(pawl.ApprovalQuery{Requester: "ann"}), []string{"a/c2:sign", "a/c3", "b/c1", "c/c1"})
		equal(t, approvals(pawl.ApprovalQuery{Session: "a", Run: runs[1]}), []string{"a/c1"})
		equal(t, detached(), []string{"a/c1", "a/c2", "a/c3", "b/c1"})

		must(decide(t, agent.Session("a"), pawl.Decision{Call: "c3", Choice: pawl.Approve, By: "manager"}))(t)
		equal(t, must(agent.CancelApprovals(ctx, "ann", pawl.Cancellation{By: "ann"}))(t), 3)
		synctest.Wait()
		equal(t, approvals(pawl.ApprovalQuery{}), []string{"a/c1"})
		equal(t, detached(), []string{"a/c1"})
		equal(t, approvals(pawl.ApprovalQuery{State: snapshot.HoldCancelled}), []string{"b/c1", "a/c2:sign", "c/c1"})
		approved := collect(t, agent.Approvals(ctx, pawl.ApprovalQuery{State: snapshot.HoldApproved, Requester: "ann"}))[0].Call
		equal(t, []string{approved.Name, approved.Hold.DecidedBy, approved.Result.Text}, []string{"pay", "manager", "done"})

		for _, q := range []pawl.ApprovalQuery{{State: "lost"}, {Session: "no/such"}, {After: "x"}} {
			for _, err := range agent.Approvals(ctx, q) {
				is(t, err, effect.Invalid)
			}
		}
	})
}

func TestWhoMayDecideMustAllowEditedArgumentsToo(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		s := pawl.New(echo(), pawl.Store(backend), pawl.Tools(newPay()), pawl.MayDecide(func(_ context.Context, p pawl.Pending, _ pawl.Decision) error {
			if p.Call.Input == `{"cents":999}` {
				return errors.New("too much")
			}
			return nil
		})).Session("s")
		hold(t, s, "use pay")
		is(t, errOf(s.Decide(t.Context(), pawl.Decision{Call: "c1", Choice: pawl.Approve, Input: `{"cents":999}`})), effect.Forbidden)
		result := must(decide(t, s, pawl.Decision{Call: "c1", Choice: pawl.Approve, Input: `{"cents":9}`}))(t)
		equal(t, result.Text(), "re [The person who approved the call changed its arguments to {\"cents\":9}]\ndone")
	})
}
