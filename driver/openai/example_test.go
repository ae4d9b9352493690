package openai_test

import (
	"fmt"

	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
)

func ExampleNew() {
	model := openai.New("gpt-6.1-sol", provider.ReasoningEffort("low"))
	fmt.Println(model.Describe().Name)
	// Output: openai-responses:gpt-6.1-sol
}

func ExampleNewChat() {
	model := openai.NewChat("llama3.2", provider.BaseURL("http://localhost:11434/v1"), provider.ContextWindow(8192))
	fmt.Println(model.Describe().Name)
	// Output: openai-chat:llama3.2
}
