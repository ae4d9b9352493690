package terminal

import (
	"bytes"
	"context"
	"errors"
	"os"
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
