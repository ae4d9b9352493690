package fsm

import (
	"time"

	"github.com/pawl/pawl/snapshot"
)

// Defaults for the zero fields of a config.
const (
	defaultSteps         = 64
	defaultCalls         = 128
	defaultArgumentBytes = 1 << 20
	defaultResultBytes   = 64 << 10
	defaultRoundBytes    = 512 << 10
	defaultRecoveries    = 5
	defaultTransfers     = 8
	defaultDetached      = 32
	defaultChain         = 32
	defaultSendBacks     = 2
	defaultDelay         = 500 * time.Millisecond
	defaultMaxDelay      = 30 * time.Second
	defaultExpiry        = 7 * 24 * time.Hour
	defaultPercent       = 80
	defaultKeepTurns     = 8
)

// Fixed limits.
const (
	maxWaiting      = 1024     // inputs in a session's queue
	maxWaitingBytes = 64 << 20 // of those inputs together
	maxInputBytes   = 32 << 20 // of one input's text and data
	maxInputBlocks  = 16 << 10 // of its own turn
	maxInputTurns   = 1024     // that come before its own
	maxIDBytes      = 128      // of a session id, run id or tool name
	maxNoteBytes    = 16 << 10 // of a question, reason or error message
	maxSteps        = 1024     // of one call
	maxStepBytes    = 1 << 20  // of one step's result
	maxStepsBytes   = 16 << 20 // of the results of one call's steps
	maxOrphans      = 64
	maxRetryAfter   = 10 * time.Minute // a provider that wants more has failed for good
)

// or returns a setting if it is positive, and otherwise its default.
func or[T int | int64 | time.Duration](setting, otherwise T) T {
	if setting > 0 {
		return setting
	}
	return otherwise
}

// spent returns the name of the limit that the run has reached, if any.
func (d *draft) spent() string {
	if d.run.Steps >= or(d.input.Config.Limits.Steps, defaultSteps) {
		return "max_steps"
	}
	return overBudget(&d.input.Config.Limits, &d.run.Usage)
}

// LimitReached returns "max_tokens" or "max_cost" if the run of the call with the given
// ticket has reached that limit, and otherwise "". It also returns the usage that
// counts against the limits. A detached call has the limits to itself.
//
// Sub-agents share their parent's limits, so their host answers their stop checks with
// this result.
func LimitReached(s snapshot.Snapshot, ticket snapshot.Ticket) (string, snapshot.Usage) {
	limits, usage := s.Input().Config.Limits, s.Run().Usage
	if call, _ := s.Call(ticket); call.Detached {
		x, _ := s.DetachedCall(call.ID)
		limits, usage = x.Origin.Config.Limits, x.Usage
	}
	return overBudget(&limits, &usage), usage
}

func overBudget(limits *snapshot.Limits, usage *snapshot.Usage) string {
	switch {
	case limits.Tokens > 0 && usage.Input.Value+usage.Output.Value >= limits.Tokens:
		return "max_tokens"
	case limits.Cost > 0 && usage.Cost.Value >= limits.Cost:
		return "max_cost"
	default:
		return ""
	}
}

// deadline returns when the run times out, or zero.
func (d *draft) deadline() snapshot.Time {
	if timeout := d.input.Config.Limits.Timeout; timeout > 0 {
		return d.run.Started.Add(timeout)
	}
	return 0
}
