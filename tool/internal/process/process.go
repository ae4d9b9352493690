// Package process runs a command so that whatever it starts ends with it.
//
//	out := process.NewOutput(4096, nil)
//	p, err := process.Start(cmd, out)
//	...
//	defer p.Kill()
//	<-p.Done()
package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// drainTime bounds the wait for the last output, because a process that has
// left the group can keep the pipe open.
const drainTime = time.Second

// A Process is a running command and its descendants.
type Process struct {
	done chan struct{}
	err  error

	mu    sync.Mutex
	group *group // nil once it has ended, when its id may be another's
}

// Start starts cmd. Its standard error goes to output, and so does its
// standard output unless cmd.Stdout is set. When it exits, its descendants
// are killed. On Unix that also happens if this program dies, however it does.
func Start(cmd *exec.Cmd, output io.Writer) (*Process, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	cmd.Stderr = w
	if cmd.Stdout == nil {
		cmd.Stdout = w
	}
	g, err := startGroup(cmd)
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	p, drained := &Process{done: make(chan struct{}), group: g}, make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(output, r) // it fails only when r is closed below
	}()
	go func() {
		defer close(p.done)
		p.err = cmd.Wait()
		p.withGroup(func(g *group) {
			g.kill()
			g.release()
			p.group = nil
		})
		select {
		case <-drained:
		case <-time.After(drainTime):
		}
		r.Close()
		<-drained
	}()
	return p, nil
}

func (p *Process) withGroup(do func(*group)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group != nil {
		do(p.group)
	}
}

// Done is closed once the command has ended and all its output is written.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the end and returns what [exec.Cmd.Wait] did.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Kill ends the command and its descendants, and waits until it is done.
func (p *Process) Kill() {
	p.withGroup((*group).kill)
	<-p.done
}

// Stop gives the command the grace period to exit, and another after asking
// it to, before it kills it.
func (p *Process) Stop(grace time.Duration) {
	for _, end := range []func(*group){(*group).terminate, (*group).kill} {
		select {
		case <-p.done:
		case <-time.After(grace):
			p.withGroup(end)
		}
	}
	<-p.done
}
