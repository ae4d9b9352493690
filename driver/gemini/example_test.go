package gemini_test

import (
	"fmt"

	"github.com/pawl/pawl/driver/gemini"
	"github.com/pawl/pawl/driver/provider"
)

func ExampleNew() {
	model := gemini.New("gemini-3.8-flash", provider.Temperature(0.2))
	fmt.Println(model.Describe().Name)
	// Output: gemini:gemini-3.8-flash
}
