package jsonvalue_test

import (
	"math/big"
	"testing"

	"github.com/pawl/pawl/internal/jsonvalue"
	"pgregory.net/rapid"
)

func TestCanonical(t *testing.T) {
	for text, want := range map[string]string{
		` {"b": [20.0, 2E1, -0.0, 5e-3], "a": "\u003c"}`: `{"a":"<","b":[20,20,0,0.005]}`,
		`9007199254740993`: `9007199254740993`,
		`10e9999`:          `1e10000`,
		`1e99999999999`:    `1e99999999999`,
		`{} {}`:            `{} {}`,
		``:                 ``,
	} {
		if got := jsonvalue.Canonical(text); got != want {
			t.Errorf("Canonical(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestNumbersAreEqualExactlyIfTheirValuesAre(t *testing.T) {
	number := rapid.StringMatching(`-?(0|[12][01]{0,3})(\.[01]{1,3})?([eE][+-]?2?[0-3])?`)
	value := func(text string) *big.Rat {
		r, _ := new(big.Rat).SetString(text)
		return r
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := number.Draw(t, "a"), number.Draw(t, "b")
		if got := jsonvalue.Canonical(a); value(got).Cmp(value(a)) != 0 {
			t.Fatalf("%s became %s", a, got)
		}
		if got, want := jsonvalue.Equal(a, b), value(a).Cmp(value(b)) == 0; got != want {
			t.Fatalf("Equal(%s, %s) = %v", a, b, got)
		}
	})
}
