package main

import (
	"context"

	"charm.land/fantasy"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/tool"
)

func (p protocol) pawl(server string, options ...pawl.Option) func() (client, error) {
	options = append(options, pawl.Tools(tool.New(toolName, toolAbout, func(_ context.Context, q query) (string, error) {
		return lookup(q), nil
	})))
	return func() (client, error) {
		ctx := context.Background()
		agent := pawl.New(p.driver(p.model, provider.BaseURL(server+p.path()), provider.APIKey(key)), options...)
		return client{close: func() error { return agent.Close(ctx) }, run: func() (got seen, err error) {
			session := agent.NewSession()
			defer session.Subscribe(func(event effect.Event) {
				switch e := event.(type) {
				case effect.TextDelta:
					got.text += len(e.Text)
				case effect.ToolFinished:
					if e.Call.Result.Text == result {
						got.results++
					}
				}
			})()
			run, err := session.Submit(ctx, pawl.Input{Text: prompt})
			if err == nil {
				_, err = run.Wait(ctx)
			}
			return got, err
		}}, nil
	}
}

func (p protocol) fantasy(server string) func() (client, error) {
	return func() (client, error) {
		ctx := context.Background()
		vendor, err := p.provider(server + p.path())
		if err != nil {
			return client{}, err
		}
		model, err := vendor.LanguageModel(ctx, p.model)
		if err != nil {
			return client{}, err
		}
		agent := fantasy.NewAgent(model, fantasy.WithTools(fantasy.NewAgentTool(toolName, toolAbout,
			func(_ context.Context, q query, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
				return fantasy.NewTextResponse(lookup(q)), nil
			})))
		return client{close: func() error { return nil }, run: func() (got seen, err error) {
			_, err = agent.Stream(ctx, fantasy.AgentStreamCall{
				Prompt: prompt,
				OnTextDelta: func(_, text string) error {
					got.text += len(text)
					return nil
				},
				OnToolResult: func(r fantasy.ToolResultContent) error {
					if r.Result == (fantasy.ToolResultOutputContentText{Text: result}) {
						got.results++
					}
					return nil
				},
			})
			return got, err
		}}, nil
	}
}
