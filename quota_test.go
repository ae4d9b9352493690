package pawl_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

func quotas(ofNamespace, ofPrincipal pawl.Quota) pawl.Option {
	return pawl.Quotas(func(context.Context, string, string) (pawl.Quota, pawl.Quota, error) {
		return ofNamespace, ofPrincipal, nil
	})
}

func TestRunsBeyondAQuotaWait(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var model crowd
		agent := pawl.New(&model, pawl.Store(backend), quotas(pawl.Quota{Runs: 2}, pawl.Quota{Runs: 1}))
		var runs []*pawl.Run
		for _, who := range [][2]string{{"", "ann"}, {"", "ann"}, {"", "bob"}, {"", "cat"}, {"other", "ann"}} {
			runs = append(runs, must(agent.In(who[0]).NewSession().Submit(t.Context(), pawl.Input{Text: who[0] + "/" + who[1], Principal: who[1]}))(t))
			elapse(time.Millisecond)
		}
		equal(t, must(agent.Load(t.Context()))(t).Queued, 2)
		settle(t, runs...)
		equal(t, model.asked, []string{"/ann", "/bob", "other/ann", "/ann", "/cat"})
		ok(t, agent.Close(t.Context()))
	})
}

func TestInputsAreRefusedUntilTheNextPeriod(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) { // whose clock begins on 1 January
		figure := func(n int64) snapshot.Figure { return snapshot.Figure{Value: n, Provenance: snapshot.Reported} }
		model := &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
			return script.Reply{Text: "Hi", Usage: snapshot.Usage{Input: figure(60), Output: figure(40), Cost: figure(10), Currency: "USD"}}, nil
		}}
		agent, began := pawl.New(model, pawl.Store(backend), quotas(pawl.Quota{Cost: 30, Monthly: true}, pawl.Quota{Tokens: 100})), time.Now().UTC()
		try := func(namespace string, input pawl.Input) (refusal pawl.QuotaError) {
			input.Text = "Hello"
			run, err := agent.In(namespace).Session("s").Submit(t.Context(), input)
			if spent, refused := errors.AsType[*pawl.QuotaError](err); refused {
				is(t, err, pawl.ErrQuota)
				return *spent
			}
			settle(t, must(run, err)(t))
			return refusal
		}
		var none pawl.QuotaError
		equal(t, try("", pawl.Input{Principal: "ann", Key: "k"}), none)
		equal(t, try("", pawl.Input{Principal: "ann"}), pawl.QuotaError{Principal: "ann", Limit: "tokens", Until: began.AddDate(0, 0, 1)})
		equal(t, try("", pawl.Input{Principal: "ann", Key: "k"}), none)
		equal(t, try("", pawl.Input{}), none)
		elapse(24 * time.Hour)
		equal(t, try("", pawl.Input{Principal: "ann"}), none)
		equal(t, try("", pawl.Input{Principal: "bob"}), pawl.QuotaError{Limit: "cost", Until: began.AddDate(0, 1, 0)})
		equal(t, try("other", pawl.Input{Principal: "bob"}), none)
		elapse(30 * 24 * time.Hour)
		equal(t, try("", pawl.Input{Principal: "bob"}), none)
		ok(t, agent.Close(t.Context()))
	})
}

func TestTextCountsAgainstAQuota(t *testing.T) {
	agent := pawl.New(echo(), quotas(pawl.Quota{Tokens: 1, Monthly: true}, pawl.Quota{}))
	defer agent.Close(t.Context())
	ok(t, errOf(agent.Text(t.Context(), "hi")))
	is(t, errOf(agent.Text(t.Context(), "hi")), pawl.ErrQuota)
}

func TestQuotasThatCannotBeReadRefuseTheInput(t *testing.T) {
	down := errors.New("the accounts are down")
	agent := pawl.New(echo(), pawl.Quotas(func(context.Context, string, string) (pawl.Quota, pawl.Quota, error) {
		return pawl.Quota{}, pawl.Quota{}, down
	}))
	defer agent.Close(t.Context())
	is(t, errOf(agent.Text(t.Context(), "hi")), down)
}
