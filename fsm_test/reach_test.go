package fsmtest

import (
	"strings"
	"testing"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A property says little unless its generator gets everywhere.
func TestGeneratorsReachEverything(t *testing.T) {
	missing := map[string]bool{}
	for kind, values := range map[string]string{
		"idle":          "invoking dispatching compacting faulted",
		"invoking":      "streaming compacting settled faulted",
		"streaming":     "dispatching invoking compacting settled faulted",
		"dispatching":   "invoking compacting settled faulted",
		"compacting":    "invoking settled faulted",
		"settled":       "invoking compacting faulted",
		"faulted":       "invoking compacting",
		"reason":        "stop length content_filter other policy",
		"policy":        "max_steps max_tokens max_cost max_transfers tool:search enough",
		"error":         "aborted interrupted superseded timeout shutdown abandoned model_failed context_overflow compaction_failed tool_indeterminate tool_failed refused",
		"input":         "scheduled waiting started absorbed withdrawn",
		"outcome":       "success error denied not_run unknown",
		"hold":          "approval question indeterminate child client resumed pending approved answered denied expired cancelled superseded",
		"detached":      "held queued running done delivered dropped remembered recovered abandoned tool_indeterminate usage edited parked",
		"delivery":      "started absorbed withdrawn chained",
		"detached hold": "approval question indeterminate child client approved denied expired cancelled",
		"step":          "detached missed again early",
		"work":          "success error unknown",
		"sleep":         "success not_run",
		"approval":      "success denied not_run",
		"outside":       "success error unknown",
		"agent":         "success error unknown not_run",
		"complete":      "unknown duplicate decided expired invalid",
		"begin_step":    "unknown conflict",
		"cancel":        "unknown decided",
		"checkpoint":    "threshold overflow request refused start stubs prompt",
		"turn":          "interrupted superseded empty refused runtime",
		"stop":          "empty_reply",
		"other":         "empty_reply",
		"reject":        "invalid busy stale duplicate conflict unknown decided expired unconfirmed",
		"told":          "nearest place repeat edit same denied limit chain",
		"context":       "whole stubbed loaded",
		"run":           "fallback invalidated late overflows transferred planned sent_back",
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
			reach(signal.Name(st.sig), string(reject.Code))
			persist, _ := first[effect.Persist](st.effects)
			reachFacts(persist.Facts, reach)
			reachOuter(persist.Facts, reach)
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
			for what, words := range map[string]string{
				"nearest": "Did you mean", "place": "<<HERE>>", "repeat": "three times in a row",
				"edit": "changed its arguments", "same": "Not run: the same call", "denied": "has denied the same call",
				"limit": "which is the limit", "chain": "each led to the next",
			} {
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

// reachOuter takes note of detached calls, their outcomes, and steps.
func reachOuter(f snapshot.Facts, reach func(kind, value string)) {
	reachIf := func(ok bool, kind, value string) {
		if ok {
			reach(kind, value)
		}
	}
	for x := range f.Detached.All() {
		for _, value := range []string{string(x.Call.Stage), string(x.Delivery), string(x.Error.Kind)} {
			reach("detached", value)
		}
		reach("detached hold", string(x.Call.Hold.Kind))
		reach("detached hold", string(x.Call.Hold.State))
		reachIf(x.Remembered, "detached", "remembered")
		reachIf(x.Recoveries > 0, "detached", "recovered")
		reachIf(x.Usage.Output.Value > 0, "detached", "usage")
		reachIf(x.Call.Proposed != "", "detached", "edited")
		reachIf(x.Call.Stage == snapshot.StageHeld && x.Call.Hold.Kind == "", "detached", "parked")
	}
	for input := range f.Inputs.All() {
		reachIf(input.Call != "", "delivery", string(input.State))
		reachIf(input.Chain > 1, "delivery", "chained")
	}
	for step := range f.Steps.All() {
		hold := &step.Call.Hold
		reach(string(step.Kind), string(step.Call.Result.Outcome))
		reachIf(step.Call.Detached, "step", "detached")
		reachIf(step.During != 0, "step", "missed")
		reachIf(hold.Kind == snapshot.HoldIndeterminate && step.Call.Stage == snapshot.StageRunning, "step", "again")
		reachIf(hold.Kind == snapshot.HoldOutside && hold.ExpiresAt == 0, "step", "early")
	}
}
