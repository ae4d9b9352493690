package anthropic_test

import (
	"fmt"

	"github.com/pawl/pawl/driver/anthropic"
	"github.com/pawl/pawl/driver/provider"
)

func ExampleNew() {
	model := anthropic.New("claude-sonnet-5-5", provider.MaxOutputTokens(4096))
	fmt.Println(model.Describe().Name)
	// Output: anthropic:claude-sonnet-5-5
}
