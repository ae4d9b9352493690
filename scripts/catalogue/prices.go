package main

import (
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/pawl/pawl/internal/catalogue"
	"github.com/pawl/pawl/snapshot"
)

func billionths(dollars float64) int64 { return int64(math.Round(dollars * 1e9)) }

// A listedModel is a model as catwalk has it.
type listedModel struct {
	ID         string   `json:"id"`
	Window     int64    `json:"context_window"`
	MaxTokens  int64    `json:"default_max_tokens"`
	Efforts    []string `json:"reasoning_levels"`
	Input      float64  `json:"cost_per_1m_in"`
	Output     float64  `json:"cost_per_1m_out"`
	CacheWrite float64  `json:"cost_per_1m_in_cached"`
	CacheRead  float64  `json:"cost_per_1m_out_cached"`
}

func (l listedModel) model() catalogue.Model {
	prices := snapshot.Prices{
		Currency: "USD", Input: billionths(l.Input), Output: billionths(l.Output),
		CacheRead: billionths(l.CacheRead), CacheWrite: billionths(l.CacheWrite),
	}
	if prices.CacheWrite < prices.Input { // some entries repeat the price of a read here
		prices.CacheWrite = 0
	}
	return catalogue.Model{Window: l.Window, MaxOutput: l.MaxTokens, Efforts: l.Efforts, Rates: []catalogue.Rate{{Prices: prices}}}
}

// A pricedModel is a model as genai-prices has it.
type pricedModel struct {
	ID            string          `json:"id"`
	ContextWindow int64           `json:"context_window"`
	Deprecated    bool            `json:"deprecated"`
	Prices        json.RawMessage `json:"prices"` // one price list, or several periods
}

type period struct {
	Constraint struct {
		StartDate string `json:"start_date"`
		StartTime string `json:"start_time"` // of the peak hours
	} `json:"constraint"`
	Prices priceList `json:"prices"`
}

type priceList struct {
	Input      price `json:"input_mtok"`
	Output     price `json:"output_mtok"`
	CacheRead  price `json:"cache_read_mtok"`
	CacheWrite price `json:"cache_write_mtok"`
}

// A price is in dollars for a million tokens. It may rise with the length of the input.
type price struct {
	Base  float64
	Tiers []struct {
		Start int64
		Price float64
	}
}

func (p *price) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, &p.Base)
	}
	type tiered price
	return json.Unmarshal(data, (*tiered)(p))
}

func (p *price) above(tokens int64) int64 {
	dollars := p.Base
	for _, tier := range p.Tiers {
		if tier.Start <= tokens {
			dollars = tier.Price
		}
	}
	return billionths(dollars)
}

// rates returns the rates in force now and those announced for later.
func (p pricedModel) rates(now time.Time) (rates []catalogue.Rate, hourly bool, err error) {
	periods := make([]period, 1)
	if p.Prices[0] == '[' {
		err = json.Unmarshal(p.Prices, &periods)
	} else {
		err = json.Unmarshal(p.Prices, &periods[0].Prices)
	}
	if err != nil {
		return nil, false, err
	}
	for _, period := range periods {
		hourly = hourly || period.Constraint.StartTime != ""
		since, _ := time.Parse(time.DateOnly, period.Constraint.StartDate) // zero if there is none
		if !since.After(now) {
			rates, since = nil, time.Time{}
		}
		rates = append(rates, period.Prices.rates(since)...)
	}
	return slices.DeleteFunc(rates, func(r catalogue.Rate) bool { return r.Prices.Input == 0 }), hourly, nil
}

func (l *priceList) rates(since time.Time) (rates []catalogue.Rate) {
	thresholds := []int64{0}
	for _, tier := range l.Input.Tiers {
		thresholds = append(thresholds, tier.Start)
	}
	for _, n := range thresholds {
		rates = append(rates, catalogue.Rate{Since: since, Above: n, Prices: snapshot.Prices{
			Currency: "USD", Input: l.Input.above(n), Output: l.Output.above(n), CacheRead: l.CacheRead.above(n), CacheWrite: l.CacheWrite.above(n),
		}})
	}
	return rates
}
