package pawltest_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/pawltest"
)

func TestRerunAsksATenantsHooksInItsNamespace(t *testing.T) {
	tenant := pawl.New(nil, pawl.Resolve(func(_ context.Context, id pawl.Identity) (driver.Model, []pawl.Option, error) {
		if id.Namespace != "acme" {
			return nil, nil, pawl.ErrNoAgent
		}
		return script.New(script.Say("Hello.")), nil, nil
	}), pawl.BeforeModel(func(_ context.Context, call *pawl.ModelCall) error {
		call.Context = append(call.Context, "The documents of "+call.Namespace)
		return nil
	})).In("acme")
	path := filepath.Join(t.TempDir(), "golden.jsonl")
	err := pawltest.Record(t.Context(), path, func(s *pawl.Session) error {
		run, err := s.Submit(t.Context(), pawl.Input{Text: "Hi."})
		if err == nil {
			_, err = run.Wait(t.Context())
		}
		return err
	}, nil, tenant.Options())
	if err = errors.Join(err, pawltest.Rerun(t.Context(), path, tenant.Options()), pawltest.Simulation{Agent: tenant, Steps: 200}.Run(t.Context())); err != nil {
		t.Fatal(err)
	}

	for want, hook := range map[string]pawl.Option{
		"the input was refused: not Hi.": pawl.BeforeInput(func(_ context.Context, m *pawl.InputTurn) error { return errors.New("not " + m.Text) }),
		"recorded reply: not Hello.":     pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error { return errors.New("not " + r.Text) }),
		"recorded reply: Again.": pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
			r.Feedback = "Again."
			return nil
		}),
	} {
		if err := pawltest.Rerun(t.Context(), path, tenant.Options(), hook); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to say %q", err, want)
		}
	}
}
