package acp

import (
	"context"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/snapshot"
)

// responses has what each option of a request for permission stands for.
var responses = map[sdk.PermissionOptionId]runview.Response{
	"allow":       {Approved: true},
	"allow-edits": {Approved: true, Mode: snapshot.ModeAcceptEdits},
	"allow-all":   {Approved: true, Mode: snapshot.ModeAuto},
	"reject":      {},
	"worked":      {Settles: pawl.Answer, Text: "A person found that the call succeeded."},
	"rerun":       {Settles: pawl.Rerun},
	"failed":      {},
	"unavailable": {Text: "This tool runs in another client, and the user is in an editor."},
}

// options returns what the user may do about a call. The first never repeats a side effect,
// and the last refuses.
func (s *session) options(a *ask, kind sdk.ToolKind) []sdk.PermissionOption {
	const once, always, reject = sdk.PermissionOptionKindAllowOnce, sdk.PermissionOptionKindAllowAlways, sdk.PermissionOptionKindRejectOnce
	switch a.Pending.Kind {
	case snapshot.HoldIndeterminate:
		return []sdk.PermissionOption{
			{OptionId: "worked", Name: "It worked", Kind: once},
			{OptionId: "rerun", Name: "Run it again", Kind: once},
			{OptionId: "failed", Name: "It failed", Kind: reject},
		}
	case snapshot.HoldClient:
		return []sdk.PermissionOption{{OptionId: "unavailable", Name: "Go on without it: it runs in another client", Kind: reject}}
	default:
	}
	options := []sdk.PermissionOption{{OptionId: "allow", Name: "Allow", Kind: once}}
	switch snap, err := s.handle.Snapshot(s.life); {
	case err != nil || a.Detached || s.approval.FixedMode || snap.Input().Config.Approval.FixedMode:
	case kind == sdk.ToolKindEdit:
		options = append(options, sdk.PermissionOption{OptionId: "allow-edits", Name: "Allow all edits in this run", Kind: always})
	default:
		options = append(options, sdk.PermissionOption{OptionId: "allow-all", Name: "Allow everything in this run", Kind: always})
	}
	return append(options, sdk.PermissionOption{OptionId: "reject", Name: "Reject", Kind: reject})
}

// blocked says why this agent would not run a call that was approved, or is empty.
func (s *session) blocked(a *ask) string {
	for p, err := range s.setup.Agent.Approvals(s.life, pawl.ApprovalQuery{Session: s.handle.ID()}) {
		if err != nil {
			return err.Error()
		} else if p.Call.ID == a.Pending.ID {
			return p.Blocked
		}
	}
	return ""
}

// requestPermission asks the editor, and acts on its answer when that comes.
func (s *session) requestPermission(a *ask) {
	d := s.describePending(a.Call, &a.Pending)
	s.diffs[a.Call] = slices.Clip(d.Content)
	if a.Pending.Prompt != "" {
		d.Content = append(d.Content, sdk.ToolContent(sdk.TextBlock(a.Pending.Prompt)))
	}
	options := s.options(a, d.Kind)
	if why := s.blocked(a); why != "" { // the diff may be of another folder's file
		d.Content, options = []sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock("This cannot run here: " + why))}, options[len(options)-1:]
	}
	u := d.update()
	request := sdk.RequestPermissionRequest{SessionId: s.id, Options: options, ToolCall: sdk.ToolCallUpdate{
		ToolCallId: u.ToolCallId, Name: u.Name, Title: u.Title, Kind: u.Kind, RawInput: u.RawInput, Locations: u.Locations, Content: u.Content,
		Status: sdk.PatchSet(sdk.ToolCallStatusPending),
	}}
	ctx, withdraw := context.WithCancel(s.life)
	a.withdraw = withdraw
	s.workers.Go(func() {
		defer withdraw()
		defer wake(s.changed)
		reply, err := s.conn.RequestPermission(ctx, request)
		s.mu.Lock()
		defer s.mu.Unlock()
		a.withdraw = nil
		chosen := reply.Outcome.Selected
		if err != nil || ctx.Err() != nil || chosen == nil ||
			!slices.ContainsFunc(request.Options, func(o sdk.PermissionOption) bool { return o.OptionId == chosen.OptionId }) {
			return // nobody has decided, so the call goes on waiting
		}
		if err := s.respond(a, responses[chosen.OptionId]); err != nil {
			s.note("[The decision was not taken: " + err.Error() + "]")
		}
	})
}
