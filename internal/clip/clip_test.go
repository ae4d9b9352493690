package clip

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestClippedTextFitsAndStaysValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(rapid.String().Draw(t, "text"), rapid.IntRange(1, 40).Draw(t, "times"))
		limit := rapid.IntRange(-1, 200).Draw(t, "limit")
		for _, got := range []string{Head(text, limit), Middle(text, limit)} {
			if len(got) > max(limit, 0) || !utf8.ValidString(got) || len(text) <= limit && got != text || Middle(got, limit) != got {
				t.Fatalf("got %q", got)
			}
		}
		if head := Head(text, limit); !strings.HasPrefix(text, head) || len(head) <= min(limit, len(text))-utf8.UTFMax {
			t.Fatalf("the head is %q", head)
		}
	})
}

func TestMiddleSaysWhatIsMissing(t *testing.T) {
	if got, want := Middle("start"+strings.Repeat("é", 50)+"end", 41), "start\n[... 98 bytes omitted ...]\néend"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
