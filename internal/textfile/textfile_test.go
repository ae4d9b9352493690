package textfile_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/internal/textfile"
)

func TestEveryEncodingGivesTheSameText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.StringOf(rapid.RuneFrom([]rune("a \r\n\té€😀\uFFFD"))).Draw(t, "text")
		text := "{" + strings.Repeat(piece, rapid.SampledFrom([]int{1, 500}).Draw(t, "copies"))
		data := []byte(rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(t, "mark") + text)
		if order := rapid.SampledFrom([]binary.ByteOrder{nil, binary.LittleEndian, binary.BigEndian}).Draw(t, "order"); order != nil {
			data, _ = binary.Append(nil, order, utf16.Encode([]rune("\uFEFF"+text)))
		}
		wraps := []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader}
		// DataErrReader loses data that comes with an error, so it is only for the source.
		in, out := rapid.SampledFrom(wraps).Draw(t, "in"), rapid.SampledFrom(wraps[:2]).Draw(t, "out")
		got, err := io.ReadAll(out(textfile.NewReader(in(bytes.NewReader(data)))))
		if want := strings.ReplaceAll(text, "\r\n", "\n"); err != nil || string(got) != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if _, err := textfile.Read(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	for _, c := range []struct{ data, text, problem string }{
		{"", "", ""},
		{"x", "x", ""},
		{"\xff\xfe", "", ""},
		{"café\r", "café\r", ""},
		{"a\r\ncaf\xe9", "", "line 2 is in an encoding other than UTF-8"},
		{"\xef\xbb\xbfcaf\xe9", "", "line 1 is in an encoding other than UTF-8"},
		{"a\x00\xe9\x00", "", "line 1 has a zero byte"},
		{"\x00a\x00b", "", "line 1 has a zero byte"},
		{"\xff\xfe\x00\x00a\x00\x00\x00", "", "line 1 has a zero byte"},
	} {
		if err := os.WriteFile(path, []byte(c.data), 0o600); err != nil {
			t.Fatal(err)
		}
		text, err := textfile.Read(path)
		if string(text) != c.text || (err == nil) != (c.problem == "") ||
			err != nil && !strings.Contains(err.Error(), path+": "+c.problem) {
			t.Errorf("%q gave %q, %v; want %q, %q", c.data, text, err, c.text, c.problem)
		}
	}
}

func TestAnErrorWhileLookingAheadIsReported(t *testing.T) {
	for _, text := range []string{"a", "abc\r"} {
		_, err := io.ReadAll(textfile.NewReader(iotest.TimeoutReader(strings.NewReader(text))))
		if !errors.Is(err, iotest.ErrTimeout) {
			t.Errorf("after %q: %v", text, err)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessTextIsRefused(t *testing.T) {
	if _, err := textfile.ReadAll(endless{}); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("got %v", err)
	}
}
