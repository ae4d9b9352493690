package protocols

import (
	"context"
	"encoding/json"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"
)

// converse keeps a conversation in an SDK's own type of message. A reply goes
// into it as a short text, so that a long one does not weigh on the next request.
func converse[M any](history int, user, assistant func(string) M, send func(context.Context, []M, *reply) error) conversation {
	var messages []M
	for range history / 2 {
		messages = append(messages, user(message), assistant(message))
	}
	return func(ctx context.Context, r *reply) error {
		messages = append(messages, user(message))
		err := send(ctx, messages, r)
		messages = append(messages, assistant(otherChunks))
		return err
	}
}

func openAIClient(url string) openai.Client {
	return openai.NewClient(option.WithBaseURL(url), option.WithAPIKey(key), option.WithMaxRetries(0))
}

func dialChat(url, model string, history int) (conversation, error) {
	client := openAIClient(url)
	return converse(history, openai.UserMessage[string], openai.AssistantMessage[string],
		func(ctx context.Context, messages []openai.ChatCompletionMessageParamUnion, r *reply) error {
			stream := client.Chat.Completions.NewStreaming(ctx, openai.ChatCompletionNewParams{Model: model, Messages: messages})
			defer stream.Close()
			for stream.Next() {
				choices := stream.Current().Choices
				if len(choices) == 0 {
					continue
				}
				r.text.WriteString(choices[0].Delta.Content)
				for _, c := range choices[0].Delta.ToolCalls {
					if int(c.Index) == len(r.calls) {
						r.calls = append(r.calls, call{ID: c.ID, Name: c.Function.Name})
					}
					r.calls[c.Index].Arguments += c.Function.Arguments
				}
			}
			return stream.Err()
		}), nil
}

func dialResponses(url, model string, history int) (conversation, error) {
	client := openAIClient(url)
	from := func(role responses.EasyInputMessageRole) func(string) responses.ResponseInputItemUnionParam {
		return func(text string) responses.ResponseInputItemUnionParam {
			return responses.ResponseInputItemParamOfMessage(text, role)
		}
	}
	return converse(history, from(responses.EasyInputMessageRoleUser), from(responses.EasyInputMessageRoleAssistant),
		func(ctx context.Context, items []responses.ResponseInputItemUnionParam, r *reply) error {
			stream := client.Responses.NewStreaming(ctx, responses.ResponseNewParams{
				Model: model, Input: responses.ResponseNewParamsInputUnion{OfInputItemList: items},
			})
			defer stream.Close()
			for stream.Next() {
				switch event := stream.Current(); {
				case event.Type == "response.output_text.delta":
					r.text.WriteString(event.Delta)
				case event.Type == "response.output_item.done" && event.Item.Type == "function_call":
					c := event.Item.AsFunctionCall()
					r.calls = append(r.calls, call{c.CallID, c.Name, c.Arguments})
				}
			}
			return stream.Err()
		}), nil
}

func dialAnthropic(url, model string, history int) (conversation, error) {
	client := anthropic.NewClient(anthropicoption.WithoutEnvironmentDefaults(), anthropicoption.WithoutOpenTelemetry(),
		anthropicoption.WithBaseURL(url), anthropicoption.WithAPIKey(key), anthropicoption.WithMaxRetries(0))
	return converse(history,
		func(text string) anthropic.MessageParam {
			return anthropic.NewUserMessage(anthropic.NewTextBlock(text))
		},
		func(text string) anthropic.MessageParam {
			return anthropic.NewAssistantMessage(anthropic.NewTextBlock(text))
		},
		func(ctx context.Context, messages []anthropic.MessageParam, r *reply) error {
			stream := client.Messages.NewStreaming(ctx, anthropic.MessageNewParams{Model: model, MaxTokens: 1024, Messages: messages})
			defer stream.Close()
			calling := false
			for stream.Next() {
				switch event := stream.Current(); event.Type {
				case "content_block_start":
					if calling = event.ContentBlock.Type == "tool_use"; calling {
						r.calls = append(r.calls, call{ID: event.ContentBlock.ID, Name: event.ContentBlock.Name})
					}
				case "content_block_delta":
					if r.text.WriteString(event.Delta.Text); calling {
						r.calls[len(r.calls)-1].Arguments += event.Delta.PartialJSON
					}
				}
			}
			return stream.Err()
		}), nil
}

func dialGemini(url, model string, history int) (conversation, error) {
	client, err := genai.NewClient(context.Background(), &genai.ClientConfig{
		APIKey: key, Backend: genai.BackendGeminiAPI, HTTPOptions: genai.HTTPOptions{BaseURL: url},
	})
	return converse(history,
		func(text string) *genai.Content { return genai.NewContentFromText(text, genai.RoleUser) },
		func(text string) *genai.Content { return genai.NewContentFromText(text, genai.RoleModel) },
		func(ctx context.Context, contents []*genai.Content, r *reply) error {
			for chunk, err := range client.Models.GenerateContentStream(ctx, model, contents, nil) {
				if err != nil {
					return err
				}
				if len(chunk.Candidates) == 0 || chunk.Candidates[0].Content == nil {
					continue
				}
				for _, part := range chunk.Candidates[0].Content.Parts {
					if c := part.FunctionCall; c != nil {
						arguments, err := json.Marshal(c.Args)
						if err != nil {
							return err
						}
						r.calls = append(r.calls, call{c.ID, c.Name, string(arguments)})
					} else if !part.Thought {
						r.text.WriteString(part.Text)
					}
				}
			}
			return nil
		}), err
}
