package agent

import (
	"context"
	"fmt"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/owner"
	"github.com/pawl/pawl/snapshot"
)

// Strands says why Serve would pass by the run that a session has under way or next, or
// returns nil if it would not. If that run only waits, or there is none, it says the same of
// the detached calls and the scheduled inputs. A host with no agent cannot tell, and a
// sub-agent's run is checked with its parent's.
func (h *Host) Strands(ctx context.Context, j journal.Journal, s snapshot.Snapshot) error {
	if !h.drives() || s.Session().Parent.Session != "" {
		return nil
	}
	if owner.HasNext(s) {
		if why := h.strandsPart(ctx, j, s, ""); why != nil || !s.Held() {
			return why
		}
	}
	for x := range s.Detached() {
		if x.Call.Stage == snapshot.StageDone {
			continue
		}
		if why := h.strandsPart(ctx, j, s, x.Call.ID); why != nil {
			return fmt.Errorf("the detached call %s: %w", x.Call.ID, why)
		}
	}
	for input := range s.Scheduled() {
		if why := h.strandsInput(ctx, j, s, &input); why != nil {
			return fmt.Errorf("the scheduled run %s: %w", input.Run, why)
		}
	}
	return nil
}

// strandsPart says why the host cannot go on with a detached call, or if none is named, with the run.
func (h *Host) strandsPart(ctx context.Context, j journal.Journal, s snapshot.Snapshot, detached string) error {
	input := owner.InputOf(s, detached)
	d, err := h.forRun(ctx, j.Ref.Namespace, &input, false)
	if err != nil {
		return err
	}
	return h.fit(ctx, d, j.Ref.Namespace, s, &input, detached, true)
}

// strandsInput says why the host could not start the run of an input.
func (h *Host) strandsInput(ctx context.Context, j journal.Journal, s snapshot.Snapshot, input *snapshot.Input) error {
	switch d, err := h.forRun(ctx, j.Ref.Namespace, input, false); {
	case err != nil:
		return err
	case input.Invoke == "" && !d.hasModel(input.Config.Model.Name):
		return d.missingModel(input.Config.Model.Name)
	case d.Refuses != nil:
		return d.Refuses(s.Session(), *input)
	default:
		return nil
	}
}
