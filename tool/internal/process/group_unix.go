//go:build unix

package process

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// A group is a process group in a session of its own. Having no terminal, its
// members can neither prompt the user nor write to the screen.
type group struct {
	id int

	// The watcher kills the group when its standard input, the lifeline, ends.
	// The kernel closes that even if this program is killed.
	watcher  *exec.Cmd
	lifeline io.WriteCloser
}

// startGroup starts the watcher first. Starting it takes long enough for this program
// to end meanwhile, which would leave the command running.
func startGroup(cmd *exec.Cmd) (*group, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	g := &group{}
	// An image may hold a static server and no shell, and so no watcher.
	watcher := exec.Command("/bin/sh", "-c", `read id || exit; read _; kill -s KILL -- "-$id"`)
	watcher.Env, watcher.SysProcAttr = []string{}, cmd.SysProcAttr
	if lifeline, err := watcher.StdinPipe(); err == nil && watcher.Start() == nil {
		g.watcher, g.lifeline = watcher, lifeline
	}
	if err := cmd.Start(); err != nil {
		g.release()
		return nil, err
	}
	if g.id = cmd.Process.Pid; g.watcher != nil {
		_, _ = fmt.Fprintln(g.lifeline, g.id) // it fails only if the watcher has been killed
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
