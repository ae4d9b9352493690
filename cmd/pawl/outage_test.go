package main

import (
	"testing"
	"time"

	"github.com/pawl/pawl/internal/teststore"
)

func TestRunOutlastsAnOutageOfTheStore(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	proxied, network := teststore.New(t, "postgres").Proxied(t)
	u.store = proxied.Location
	p := u.start(model.with("run", "Hi.")...)
	t.Cleanup(p.kill)
	call := model.next()
	network.Cut()
	call.say("Still here.").finish("stop")
	time.Sleep(10 * time.Second) // longer than the lease, and than the command waits for a run that it cannot resume
	network.Restore()
	p.exits(0).printed("Still here.\n")
}
