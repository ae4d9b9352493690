package temporal_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// An outpost is how a worker's model and tools reach the test: each visit is a
// request that lasts until the test answers it.
type outpost string

func (o outpost) visit(ctx context.Context, what, key string) (string, error) {
	query := url.Values{"what": {what}, "key": {key}}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, string(o)+"?"+query.Encode(), nil)
	if err != nil {
		return "", err
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	return string(answer), err
}

func (outpost) Describe() snapshot.Model { return snapshot.Model{Name: "outpost"} }

// Stream obeys the prompt. "talk" streams whatever the test answers, until that
// is nothing. "use A B" calls those tools in turn, and then lists their results.
// To a detached call's outcome it says "told" and which that was.
func (o outpost) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	var words, results []string
	for turn := range req.Turns.All() {
		switch turn.Role {
		case snapshot.RoleUser:
			words, results = strings.Fields(turn.Text()), nil
			if outcome := turn.Blocks.At(0).Outcome; outcome != "" {
				words, results = []string{"use"}, []string{"told", string(outcome)}
			}
		case snapshot.RoleTool:
			result := turn.Blocks.At(0)
			if result.Outcome != snapshot.OutcomeSuccess {
				result.Text = string(result.Outcome)
			}
			results = append(results, result.Text)
		}
	}
	for words[0] == "talk" {
		text, err := o.visit(ctx, "talk", req.Session)
		if text == "" {
			return snapshot.Completion{}, err
		}
		emit(snapshot.Delta{Block: snapshot.Text(text)})
	}
	block := snapshot.Text(strings.Join(append(results, "done"), " "))
	if tools := words[1:]; len(results) < len(tools) {
		block = snapshot.Block{Type: snapshot.BlockToolCall, Name: tools[len(results)]}
		block.Text = map[string]string{"helper": `{"task": "use charge lookup"}`, "sleeper": `{"task": "use nap"}`}[block.Name]
	}
	emit(snapshot.Delta{Block: block})
	return snapshot.Completion{}, nil
}

func (o outpost) tool(name string, opts ...tool.Option) tool.Tool {
	return tool.New(name, "Visits the test.", func(ctx context.Context, _ struct{}) (string, error) {
		req := tool.Request(ctx)
		req.Progress("on my way")
		return o.visit(ctx, name, req.Key())
	}, opts...)
}

// pause returns a tool that waits, and then visits the test with what the wait gave.
func (o outpost) pause(name string, wait func(context.Context) (string, error)) tool.Tool {
	return tool.New(name, "Waits.", func(ctx context.Context, _ struct{}) (string, error) {
		text, err := wait(ctx)
		if errors.Is(err, effect.Expired) {
			text = "expired"
		} else if err != nil {
			return "", err
		}
		return tool.Step(ctx, "go-on", func(ctx context.Context) (string, error) { return o.visit(ctx, "woken", text) })
	}, tool.Steps())
}

// soon is long enough for a worker to have let go of a session that waits.
const soon = 2 * time.Second

func (o outpost) pauses() pawl.Option {
	await := func(expiry time.Duration) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) {
			return tool.Await[string](ctx, "hook", func(ctx context.Context, token string) error {
				_, err := o.visit(ctx, "token", token)
				return err
			}, tool.Timeout(expiry))
		}
	}
	nap := func(ctx context.Context) (string, error) { return "rested", tool.Sleep(ctx, "nap", soon) }
	return pawl.Tools(o.pause("nap", nap), o.pause("await", await(time.Hour)), o.pause("glance", await(soon)))
}

// agent is the code that servers and workers share.
func (o outpost) agent(opts ...pawl.Option) *pawl.Agent {
	tools := pawl.Tools(o.tool("charge"), o.tool("lookup", tool.Idempotent()), o.tool("deploy", tool.Class(snapshot.ClassAct)))
	helper, sleeper := pawl.SubAgent("helper", "Helps.", o, tools), pawl.SubAgent("sleeper", "Naps.", o, o.pauses())
	return pawl.New(o, append(opts, tools, o.pauses(), helper, sleeper, pawl.Indeterminate(snapshot.IndeterminateTell))...)
}

// patience only turns a hang into a failure.
const patience = 3 * time.Minute

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
