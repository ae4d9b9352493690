package pawl_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/tool"
)

var errOverflow = snapshot.Failure{Kind: snapshot.FailureOverflow, Message: "too long"}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAThousandRoundsFitASmallWindowInFlatMemory(t *testing.T) {
	const rounds, window, resultBytes = 1000, 8000, 4000
	backend := must(jsonl.Open(t.TempDir()))(t)
	defer backend.Close()
	var heap []int64
	round := 0
	model := &script.Model{ContextWindow: window, Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		if req.Turns.Tokens() > window {
			t.Errorf("a request of %d tokens", req.Turns.Tokens())
		}
		if req.Tools.Len() == 0 {
			return script.Say("Many pages were read."), nil
		}
		open := ""
		for turn := range req.Turns.All() {
			block := turn.Blocks.At(0)
			if (turn.Role == snapshot.RoleTool) != (open != "") || open != "" && block.ID != open {
				t.Errorf("turn %d parts a call from its result", turn.Depth)
			}
			if open = ""; block.Type == snapshot.BlockToolCall {
				open = block.ID
			}
		}
		if round++; round == 300 || round == rounds {
			heap = append(heap, liveHeap())
		}
		if round > rounds {
			return script.Say("finished"), nil
		}
		return script.Use("read", "{}"), nil
	}}
	read := tool.New("read", "", func(context.Context, struct{}) (string, error) { return strings.Repeat("x", resultBytes), nil })
	agent := pawl.New(model, pawl.Store(backend), pawl.Tools(read), pawl.Limits(snapshot.Limits{Steps: rounds + 1}))
	defer agent.Close(t.Context())
	s := agent.Session("s")
	equal(t, ask(t, s, "read them all").Text(), "finished")
	if grown := heap[1] - heap[0]; grown > 700*resultBytes/2 {
		t.Errorf("the live heap grew by %d bytes over 700 rounds", grown)
	}
	equal(t, len(transcript(t, s)), 2*rounds+2)
	checkpoints := collect(t, s.Checkpoints(t.Context(), ""))
	equal(t, collect(t, s.Checkpoints(t.Context(), checkpoints[9].ID)), checkpoints[10:])
}

func TestAnOverflowIsSummarisedInPiecesByAnotherModel(t *testing.T) {
	bubble(t, func(t *testing.T, backend store.Backend) {
		var system, read string
		model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
			if system = req.System; req.Turns.Tokens() > 2000 {
				return script.Reply{}, errOverflow
			}
			return script.Say("ok"), nil
		}}
		pieces := 0
		summariser := &script.Model{Name: "small", Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
			if req.Turns.Tokens() > 500 {
				return script.Reply{}, errOverflow
			}
			prompt := req.Turns.Last().Text()
			if pieces > 0 && !strings.Contains(prompt, fmt.Sprint("summary ", pieces)) {
				t.Errorf("piece %d lacks the summary before it", pieces)
			}
			pieces, read = pieces+1, read+prompt
			return script.Say(fmt.Sprint("summary ", pieces)), nil
		}}
		notes := 0
		s := pawl.New(model, pawl.Store(backend), pawl.Summariser(summariser), pawl.Notes(func(context.Context, string, string) (string, error) {
			notes++
			return fmt.Sprint("notes ", notes), nil
		})).Session("s")
		for range 7 {
			ask(t, s, strings.Repeat("#", 1000))
		}
		equal(t, system, "notes 1")
		ask(t, s, strings.Repeat("#", 1000))

		c := must(s.Snapshot(t.Context()))(t).Checkpoint()
		equal(t, []string{string(c.Reason), c.Model, c.Summary, system}, []string{"overflow", "small", fmt.Sprint("summary ", pieces), "notes 2"})
		equal(t, strings.Count(read, "#"), c.BoundaryDepth/2*1000)
		equal(t, len(transcript(t, s)), 16)
	})
}

// summarised has two exchanges, and then asks for a summary of the first.
func summarised(t *testing.T, replies ...script.Reply) (snapshot.Checkpoint, error) {
	t.Helper()
	summariser := &script.Model{Name: "summariser", Answer: func(context.Context, snapshot.Request) (reply script.Reply, _ error) {
		reply, replies = replies[0], replies[1:]
		return reply, nil
	}}
	s := pawl.New(echo(), pawl.Summariser(summariser), pawl.Compaction(snapshot.Compaction{KeepTurns: 2}), pawl.Retry(snapshot.Retry{Max: 1})).Session("s")
	ask(t, s, "one")
	ask(t, s, "two")
	_, err := must(s.Compact(t.Context()))(t).Wait(t.Context())
	return must(s.Snapshot(t.Context()))(t).Checkpoint(), err
}

