package store

import "context"

// A LeaseReader is a [Backend] that can say which journals have a writer, without
// trying to become it. Lists use it to tell a run that has an owner from one that is
// stranded, and servers use it to leave one another's sessions alone.
type LeaseReader interface {
	// Leased reports, for each of refs in order, whether it has a live lease, from
	// this back end or any other. It is a read: it writes nothing, and makes no
	// Acquire fail. The answer may be out of date as soon as it is given.
	Leased(ctx context.Context, refs []Ref) ([]bool, error)
}
