package process

import (
	"fmt"
	"os/exec"

	"golang.org/x/sys/windows"
)

// A group is a job object, which descendants inherit.
type group struct{ job windows.Handle }

func startGroup(cmd *exec.Cmd) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("create a job object: %w", err)
	}
	g := &group{job}
	if err := cmd.Start(); err != nil {
		g.release()
		return nil, err
	}
	// Joining fails if the command has already exited, which its Wait reports.
	_ = cmd.Process.WithHandle(func(handle uintptr) {
		if windows.AssignProcessToJobObject(job, windows.Handle(handle)) != nil {
			_ = windows.TerminateProcess(windows.Handle(handle), 1)
		}
	})
	return g, nil
}

// Windows has no polite way to end a process without a console.
func (g *group) terminate() { g.kill() }
func (g *group) kill()      { _ = windows.TerminateJobObject(g.job, 1) }
func (g *group) release()   { _ = windows.CloseHandle(g.job) }
