package tool_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

type city struct {
	Name string `json:"name"`
	Days int    `json:"days,omitzero"`
}

func returning[In, Out any](out Out, err error, opts ...tool.Option) tool.Tool {
	return tool.New("t", "", func(context.Context, In) (Out, error) { return out, err }, opts...)
}

func request(input string) dispatch.Request {
	return dispatch.Request{Call: snapshot.Call{ID: "c1", Input: input}}
}

func TestResponses(t *testing.T) {
	result := func(outcome snapshot.Outcome, text string) dispatch.Response {
		return dispatch.Response{Result: snapshot.Result{Outcome: outcome, Text: text}}
	}
	image := snapshot.Result{Files: snapshot.ListOf(snapshot.File("image/png", []byte("png")))}
	for _, c := range []struct {
		tool tool.Tool
		want dispatch.Response
	}{
		{returning[struct{}](`say "hi"`, nil), result("success", `say "hi"`)},
		{returning[struct{}](city{Name: "<A&B>"}, nil), result("success", `{"name":"<A&B>"}`)},
		{returning[map[string]any, any]("text", nil), result("success", "text")},
		{returning[*struct{}](image, nil), dispatch.Response{Result: image}},
		{returning[struct{}](math.NaN(), nil), result("error", "The tool did its work, but its result is not JSON: json: unsupported value: NaN")},
		{returning[struct{}]("", fmt.Errorf("pay: %w", tool.ErrOutcomeUnknown)), result("unknown", "pay: outcome unknown")},
		{returning[struct{}]("", fmt.Errorf("book: %w", tool.Ask("When?"))), dispatch.Response{Question: "When?"}},
	} {
		got, err := c.tool.Run(t.Context(), request(""))
		if diff := cmp.Diff(c.want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
	failure := errors.New("no")
	if _, err := returning[struct{}]("", failure).Run(t.Context(), request("{}")); !errors.Is(err, failure) {
		t.Errorf("the function's error became %v", err)
	}
}

func TestInvalidArgumentsNeverReachTheFunction(t *testing.T) {
	weather := tool.New("weather", "", func(_ context.Context, c city) (string, error) {
		t.Errorf("called with %+v", c)
		return "", nil
	})
	for input, want := range map[string]string{
		``: "name", `null`: "object", `{"name":1}`: "string", `{"name":"a","town":1}`: "town", `{"name":"a"`: "JSON", `{"name":"a","days":1e30}`: "days",
	} {
		_, ran := weather.Run(t.Context(), request(input))
		for _, err := range []error{weather.Validate(input), ran} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v, want an error with %q", input, err, want)
			}
		}
	}
}

func TestOptions(t *testing.T) {
	got := returning[city]("", nil, tool.Class(snapshot.ClassAct), tool.Idempotent(), tool.Exclusive(), tool.Timeout(time.Second),
		tool.Schema(`{"type": "object", "properties": {"name": {"enum": ["Oslo"]}}}`))
	want := snapshot.Tool{Name: "t", Schema: `{"type":"object","properties":{"name":{"enum":["Oslo"]}}}`,
		Class: snapshot.ClassAct, Idempotent: true, Exclusive: true, Timeout: time.Second}
	if diff := cmp.Diff(want, got.Describe()); diff != "" {
		t.Error(diff)
	}
	if got.Validate(`{"name":"Oslo"}`) != nil || got.Validate(`{"name":"Rome"}`) == nil {
		t.Error("the given schema is not the one that is checked")
	}
}

func TestMistakesPanic(t *testing.T) {
	for want, mistake := range map[string]func(){
		"a name is":     func() { tool.New("my tool", "", func(context.Context, city) (int, error) { return 0, nil }) },
		"is nil":        func() { tool.New[city, int]("t", "", nil) },
		"JSON object":   func() { returning[string]("", nil) },
		"cannot infer":  func() { returning[struct{ F func() }]("", nil) },
		"not JSON":      func() { returning[city]("", nil, tool.Schema("{")) },
		"unknown class": func() { returning[city]("", nil, tool.Class("safe")) },
		"negative":      func() { returning[city]("", nil, tool.Timeout(-1)) },
		"would be lost": func() { returning[city]("", nil, tool.Schema(`{"type":"object","properties":{"town":{}}}`)) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("the panic is %q", got)
				}
			}()
			mistake()
		})
	}
}

func TestRequest(t *testing.T) {
	who := func(ctx context.Context, _ struct{}) (string, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		req := tool.Request(ctx)
		req.Progress("working")
		return req.Caller.Principal + " " + req.Key(), nil
	}
	req, progress := request("{}"), ""
	req.Caller, req.Progress = snapshot.Caller{Session: "s", Run: "r", Principal: "ops"}, func(text string) { progress = text }
	got, err := tool.New("who", "", who).Run(t.Context(), req)
	if err != nil || got.Result.Text != "ops s/r/c1" || progress != "working" {
		t.Errorf("got %+v, %v, and progress %q", got, err, progress)
	}
	if text, _ := who(t.Context(), struct{}{}); text != " //" {
		t.Errorf("outside a call: %q", text)
	}
}

func TestAskUser(t *testing.T) {
	if got, err := tool.AskUser().Run(t.Context(), request(`{"question":"Which?"}`)); err != nil || got.Question != "Which?" {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := tool.AskUser().Run(t.Context(), request(`{"question":" "}`)); err == nil {
		t.Error("a blank question was asked")
	}
}

func BenchmarkRun(b *testing.B) {
	for _, c := range []struct {
		name, input string
		tool        tool.Tool
	}{
		{"flat", `{"name":"Oslo","days":3}`, returning[city]("Sunny", nil)},
		{"nested", `{"Cities":[{"name":"Oslo","days":3}]}`, returning[struct{ Cities []city }]("Sunny", nil)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			ctx, req := b.Context(), request(c.input)
			for b.Loop() {
				if _, err := c.tool.Run(ctx, req); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestArgumentsThatNearlyFit(t *testing.T) {
	type search struct {
		Tags  []string `json:"tags"`
		Limit int      `json:"limit" pawl:"default=20"`
	}
	echo := tool.New("search", "", func(ctx context.Context, in search) (string, error) {
		return fmt.Sprint(in, " from ", tool.Request(ctx).Call.Input), nil
	})
	repair := echo.(interface {
		Repair(input string) (string, bool)
	}).Repair
	const input, reading = `{"tags": "[\"x\"]", "limit": null}`, `{"tags":["x"]}`
	if got, ok := repair(input); got != reading || !ok {
		t.Errorf("the reading is %s, %v", got, ok)
	}
	if got, err := echo.Run(t.Context(), request(input)); err != nil || got.Result.Text != "{[x] 20} from "+reading {
		t.Errorf("got %q, %v", got.Result.Text, err)
	}
	if echo.Validate(input) == nil {
		t.Error("a caller that does not know of Repair would approve other arguments than those that run")
	}
	for _, input := range []string{reading, `{"tags":[],"limit":"1e30"}`, ""} {
		if got, ok := repair(input); ok {
			t.Errorf("%s was read as %s", input, got)
		}
	}
}
