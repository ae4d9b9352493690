package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// A table is a heading and rows of as many cells. It prints as Markdown.
type table [][]string

func (t table) String() string {
	widths, rule := make([]int, len(t[0])), make([]string, len(t[0]))
	for _, cells := range t {
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
			rule[i] = strings.Repeat("-", widths[i])
		}
	}
	var text strings.Builder
	for _, cells := range slices.Concat(t[:1], table{rule}, t[1:]) {
		for i, cell := range cells {
			fmt.Fprintf(&text, "| %-*s ", widths[i], cell)
		}
		text.WriteString("|\n")
	}
	return text.String()
}

func comparison(rows []row) table {
	t := table{{"Name", "Work", "Pawl", "Peers", "Best peer ÷ Pawl", "Target", "Allocations, Pawl / best peer"}}
	for _, r := range rows {
		var peers []string
		for _, name := range slices.Sorted(maps.Keys(r.Peers)) {
			peers = append(peers, name+" "+figure(r.Peers[name], r.Unit))
		}
		target, allocations := fmt.Sprintf("%g×", r.target), ""
		if r.ratio() < r.target {
			target += ", missed"
		}
		if r.Unit == "ns" {
			allocations = fmt.Sprintf("%.0f / %.0f", r.allocations[0], r.allocations[1])
		}
		t = append(t, []string{r.Name, r.about, figure(r.Pawl, r.Unit), strings.Join(peers, ", "), times(r.ratio()), target, allocations})
	}
	return t
}

// times never rounds a ratio up to its target.
func times(ratio float64) string { return fmt.Sprintf("%.1f×", math.Floor(ratio*10)/10) }

// figure writes nanoseconds or bytes to three digits.
func figure(value float64, unit string) string {
	units := []string{"ns", "µs", "ms", "s"}
	if unit == "B" {
		units = []string{"B", "kB", "MB"}
	}
	for ; value >= 999.5 && len(units) > 1; units = units[1:] {
		value /= 1000
	}
	return fmt.Sprintf("%.3g %s", value, units[0])
}
