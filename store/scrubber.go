package store

import "context"

// A Scrubber is a [Backend] whose files can keep traces of a deleted journal, such as
// its name in an index or its text in a log. Erasing a principal removes those too.
type Scrubber interface {
	// Scrub removes what traces it can of the journals that any process has deleted
	// so far. It may cost as much as the store holds, and can be repeated.
	Scrub(ctx context.Context) error
}
