// Package signal lists everything that can happen to a run.
//
//	s, effects := fsm.Step(s, signal.Decide{Call: "c1", Choice: signal.Approve, By: "ann"})
//
// There are two kinds of signal. A command comes from the host: [Submit],
// [Abort], [Withdraw], [Decide], [Cancel], [Complete], [Configure], [AddChecks],
// [Rebase] and a tool's [BeginStep]. One that
// does not apply is answered with an effect.Reject. An answer reports on an effect
// and echoes its ticket; a late or repeated one changes nothing. [Tick], [Recover]
// and [ChildEnded] are always safe to send.
//
// Step has no clock, so a signal says when it happened in its At field. A time
// earlier than one already seen counts as that one.
package signal

import (
	"errors"

	"github.com/pawl/pawl/internal/codec"
)

// A Signal is one of the structs in this package.
type Signal interface{ signal() }

func (Submit) signal()        {}
func (Abort) signal()         {}
func (Withdraw) signal()      {}
func (Decide) signal()        {}
func (Configure) signal()     {}
func (Rebase) signal()        {}
func (Tick) signal()          {}
func (Recover) signal()       {}
func (Emission) signal()      {}
func (StreamEnd) signal()     {}
func (Fault) signal()         {}
func (ToolStarted) signal()   {}
func (ToolProgress) signal()  {}
func (ToolSettled) signal()   {}
func (Compacted) signal()     {}
func (Checked) signal()       {}
func (AddChecks) signal()     {}
func (ChildProgress) signal() {}
func (ChildEnded) signal()    {}
func (Cancel) signal()        {}
func (BeginStep) signal()     {}
func (EndStep) signal()       {}
func (Complete) signal()      {}

var name = codec.Union(map[string]Signal{
	"submit": Submit{}, "abort": Abort{}, "withdraw": Withdraw{}, "decide": Decide{},
	"configure": Configure{}, "rebase": Rebase{}, "tick": Tick{}, "recover": Recover{},
	"emission": Emission{}, "stream_end": StreamEnd{}, "fault": Fault{},
	"tool_started": ToolStarted{}, "tool_progress": ToolProgress{}, "tool_settled": ToolSettled{},
	"compacted": Compacted{}, "checked": Checked{}, "add_checks": AddChecks{},
	"child_progress": ChildProgress{}, "child_ended": ChildEnded{},
	"cancel": Cancel{}, "begin_step": BeginStep{}, "end_step": EndStep{}, "complete": Complete{},
})

// Name returns the signal's "type" in JSON, such as "stream_end".
func Name(s Signal) string { return name(s) }

// Marshal returns the signal's JSON form: its fields, and its [Name] as "type".
// Any bytes in its text survive.
func Marshal(s Signal) ([]byte, error) { return codec.Marshal(&s) }

// Unmarshal decodes what [Marshal] encodes.
func Unmarshal(data []byte) (Signal, error) {
	var s Signal
	if err := codec.Unmarshal(data, &s); err != nil {
		return nil, err
	}
	if s == nil {
		return nil, errors.New("null is not a signal")
	}
	return s, nil
}
