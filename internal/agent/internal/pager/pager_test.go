package pager

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

var (
	goOn  = regexp.MustCompile(`Go on with offset (\d+)\.\]$`)
	texts = rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{
		"a", "needle", "\n", "\n", "\r\n", "é", "世", "😀", strings.Repeat("界", 200), strings.Repeat("x", 700),
	})), func(parts []string) string { return strings.Join(parts, "") })
)

// follow gives each answer of a pager to visit, from the first to the last.
func follow(t rapid.TB, limit int, answer func(offset int) string, visit func(string)) {
	for offset := 0; ; {
		text := answer(offset)
		if len(text) > limit || !utf8.ValidString(text) {
			t.Fatalf("an answer of %d bytes: %q", len(text), text)
		}
		visit(text)
		next := goOn.FindStringSubmatch(text)
		if next == nil {
			return
		}
		offset, _ = strconv.Atoi(next[1])
	}
}

func TestPagesMakeUpTheText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, limit := texts.Draw(t, "text"), rapid.IntRange(132, 2000).Draw(t, "limit")
		var read strings.Builder
		follow(t, limit, func(offset int) string { return Page(text, offset, limit) }, func(page string) {
			read.WriteString(page[strings.Index(page, "\n")+1 : strings.LastIndex(page, "\n")])
		})
		if read.String() != text {
			t.Fatalf("the pages are %q", &read)
		}
		if page := Page(text, rapid.IntRange(0, len(text)).Draw(t, "offset"), limit); !utf8.ValidString(page) {
			t.Fatalf("a page splits a character: %q", page)
		}
	})
}

func TestSearchFindsTheLinesThatMatch(t *testing.T) {
	row := regexp.MustCompile(`(?m)^line (\d+),`)
	rapid.Check(t, func(t *rapid.T) {
		text, limit := texts.Draw(t, "text"), rapid.IntRange(300, 2000).Draw(t, "limit")
		pattern := regexp.MustCompile(rapid.SampledFrom([]string{"needle", "^a", "x$", "^$", "😀", "", ".*世", `\bneedle\b`}).Draw(t, "pattern"))
		want, got, n := map[string]bool{}, map[string]bool{}, 0
		for line := range strings.Lines(text) {
			if n++; pattern.MatchString(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")) {
				want[strconv.Itoa(n)] = true
			}
		}
		follow(t, limit, func(offset int) string {
			found, _ := Search(t.Context(), text, pattern, offset, limit)
			return found
		}, func(found string) {
			for _, m := range row.FindAllStringSubmatch(found, -1) {
				got[m[1]] = true
			}
		})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestSearchInOneVeryLongLine(t *testing.T) {
	for _, at := range []int{300, pieceBytes - overlapBytes - 3, pieceBytes - overlapBytes, pieceBytes - 3, 3 * pieceBytes} {
		text := strings.Repeat("x", at) + "needle" + strings.Repeat("x", 2*pieceBytes)
		for pattern, want := range map[string]string{
			"needle": fmt.Sprintf("line 1, offset %d: %s\n", at-leadBytes, text[at-leadBytes:][:excerptBytes]),
			"^x":     fmt.Sprintf("line 1, offset 0: %s\n", text[:excerptBytes]),
			"x$":     fmt.Sprintf("line 1, offset %d: %s\n", len(text)-1-leadBytes, text[len(text)-1-leadBytes:]),
		} {
			if got, err := Search(t.Context(), text, regexp.MustCompile(pattern), 0, 4000); got != want+"[There are no more matches.]" {
				t.Errorf("%s, with the needle at %d: %q, %v", pattern, at, got, err)
			}
		}
	}
}

func TestSearchStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Search(ctx, "text", regexp.MustCompile("x"), 0, 4000); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

func TestLine(t *testing.T) {
	for number, want := range []string{"0 <nil>", "0 <nil>", "2 <nil>", "3 <nil>", "0 there is no line 4: the last is line 3"} {
		if offset, err := Line("a\n\nb\n", number); fmt.Sprint(offset, " ", err) != want {
			t.Errorf("line %d: %d, %v", number, offset, err)
		}
	}
}
