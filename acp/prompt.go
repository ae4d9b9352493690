package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/snapshot"
)

const strandedHint = "load the session with the agent and folder that the run began with, or abort the run"

// prompt takes the user's turn, and returns once the editor has had all of the agent's.
func (s *session) prompt(ctx context.Context, content []sdk.ContentBlock) (sdk.StopReason, error) {
	blocks, err := blocksOf(content)
	if err != nil {
		return "", err
	}
	s.turn.Lock() // the SDK has cancelled the prompt before this one
	defer s.turn.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	if ctx.Err() != nil {
		return sdk.StopReasonCancelled, nil //nolint:nilerr // the protocol wants no error for it
	}

	run, err := s.submit(blocks)
	if err != nil || run == nil {
		return sdk.StopReasonEndTurn, err
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.awaited = ""
	}()
	reason, err := s.await(ctx, run)
	if ctx.Err() == nil {
		return reason, err
	}
	select {
	case <-s.conn.Done(): // an editor that is gone has cancelled nothing
	case <-s.life.Done():
	default:
		if err := s.cancel(); err != nil {
			return "", err
		}
		_ = run.Withdraw(s.life) // if it had yet to start, with no run before it
		_, _ = run.Wait(s.life)  // so that the editor gets the last updates first
		_ = s.catchUp()
	}
	return sdk.StopReasonCancelled, nil
}

// cancel stops the session's work. It also shows its error, since a notification has no response.
func (s *session) cancel() error {
	_, err := runview.Stop(s.life, s.handle, "cancelled in the editor")
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.note("[The run was not stopped: " + err.Error() + "]")
	}
	return err
}

// submit gives the session an input, or the answer to its open question. It returns the run
// to wait for, if any. It is not cut short, since it might then take effect unseen.
func (s *session) submit(blocks []snapshot.Block) (run *pawl.Run, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if question := s.openQuestion(); question != nil {
		run, err = s.answer(question, blocks)
	} else {
		input := s.setup.Input
		input.Files = blocks
		if run, err = s.handle.Submit(s.life, input); err == nil {
			s.typed[run.ID()] = true
		}
	}
	if run != nil {
		s.awaited = run.ID()
	}
	s.renewAsks()
	return run, err
}

// await waits until a run is over, or can get no further in this turn.
func (s *session) await(ctx context.Context, run *pawl.Run) (sdk.StopReason, error) {
	for {
		result, err := run.Wait(ctx)
		switch shown := s.catchUp(); {
		case errors.Is(err, pawl.ErrStranded):
			_ = run.Withdraw(ctx) // the user sees the prompt fail, so it must not run later
			return "", fmt.Errorf("%w; %s", err, strandedHint)
		case !errors.Is(err, pawl.ErrHeld):
			return stopReason(result.Run, cmp.Or(err, shown))
		}
		if reason := s.stuck(); reason != "" {
			return reason, nil
		}
		select {
		case <-s.changed:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// stopReason returns why a run has ended. A fault is an error, unless someone stopped the run.
func stopReason(run snapshot.Run, err error) (sdk.StopReason, error) {
	switch {
	case errors.Is(err, pawl.ErrWithdrawn), wasStopped(run.Error.Kind):
		return sdk.StopReasonCancelled, nil
	case err != nil:
		return "", err
	case run.Reason == snapshot.ReasonContentFilter:
		return sdk.StopReasonRefusal, nil
	case run.Reason == snapshot.ReasonLength, run.Reason == snapshot.ReasonPolicy && (run.Detail == "max_tokens" || run.Detail == "max_cost"):
		return sdk.StopReasonMaxTokens, nil
	case run.Reason == snapshot.ReasonPolicy && strings.HasPrefix(run.Detail, "max_"):
		return sdk.StopReasonMaxTurnRequests, nil
	default:
		return sdk.StopReasonEndTurn, nil
	}
}

func wasStopped(kind snapshot.ErrorKind) bool {
	return kind == snapshot.Aborted || kind == snapshot.Interrupted || kind == snapshot.Superseded
}
