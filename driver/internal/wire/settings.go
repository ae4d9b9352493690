package wire

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/internal/catalogue"
)

// effortScale places the words for effort among budgets of tokens.
var effortScale = map[string]int64{"none": 0, "minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24000, "max": 48000}

// fitSettings gives the request the nearest settings that the model takes.
func (m *Model) fitSettings(r *Request) {
	settings, facts := r.Model.Settings, r.Facts

	r.Effort = m.fitEffort(settings.ReasoningEffort)
	reasons := r.Effort != "none" && (r.Effort != "" || facts.Has(catalogue.ReasonsUnasked))
	if reasons && len(r.Tools) > 0 && facts.Has(catalogue.NoChatToolsWithReasoning) && m.protocol.VendorChat {
		if r.Effort = ""; slices.Contains(facts.Efforts, "none") {
			r.Effort, reasons = "none", false
		}
	}

	if r.MaxTokens = settings.MaxOutputTokens; facts.MaxOutput > 0 {
		r.MaxTokens = min(r.MaxTokens, facts.MaxOutput)
	}
	if !facts.Has(catalogue.NoStop) {
		r.Stop = settings.Stop.Slice()
	}
	if facts.MaxStops > 0 {
		r.Stop = r.Stop[:min(len(r.Stop), facts.MaxStops)]
	}

	r.Temperature = jsontree.Raw(settings.Temperature)
	switch t, _ := strconv.ParseFloat(settings.Temperature, 64); {
	case facts.Has(catalogue.NoTemperature), reasons && facts.Has(catalogue.NoTemperatureWithReasoning):
		r.Temperature = ""
	case facts.MaxTemperature > 0 && t > facts.MaxTemperature:
		r.Temperature = jsontree.Raw(strconv.FormatFloat(facts.MaxTemperature, 'f', -1, 64))
	}
}

// fitEffort returns a word or a budget that the model takes, or nothing. A word
// that is not on the scale is left for the provider to judge.
func (m *Model) fitEffort(effort string) string {
	tokens, err := strconv.ParseInt(effort, 10, 64)
	isBudget, onScale := err == nil, false
	if !isBudget {
		tokens, onScale = effortScale[strings.ToLower(effort)]
	}
	switch {
	case m.facts.Has(catalogue.NoReasoning):
		return ""
	case m.facts.Efforts == nil, !isBudget && !onScale:
		return effort
	case isBudget && tokens != 0 && m.facts.MinBudget > 0 && m.protocol.Budgets:
		return strconv.FormatInt(min(max(tokens, -1), math.MaxInt32), 10)
	case tokens < 0: // which asks the model to choose
		return ""
	}
	// Distance is by ratio, and a wish for any reasoning is never met with none.
	distance := func(word string) float64 {
		if word == "none" && tokens > 0 {
			return math.Inf(1)
		}
		return math.Abs(math.Log(float64(effortScale[word]+1) / (float64(tokens) + 1)))
	}
	return slices.MinFunc(m.facts.Efforts, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}

// hasOwnEffort reports whether the effort is a word that only the provider may know.
func (r *Request) hasOwnEffort() bool {
	_, onScale := effortScale[strings.ToLower(r.Effort)]
	return r.Effort != "" && !onScale && !decimal.MatchString(r.Effort)
}

// TakesSchema reports whether the model can be held to the output's schema
// beside the request's tools.
func (r *Request) TakesSchema() bool {
	return r.Schema != nil && !r.Facts.Has(catalogue.NoSchema) && (len(r.Tools) == 0 || !r.Facts.Has(catalogue.NoSchemaWithTools))
}
