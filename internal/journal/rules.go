package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/version"
	"github.com/pawl/pawl/store"
)

// CheckRules fails with a [*store.FormatError] if a record is the head of a
// session that newer rules have written. It decodes only that number, since the
// rest of such a head may not decode. Any other record passes.
func CheckRules(ref store.Ref, r store.Record) error {
	var head struct {
		Rules int `json:"rules"`
	}
	if r.Key == KeyHead && codec.Unmarshal(r.Value, &head) == nil {
		return refuseNewer(ref, head.Rules)
	}
	return nil
}

// checkRules is [CheckRules] for the journal's current head.
func (j Journal) checkRules(ctx context.Context) error {
	records, err := j.get(ctx, KeyHead)
	if err != nil {
		return err
	}
	return CheckRules(j.Ref, records[0])
}

func refuseNewer(ref store.Ref, rules int) error {
	if rules <= version.Rules {
		return nil
	}
	return &store.FormatError{Place: fmt.Sprintf("session %q", ref.Name), Format: store.Format, Rules: rules}
}

// Newer reports whether an error says that newer rules have written a session.
func Newer(err error) bool {
	newer, ok := errors.AsType[*store.FormatError](err)
	return ok && newer.Rules != 0
}

// Unreadable reports whether an error is about one session that this release
// cannot read, because it is damaged or newer. A list goes on past such an error.
func Unreadable(err error) bool { return Damaged(err) || Newer(err) }
