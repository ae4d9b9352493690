// Quickstart asks a model about the weather, and gives it a tool to find out.
// It needs ANTHROPIC_API_KEY.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/anthropic"
	"github.com/pawl/pawl/tool"
)

type City struct{ Name string }

func main() {
	ctx := context.Background()
	weather := tool.New("weather", "Current weather", func(_ context.Context, c City) (string, error) {
		return "Sunny in " + c.Name, nil
	})
	agent := pawl.New(anthropic.New("claude-sonnet-5-5"), pawl.Tools(weather))
	for text, err := range agent.StreamText(ctx, "Weather in Oslo?") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(text)
	}
}