func TestOnlyASummaryThatEndsCleanlyIsUsed(t *testing.T) {
	for _, finish := range []snapshot.Finish{snapshot.FinishLength, snapshot.FinishPause, snapshot.FinishOther} {
		synctest.Test(t, func(t *testing.T) {
			cut := script.Reply{Text: "The user asked", Finish: finish}
			c, err := summarised(t, cut, script.Say("Whole."))
			if err != nil || c.Summary != "Whole." {
				t.Errorf("after one %s: summary %q, error %v", finish, c.Summary, err)
			}
			if c, err = summarised(t, cut, cut); !errors.Is(err, snapshot.CompactionFailed) || c.Summary != "" {
				t.Errorf("after two of %s: summary %q, error %v", finish, c.Summary, err)
			}
		})
	}
	if c, _ := summarised(t, script.Reply{Text: "I will not.", Finish: snapshot.FinishContentFilter}); !strings.Contains(c.Summary, "left out") {
		t.Errorf("a refusal gave the summary %q", c.Summary)
	}
}

// The model's window is not declared. It writes summaries as long as it is
// allowed to, and stops where its window ends.
func TestASessionOutlivesASmallUnknownWindow(t *testing.T) {
	for _, window := range []int64{1500, 4000, 16000} {
		synctest.Test(t, func(t *testing.T) {
			model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
				left := window - req.Turns.Tokens() - int64(len(req.System)/4)
				var words int64
				_, limit, summary := strings.Cut(req.System, "in at most ")
				_, _ = fmt.Sscan(limit, &words)
				switch {
				case left < 0:
					return script.Reply{}, errOverflow
				case summary && words*5/4 > left:
					return script.Reply{Text: strings.Repeat("word", int(left)), Finish: snapshot.FinishLength}, nil
				case summary:
					return script.Say(strings.Repeat("word ", int(words))), nil
				case req.Turns.Last().Text() == "read":
					return script.Use("read", "{}"), nil
				default:
					return script.Say("ok"), nil
				}
			}}
			read := tool.New("read", "", func(context.Context, struct{}) (string, error) { return strings.Repeat("語", 20000), nil })
			s := pawl.New(model, pawl.Tools(read)).Session("s")
			for range 4 {
				equal(t, ask(t, s, "read").Text(), "ok")
				_, err := must(s.Submit(t.Context(), pawl.Input{Text: strings.Repeat("long", 30000)}))(t).Wait(t.Context())
				if !errors.Is(err, snapshot.ContextOverflow) {
					t.Fatalf("window %d: a prompt that cannot fit gave %v", window, err)
				}
				for range 10 {
					equal(t, ask(t, s, strings.Repeat("some", int(window/8))).Text(), "ok")
				}
			}
		})
	}
}

func TestALargeSystemPromptIsNotSummarisedAtEveryStep(t *testing.T) {
	const window, prompt = 10_000, "Read all eleven pages, and say nothing else."
	page := func(n int) string { return fmt.Sprint(n, strings.Repeat("page", 200)) }
	steps, summaries := 0, 0
	model := &script.Model{ContextWindow: window, Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		if req.Tools.Len() == 0 {
			summaries++
			return script.Say("Some pages were read."), nil
		}
		if !strings.HasSuffix(req.Turns.Prefix(1).Last().Text(), prompt) {
			t.Errorf("step %d lacks the prompt", steps)
		}
		if steps > 0 && req.Turns.Last().Blocks.At(0).Text != page(steps) {
			t.Errorf("step %d has a cut result", steps)
		}
		if steps++; steps > 11 {
			return script.Say("finished"), nil
		}
		return script.Use("read", "{}"), nil
	}}
	read := tool.New("read", "", func(context.Context, struct{}) (string, error) { return page(steps), nil })
	s := pawl.New(model, pawl.Tools(read), pawl.System(strings.Repeat("rule", window*81/100))).Session("s")
	equal(t, ask(t, s, prompt).Text(), "finished")
	if summaries < 1 || summaries > 3 {
		t.Errorf("%d summaries in 11 steps", summaries)
	}
}

func TestTuningCompactionLeavesItOn(t *testing.T) {
	for want, opt := range map[bool]pawl.Option{true: pawl.Compaction(snapshot.Compaction{KeepTurns: 2}), false: pawl.NoCompaction()} {
		s := pawl.New(echo(), opt).Session("s")
		ask(t, s, "hi")
		equal(t, must(s.Snapshot(t.Context()))(t).Input().Config.Compaction.Enabled, want)
	}
}
