package view

import (
	"fmt"
	"strconv"

	"github.com/pawl/pawl/snapshot"
)

// UsageText lists the figures that are known. An estimate is marked "~".
func UsageText(u snapshot.Usage) string {
	text := "tokens unknown"
	if u.Input.Known() || u.Output.Known() {
		text = fmt.Sprintf("%v tokens in, %v out", u.Input, u.Output)
	}
	if u.CacheRead.Value > 0 {
		text += fmt.Sprintf(", %v cached", u.CacheRead)
	}
	if u.Reasoning.Value > 0 {
		text += fmt.Sprintf(", %v reasoning", u.Reasoning)
	}
	if u.Cost.Known() {
		text += ", " + CostText(u.Cost, u.Currency)
	}
	return text
}

// CostText returns an amount with its currency, marked "~" if it is an estimate, or "?".
func CostText(cost snapshot.Figure, currency string) string {
	amount := strconv.FormatFloat(float64(cost.Value)/1e9, 'f', -1, 64) + " " + currency
	switch cost.Provenance {
	case snapshot.Unavailable:
		return "?"
	case snapshot.Estimated:
		return "~" + amount
	default:
		return amount
	}
}
