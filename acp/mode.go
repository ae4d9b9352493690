package acp

import (
	"cmp"
	"context"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/snapshot"
)

// allModes go from the strictest to the loosest.
var allModes = []sdk.SessionMode{
	{Id: sdk.SessionModeId(snapshot.ModeManual), Name: "Manual", Description: new("Ask before each edit and action")},
	{Id: sdk.SessionModeId(snapshot.ModeAcceptEdits), Name: "Accept edits", Description: new("Edit freely, and ask before other actions")},
	{Id: sdk.SessionModeId(snapshot.ModeAuto), Name: "Auto", Description: new("Edit and act without asking")},
}

func indexOf(modes []sdk.SessionMode, id sdk.SessionModeId) int {
	return slices.IndexFunc(modes, func(m sdk.SessionMode) bool { return m.Id == id })
}

// readPolicy notes the approval policy of the session's agent, and the modes that the user may pick.
func (s *session) readPolicy(ctx context.Context) error {
	snap, err := s.handle.Snapshot(ctx)
	if err != nil {
		return err
	}
	host := agent.Inspect(agent.Option(s.setup.Agent.Options()))
	defer host.Loop.Close(ctx)
	_, ref := s.handle.Store()
	input := s.setup.Input
	d, err := host.Recorded(ctx, agent.Identity{
		Namespace: ref.Namespace, Agent: cmp.Or(input.Agent, snap.Input().Config.Agent),
		Principal: input.Principal, Attributes: snapshot.MetadataOf(input.Attributes),
	})
	if err != nil {
		return err
	}
	s.approval, s.modes = d.Config.Approval, allModes[:indexOf(allModes, sdk.SessionModeId(host.LoosestMode(d)))+1]
	return nil
}

// currentMode returns the mode of the run under way, or else of the next.
func (s *session) currentMode(ctx context.Context) (sdk.SessionModeId, error) {
	snap, err := s.handle.Snapshot(ctx)
	if err != nil {
		return "", err
	}
	mode := snap.Input().Config.Approval.Mode
	if !snap.Phase().Active() {
		mode, err = s.setup.Agent.DefaultMode(ctx, s.setup.Input.Principal)
		mode = cmp.Or(mode, s.approval.Mode)
	}
	return sdk.SessionModeId(cmp.Or(snap.Session().Mode, mode, snapshot.ModeManual)), err
}

// showMode tells the editor if the mode has changed behind its back.
func (s *session) showMode() {
	if mode, err := s.currentMode(s.life); err == nil && mode != s.mode {
		s.mode = mode
		s.send(sdk.SessionUpdate{CurrentModeUpdate: &sdk.SessionCurrentModeUpdate{CurrentModeId: mode}})
	}
}

func (s *session) setMode(ctx context.Context, mode sdk.SessionModeId) error {
	if indexOf(s.modes, mode) < 0 {
		return invalidf("the mode %.40q is not offered", mode)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.handle.SetMode(ctx, snapshot.Mode(mode)); err != nil {
		return err
	}
	s.mode = mode
	return nil
}
