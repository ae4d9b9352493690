package acp

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pawl/pawl/internal/fileedit"
	"github.com/pawl/pawl/internal/runview"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// kinds are those of the workspace's tools.
var kinds = map[string]sdk.ToolKind{
	"read_file": sdk.ToolKindRead, "list_files": sdk.ToolKindRead, "search_files": sdk.ToolKindSearch,
	"write_file": sdk.ToolKindEdit, "edit_file": sdk.ToolKindEdit, "shell": sdk.ToolKindExecute,
}

// A description is a call as the editor shows it.
type description sdk.SessionUpdateToolCall

// describe reads no file, since the call may have run by now. So an edit's diff has only
// the text in its arguments.
func (s *session) describe(id, name string, arguments view.Arguments) *description {
	d := &description{ToolCallId: sdk.ToolCallId(id), Name: &name, Title: name, Kind: sdk.ToolKindOther, RawInput: arguments.Input}
	var in struct{ Path, Pattern, Command, Content, Old, New string }
	if s.setup.Workspace == "" || kinds[name] == "" || json.Unmarshal(arguments.Input, &in) != nil {
		return d
	}
	d.Kind, d.Title = kinds[name], strings.TrimSpace(name+" "+cmp.Or(in.Pattern, in.Path))
	if name == "shell" {
		d.Title = cmp.Or(in.Command, name)
		return d
	}
	local, err := fileedit.Local(in.Path, s.setup.Workspace)
	if err != nil || in.Path == "" {
		return d
	}
	path := filepath.Join(s.setup.Workspace, local)
	d.Locations = []sdk.ToolCallLocation{{Path: path}}
	switch name {
	case "write_file":
		d.Content = []sdk.ToolCallContent{sdk.ToolDiffContent(path, in.Content)}
	case "edit_file":
		d.Content = []sdk.ToolCallContent{sdk.ToolDiffContent(path, in.New, in.Old)}
	}
	return d
}

// describePending is describe for a call that waits. An edit's diff is then of the whole file.
func (s *session) describePending(id string, call *view.Call) *description {
	d := s.describe(id, call.Name, call.Arguments)
	if c, ok := fileedit.Preview(s.setup.Workspace, call.Name, call.RawInput); ok && call.Kind == snapshot.HoldApproval {
		diff := sdk.ToolDiffContent(filepath.Join(s.setup.Workspace, c.Path), c.New)
		if !c.Created {
			diff.Diff.OldText = &c.Old
		}
		d.Content = []sdk.ToolCallContent{diff}
	}
	return d
}

// update returns the update that replaces all that the editor has of the call.
func (d *description) update() *sdk.SessionToolCallUpdate {
	return &sdk.SessionToolCallUpdate{
		ToolCallId: d.ToolCallId, Name: sdk.PatchSet(*d.Name), Title: sdk.PatchSet(d.Title), Kind: sdk.PatchSet(d.Kind),
		RawInput: sdk.PatchSet(d.RawInput), Locations: sdk.PatchSet(d.Locations), Content: sdk.PatchSet(d.Content),
	}
}

func (s *session) showCall(call runview.Call) {
	d := s.describe(call.ID, call.Name, call.Arguments)
	d.Status, s.diffs[call.ID] = sdk.ToolCallStatusPending, d.Content
	s.send(sdk.SessionUpdate{ToolCall: (*sdk.SessionUpdateToolCall)(d)})
}

func (s *session) update(call string, change ...sdk.ToolCallUpdateOpt) {
	s.send(sdk.UpdateToolCall(sdk.ToolCallId(call), change...))
}

// showResult keeps an edit's diff only if the edit was made.
func (s *session) showResult(call string, outcome snapshot.Outcome, text string) {
	status, content := sdk.ToolCallStatusCompleted, s.diffs[call]
	if outcome != snapshot.OutcomeSuccess {
		status, content = sdk.ToolCallStatusFailed, nil
	}
	delete(s.diffs, call)
	s.update(call, sdk.WithUpdateStatus(status), sdk.WithUpdateContent(append(content, verbatim(text))))
}
