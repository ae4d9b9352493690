package journal

import (
	"context"
	"crypto/rand"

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

// Post durably sends a signal to the session's owner, and returns the mail's id.
func (j Journal) Post(ctx context.Context, sig signal.Signal) (string, error) {
	body, err := signal.Marshal(sig)
	if err != nil {
		return "", err
	}
	id := rand.Text()
	return id, j.Backend.Post(ctx, j.Ref, store.Mail{ID: id, Body: body})
}

// Receipt reads the receipt of mail, and reports whether it has one yet.
func (j Journal) Receipt(ctx context.Context, mail string) (receipt Receipt, ok bool, err error) {
	ok, err = j.Read(ctx, KeyReceipt+mail, &receipt)
	return receipt, ok, err
}
