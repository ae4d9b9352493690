package replay

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
)

var (
	// ErrNotFound says that there is no such session, step, run or request.
	ErrNotFound = errors.New("replay: not found")

	// ErrExists says that the store already has a session that an import brings.
	ErrExists = errors.New("replay: the session already exists")

	errTrimmed = errors.New("replay: the session was trimmed or deleted while it was being read; read it again")
)

// A DivergenceError says that Step, under the rules that wrote the journal,
// does not make of a signal what is on record. Either Step has a fault, or the
// signals were altered.
type DivergenceError struct {
	Step   int           // the first that is known to differ
	Commit int64         // the Seq of the commit that holds it
	Signal signal.Signal // of that step

	// Diff has the recorded lines after "-" and the replayed ones after "+".
	Diff string
}

func (e *DivergenceError) Error() string {
	return fmt.Sprintf("replay: diverged at step %d (%s, commit %d); - is recorded, + is replayed:\n%s",
		e.Step, signal.Name(e.Signal), e.Commit, strings.TrimRight(e.Diff, "\n"))
}

// A RulesError says that a commit was written under newer rules than
// [fsm.Rules]. The session is sound, and a newer release replays it.
type RulesError struct {
	Commit int64 // its Seq
	Rules  int   // that it was written under
}

func (e *RulesError) Error() string {
	return fmt.Sprintf("replay: commit %d was written under rules %d, and this release has rules %d; upgrade Pawl to replay it",
		e.Commit, e.Rules, fsm.Rules)
}
