package report_test

import (
	"strings"
	"testing"

	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

func TestInputIsJSONOrNull(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for raw, want := range map[string]string{
		" ": "{}", "7": "7", `{"n": 1e999, "s": "[["}`: `{"n": 1e999, "s": "[["}`, nested(200): nested(200),
		`{"a":`: "", "{}{}": "", nested(201): "", nested(20_000): "",
	} {
		if got := report.PendingOf("s", snapshot.Call{Input: raw}); string(got.Input) != want || got.RawInput != raw {
			t.Errorf("%.40q gave %.40q, want %.40q", raw, got.Input, want)
		}
	}
}

func TestUnknownUsageIsNotZero(t *testing.T) {
	for want, usage := range map[string]snapshot.Usage{
		"tokens unknown":             {},
		"~7 tokens in, ? out":        {Input: snapshot.Figure{Value: 7, Provenance: snapshot.Estimated}},
		"tokens unknown, 0.0015 USD": {Cost: snapshot.Figure{Value: 1_500_000, Provenance: snapshot.Reported}, Currency: "USD"},
	} {
		if got := view.UsageText(usage); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
