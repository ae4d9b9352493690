package journal

import (
	"errors"

	"github.com/pawl/pawl/store"
)

// Skipped gathers the errors of the sessions that a list has gone past, each once.
type Skipped struct {
	errs []error
	seen map[string]bool
}

// Add takes an error if it is [Unreadable], and reports whether it is.
func (s *Skipped) Add(err error) bool {
	if !Unreadable(err) {
		return false
	}
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	for _, err := range Split(err) {
		if text := err.Error(); !s.seen[text] {
			s.errs, s.seen[text] = append(s.errs, err), true
		}
	}
	return true
}

// Err joins the errors, or returns nil if there are none.
func (s *Skipped) Err() error {
	if len(s.errs) == 1 {
		return s.errs[0]
	}
	return errors.Join(s.errs...)
}

// Split undoes [errors.Join].
func Split(err error) (errs []error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	for _, err := range joined.Unwrap() {
		errs = append(errs, Split(err)...)
	}
	return errs
}

// DamagedRef returns the journal that an error says is damaged, or the zero Ref.
func DamagedRef(err error) store.Ref {
	if damage, ok := errors.AsType[*store.DamageError](err); ok {
		return damage.Ref
	}
	return store.Ref{}
}
