package provider_test

import (
	"fmt"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/anthropic"
	"github.com/pawl/pawl/driver/gemini"
)

// An agent can fall back to another vendor's model. Making a model sends no request.
func Example_fallback() {
	claude := anthropic.New("claude-sonnet-5-5") // reads ANTHROPIC_API_KEY
	flash := gemini.New("gemini-3.8-flash")      // reads GEMINI_API_KEY
	agent := pawl.New(claude, pawl.Fallbacks(flash))

	_ = agent
	fmt.Println(claude.Describe().Name, flash.Describe().Name)
	// Output: anthropic:claude-sonnet-5-5 gemini:gemini-3.8-flash
}
