package acp

import (
	"context"
	"errors"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/feed"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// A session is one that the editor has open. It shows all the session's runs, whoever began
// them and whether or not a prompt is waiting.
type session struct {
	id      sdk.SessionId
	conn    *sdk.AgentSideConnection
	handle  *pawl.Session
	project Project
	setup   Setup

	approval snapshot.Approval // the agent's
	modes    []sdk.SessionMode // those that the user may pick

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	turn    sync.Mutex    // held by the prompt under way
	changed chan struct{} // tells that prompt to look again

	mu      sync.Mutex
	feed    *feed.Feed
	view    *runview.View
	held    bool                             // the run can only wait
	asks    []*ask                           // oldest first
	diffs   map[string][]sdk.ToolCallContent // of the unfinished calls
	typed   map[string]bool                  // the runs whose input the editor shows by itself
	awaited string                           // the run of the prompt under way
	message *sdk.MessageId                   // of the reply being streamed
	mode    sdk.SessionModeId                // as the editor has it
}

func newSession(ctx context.Context, conn *sdk.AgentSideConnection, handle *pawl.Session, project Project, setup Setup) *session {
	s := &session{
		id: sdk.SessionId(handle.ID()), conn: conn, handle: handle, project: project, setup: setup,
		changed: make(chan struct{}, 1), diffs: map[string][]sdk.ToolCallContent{}, typed: map[string]bool{},
	}
	s.life, s.end = context.WithCancel(ctx)
	s.feed, s.view = feed.Open(handle, feed.Cursor{}), runview.All(s.show)
	return s
}

// replay shows the session as it is, and asks nothing yet.
func (s *session) replay(ctx context.Context) (*sdk.SessionModeState, error) {
	if err := s.readPolicy(ctx); err != nil {
		return nil, err
	}
	mode, err := s.currentMode(ctx)
	if err != nil {
		return nil, err
	}
	s.mode = mode
	return &sdk.SessionModeState{CurrentModeId: mode, AvailableModes: s.modes}, s.feed.Next(s.life, s.take)
}

// follow keeps the session going and the editor up to date, from when start is closed.
func (s *session) follow(start <-chan struct{}) {
	s.workers.Go(func() {
		select {
		case <-start:
		case <-s.life.Done():
		}
		s.workers.Go(func() { runview.StandBy(s.life, s.handle) })
		for s.life.Err() == nil {
			var retry <-chan time.Time
			if err := s.catchUp(); err != nil && !errors.Is(err, pawl.ErrNotFound) {
				retry = time.After(time.Second) // a prompt reports a store that has failed
			}
			wake(s.changed)
			select {
			case <-s.feed.Ready():
			case <-retry:
			case <-s.life.Done():
			}
		}
	})
}

// catchUp shows all that is new, and puts the new asks to the user.
func (s *session) catchUp() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.life.Err(); err != nil {
		return err
	}
	if err := s.feed.Next(s.life, s.take); err != nil {
		s.feed.Recheck()
		return err
	}
	s.putAsks()
	return nil
}

func (s *session) take(event feed.Event) {
	if state, ok := event.Data.(view.Session); ok {
		s.held = state.Held
		s.keepAsks(state.Pending)
		s.showMode()
	}
	s.view.Take(event)
}

func (s *session) send(update sdk.SessionUpdate) {
	_ = s.conn.SessionUpdate(s.life, sdk.SessionNotification{SessionId: s.id, Update: update}) // a load brings it again
}

// detach stops showing the session, and leaves its agent running.
func (s *session) detach() {
	s.end()
	s.feed.Close()
	s.mu.Lock() // so that no worker is being added
	s.asks = nil
	s.mu.Unlock()
	s.workers.Wait()
}

func (s *session) close() {
	s.detach()
	if s.setup.Close != nil {
		s.setup.Close()
	}
}
