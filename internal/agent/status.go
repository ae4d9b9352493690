package agent

import (
	"context"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
)

// Strands says why Serve would pass by the run that a session has under way or next,
// or returns nil if it would not. A host with no agent cannot tell, and a sub-agent's
// run is checked with its parent's.
func (h *Host) Strands(ctx context.Context, j journal.Journal, s snapshot.Snapshot) error {
	input, ok := owner.NextInput(s)
	if !ok || !h.drives() || s.Session().Parent.Session != "" {
		return nil
	}
	d, err := h.forRun(ctx, j.Ref.Namespace, &input, false)
	if err != nil {
		return err
	}
	return h.fit(ctx, d, j.Ref.Namespace, s, "", true)
}
