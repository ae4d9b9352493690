package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/realpath"
	"github.com/pawl/pawl/snapshot"
)

// A run that began with --workspace is bound to that folder, so that a write which
// was approved for one folder never lands in another. Its input has the folder as an
// attribute. An input never changes, so --rebind notes the new folder in the
// session's metadata, under this prefix and the run's id.
const reboundPrefix = attrWorkspace + "."

// The outcome of a detached call has a run id of its own, which --rebind cannot know if the
// call is made later. So an input has a random value in this attribute, which its outcomes
// inherit, and the new folder is noted under that too.
const attrOrigin = "cli.origin"

// Without --workspace, a run is bound to the folder that each agent's file names. The
// attribute for that is this prefix and the agent's name.
const attrWorkspaceOf = "cli.workspace_of."

// A folder is an absolute path, or empty for none.
type folder string

// folderAt returns the folder that a path leads to now, since a link on the way
// may lead elsewhere later.
func folderAt(path string) folder {
	if resolved, err := realpath.Of(path); path != "" && err == nil {
		return folder(resolved)
	}
	return folder(absolute(path))
}

func (f folder) is(other folder) bool {
	a, errA := os.Stat(string(f))
	b, errB := os.Stat(string(other))
	return f == other || errA == nil && errB == nil && os.SameFile(a, b)
}

// boundTo returns the folder that --workspace gave an input's run, if any.
func boundTo(session snapshot.Session, input snapshot.Input) folder {
	moved := session.Metadata.Get(reboundPrefix + input.Run)
	if strings.HasPrefix(input.Run, fsm.OutcomePrefix) {
		moved = cmp.Or(moved, session.Metadata.Get(reboundPrefix+input.Attributes.Get(attrOrigin)))
	}
	return folder(cmp.Or(moved, input.Attributes.Get(attrWorkspace)))
}

// bindings yields the agents that an input's run binds to a folder, and those folders.
func (f *agentFlags) bindings(session snapshot.Session, input snapshot.Input) iter.Seq2[*agentFlags, folder] {
	return func(yield func(*agentFlags, folder) bool) {
		if bound := boundTo(session, input); bound != "" {
			yield(f.member(input.Config.Agent), bound)
			return
		}
		for _, m := range f.members() {
			for _, name := range append([]string{m.name}, m.formerNames...) {
				if bound := input.Attributes.Get(attrWorkspaceOf + name); bound != "" && !yield(m, folder(bound)) {
					return
				}
			}
		}
	}
}

// binding has the agents leave the runs of other folders alone. The file tools
// stay with a folder that is moved, so one that takes its place is another.
func (f *agentFlags) binding() pawl.Option {
	folders, opened := map[*agentFlags]folder{}, map[*agentFlags]fs.FileInfo{}
	for _, m := range f.members() {
		folders[m] = folderAt(m.workspace)
		opened[m], _ = os.Stat(string(folders[m]))
	}
	refuses := func(session snapshot.Session, input snapshot.Input) error {
		for m, bound := range f.bindings(session, input) {
			if !folders[m].is(bound) {
				return fmt.Errorf("it is bound to the workspace %s", bound)
			}
			if now, _ := os.Stat(string(folders[m])); !os.SameFile(opened[m], now) {
				return fmt.Errorf("it is bound to the workspace %s, which has been moved or replaced since this process began", folders[m])
			}
		}
		return nil
	}
	return pawl.Option(agent.NewOption(func(s *agent.Spec) { s.Refuses = refuses }))
}

// inPlace says what to do if an input's run belongs in another folder.
func (f *foreground) inPlace(session snapshot.Session, input snapshot.Input) error {
	for m, bound := range f.flags.bindings(session, input) {
		here := folderAt(m.workspace)
		if here.is(bound) {
			continue
		}
		why, resume := fmt.Sprintf("run %s cannot go on here: it is bound to the workspace %s", input.Run, bound), []string{"resume", f.session.ID()}
		if _, err := os.Stat(string(bound)); errors.Is(err, fs.ErrNotExist) {
			words := slices.Concat(resume, []string{"--rebind"}, needed(f.withFilesGiven(input), here))
			return usagef("%s, which is gone; move it here with: %s", why, f.hint(words...))
		}
		there := boundTo(session, input)
		if f.flags.workspace == "" && f.withFilesGiven(input).Attributes.Equal(input.Attributes) {
			there = bound // the run's own agent file now names another
		}
		return usagef("%s; to move it, give resume another --workspace and --rebind, or go on there with: %s",
			why, f.hint(append(resume, needed(input, there)...)...))
	}
	return nil
}

// rebound returns a session's metadata once the first of its unfinished inputs, and
// the others of the same folder, have moved to another.
func rebound(session snapshot.Session, inputs []snapshot.Input, to folder) snapshot.Metadata {
	metadata := map[string]string{}
	maps.Copy(metadata, session.Metadata.Map())
	maps.DeleteFunc(metadata, func(key, _ string) bool { return strings.HasPrefix(key, reboundPrefix) })
	for _, input := range inputs {
		bound := boundTo(session, input)
		if (bound != "" || fromFiles(input)) && bound.is(boundTo(session, inputs[0])) {
			bound = to
		}
		if string(bound) != input.Attributes.Get(attrWorkspace) {
			metadata[reboundPrefix+input.Run] = string(bound)
			metadata[reboundPrefix+cmp.Or(input.Attributes.Get(attrOrigin), input.Run)] = string(bound)
		}
	}
	return snapshot.MetadataOf(metadata)
}

// rebind stores the metadata, unless a live process is driving the session. It uses
// an agent with no model, so that nothing runs before the new folder is on record.
func (f *foreground) rebind(ctx context.Context, metadata snapshot.Metadata) error {
	recorder := f.app.records(f.backend).agent
	session := recorder.Session(f.session.ID())
	err := f.takeOver(ctx, session)
	if err == nil || errors.Is(err, pawl.ErrStranded) {
		err = session.SetMetadata(ctx, metadata.Map())
	}
	return cmp.Or(err, recorder.Close(ctx))
}
