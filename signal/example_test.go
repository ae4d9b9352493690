package signal_test

import (
	"fmt"
	"log"

	"github.com/pawl/pawl/signal"
)

func ExampleMarshal() {
	data, err := signal.Marshal(signal.Decide{Call: "c1", Choice: signal.Approve, By: "ann"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(data))

	sig, err := signal.Unmarshal(data)
	fmt.Printf("%T %v\n", sig, err)
	// Output:
	// {"type":"decide","call":"c1","choice":"approve","by":"ann"}
	// signal.Decide <nil>
}
