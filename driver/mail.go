package driver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/store"
)

// A letter is mail that is ready to step. Its signal is nil if it was unreadable.
type letter struct {
	id     string
	signal signal.Signal
}

// post sends a command to the session's owner, and waits for the receipt. If
// the owner goes away, this process takes its place and reads the mail itself.
func (s *Session) post(ctx context.Context, sig signal.Signal) error {
	if s.loop.watching(s) {
		// Subscribers must see all that follows from the command.
		if err := s.catchUp(ctx); err != nil {
			return err
		}
	}
	id, err := s.journal.Post(ctx, sig)
	if err != nil {
		return err
	}
	s.loop.relay.announceMail(ctx, s.journal.Ref)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, pollInterval) {
		err := journal.Pause(ctx, pause)
		var receipt journal.Receipt
		var read bool
		if err == nil {
			receipt, read, err = s.journal.Receipt(ctx, id)
		}
		if err == nil && !read {
			if _, err = s.command(ctx, request{}); err == nil {
				// All mail has now been read, so only a deletion leaves no receipt.
				if receipt, read, err = s.journal.Receipt(ctx, id); err == nil && !read {
					return effect.Reject{Code: effect.Stale, Message: "the session was deleted, and the command with it"}
				}
			}
		}
		switch {
		case err != nil && !errors.Is(err, store.ErrLeased):
			return fmt.Errorf("the command is stored for the session's owner, who has not read it yet: %w", err)
		case receipt.Reject.Code != "":
			return receipt.Reject
		case read:
			if receipt.Unattended && s.loop.opts.Handoff == nil && len(s.loop.models) > 0 {
				_, _ = s.insist(ctx) // the command is stored, whoever gets to act on it
			}
			return nil
		}
	}
}

func (s *Session) inbox(ctx context.Context) ([]letter, error) {
	mail, err := s.journal.Backend.Inbox(ctx, s.journal.Ref)
	if err != nil {
		return nil, err
	}
	letters := make([]letter, len(mail))
	for i, m := range mail {
		letters[i].id = m.ID
		if sig, err := signal.Unmarshal(m.Body); err == nil {
			if letters[i].signal, err = s.prepare(ctx, sig); err != nil {
				return nil, err
			}
		}
	}
	return letters, nil
}

// stepMail steps each letter once, though it stays in the inbox until the commit.
func (s *Session) stepMail(t *tenure, mail []letter) {
	for _, l := range mail {
		if t.read[l.id] {
			continue
		}
		if t.read == nil {
			t.read = map[string]bool{}
		}
		t.read[l.id] = true
		reject := effect.Reject{Code: effect.Invalid, Message: "the session's owner cannot read the command; it may run an older release"}
		if l.signal != nil {
			reject = s.stepCommand(t, t.withPrior(l.signal))
		}
		s.writer.Consume(l.id, journal.Receipt{Reject: reject, Unattended: t.passive || s.draining() || s.loop.unable(s.latest) != nil})
	}
}

// prompt has the owner read its mail and then step a tick, if there is one. The
// mail comes first because a decision counts from when it was stored.
func (s *Session) prompt(t *tenure, tick signal.Signal) {
	if s.enter(s.loop.ctx) != nil {
		return
	}
	_, _, err := s.admit(s.loop.ctx, request{signal: tick, during: t})
	s.leave()
	if err != nil && tick != nil {
		// Mail will be looked for again, but no other tick would come.
		s.mu.Lock()
		s.stop(t, err)
		s.mu.Unlock()
	}
	s.advance()
}
