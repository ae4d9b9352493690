package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// The causes with which an interruptible context ends.
var (
	errInterrupted = exitError{exitInterrupted, "interrupted"}
	errTerminated  = exitError{exitTerminated, "terminated"}
)

// interruptible returns a context that ends on Ctrl-C, SIGTERM or SIGHUP. A
// second signal ends the program at once.
func interruptible(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A reader that goes away must not end the program in the middle of a tool.
	pipe := make(chan os.Signal, 1)
	signal.Notify(pipe, syscall.SIGPIPE)
	go func() {
		defer signal.Stop(signals)
		select {
		case sig := <-signals:
			if sig == os.Interrupt {
				cancel(errInterrupted)
			}
			cancel(errTerminated)
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel(nil)
		signal.Stop(pipe)
	}
}
