package driver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/store"
)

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
			var takeover command
			if err = s.command(ctx, &takeover); err == nil && !takeover.acquired {
				s.tell((*owner.Machine).Notify) // this process has become the owner meanwhile
			} else if err == nil {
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
			if receipt.Unattended && s.loop.opts.Handoff == nil && s.loop.drives() {
				_, _ = s.takeOver(ctx) // the command is stored, whoever gets to act on it
			}
			return nil
		}
	}
}

func (s *Session) inbox(ctx context.Context) ([]owner.Letter, error) {
	mail, err := s.journal.Backend.Inbox(ctx, s.journal.Ref)
	if err != nil {
		return nil, err
	}
	letters := make([]owner.Letter, len(mail))
	for i, m := range mail {
		letters[i].ID = m.ID
		if sig := decodeMail(m.Body); sig != nil {
			if letters[i].Signal, err = s.withPrior(ctx, sig); err != nil {
				return nil, err
			}
		}
	}
	return letters, nil
}

// decodeMail returns nil unless this release knows all of a command. A newer
// release's command could mean something else without the fields that it added.
func decodeMail(body []byte) signal.Signal {
	sig, err := signal.Unmarshal(body)
	if err != nil {
		return nil
	}
	known, err := signal.Marshal(sig)
	if err == nil && bytes.Equal(known, body) {
		return sig
	}
	var sent, kept any
	if errors.Join(err, json.Unmarshal(body, &sent), json.Unmarshal(known, &kept)) != nil || dropsFields(sent, kept) {
		return nil
	}
	return sig
}

// dropsFields reports whether one JSON value has a field, at any depth, that another lacks.
func dropsFields(sent, kept any) bool {
	switch sent := sent.(type) {
	case map[string]any:
		fields, _ := kept.(map[string]any)
		for name, value := range sent {
			if other, ok := fields[name]; !ok || dropsFields(value, other) {
				return true
			}
		}
	case []any:
		items, _ := kept.([]any)
		for i, item := range sent {
			if i >= len(items) || dropsFields(item, items[i]) {
				return true
			}
		}
	}
	return false
}
