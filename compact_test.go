package pawl_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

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

func TestTuningCompactionLeavesItOn(t *testing.T) {
	for want, opt := range map[bool]pawl.Option{true: pawl.Compaction(snapshot.Compaction{KeepTurns: 2}), false: pawl.NoCompaction()} {
		s := pawl.New(echo(), opt).Session("s")
		ask(t, s, "hi")
		equal(t, must(s.Snapshot(t.Context()))(t).Input().Config.Compaction.Enabled, want)
	}
}
