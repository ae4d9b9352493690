package linediff

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAlignmentHoldsBothTexts(t *testing.T) {
	texts := rapid.SliceOf(rapid.SampledFrom([]string{"a", "b", "c", ""}))
	rapid.Check(t, func(t *rapid.T) {
		was, now := texts.Draw(t, "was"), texts.Draw(t, "now")
		var left, right []string
		for _, l := range align(was, now) {
			if l.mark != '+' {
				left = append(left, l.text)
			}
			if l.mark != '-' {
				right = append(right, l.text)
			}
		}
		if !slices.Equal(left, was) || !slices.Equal(right, now) || (Lines(was, now) == "") != slices.Equal(was, now) {
			t.Fatalf("got %q and %q", left, right)
		}
	})
}

func TestJSON(t *testing.T) {
	got := JSON([]byte(`{"a":1,"b":2,"c":3,"d":4,"e":5}`), []byte(`{"a":1,"b":2,"c":3,"d":4,"e":6}`))
	if want := "  …\n    \"b\": 2,\n    \"c\": 3,\n    \"d\": 4,\n-   \"e\": 5\n+   \"e\": 6\n  }\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestLongTextsShowWhereTheyDiffer(t *testing.T) {
	same := strings.Repeat("é", 5000)
	got := Lines([]string{same + "rain" + same}, []string{same + "snow" + same})
	if !strings.Contains(got, "rain") || !strings.Contains(got, "snow") || len(got) > 3*maxWidth {
		t.Errorf("got %s", got)
	}
	if got := Lines(slices.Repeat([]string{"a"}, 5000), slices.Repeat([]string{"b"}, 5000)); strings.Count(got, "\n") != maxLines+1 {
		t.Errorf("got %d lines", strings.Count(got, "\n"))
	}
}
