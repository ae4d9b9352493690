//go:build unix

package teststore

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/internal/testenv"
)

// A Server is a PostgreSQL of a test's own, which it is free to crash.
type Server struct {
	Port string

	bin, dir string
	process  *exec.Cmd
}

const nobody = 65534 // PostgreSQL refuses to run as root

// NewServer starts a server on loopback, and removes it when the test ends.
func NewServer(t testing.TB) *Server {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	s := &Server{bin: testenv.Need(t, "PAWL_TEST_POSTGRES_BIN")}
	var err error
	s.dir, err = os.MkdirTemp("/tmp", "pawl-restart") // its user may be unable to enter TMPDIR
	check(err)
	t.Cleanup(func() {
		s.Crash()
		check(os.RemoveAll(s.dir))
	})
	if os.Getuid() == 0 {
		check(os.Chown(s.dir, nobody, nobody))
	}
	if out, err := s.command("initdb", "-U", "postgres", "-A", "trust", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	_, s.Port, _ = net.SplitHostPort(free.Addr().String())
	check(free.Close())
	s.Start(t)
	return s
}

// URL returns the location of the server's one store.
func (s *Server) URL() string {
	return "postgres://postgres@127.0.0.1:" + s.Port + "/postgres?sslmode=disable"
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), append(args, "-D", s.dir)...)
	if cmd.Dir = s.dir; os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// Start starts the server after a crash, and waits until it answers.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	process := s.command("postgres", "-h", "127.0.0.1", "-p", s.Port, "-c", "unix_socket_directories=", "-c", "fsync=off")
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	s.process = process
	for tick, deadline := time.Tick(20*time.Millisecond), time.Now().Add(time.Minute); ; <-tick {
		conn, err := pgx.Connect(t.Context(), s.URL())
		if err == nil {
			_ = conn.Close(t.Context())
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Crash stops the server with no checkpoint, so that its next start is a recovery.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT)
		_ = s.process.Wait()
		s.process = nil
	}
}
