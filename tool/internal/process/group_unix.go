//go:build unix

package process

import (
	"io"
	"os/exec"
	"strconv"
	"syscall"
)

// A group is a process group in a session of its own. Having no terminal, its
// members can neither prompt the user nor write to the screen.
type group struct {
	id int

	// The watcher kills the group when its standard input, the lifeline, ends.
	// The kernel closes that even if this program is killed.
	watcher  *exec.Cmd
	lifeline io.Closer
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &group{id: cmd.Process.Pid}
	// An image may hold a static server and no shell, and so no watcher.
	watcher := exec.Command("/bin/sh", "-c", `read _; kill -s KILL -- "-$0"`, strconv.Itoa(g.id))
	watcher.Env, watcher.SysProcAttr = []string{}, cmd.SysProcAttr
	if lifeline, err := watcher.StdinPipe(); err == nil && watcher.Start() == nil {
		g.watcher, g.lifeline = watcher, lifeline
	}
	return g, nil
}

// Signalling fails only if the group is already empty.
func (g *group) terminate() { _ = syscall.Kill(-g.id, syscall.SIGTERM) }
func (g *group) kill()      { _ = syscall.Kill(-g.id, syscall.SIGKILL) }

func (g *group) release() {
	if g.watcher != nil {
		_ = g.watcher.Process.Kill()
		_ = g.watcher.Wait()
		g.lifeline.Close()
	}
}
