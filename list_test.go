package pawl_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/jsonl"
)

func TestOneDamagedSessionHoldsUpNoOther(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	open := func(opts ...pawl.Option) *pawl.Agent {
		backend := must(jsonl.Open(dir))(t)
		agent := pawl.New(echo(), append(opts, pawl.Store(backend), pawl.Tools(newPay()), pawl.Logger(slog.New(slog.DiscardHandler)))...)
		t.Cleanup(func() { ok(t, errors.Join(agent.Close(context.Background()), backend.Close())) })
		return agent
	}
	recorder := open(pawl.Handoff(func(context.Context, string, string) error { return nil }))
	submit(t, recorder.Session("a"), "hello")
	ok(t, recorder.Session("a").SetMetadata(ctx, map[string]string{"second": "commit"}))
	run := submit(t, recorder.Session("b"), "hello").ID()
	ok(t, recorder.Close(ctx))
	file := filepath.Join(dir, "a.jsonl")
	ok(t, os.WriteFile(file, bytes.Replace(must(os.ReadFile(file))(t), []byte("hello"), []byte("jello"), 1), 0o600))

	agent := open()
	var listed []string
	for o, err := range agent.Sessions(ctx, "") {
		if damage, ok := errors.AsType[*store.DamageError](err); ok {
			o.Session.ID = "damaged " + damage.Ref.Name
		}
		listed = append(listed, o.Session.ID)
	}
	equal(t, listed, []string{"b", "damaged a"})

	go func() { _ = agent.Serve(ctx) }()
	equal(t, must(agent.Session("b").Run(run).Wait(ctx))(t).Text(), "re hello")
}
