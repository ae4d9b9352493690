package workspace

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/internal/textfile"
	"github.com/pawl/pawl/snapshot"
)

// maxMedia leaves room for a name within the 5 MiB that a result's files may have.
const maxMedia = 5<<20 - 8<<10

type readArguments struct {
	Path  string `json:"path" jsonschema:"Relative to the workspace."`
	Line  int    `json:"line,omitzero" jsonschema:"The first line to read, counting from 1."`
	Lines int    `json:"lines,omitzero" jsonschema:"How many lines to read; by default as many as fit."`
}

func (w *Workspace) read(ctx context.Context, in readArguments) (snapshot.Result, error) {
	if in.Line < 0 || in.Lines < 0 {
		return snapshot.Result{}, errors.New("line and lines cannot be negative")
	}
	name, err := w.local(in.Path)
	if err != nil {
		return snapshot.Result{}, err
	}
	if _, err := w.statFile(name); err != nil {
		return snapshot.Result{}, err
	}
	file, err := w.root.Open(name)
	if err != nil {
		return snapshot.Result{}, plain(name, err)
	}
	defer file.Close()

	content := bufio.NewReader(file)
	head, _ := content.Peek(512) // a failure shows when the rest is read
	switch kind := http.DetectContentType(head); kind {
	case "image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf":
		return readMedia(name, kind, content)
	}
	text, err := readLines(ctx, content, max(in.Line, 1), in.Lines)
	if err != nil {
		return snapshot.Result{}, fmt.Errorf("%s: %w", name, err)
	}
	return snapshot.Result{Outcome: snapshot.OutcomeSuccess, Text: text}, nil
}

func readMedia(name, kind string, content io.Reader) (snapshot.Result, error) {
	data, err := io.ReadAll(io.LimitReader(content, maxMedia+1))
	if err != nil {
		return snapshot.Result{}, plain(name, err)
	}
	if len(data) > maxMedia {
		return snapshot.Result{}, fmt.Errorf("%s is too large to show: the limit is 5 MiB", name)
	}
	file := snapshot.File(kind, data)
	file.Name = name
	return snapshot.Result{Outcome: snapshot.OutcomeSuccess, Files: snapshot.ListOf(file)}, nil
}

func readLines(ctx context.Context, content io.Reader, first, count int) (string, error) {
	var text strings.Builder
	last := 0
	err := eachLine(ctx, content, func(number int, line []byte) bool {
		switch last = number; {
		case number < first:
		case number > first && (number-first == count || text.Len()+len(line) > maxOutput):
			fmt.Fprintf(&text, "\n[There is more: read on from line %d.]", number)
			return false
		case len(line) > maxOutput:
			fmt.Fprintf(&text, "%s\n[Line %d is too long, and was cut.]", clip.Head(string(line), maxOutput), number)
		default:
			text.Write(line)
		}
		return true
	})
	switch {
	case err != nil:
		return "", err
	case last == 0:
		return "[The file is empty.]", nil
	case last < first:
		return "", fmt.Errorf("its last line is %d", last)
	}
	return strings.ToValidUTF8(text.String(), "\uFFFD"), nil
}

// maxLine is how much of a line is looked at.
const maxLine = 1 << 20

var errBinary = errors.New("not a text file, or UTF-16 without a byte-order mark")

// eachLine calls visit with each line and its line end, until it returns false.
func eachLine(ctx context.Context, content io.Reader, visit func(number int, line []byte) bool) error {
	text := bufio.NewReader(textfile.NewReader(content))
	if head, _ := text.Peek(1024); bytes.IndexByte(head, 0) >= 0 {
		return errBinary
	}
	var line []byte
	for number := 1; ctx.Err() == nil; {
		piece, err := text.ReadSlice('\n')
		if len(line) < maxLine {
			line = append(line, piece...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case len(line) == 0 || !visit(number, line):
			return nil
		}
		number, line = number+1, line[:0]
	}
	return ctx.Err()
}
