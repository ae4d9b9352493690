package durabilitytest

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

// A cable carries connections to the test's database, and can be pulled.
type cable struct {
	mu     sync.Mutex
	pulled bool
	conns  []net.Conn
}

func (c *cable) pull(out bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		conn.Close()
	}
	c.pulled, c.conns = out, nil
}

func (c *cable) carry(near net.Conn, server string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pulled {
		near.Close()
		return
	}
	far := must(net.Dial("tcp", server))
	c.conns = append(c.conns, near, far)
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			ends[0].Close()
		}()
	}
}

func TestADroppedDatabaseConnection(t *testing.T) {
	t.Parallel()
	ctx, location := t.Context(), must(url.Parse(teststore.New(t, "postgres").Location))
	var c cable
	listener, server := must(net.Listen("tcp", "127.0.0.1:0")), location.Host
	t.Cleanup(func() { listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			c.carry(near, server)
		}
	}()
	location.Host = listener.Addr().String()
	backend := teststore.Store{Location: location.String()}.Open(t, postgres.LeaseTTL(300*time.Millisecond))

	var once sync.Once
	session := newAgent(t, backend, &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		if req.Turns.Len() == 1 {
			c.pull(false)
		} else {
			once.Do(func() { c.pull(true) })
		}
		return script.Say("Here."), nil
	}}).Session("chat")
	equal(t, "the reply after a brief drop", say(session, "One.").Text(), "Here.")

	_, err := must(session.Submit(ctx, pawl.Input{Text: "Two."})).Wait(ctx)
	if wantErr(t, err, driver.ErrStopped); !strings.Contains(err.Error(), "postgres: cannot append to database") {
		t.Fatalf("the error is %q", err)
	}
	c.pull(false)
	run, err := session.Resume(ctx)
	for errors.Is(err, store.ErrLeased) { // until the lease that could not be released has lapsed
		run, err = session.Resume(ctx)
	}
	equal(t, "the depth of the reply", finish(run, err).Reply.Depth, 4)
	replays(t, backend)
}
