//go:build unix

package process_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/pawl/pawl/tool/internal/process"
)

// family is a command whose child, like itself, ignores a polite request to
// end. Its standard output ends only when both have.
func family(stdout io.Writer, then string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", "trap '' TERM; sleep 600 & echo ready; "+then)
	cmd.Stdout = stdout
	return cmd
}

func TestDescendantsEndWithTheCommand(t *testing.T) {
	for name, c := range map[string]struct {
		then string
		end  func(*process.Process)
	}{
		"exit": {"exit", func(p *process.Process) { <-p.Done() }},
		"kill": {"wait", (*process.Process).Kill},
		"stop": {"wait", func(p *process.Process) { p.Stop(0) }},
	} {
		t.Run(name, func(t *testing.T) {
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			p, err := process.Start(family(w, c.then), io.Discard)
			if w.Close(); err != nil {
				t.Fatal(err)
			}
			expectEnd(t, r, 1, func() { c.end(p) })
		})
	}
}

func TestDescendantsEndWhenTheHostIsKilled(t *testing.T) {
	if os.Getenv("BE_THE_HOST") != "" {
		p, err := process.Start(family(os.Stdout, "wait"), io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = os.Stdout.WriteString("ready\n")
		t.Fatal(p.Wait())
	}
	host := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	host.Env = append(os.Environ(), "BE_THE_HOST=1")
	stdout, _ := host.StdoutPipe()
	if err := host.Start(); err != nil {
		t.Fatal(err)
	}
	expectEnd(t, stdout, 2, func() { _ = host.Process.Kill() })
	_ = host.Wait()
}

// expectEnd calls end once so many processes are ready, and reads to the end.
func expectEnd(t *testing.T, stdout io.Reader, ready int, end func()) {
	t.Helper()
	lines := bufio.NewScanner(stdout)
	for range ready {
		if !lines.Scan() || lines.Text() != "ready" {
			t.Fatalf("read %q, %v", lines.Text(), lines.Err())
		}
	}
	end()
	if lines.Scan() || lines.Err() != nil {
		t.Fatalf("read %q, %v", lines.Text(), lines.Err())
	}
}
