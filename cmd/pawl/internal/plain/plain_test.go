package plain_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/cmd/pawl/internal/plain"
)

func TestSpelling(t *testing.T) {
	for got, want := range map[string]string{
		plain.Text("a\tb\r\nc 👩‍💻"):        "a\tb\r\nc 👩‍💻",
		plain.Text("\x1b[2J\u009b\xff\r."): `\x1b[2J\u009b\xff\r.`,
		plain.Line("a\n\u202eb"):           `a\n\u202eb`,
		plain.Clip("å  b\nc d", 5):         "å b …",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnyTextInAnyPieces(t *testing.T) {
	parts := rapid.SampledFrom([]string{"a", "\r", "\n", "\x1b", "\xc2", "\x9b", "\xf0\x9f", "\x98", "\x80", "é", "\x7f"})
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOf(parts).Draw(t, "pieces")
		var stream plain.Stream
		var streamed string
		for _, piece := range pieces {
			streamed += stream.Next(piece)
		}
		whole := strings.Join(pieces, "")
		if streamed += stream.End(); streamed != plain.Text(whole) {
			t.Fatalf("in pieces %q, whole %q", streamed, plain.Text(whole))
		}

		encoded, err := plain.JSON(whole)
		var decoded string
		if err != nil || json.Unmarshal(encoded, &decoded) != nil || decoded != string([]rune(whole)) {
			t.Fatalf("%q came back from %s as %q: %v", whole, encoded, decoded, err)
		}
		for _, out := range []string{strings.NewReplacer("\r\n", "", "\n", "").Replace(streamed), plain.Line(whole), strings.TrimSpace(string(encoded))} {
			if !utf8.ValidString(out) || strings.ContainsFunc(out, unicode.IsControl) {
				t.Fatalf("%q is not safe", out)
			}
		}
	})
}
