package fsm

import (
	"fmt"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/version"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Rules is the version of [Step]'s behaviour. It rises whenever the same signals
// would lead to other facts or effects.
const Rules = version.Rules

// StepUnder is [Step] as it was under the rules with the given number, from 1 to
// [Rules]. It rejects any other number. Use it for a signal that was recorded with the
// number of its rules, so that a journal replays exactly in every later release.
func StepUnder(number int, s snapshot.Snapshot, sig signal.Signal) (snapshot.Snapshot, []effect.Effect) {
	if number < 1 || number > Rules {
		return s, []effect.Effect{effect.Reject{
			Code: effect.Invalid, Message: fmt.Sprintf("there are no rules %d in this release, which has rules 1 to %d", number, Rules),
		}}
	}
	return step(rules(number), s, sig, make([]effect.Effect, 0, 1))
}

// rules is the version of the rules that a step follows. Each difference between
// two versions is one of its methods, and no other code compares the number.
// fsm_test/testdata has a scenario for both sides of each.
//
// A feature that a config or a signal must ask for needs no method here, because
// no older journal asks for it.
type rules int

// unifiesRefusals: a content filter's refusal has one treatment, whether it came
// as an error or as the end of a reply. No call of that reply runs, the next
// model is tried, and failing that the refused turns leave the context. If the
// next run is refused too, it is tried without earlier turns.
func (r rules) unifiesRefusals() bool { return r >= 2 }

// noticesEmptyReplies: a reply with no text and no call is retried once, and a
// run that ends with one says so in its detail.
func (r rules) noticesEmptyReplies() bool { return r >= 2 }

// takesNoOutputForOverflow: a reply that reaches its length limit before its
// first token means that the context is full.
func (r rules) takesNoOutputForOverflow() bool { return r >= 2 }

// explainsBadCalls: the result of a call with invalid JSON says what is wrong
// and where, and that of a call to an unknown tool names the nearest.
func (r rules) explainsBadCalls() bool { return r >= 2 }

// remarksOnRepeats: the model is told when it makes the same call, with the same
// result, three times in a row.
func (r rules) remarksOnRepeats() bool { return r >= 2 }

// weighsDenseText: in estimates, a character outside ASCII costs more than its
// bytes suggest.
func (r rules) weighsDenseText() bool { return r >= 2 }

// keepsRunningPrompt: a summary is followed by those inputs of the run that it
// covers, word for word.
func (r rules) keepsRunningPrompt() bool { return r >= 2 }

// compactsForRoom: compaction goes by the room that it can free. It waits until
// that is worth a summary, and cuts nothing from a context that fits. After an
// overflow it is repeated while it gains room, and then the next model is tried.
func (r rules) compactsForRoom() bool { return r >= 2 }

// vetsLoosening says that a loosened mode is on record with its author, and that
// the host is asked about each call which runs only because of it.
func (r rules) vetsLoosening() bool { return r >= 2 }

// notesFollowSeeds says that a session's first input brings the notes even if
// the session began with turns from elsewhere.
func (r rules) notesFollowSeeds() bool { return r >= 2 }

// marksRuntimeTurns says that the turn which asks for a corrected output is marked
// as the runtime's, and that a branch keeps such marks.
func (r rules) marksRuntimeTurns() bool { return r >= 2 }

// remembersChildren says that a run which ends early keeps a list of its
// sub-agents until each has been aborted.
func (r rules) remembersChildren() bool { return r >= 2 }

// guardsChildren says that a sub-agent's session takes input, a branch and a
// mode from its parent only.
func (r rules) guardsChildren() bool { return r >= 2 }

// boundsInputs says that an input is refused if it has too many blocks, or if the
// waiting inputs would be too many bytes with it, even if it would go first.
func (r rules) boundsInputs() bool { return r >= 2 }

// reservesOutcomes says that an input is refused if its run id is one that the outcome
// of a detached call could have.
func (r rules) reservesOutcomes() bool { return r >= 2 }
