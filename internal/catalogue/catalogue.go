// Package catalogue holds what is known of the vendors' models: window, output
// limit, prices, and which settings each takes.
//
//	model := catalogue.Lookup("anthropic", "claude-sonnet-5-5")
//	prices := model.Prices(time.Now(), 0)
//
// The table is models.json, which names its sources and its date. To make it
// anew, run "go generate ./internal/catalogue".
package catalogue

//go:generate go -C ../../scripts/catalogue run . ../../internal/catalogue/models.json

import (
	_ "embed"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/pawl/pawl/snapshot"
)

// A Table is the whole catalogue.
type Table struct {
	Date    string   `json:"date"`
	Sources []string `json:"sources"`
	Models  []Model  `json:"models"`
}

// A Model is what is known of one model. A zero field means that nothing is.
type Model struct {
	Name      string   `json:"name"`
	Protocols []string `json:"protocols"`    // its vendor's own comes first
	Old       bool     `json:"old,omitzero"` // the lists of current models lack it, or deprecate it

	Window    int64 `json:"context_window"` // the most tokens of input
	MaxOutput int64 `json:"max_output_tokens,omitzero"`

	Rates  []Rate `json:"rates,omitzero"`  // the last that applies counts
	Hourly bool   `json:"hourly,omitzero"` // the rates are the peak's, and some hours cost less

	Efforts        []string `json:"efforts,omitzero"`
	MinBudget      int64    `json:"min_budget,omitzero"` // of tokens to think with; zero if it takes no budget
	MaxBudget      int64    `json:"max_budget,omitzero"`
	MaxTemperature float64  `json:"max_temperature,omitzero"`
	MaxStops       int      `json:"max_stops,omitzero"`
	Traits         []Trait  `json:"traits,omitzero"`
}

// A Rate is the prices from a day on, for requests with more than so many tokens of input.
type Rate struct {
	Since  time.Time       `json:"since,omitzero"`
	Above  int64           `json:"above,omitzero"`
	Prices snapshot.Prices `json:"prices"`
}

// A Trait is a way in which a model limits its requests.
type Trait string

// The traits.
const (
	NoReasoning    Trait = "no-reasoning"    // it refuses any effort
	BudgetOnly     Trait = "budget-only"     // its vendor's protocol needs the effort as a number of tokens
	ReasonsUnasked Trait = "reasons-unasked" // it reasons when no effort is given

	NoTemperature              Trait = "no-temperature"
	NoTemperatureWithReasoning Trait = "no-temperature-with-reasoning"
	NoStop                     Trait = "no-stop"
	NoForcedCall               Trait = "no-forced-call"
	NoSchema                   Trait = "no-schema" // for the output
	NoSchemaWithTools          Trait = "no-schema-with-tools"
	NoChatToolsWithReasoning   Trait = "no-chat-tools-with-reasoning" // at its vendor's chat completions
)

// Has reports whether the model has a trait.
func (m *Model) Has(t Trait) bool { return slices.Contains(m.Traits, t) }

// Prices returns what the model charges at a time for a request with so many
// tokens of input. They are zero if that is not known.
func (m *Model) Prices(at time.Time, input int64) (prices snapshot.Prices) {
	for i, rate := range m.Rates {
		if i == 0 || !at.Before(rate.Since) && (rate.Above == 0 || input > rate.Above) {
			prices = rate.Prices
		}
	}
	return prices
}

//go:embed models.json
var generated []byte

// All returns the catalogue, which the caller must not change.
var All = sync.OnceValue(func() (t Table) {
	if err := json.Unmarshal(generated, &t); err != nil {
		panic("catalogue: models.json is damaged: " + err.Error())
	}
	return t
})
