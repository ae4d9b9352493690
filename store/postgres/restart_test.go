//go:build unix

package postgres_test

import (
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
)

// A server is a PostgreSQL of the test's own, which it is free to crash.
type server struct {
	bin, dir, port string
	process        *exec.Cmd
}

const nobody = 65534 // PostgreSQL refuses to run as root

func newServer(t *testing.T) *server {
	s := &server{bin: testenv.Need(t, "PAWL_TEST_POSTGRES_BIN"), dir: must(os.MkdirTemp("/tmp", "pawl-restart"))}
	t.Cleanup(func() {
		s.crash()
		check(os.RemoveAll(s.dir))
	})
	if os.Getuid() == 0 {
		check(os.Chown(s.dir, nobody, nobody))
	}
	if out, err := s.command("initdb", "-U", "postgres", "-A", "trust", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	_, s.port, _ = net.SplitHostPort(free.Addr().String())
	check(free.Close())
	s.start(t)
	return s
}

func (s *server) url() string {
	return "postgres://postgres@127.0.0.1:" + s.port + "/postgres?sslmode=disable"
}

func (s *server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), append(args, "-D", s.dir)...)
	if cmd.Dir = s.dir; os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (s *server) start(t *testing.T) {
	s.process = s.command("postgres", "-h", "127.0.0.1", "-p", s.port, "-c", "unix_socket_directories=", "-c", "fsync=off")
	check(s.process.Start())
	for tick, deadline := time.Tick(20*time.Millisecond), time.Now().Add(time.Minute); ; <-tick {
		conn, err := pgx.Connect(t.Context(), s.url())
		if err == nil {
			check(conn.Close(t.Context()))
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func (s *server) crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT)
		_ = s.process.Wait()
		s.process = nil
	}
}

func TestDroppedConnectionsAndARestart(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	b := teststore.Store{Location: s.url()}.Open(t)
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

	admin := must(pgx.Connect(ctx, s.url()))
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

	s.crash()
	want := `postgres: cannot append to database "postgres" at 127.0.0.1:` + s.port
	if err := add(t, b, lease, 3); err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Fatalf("with the server down: got %v", err)
	}
	s.start(t)
	check(add(t, b, lease, 3))
	hearsAgain()
	commits, mail := must(b.Commits(ctx, store.CommitsRequest{Ref: chat, Limit: 9})), must(b.Inbox(ctx, chat))
	if len(commits) != 3 || len(mail) != 1 {
		t.Errorf("after the restart there are %d commits and %d mail", len(commits), len(mail))
	}
}
