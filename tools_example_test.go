package pawl_test

import (
	"context"
	"fmt"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/tool"
)

func ExampleTools() {
	ctx := context.Background()
	model := script.New(script.Use("weather", `{"name": "Oslo"}`), script.Say("It is sunny in Oslo."))

	type City struct {
		Name string `json:"name" jsonschema:"such as Oslo"`
	}
	weather := tool.New("weather", "Current weather", func(ctx context.Context, c City) (string, error) {
		return "Sunny in " + c.Name, nil
	})
	agent := pawl.New(model, pawl.Tools(weather))
	answer, err := agent.Text(ctx, "Weather in Oslo?")

	fmt.Println(answer, err)
	// Output: It is sunny in Oslo. <nil>
}
