package fsmtest

import (
	"strings"
	"testing"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/snapshot"
)

// A property says little unless its generator gets everywhere.
func TestGeneratorsReachEverything(t *testing.T) {
	missing := map[string]bool{}
	for kind, values := range map[string]string{
		"idle":        "invoking compacting faulted",
		"invoking":    "streaming compacting settled faulted",
		"streaming":   "dispatching invoking compacting settled faulted",
		"dispatching": "invoking compacting settled faulted",
		"compacting":  "invoking settled faulted",
		"settled":     "invoking compacting faulted",
		"faulted":     "invoking compacting",
		"reason":      "stop length content_filter other policy",
		"policy":      "max_steps max_tokens max_cost max_transfers tool:search enough",
		"error":       "aborted interrupted superseded timeout shutdown abandoned model_failed context_overflow compaction_failed tool_indeterminate refused",
		"input":       "waiting started absorbed withdrawn",
		"outcome":     "success error denied not_run unknown",
		"hold":        "approval question indeterminate child resumed pending approved answered denied expired cancelled superseded",
		"checkpoint":  "threshold overflow request refused start stubs prompt",
		"turn":        "interrupted superseded empty refused runtime",
		"stop":        "empty_reply",
		"other":       "empty_reply",
		"reject":      "invalid busy stale duplicate conflict unknown decided expired unconfirmed",
		"told":        "nearest place repeat",
		"context":     "whole stubbed loaded",
		"run":         "fallback invalidated late overflows transferred planned sent_back",
	} {
		for value := range strings.FieldsSeq(values) {
			missing[kind+" "+value] = true
		}
	}
	reach := func(kind, value string) { delete(missing, kind+" "+value) }
	for seed := 0; len(missing) > 0 && seed < 5000; seed++ {
		for _, st := range fold(snapshot.Snapshot{}, pawltest.Signals().Example(seed)) {
			run := st.after.Run()
			reach(string(st.before.Phase()), string(run.Phase))
			reach("reason", string(run.Reason))
			reach(string(run.Reason), run.Detail)
			reach("error", string(run.Error.Kind))
			reject, _ := first[effect.Reject](st.effects)
			reach("reject", string(reject.Code))
			persist, _ := first[effect.Persist](st.effects)
			reachFacts(persist.Facts, reach)
		}
	}
	if len(missing) > 0 {
		t.Errorf("never reached: %v", missing)
	}
}

func reachFacts(f snapshot.Facts, reach func(kind, value string)) {
	for input := range f.Inputs.All() {
		if reach("input", string(input.State)); input.From.Len() > 1 {
			reach("run", "transferred")
		}
	}
	for call := range f.Calls.All() {
		reach("outcome", string(call.Result.Outcome))
		reach("hold", string(call.Hold.Kind))
		reach("hold", string(call.Hold.State))
	}
	for turn := range f.Turns.All() {
		reach("turn", string(turn.Status))
		for block := range turn.Blocks.All() {
			for what, words := range map[string]string{"nearest": "Did you mean", "place": "<<HERE>>", "repeat": "three times in a row"} {
				if strings.Contains(block.Text, words) {
					reach("told", what)
				}
			}
		}
	}
	for c := range f.Checkpoints.All() {
		if reach("checkpoint", string(c.Reason)); c.Stubs.Len() > 0 {
			reach("checkpoint", "stubs")
		}
		if c.Stubs.Len() > 0 && c.Stubs.At(0).Blocks.Len() > 0 && strings.Contains(c.Stubs.At(0).Blocks.At(0).Text, "This old result") {
			reach("context", "stubbed")
		}
		if c.Loaded.Tools.Len() > 1 {
			reach("context", "loaded")
		}
		if c.Prompt.Len() > 0 {
			reach("checkpoint", "prompt")
		}
	}
	for run := range f.Runs.All() {
		if run.Work.Model > 0 {
			reach("run", "fallback")
		}
		if run.Work.Plan.Len() > 0 {
			reach("run", "planned")
		}
		if run.Work.SentBack > 0 {
			reach("run", "sent_back")
		}
		if mended := run.Work.Mended; mended.Equal(snapshot.ListOf(snapshot.FailureOverflow, snapshot.FailureOverflow)) {
			reach("run", "overflows")
		}
		if run.Invalidated != 0 {
			reach("run", "invalidated")
		}
	}
	if f.Whole.Len() > 0 {
		reach("context", "whole")
	}
	if f.Late.Len() > 0 {
		reach("run", "late")
	}
}
