package sse

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

// readAll gives each event as "name=data", followed by "…" if it was unterminated.
func readAll(source io.Reader, limit int) (events []string, err error) {
	for r := NewReader(source, limit); ; {
		event, err := r.Next()
		if err != nil {
			return events, err
		}
		text := string(event.Name) + "=" + string(event.Data)
		if event.Unterminated {
			text += "…"
		}
		events = append(events, text)
	}
}

var streams = map[string][]string{
	"":                                       nil,
	"data: a\n\ndata:b\n\n":                  {"=a", "=b"},
	"data:  a\r\n\r\ndata: b\r\rdata: c\n":   {"= a", "=b", "=c…"},
	"event: x\ndata: a\ndata: b\n\ndata: c":  {"x=a\nb", "=c…"},
	"event: x\n\n: ping\nid: 1\ndata: a\n\n": {"=a"},
	"\uFEFFdata: a\n\n":                      {"=a"},
	"data\n\ndata:\n\nother: a\n\n":          nil,
	"error: a\n\n":                           {"error=a"},
}

func TestEvents(t *testing.T) {
	for stream, want := range streams {
		got, err := readAll(strings.NewReader(stream), 100)
		if diff := cmp.Diff(want, got); diff != "" || !errors.Is(err, io.EOF) {
			t.Errorf("%q: %v\n%s", stream, err, diff)
		}
	}
}

func TestLimit(t *testing.T) {
	const limit = 1 << 20
	for stream, want := range map[string]error{
		"data:" + strings.Repeat("x", limit-len("data:")) + "\r\n\r\n": io.EOF,
		"data:" + strings.Repeat("x", limit):                           ErrTooLong,
		strings.Repeat("data: xxxxxxx\n", limit/4):                     ErrTooLong,
		strings.Repeat("data: xxxxxxx\n\n", limit/4):                   io.EOF,
	} {
		// A reader that was not linear would never get through these a byte at a time.
		if _, err := readAll(iotest.OneByteReader(strings.NewReader(stream)), limit); !errors.Is(err, want) {
			t.Errorf("%.30q: got %v, want %v", stream, err, want)
		}
	}
}

func TestABrokenConnectionGivesNoPartialEvent(t *testing.T) {
	got, err := readAll(io.MultiReader(strings.NewReader("data: a\n\ndata: b\n"), iotest.ErrReader(io.ErrUnexpectedEOF)), 100)
	if len(got) != 1 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

// simply is the format written down with no thought for speed.
func simply(stream string) (events []string) {
	stream = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream)
	name, data, begun := "", "", false
	for line := range strings.Lines(stream) {
		if line = strings.TrimSuffix(line, "\n"); line == "" {
			if data != "" {
				events = append(events, name+"="+data)
			}
			name, data = "", ""
			continue
		}
		if !begun {
			line, begun = strings.TrimPrefix(line, "\uFEFF"), true
		}
		field, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		if field == "data" || field == "error" {
			if data != "" {
				data += "\n"
			}
			data += value
		}
		switch field {
		case "event":
			name = value
		case "error":
			name = field
		}
	}
	if data != "" {
		events = append(events, name+"="+data+"…")
	}
	return events
}

type pieces struct {
	io.Reader
	size int
}

func (p pieces) Read(b []byte) (int, error) { return p.Reader.Read(b[:min(len(b), p.size)]) }

func FuzzReader(f *testing.F) {
	for stream := range streams {
		f.Add(stream, uint8(0), uint16(0))
		f.Add(stream, uint8(200), uint16(firstBuffer-1))
	}
	f.Fuzz(func(t *testing.T, stream string, repeats uint8, size uint16) {
		stream = strings.Repeat(stream[:min(len(stream), 500)], 1+int(repeats))
		got, err := readAll(iotest.DataErrReader(pieces{strings.NewReader(stream), 1 + int(size)}), len(stream))
		if want := simply(stream); strings.Join(got, "|") != strings.Join(want, "|") || !errors.Is(err, io.EOF) {
			t.Errorf("%v\n%s", err, cmp.Diff(want, got))
		}
	})
}
