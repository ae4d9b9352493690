package driver_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/snapshot"
)

// A shouter is a model that says the user's words back in capitals.
type shouter struct{}

func (shouter) Describe() snapshot.Model { return snapshot.Model{Name: "example:shouter"} }

func (shouter) Stream(_ context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	for word := range strings.SplitAfterSeq(req.Turns.Last().Text(), " ") {
		emit(snapshot.Delta{Block: snapshot.Text(strings.ToUpper(word))})
	}
	return snapshot.Completion{Finish: snapshot.FinishStop}, nil
}

func ExampleModel() {
	fmt.Println(pawl.New(shouter{}).Text(context.Background(), "two methods will do"))
	// Output: TWO METHODS WILL DO <nil>
}
