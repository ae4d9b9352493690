package driver

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl/driver/internal/fair"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

func TestOnlySoManyLeasesGiveUpTheirPlaces(t *testing.T) {
	p := &New(Options{Store: inmem.New(), MaxRuns: 10}).places
	p.maxVacated = 1
	var running []int
	wait := func(name string) *lease {
		ref, held := store.Ref{Name: name}, new(lease)
		p.take(ref, held, "r1", fair.Party{}, false)
		p.vacate(ref, held)
		running = append(running, p.load().Running)
		return held
	}
	a := wait("a")
	wait("b") // keeps its place
	p.take(store.Ref{Name: "a"}, a, "r1", fair.Party{}, false)
	wait("c")
	p.leave(store.Ref{Name: "c"})
	wait("d")
	if diff := cmp.Diff([]int{0, 1, 2, 2}, running); diff != "" {
		t.Error(diff)
	}
}
