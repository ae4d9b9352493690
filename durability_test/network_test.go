package durabilitytest

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
)

func TestADroppedDatabaseConnection(t *testing.T) {
	t.Parallel()
	proxied, network := teststore.New(t, "postgres").Proxied(t)
	ctx, backend := t.Context(), proxied.Open(t)

	var calls atomic.Int32
	down := make(chan struct{})
	session := newAgent(t, backend, &script.Model{Answer: func(context.Context, snapshot.Request) (script.Reply, error) {
		switch calls.Add(1) {
		case 1:
			network.Cut()
			network.Restore()
		case 2:
			network.Cut()
			close(down)
		}
		return script.Say("Here."), nil
	}}).Session("chat")
	equal(t, "the reply after a brief drop", say(session, "One.").Text(), "Here.")

	// A caller is told of the outage, while the owner keeps the reply that it cannot store.
	run := must(session.Submit(ctx, pawl.Input{Text: "Two."}))
	<-down
	wantErr(t, session.SetMetadata(ctx, map[string]string{"a": "b"}), store.ErrUnavailable)
	network.Restore()
	equal(t, "the depth of the reply", finish(run, nil).Reply.Depth, 4)
	equal(t, "the model's calls", calls.Load(), 2)
	replays(t, backend)
}
