package provider_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/pawl/pawl/driver/anthropic"
	"github.com/pawl/pawl/driver/gemini"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/snapshot"
)

// A model is usually given to an agent, but it can be called directly.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Hello."},"finish_reason":"stop"}]}`+"\n\n")
	}))
	defer server.Close()

	model := openai.NewChat("llama3.2", provider.BaseURL(server.URL+"/v1"), provider.APIKey(""))
	prompt := snapshot.Turn{Role: snapshot.RoleUser, Blocks: snapshot.ListOf(snapshot.Text("Hi"))}
	req := snapshot.Request{Model: model.Describe(), Turns: snapshot.History{}.Append(prompt)}
	end, err := model.Stream(context.Background(), req, func(d snapshot.Delta) { fmt.Println(d.Block.Text) })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(end.Finish)
	// Output:
	// Hello.
	// stop
}

func ExamplePrices() {
	model := anthropic.New("claude-sonnet-5-5",
		provider.ContextWindow(200_000),
		provider.ReasoningEffort("medium"),
		provider.Prices(snapshot.Prices{Currency: "USD", Input: 1.8e9, Output: 9e9}), // your own rate: $1.80 and $9 a million
	)
	fmt.Println(model.Describe().Prices.Output)
	// Output: 9000000000
}

func Example_azure() {
	model := openai.New("my-deployment",
		provider.BaseURL("https://my-resource.openai.azure.com/openai/v1"),
		provider.APIKey(""),
		provider.Header("Api-Key", os.Getenv("AZURE_OPENAI_API_KEY")),
	)
	fmt.Println(model.Describe().Name)
	// Output: openai-responses:my-deployment
}

func Example_vertex() {
	client := &http.Client{} // in a real program, from DefaultClient in golang.org/x/oauth2/google

	const vertex = "https://aiplatform.googleapis.com/v1/projects/my-project/locations/global/publishers/"
	flash := gemini.New("gemini-3.8-flash",
		provider.BaseURL(vertex+"google"), provider.HTTPClient(client), provider.APIKey(""))
	sonnet := anthropic.New("claude-sonnet-5-5",
		provider.BaseURL(vertex+"anthropic"), provider.HTTPClient(client), provider.APIKey(""))
	fmt.Println(flash.Describe().Name, sonnet.Describe().Name)
	// Output: gemini:gemini-3.8-flash anthropic:claude-sonnet-5-5
}
