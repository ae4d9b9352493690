//go:build unix

package postgres_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
)

func TestDroppedConnectionsAndARestart(t *testing.T) {
	s, ctx := teststore.NewServer(t), t.Context()
	b := teststore.Store{Location: s.URL()}.Open(t)
	lease, notices := must(b.Acquire(ctx, store.AcquireRequest{Ref: chat})), listen(t, b)
	check(add(t, b, lease, 1))
	// The listener may reconnect more than once, and says so each time.
	hearsAgain := func() {
		payload := rand.Text()
		for n := range notices {
			if n.Missed {
				check(b.(store.Bus).Notify(ctx, chat, []byte(payload)))
			} else if string(n.Payload) == payload {
				return
			}
		}
	}

	admin := must(pgx.Connect(ctx, s.URL()))
	defer admin.Close(ctx)
	for _, call := range []func() error{
		func() error { return b.Post(ctx, chat, store.Mail{ID: "m", Body: []byte("1")}) },
		func() error { return add(t, b, lease, 2) },
	} {
		must(admin.Exec(ctx, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
			WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()`))
		check(call())
		hearsAgain()
	}

	s.Crash()
	want := `postgres: cannot append to database "postgres" at 127.0.0.1:` + s.Port
	if err := add(t, b, lease, 3); err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Fatalf("with the server down: got %v", err)
	}
	s.Start(t)
	check(add(t, b, lease, 3))
	hearsAgain()
	commits, mail := must(b.Commits(ctx, store.CommitsRequest{Ref: chat, Limit: 9})), must(b.Inbox(ctx, chat))
	if len(commits) != 3 || len(mail) != 1 {
		t.Errorf("after the restart there are %d commits and %d mail", len(commits), len(mail))
	}
}
