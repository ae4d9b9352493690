package pawl

import (
	"context"
	"fmt"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool"
)

// DeferTools adds tools that are left out of requests until the model loads them with
// the free tool search_tools. A tool cannot run before it is loaded, and after that it
// is like any other. A session stores only the descriptions of the tools that it loads.
func DeferTools(tools ...tool.Tool) Option {
	return option(func(s *agent.Spec) { s.Deferred = append(s.Deferred, tools...) })
}

// KeepResults keeps results that are too long to show, up to limit bytes each. The
// model reads a head and a tail that suit its window, and gets the free tool
// read_result to search and page through the rest. A limit of zero or less means
// 16 MiB, and the most is 32 MiB.
func KeepResults(limit int) Option {
	if limit <= 0 {
		limit = 16 << 20
	}
	return option(func(s *agent.Spec) {
		s.Config.LargeResults = snapshot.LargeResults{Bytes: limit, Reader: agent.ReaderName}
	})
}

// OldTurns holds the turns that a compaction replaces with a summary.
type OldTurns struct {
	Namespace string
	Caller    snapshot.Caller

	// Turns begins with the previous summary, if there is one.
	Turns snapshot.History

	// MaxTokens is the size to aim for. A summary of more than twice that size is cut.
	MaxTokens int64
}

// SummariserFunc sets a function that writes each summary, so that no model is asked.
// An error or a panic faults the run as compaction_failed, except that a transient
// [snapshot.Failure] or an empty summary is retried.
func SummariserFunc(summarise func(context.Context, OldTurns) (string, error)) Option {
	return option(func(s *agent.Spec) {
		if s.Summarise = nil; summarise == nil {
			return
		}
		s.Summarise = func(ctx context.Context, ref store.Ref, e effect.Compact) (_ string, err error) {
			defer func() {
				if p := recover(); p != nil {
					err = fmt.Errorf("the function given to SummariserFunc panicked: %v", p)
				}
			}()
			return summarise(ctx, OldTurns{Namespace: ref.Namespace, Caller: e.Caller, Turns: e.Turns, MaxTokens: e.MaxTokens})
		}
	})
}
