package provider_test

import (
	"fmt"
	"os"

	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/anthropic"
	"github.com/pawl/pawl/driver/provider"
)

// bedrock returns Claude at an endpoint such as https://bedrock-mantle.us-east-1.api.aws.
func bedrock(endpoint string) driver.Model {
	return anthropic.New("anthropic.claude-sonnet-5-5",
		provider.BaseURL(endpoint+"/anthropic"),
		provider.APIKey(""), // so that ANTHROPIC_API_KEY is not sent
		provider.Header("Authorization", "Bearer "+os.Getenv("AWS_BEARER_TOKEN_BEDROCK")),
	)
}

func Example_bedrock() {
	model := bedrock("https://bedrock-mantle.us-east-1.api.aws")
	fmt.Println(model.Describe().Name)
	// Output: anthropic:anthropic.claude-sonnet-5-5
}
