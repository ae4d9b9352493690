package snapshot_test

import (
	"fmt"

	"github.com/pawl/pawl/snapshot"
)

func ExampleList() {
	short := snapshot.ListOf("weather")
	long := short.Append("refund")
	fmt.Println(short.Slice(), long.Slice())
	// Output: [weather] [weather refund]
}

// A figure that nobody reported is unknown, which is not zero.
func ExampleFigure() {
	usage := snapshot.Usage{
		Input:  snapshot.Figure{Value: 31, Provenance: snapshot.Reported},
		Output: snapshot.Figure{Value: 9, Provenance: snapshot.Estimated},
	}
	fmt.Println(usage.Input, usage.Output, usage.Cost, usage.Cost.Known())
	// Output: 31 ~9 ? false
}
