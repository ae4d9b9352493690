package mcp

import (
	"bufio"
	"bytes"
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
	server        Server
	process       *process.Process // nil if it did not start
	stdin, stdout *os.File
	log           *process.Output
}

func (w *stdioWire) Connect(ctx context.Context) (sdk.Connection, error) {
	if _, err := os.Stat(cmp.Or(w.server.Dir, ".")); err != nil { // exec would blame the command
		return nil, fmt.Errorf(`%w; check its "cwd"`, err)
	}
	if err := w.start(); err != nil {
		return nil, fmt.Errorf(`%w; check its "command"`, err)
	}
	messages := &messageReader{lines: bufio.NewReader(w.stdout), log: w.log}
	conn, err := (&sdk.IOTransport{Reader: io.NopCloser(messages), Writer: w.stdin}).Connect(ctx)
	return stdioConn{conn, w}, err
}

func (w *stdioWire) start() error {
	cmd := exec.Command(w.server.Command, w.server.Args...)
	cmd.Dir, cmd.Env = w.server.Dir, process.Environ()
	for name, value := range w.server.Env {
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

// stdioConn records that a call has been sent.
type stdioConn struct {
	sdk.Connection
	wire *stdioWire
}

func (c stdioConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	// A server that has stopped reading would block this write for ever. Half
	// a message spoils the stream, so giving up means ending the connection.
	written := make(chan struct{})
	defer close(written)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-written:
		case <-time.After(exitGrace):
			c.wire.stdin.Close()
		}
	})()
	err := c.Connection.Write(ctx, msg)
	if err == nil {
		deliveryOf(ctx).sent.Store(true)
	}
	return err
}

// A messageReader passes on the lines that can be messages, and logs the rest.
// Many servers print a banner where only JSON belongs.
type messageReader struct {
	lines   *bufio.Reader
	log     io.Writer
	pending []byte
	midLine bool
	message bool // whether the current line is one
}

func (r *messageReader) Read(p []byte) (int, error) {
	for len(r.pending) == 0 {
		piece, err := r.lines.ReadSlice('\n')
		if len(piece) == 0 {
			return 0, err
		}
		if !r.midLine {
			start := bytes.TrimSpace(piece)
			r.message = bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("[{"))
		}
		if r.midLine = err != nil; r.message {
			r.pending = piece
		} else {
			_, _ = r.log.Write(piece) // it cannot fail
		}
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}
