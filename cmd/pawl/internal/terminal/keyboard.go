package terminal

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"

	"golang.org/x/term"
)

// ErrWoken says that a read was given up because something else needs attention.
var ErrWoken = errors.New("woken")

// A Keyboard reads a terminal, and can give a read up without losing what is typed later.
// It is for one goroutine at a time.
type Keyboard struct {
	file    *os.File
	unread  []byte
	reading chan typed // a read cannot be cancelled, so the next one inherits it
}

type typed struct {
	keys []byte
	err  error
}

// NewKeyboard returns the keyboard of a terminal.
func NewKeyboard(file *os.File) *Keyboard { return &Keyboard{file: file} }

// fill waits for more to be typed.
func (k *Keyboard) fill(ctx context.Context, wake <-chan struct{}) error {
	if k.reading == nil {
		k.reading = make(chan typed, 1)
		go func(to chan<- typed) {
			keys := make([]byte, 4096)
			n, err := k.file.Read(keys)
			to <- typed{keys[:n], err}
		}(k.reading)
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-wake:
		return ErrWoken
	case t := <-k.reading:
		if k.reading, k.unread = nil, append(k.unread, t.keys...); t.err != nil {
			k.unread = nil
		}
		return t.err
	}
}

// discard drops all that has been typed so far, and returns it. That includes a line which
// has not been ended, and which the terminal gives up only in raw mode.
func (k *Keyboard) discard(ctx context.Context) string {
	fd := int(k.file.Fd())
	if cooked, err := term.MakeRaw(fd); err == nil {
		defer term.Restore(fd, cooked) //nolint:errcheck // it fails only if the terminal has gone
	}
	for (len(k.reading) > 0 || hasKeys(k.file)) && k.fill(ctx, nil) == nil {
	}
	typed := strings.ReplaceAll(string(k.unread), "\x00", "") // which is what Ctrl-D leaves
	k.unread = nil
	return typed
}

// line reads a line that the terminal itself lets a person edit.
func (k *Keyboard) line(ctx context.Context, wake <-chan struct{}) (string, error) {
	for {
		if line, rest, ended := bytes.Cut(k.unread, []byte("\n")); ended {
			k.unread = rest
			return string(bytes.TrimSpace(line)), nil
		}
		if err := k.fill(ctx, wake); err != nil {
			return "", err
		}
	}
}
