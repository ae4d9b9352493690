package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/snapshot"
)

// This file is about giving a new prompt to a session that has had others.

// attrFolder is the attribute of an input that has the folder in which it was typed.
const attrFolder = "cli.folder"

// sessionFlags choose the session for a prompt.
type sessionFlags struct {
	id     *string // nil for a new session
	latest bool
}

func (s *sessionFlags) register(a *app, cmd *cobra.Command) {
	cmd.Flags().Func("session", "continue the session with this `ID`, or create it", func(id string) error {
		s.id = &id
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc("session", a.completeSession)
	cmd.Flags().BoolVarP(&s.latest, "continue", "c", false, "continue the latest session that was begun in this folder")
}

// choose settles which session is meant. Flags that name no model get that session's.
func (s *sessionFlags) choose(a *app, cmd *cobra.Command, flags *agentFlags) error {
	modelless := flags.model == "" && len(flags.agents) == 0
	if s.latest && s.id != nil {
		return usagef("name a session or pass --continue, not both")
	} else if !s.latest && (s.id == nil || !modelless) {
		return nil
	}
	return a.withRecords(func(ctx context.Context, r records, _ []string) error {
		if s.latest {
			id, err := a.latestIn(ctx, r, folderAt("."))
			if s.id = &id; err != nil || !modelless {
				return err
			}
		}
		snap, err := r.agent.Session(*s.id).Snapshot(ctx)
		if errors.Is(err, pawl.ErrNotFound) {
			return nil
		}
		return cmp.Or(err, flags.inherit(snap))
	})(cmd, nil)
}

// latestIn returns the newest session whose first input was typed in a folder.
func (a *app) latestIn(ctx context.Context, r records, here folder) (string, error) {
	for found, err := range r.agent.FindSessions(ctx, pawl.SessionQuery{Newest: true}) {
		if err != nil {
			return "", err
		}
		if found.Session.Parent != (snapshot.Parent{}) || found.Status == pawl.StatusUnreadable {
			continue
		}
		first, err := a.firstInput(ctx, r, r.agent.Session(found.Session.ID))
		if err != nil && !errors.Is(err, pawl.ErrNotFound) {
			return "", err
		}
		if here.is(folder(first.Attributes.Get(attrFolder))) {
			return found.Session.ID, nil
		}
	}
	return "", fmt.Errorf("no session was begun in %s; leave --continue out, or choose one of: %s", here, a.hint("sessions"))
}

func (a *app) firstInput(ctx context.Context, r records, session *pawl.Session) (input snapshot.Input, err error) {
	for run, err := range session.Runs(ctx, 0) {
		if err == nil {
			input, _, err = a.journal(r, session).Input(ctx, run.ID)
		}
		return input, err
	}
	snap, err := session.Snapshot(ctx)
	return lastInput(snap), err
}

// lastInput returns the input of the latest run, or else one that has yet to start.
func lastInput(snap snapshot.Snapshot) snapshot.Input {
	if inputs := append(unfinished(snap), later(snap)...); snap.Run().ID == "" && len(inputs) > 0 {
		return inputs[0]
	}
	return snap.Input()
}

// inherit takes a session's model and agent's name. As in resume, the session chooses no
// server and no agent file.
func (f *agentFlags) inherit(snap snapshot.Snapshot) error {
	input := lastInput(snap)
	if fromFiles(input) || f.baseURL == "" && input.Attributes.Get(attrBaseURL) != "" {
		return usagef("session %s needs its flags again; pass %s", snap.Session().ID, quoted(repeated(snap.Session(), input)))
	}
	f.model, f.name = storedModel(input), cmp.Or(f.name, input.Config.Agent)
	return nil
}

// input returns a prompt as an input of this command's.
func (f *foreground) input(input pawl.Input) pawl.Input {
	input.Principal, input.Attributes = f.principal, f.flags.attributes()
	input.Attributes[attrFolder] = string(folderAt("."))
	input.Agent = f.flags.name // with several, it chooses one
	return input
}

// warnOfMode says if the session has a mode of its own, as an editor gives it, which holds less than the flags would.
func (f *foreground) warnOfMode() {
	if mode := f.before.Session().Mode; slices.Index(modes, mode) > slices.Index(modes, f.flags.member(f.flags.name).approve) {
		f.view.Note(fmt.Sprintf("warning: session %s was set to the mode %s, which overrides --approve", f.session.ID(), mode))
	}
}

// warnOfMissing says what the session's last run had that the next will lack.
func (f *foreground) warnOfMissing() {
	last := lastInput(f.before)
	next := f.kit.defined[f.flags.member(cmp.Or(f.flags.name, last.Config.Agent)).name]
	var missing, tools []string
	if withoutInstructions(last.Config.System) != "" && withoutInstructions(next.Config.System) == "" {
		missing = append(missing, "a system prompt")
	}
	for had := range last.Config.Tools.All() {
		if !next.HasTool(had.Name) {
			tools = append(tools, had.Name)
		}
	}
	if len(tools) > 0 {
		missing = append(missing, "tools ("+firstFew(tools)+")")
	}
	if len(missing) == 0 {
		return
	}
	warning := fmt.Sprintf("warning: session %s had %s, missing from these flags", f.session.ID(), strings.Join(missing, " and "))
	if storedModel(last) != "" || fromFiles(last) {
		warning += "; it ran with " + quoted(repeated(f.before.Session(), last))
	}
	f.view.Note(warning)
}

func firstFew(names []string) string {
	if len(names) > 3 {
		names = append(slices.Clone(names[:3]), "…")
	}
	return strings.Join(names, ", ")
}
