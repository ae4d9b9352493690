package main

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/pawl/pawl/cmd/pawl/internal/terminal"
	"github.com/pawl/pawl/internal/textfile"
	"github.com/pawl/pawl/snapshot"
)

// This file reads what the user gives the model: the prompt, standard input and attachments.

// maxAttached is the most that one input may hold.
const maxAttached = 32 << 20

// readsStdin reports whether a prompt's arguments ask for standard input.
func readsStdin(args []string) bool { return len(args) == 0 || args[len(args)-1] == "-" }

// prompt returns the argument, and after it standard input if that is asked for.
func (a *app) prompt(args []string) (text string, err error) {
	if len(args) > 0 && args[0] != "-" {
		text = args[0]
	}
	if readsStdin(args) {
		if terminal.IsTerminal(a.stdin) {
			a.notef("Type the prompt, and end it with Ctrl-D (on Windows, Ctrl-Z).")
		}
		in := &io.LimitedReader{R: a.stdin, N: maxAttached + 1}
		data, err := textfile.ReadAll(in)
		if in.N == 0 {
			return "", usagef("standard input is over the limit of %d MiB", maxAttached>>20)
		} else if err != nil {
			return "", usagef("cannot read the prompt from standard input: %v; what is not text goes in with pawl run --file PATH", err)
		}
		piped := strings.Trim(string(data), "\n")
		if text != "" && piped != "" {
			text += "\n\n"
		} else if text != "" {
			a.notef("standard input is empty, so the prompt goes alone")
		}
		text += piped
	}
	if strings.TrimSpace(text) == "" {
		return "", usagef("the prompt is empty; give it as an argument or on standard input")
	}
	return text, nil
}

// warnOfUnread says so if something is piped in. To read it unasked would hang under a
// parent that leaves the pipe open, and would take the input of a shell's loop.
func (a *app) warnOfUnread() {
	if terminal.Unread(a.stdin) {
		a.notef("warning: standard input is not read unless the last argument is -")
	}
}

// attachments reads the files of --file.
func (a *app) attachments(paths []string) (files []snapshot.Block, err error) {
	room := maxAttached
	for _, path := range paths {
		data, err := readUpTo(path, room+1)
		file := attachment(filepath.Base(path), data)
		switch room -= len(data); {
		case err != nil:
			return nil, usagef("--file: %v", err)
		case file.Data == "":
			return nil, usagef("--file: %s is empty", path)
		case room < 0:
			return nil, usagef("--file: %s takes the attachments over their limit of %d MiB", path, maxAttached>>20)
		}
		if !isReadable(file.MediaType) {
			a.notef("%s is not UTF-8 text, an image, a PDF, audio or video, so the model may be told only that it was left out", path)
		}
		files = append(files, file)
	}
	return files, nil
}

func readUpTo(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(limit)))
}

// attachment goes by a file's bytes, and by its name only where those say nothing.
func attachment(name string, data []byte) snapshot.Block {
	const unknown = "application/octet-stream"
	mediaType := http.DetectContentType(data)
	if text, err := textfile.ReadAll(bytes.NewReader(data)); err == nil && mediaType != "application/pdf" {
		mediaType, data = "text/plain", text
	} else if mediaType == unknown {
		mediaType = mime.TypeByExtension(filepath.Ext(name))
	} else if strings.HasPrefix(mediaType, "text/") {
		mediaType = "" // its encoding is unknown
	}
	file := snapshot.File(cmp.Or(mediaType, unknown), data)
	file.Name = name
	return file
}

func isReadable(mediaType string) bool {
	kind, _, _ := strings.Cut(mediaType, "/")
	return mediaType == "text/plain" || mediaType == "application/pdf" || kind == "image" || kind == "audio" || kind == "video"
}
