package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pawl/pawl/tool/internal/process"
)

const (
	logBytes  = 1200 // of a server's log that an error shows
	exitGrace = time.Second
)

// A stdioWire runs a server. The SDK's own transport for commands would leave
// behind the children of a launcher such as npx.
type stdioWire struct {
	conn          *connection
	process       *process.Process // nil if it did not start
	stdin, stdout *os.File
	turn          chan struct{} // a lock on writing to stdin
	log           *process.Output
}

func (w *stdioWire) open(context.Context) error {
	server := &w.conn.link.server
	if _, err := os.Stat(cmp.Or(server.Dir, ".")); err != nil { // exec would blame the command
		return fmt.Errorf(`%w; check its "cwd"`, err)
	}
	if err := w.start(); err != nil && strings.Contains(server.Command, " ") {
		return fmt.Errorf(`%w; check its "command", and put any arguments in "args"`, err)
	} else if err != nil {
		return fmt.Errorf(`%w; check its "command"`, err)
	}
	go func() {
		defer w.conn.end(io.EOF)
		for line := range lines(w.stdout) {
			if !w.conn.receiveFrame(line) {
				_, _ = w.log.Write(append(line.text, '\n')) // it cannot fail
			}
		}
	}()
	return nil
}

// send gives up when ctx ends, since a server that is busy or stuck may not be
// reading. A write that has begun goes on, as half a message would spoil the next.
func (w *stdioWire) send(ctx context.Context, msg jsonrpc.Message, x *exchange) error {
	text, err := jsonrpc.EncodeMessage(msg)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	select {
	case w.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	x.order.Store(w.conn.count.Add(1)) // another may have overtaken it
	x.sent.Store(true)
	written := make(chan error, 1)
	go func() {
		n, err := w.stdin.Write(append(text, '\n'))
		x.sent.Store(n >= len(text))
		written <- err
		<-w.turn
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *stdioWire) start() error {
	server := &w.conn.link.server
	cmd := exec.Command(server.Command, server.Args...)
	cmd.Dir, cmd.Env = server.Dir, process.Environ()
	for name, value := range server.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	stdin, toStdin, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdin.Close()
	w.stdin = toStdin
	fromStdout, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stdout.Close()
	w.stdout, w.log = fromStdout, process.NewOutput(logBytes, nil)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	w.process, err = process.Start(cmd, w.log)
	return err
}

func (w *stdioWire) close() {
	w.stdin.Close()
	if w.process != nil {
		w.process.Stop(exitGrace)
	}
	w.stdout.Close()
}

// explain waits a moment for the server's last words.
func (w *stdioWire) explain(err error) error {
	if w.process == nil {
		return err
	}
	select {
	case <-w.process.Done():
		if exit := w.process.Wait(); errors.Is(err, io.EOF) || errors.Is(err, syscall.EPIPE) || errors.Is(err, sdk.ErrConnectionClosed) {
			err = fmt.Errorf("it exited (%w)", cmp.Or(exit, errors.New("exit status 0")))
		}
	case <-time.After(exitGrace):
	}
	if log := strings.Join(strings.Fields(w.log.String()), " "); log != "" {
		return fmt.Errorf("%w; it wrote: %s", err, log)
	}
	return err
}
