package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/internal/process"
)

const defaultTimeout = 2 * time.Minute

// noteBytes is the room that a result needs for the notes that go with the output.
const noteBytes = 256

// Shell returns the tool shell, of class act, which runs a command in the
// folder with /bin/sh, or cmd.exe on Windows. It is not a sandbox.
//
// A command's output streams as progress, and its result keeps the head and
// the tail, or all of it if the agent keeps large results.
// When it exits or is cancelled, whatever it started is killed. So
// it is after the timeout (two minutes if zero), and then, since it may have
// done part of its work, its outcome is unknown.
//
// Commands inherit the environment without secrets such as API keys, plus the
// NAME=value pairs in env.
func (w *Workspace) Shell(timeout time.Duration, env ...string) tool.Tool {
	if timeout <= 0 {
		timeout = defaultTimeout
	}
	description := fmt.Sprintf("Run a command with %s in the workspace, and get its output. It has no input or terminal, "+
		"and must end within %v. Each command starts afresh, and background processes end with it.", shellName, timeout)
	s := &shell{dir: w.path, timeout: timeout, env: slices.Clone(env)}
	return tool.New("shell", description, s.run, tool.Class(snapshot.ClassAct), tool.Exclusive())
}

type shell struct {
	dir     func() string
	timeout time.Duration
	env     []string
}

type shellArguments struct {
	Command string `json:"command"`
}

func (s *shell) run(ctx context.Context, in shellArguments) (snapshot.Result, error) {
	if strings.TrimSpace(in.Command) == "" {
		return snapshot.Result{}, errors.New("the command is empty")
	}
	if err := ctx.Err(); err != nil {
		return snapshot.Result{}, err
	}
	cmd := shellCommand(in.Command)
	cmd.Dir = s.dir()
	cmd.Env = slices.Concat(process.Environ(), []string{"PWD=" + cmd.Dir}, s.env)
	output := process.NewOutput(maxOutput, tool.Request(ctx).Progress)
	output.Keep(tool.Request(ctx).WholeBytes - noteBytes)
	p, err := process.Start(cmd, output)
	if err != nil {
		return snapshot.Result{}, fmt.Errorf("the command did not start: %w", err)
	}
	select {
	case <-p.Done():
	case <-ctx.Done():
		p.Kill()
		return snapshot.Result{}, ctx.Err()
	case <-time.After(s.timeout):
		p.Kill()
		return ended(snapshot.OutcomeUnknown, output, fmt.Sprintf("killed after %v; it may have done part of its work", s.timeout)), nil
	}
	if err := p.Wait(); err != nil {
		return ended(snapshot.OutcomeError, output, err.Error()), nil //nolint:nilerr // the result says so, with the output
	}
	if text := output.String(); text != "" {
		return snapshot.Result{Outcome: snapshot.OutcomeSuccess, Text: text}, nil
	}
	return ended(snapshot.OutcomeSuccess, output, "no output"), nil
}

func ended(outcome snapshot.Outcome, output *process.Output, note string) snapshot.Result {
	text := output.String()
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return snapshot.Result{Outcome: outcome, Text: text + "[" + note + "]"}
}
