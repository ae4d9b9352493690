package acp

import (
	"context"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// An ask is a call that waits for the user. A question is put as a message, which the next
// prompt answers. All else is put as a request for permission.
type ask struct {
	runview.Ask
	put      bool
	withdraw context.CancelFunc // set while the editor has a request for it
}

func (a *ask) isQuestion() bool { return a.Pending.Kind == snapshot.HoldQuestion }

func (s *session) addAsk(e runview.Ask) {
	s.dropAsks(func(a *ask) bool { return a.Call == e.Call })
	s.asks = append(s.asks, &ask{Ask: e})
}

// keepAsks drops the asks that have been decided, have expired or have ended with their run.
func (s *session) keepAsks(pending []view.Call) {
	s.dropAsks(func(a *ask) bool {
		return !slices.ContainsFunc(pending, func(c view.Call) bool { return c.ID == a.Pending.ID })
	})
}

func (s *session) dropAsks(over func(*ask) bool) {
	s.asks = slices.DeleteFunc(s.asks, func(a *ask) bool {
		if over(a) && a.withdraw != nil {
			a.withdraw()
		}
		return over(a)
	})
}

// putAsks puts the asks that the user has not seen, but only one question at a time.
func (s *session) putAsks() {
	for _, a := range s.asks {
		switch {
		case a.put:
		case !a.isQuestion():
			a.put = true
			s.requestPermission(a)
		case s.openQuestion() == nil:
			a.put = true
			s.note(a.Pending.Prompt + "\n\n[Your next message is the answer.]")
		}
	}
}

// renewAsks has the requests put again that the editor gave no answer to.
func (s *session) renewAsks() {
	for _, a := range s.asks {
		if !a.isQuestion() && a.withdraw == nil {
			a.put = false
		}
	}
}

func (s *session) openQuestion() *ask {
	if i := slices.IndexFunc(s.asks, func(a *ask) bool { return a.put && a.isQuestion() }); i >= 0 {
		return s.asks[i]
	}
	return nil
}

// stuck returns why the turn ends, if the run is held and only another prompt can help it on.
func (s *session) stuck() (reason sdk.StopReason) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.asks {
		switch {
		case a.Detached:
		case !s.held || a.withdraw != nil:
			return ""
		case a.isQuestion():
			reason = sdk.StopReasonEndTurn
		case reason == "":
			reason = sdk.StopReasonCancelled
		}
	}
	return reason
}

// answer gives a question its answer, and returns the run that goes on, unless the call is detached.
func (s *session) answer(a *ask, blocks []snapshot.Block) (*pawl.Run, error) {
	if len(blocks) != 1 || strings.TrimSpace(blocks[0].Text) == "" {
		return nil, invalidf("the agent has asked a question; answer it with text alone")
	}
	snap, err := s.handle.Snapshot(s.life)
	if err == nil {
		err = s.respond(a, runview.Response{Approved: true, Text: blocks[0].Text})
	}
	if err != nil || a.Detached {
		return nil, err
	}
	return s.handle.Run(snap.Run().ID), nil
}

func (s *session) respond(a *ask, response runview.Response) error {
	response.ID = a.Pending.ID
	if err := runview.Respond(s.life, s.handle, s.setup.Input.Principal, response); err != nil {
		return err
	}
	s.dropAsks(func(other *ask) bool { return other == a })
	if response.Approved || response.Settles == pawl.Rerun {
		s.update(a.Call, sdk.WithUpdateStatus(sdk.ToolCallStatusInProgress))
	}
	return nil
}
