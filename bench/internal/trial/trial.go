// Package trial measures contenders side by side. Their samples are
// interleaved, so that a busy moment on the machine hits all of them alike.
package trial

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"
)

// A Sample is the cost of one unit of work.
type Sample struct {
	Value       float64 // nanoseconds, or bytes
	Allocations float64
}

// A Contender is one way of doing the work.
type Contender struct {
	Name   string
	Sample func() (Sample, error)
	Limit  int // if positive, the most samples that it is asked for
}

// Compare samples the contenders in turn, and returns the median of each.
func Compare(rounds int, contenders ...Contender) ([]Sample, error) {
	samples := make([][]Sample, len(contenders))
	for round := range rounds {
		for n := range contenders {
			i := (n + round) % len(contenders)
			if limit := contenders[i].Limit; limit > 0 && round >= limit {
				continue
			}
			sample, err := contenders[i].Sample()
			if err != nil {
				return nil, fmt.Errorf("%s: %w", contenders[i].Name, err)
			}
			samples[i] = append(samples[i], sample)
		}
	}
	medians := make([]Sample, len(contenders))
	for i, all := range samples {
		slices.SortFunc(all, func(a, b Sample) int { return cmp.Compare(a.Value, b.Value) })
		medians[i] = all[len(all)/2]
	}
	return medians, nil
}

// span is how long one sample lasts, which is enough for several collections.
const span = 100 * time.Millisecond

// Time runs op once to warm up, and then for a tenth of a second, or limit
// times if that is positive and comes first. Each run does units of work.
func Time(units, limit int, op func() error) (Sample, error) {
	start := time.Now()
	return TimeBy(func() time.Duration { return time.Since(start) }, units, limit, op)
}

// TimeBy is [Time], but reports how far another clock has moved.
func TimeBy(clock func() time.Duration, units, limit int, op func() error) (Sample, error) {
	if err := op(); err != nil {
		return Sample{}, err
	}
	runtime.GC()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	n, start, first := 0, time.Now(), clock()
	for ; n == 0 || time.Since(start) < span && (limit <= 0 || n < limit); n++ {
		if err := op(); err != nil {
			return Sample{}, err
		}
	}
	elapsed := clock() - first
	runtime.ReadMemStats(&after)
	done := float64(n * units)
	return Sample{float64(elapsed) / done, float64(after.Mallocs-before.Mallocs) / done}, nil
}

// Memory returns the bytes of live heap and of stacks, once these have settled.
func Memory() float64 {
	for range 4 { // a collection halves a stack at most
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

// Report is a benchmark of one contender, in which each iteration is a sample.
func Report(b *testing.B, c Contender) {
	medians, err := Compare(b.N, c)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medians[0].Value, "cost/unit")
	b.ReportMetric(medians[0].Allocations, "allocs/unit")
}

// ReportAll is a benchmark of several contenders, in which each iteration is a sample of each.
func ReportAll(b *testing.B, contenders ...Contender) {
	medians, err := Compare(b.N, contenders...)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	for i, c := range contenders {
		b.ReportMetric(medians[i].Value, c.Name+"-ns")
	}
}
