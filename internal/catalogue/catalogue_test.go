package catalogue

import (
	"testing"
	"time"

	"github.com/pawl/pawl/snapshot"
)

func TestLookup(t *testing.T) {
	for _, c := range []struct {
		protocol, name, want string
		priced               bool
	}{
		{"anthropic", "claude-sonnet-5-5", "claude-sonnet-5-5", true},
		{"anthropic", "claude-haiku-4-5-20251001", "claude-haiku-4-5", true},
		{"anthropic", "claude-haiku-4-5@20251001", "claude-haiku-4-5", true},
		{"anthropic", "claude-sonnet-4-20250514", "claude-sonnet-4-0", true},
		{"anthropic", "claude-3-5-haiku-latest", "claude-3-5-haiku", true},
		{"gemini", "models/gemini-2.5-pro", "gemini-2.5-pro", true},
		{"openai-chat", "gpt-4o-2024-08-06", "gpt-4o", true},
		{"openai-chat", "gpt-4o-2024-05-13", "gpt-4o-2024-05-13", true},

		// Resellers set their own prices.
		{"anthropic", "us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5", false},
		{"anthropic", "anthropic.claude-opus-5-5", "claude-opus-5-5", false},
		{"openai-chat", "anthropic/claude-sonnet-5.5", "claude-sonnet-5-5", false},
		{"openai-chat", "deepseek/deepseek-v4-pro:free", "deepseek-v4-pro", false},
		{"openai-chat", "ft:gpt-4.1-mini-2025-04-14:acme::x1", "gpt-4.1-mini", false},

		// An unknown model is like one of its version, or else like the newest.
		{"anthropic", "claude-opus-9", "claude-opus-5-5", false},
		{"anthropic", "claude-opus-5-9", "claude-opus-5-5", false},
		{"anthropic", "claude-fable-5-2", "claude-opus-5-5", false},
		{"openai-responses", "gpt-9-mini", "gpt-6.1-sol", false},
		{"openai-responses", "gpt-5.9", "gpt-6.1-sol", false},
		{"openai-chat", "gpt-4o-audio-preview", "gpt-4o", false},
		{"gemini", "gemini-2.5-flash-lite-preview-09-2025", "gemini-2.5-flash-lite", false},
		{"gemini", "gemini-3-pro", "gemini-3-pro-preview", false},
		{"gemini", "gemini-flash-latest", "gemini-4-argon", false},

		{"gemini", "gpt-5", "", false},
		{"openai-chat", "openai/gpt-oss-120b", "", false},
		{"openai-chat", "deepseek-r1:8b", "", false},
		{"openai-chat", "llama3.2", "", false},
		{"openai-chat", "", "", false},
		{"openai-chat", ":/\xff", "", false},
	} {
		m := Lookup(c.protocol, c.name)
		if priced := m.Prices(time.Now(), 0) != (snapshot.Prices{}); m.Name != c.want || priced != c.priced {
			t.Errorf("%s:%s is %q, priced %v; want %q, priced %v", c.protocol, c.name, m.Name, priced, c.want, c.priced)
		}
	}
}

func TestEveryModelIsFoundWithAWindowAndPrices(t *testing.T) {
	for _, m := range All().Models {
		for _, protocol := range m.Protocols {
			got := Lookup(protocol, m.Name)
			if p := got.Prices(time.Now(), 0); got.Name != m.Name || got.Window < 8000 || p.Input <= 0 || p.Output < p.Input || p.CacheRead > p.Input {
				t.Errorf("%s:%s is %+v", protocol, m.Name, got)
			}
		}
	}
}

func TestTheLastRateThatAppliesCounts(t *testing.T) {
	day := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	m := Model{Rates: []Rate{
		{Prices: snapshot.Prices{Input: 1}}, {Above: 100, Prices: snapshot.Prices{Input: 2}},
		{Since: day, Prices: snapshot.Prices{Input: 3}}, {Since: day, Above: 100, Prices: snapshot.Prices{Input: 4}},
	}}
	eve := day.Add(-time.Second)
	if got := [...]int64{m.Prices(eve, 100).Input, m.Prices(eve, 101).Input, m.Prices(day, 0).Input, m.Prices(day, 101).Input}; got != [...]int64{1, 2, 3, 4} {
		t.Errorf("got the rates %v", got)
	}
}
