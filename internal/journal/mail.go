package journal

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/store"
)

// A Receipt says what became of mail.
type Receipt struct {
	Reject effect.Reject `json:"reject,omitzero"` // zero if it was applied

	// Unattended says that the owner only recorded it, and will do no work.
	Unattended bool `json:"unattended,omitzero"`
}

// The most mail that may wait for an owner, unless it is one letter.
const (
	maxLetters   = 1024
	maxMailBytes = 32 << 20
	smallLetter  = 4 << 10 // is taken beyond maxMailBytes, so that an abort or a decision gets through
)

// Post durably sends a signal to the session's owner, and returns the mail's id. It
// fails as effect.Busy if too much mail waits already.
func (j Journal) Post(ctx context.Context, sig signal.Signal) (string, error) {
	body, err := signal.Marshal(sig)
	if err != nil {
		return "", err
	}
	waiting, err := j.Backend.Inbox(ctx, j.Ref)
	if err != nil {
		return "", err
	}
	size := 0
	for _, letter := range waiting {
		size += len(letter.Body)
	}
	if len(waiting) >= maxLetters || size > 0 && len(body) > smallLetter && size+len(body) > maxMailBytes {
		return "", effect.Reject{Code: effect.Busy, Full: true, Message: fmt.Sprintf(
			"%d commands of %d bytes wait for the session's owner, and the limits are %d and %d; try later", len(waiting), size, maxLetters, maxMailBytes)}
	}
	id := rand.Text()
	return id, j.Backend.Post(ctx, j.Ref, store.Mail{ID: id, Body: body})
}

// Receipt reads the receipt of mail, and reports whether it has one yet.
func (j Journal) Receipt(ctx context.Context, mail string) (receipt Receipt, ok bool, err error) {
	ok, err = j.Read(ctx, KeyReceipt+mail, &receipt)
	return receipt, ok, err
}
