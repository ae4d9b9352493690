package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl/internal/catalogue"
	"github.com/pawl/pawl/snapshot"
)

// A listedModel is a model as "pawl models --json" prints it.
type listedModel struct {
	Name            string          `json:"name"` // as --model takes it
	Protocols       []string        `json:"protocols"`
	ContextWindow   int64           `json:"context_window"`
	MaxOutputTokens int64           `json:"max_output_tokens,omitzero"`
	Prices          snapshot.Prices `json:"prices,omitzero"`
	Efforts         []string        `json:"reasoning_efforts,omitzero"`
	Old             bool            `json:"old,omitzero"`
}

func (a *app) modelsCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "models",
		Short: "List the models whose window, prices and settings are known",
		Long: `List the models whose window, prices and settings are known. Prices are in US
dollars for a million tokens. Any other name can be given to --model too.`,
		Example: "  pawl models\n  pawl models --all --json",
		Args:    between(0, 0),
		RunE: func(*cobra.Command, []string) error {
			table := catalogue.All()
			models := func(yield func(catalogue.Model, error) bool) {
				for _, m := range table.Models {
					if (all || !m.Old) && !yield(m, nil) {
						return
					}
				}
			}
			err := printList(a, models, "there are no models", []string{"MODEL", "WINDOW", "OUTPUT", "$ IN", "$ OUT", "EFFORTS"}, describeModel)
			if err == nil && !a.json {
				a.notef("as of %s, from %s", table.Date, strings.Join(table.Sources, "; "))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "also list older models, which their vendors may have retired")
	return cmd
}

func describeModel(m catalogue.Model) (any, []string) {
	l := listedModel{
		Name: m.Protocols[0] + ":" + m.Name, Protocols: m.Protocols, ContextWindow: m.Window, MaxOutputTokens: m.MaxOutput,
		Prices: m.Prices(time.Now(), 0), Efforts: m.Efforts, Old: m.Old,
	}
	figure := func(n int64, unit float64) string {
		if n == 0 {
			return "?"
		}
		return strconv.FormatFloat(float64(n)/unit, 'f', -1, 64)
	}
	return l, []string{
		l.Name, figure(m.Window, 1), figure(m.MaxOutput, 1), figure(l.Prices.Input, 1e9), figure(l.Prices.Output, 1e9), strings.Join(m.Efforts, ","),
	}
}
