package script_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
)

func at(depth int) snapshot.Request {
	return snapshot.Request{Turns: snapshot.History{}.Append(snapshot.Turn{Depth: depth})}
}

func TestTheConversationsLengthPicksTheReply(t *testing.T) {
	model := script.New(script.Reply{Reasoning: "hm", Text: "a b"}, script.Use("look", "{"))
	for depth, want := range map[int][]string{
		1: {"reasoning hm", "text a ", "text b", "stop"},
		3: {"tool_call look{", "tool_calls"},
		5: {"reasoning hm", "text a ", "text b", "stop"},
	} {
		var got []string
		end, err := model.Stream(t.Context(), at(depth), func(d snapshot.Delta) {
			got = append(got, fmt.Sprint(d.Block.Type, " ", d.Block.Name, d.Block.Text))
		})
		if diff := cmp.Diff(want, append(got, string(end.Finish))); diff != "" || err != nil {
			t.Errorf("depth %d: %v\n%s", depth, err, diff)
		}
	}
}

func TestAnEmptyScriptFailsAndASlowOneCanBeCancelled(t *testing.T) {
	if _, err := script.New().Stream(t.Context(), at(1), nil); err == nil {
		t.Error("an empty script answered")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	slow := script.New(script.Say("never"))
	slow.Pace = time.Hour
	if _, err := slow.Stream(ctx, at(1), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func ExampleModel() {
	parrot := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		return script.Say("You said: " + req.Turns.Last().Text()), nil
	}}
	fmt.Println(pawl.New(parrot).Text(context.Background(), "hello"))
	// Output: You said: hello <nil>
}
