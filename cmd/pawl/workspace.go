package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/realpath"
	"github.com/pawl/pawl/snapshot"
)

// A run that began with --workspace is bound to that folder, so that a write which
// was approved for one folder never lands in another. Its input has the folder as an
// attribute. An input never changes, so --rebind notes the new folder in the
// session's metadata, under this prefix and the run's id.
const reboundPrefix = attrWorkspace + "."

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

// boundTo returns the folder of an input's run, if it has one.
func boundTo(session snapshot.Session, input snapshot.Input) folder {
	return folder(cmp.Or(session.Metadata.Get(reboundPrefix+input.Run), input.Attributes.Get(attrWorkspace)))
}

// refuses says why an input's run cannot go on in the folder.
func (f folder) refuses(session snapshot.Session, input snapshot.Input) error {
	if bound := boundTo(session, input); bound != "" && !f.is(bound) {
		return fmt.Errorf("it is bound to the workspace %s", bound)
	}
	return nil
}

// option has an agent leave the runs of other folders alone. The file tools
// stay with a folder that is moved, so one that takes its place is another.
func (f folder) option() pawl.Option {
	opened, _ := os.Stat(string(f))
	refuses := func(session snapshot.Session, input snapshot.Input) error {
		if err := f.refuses(session, input); err != nil || boundTo(session, input) == "" {
			return err
		}
		if now, _ := os.Stat(string(f)); !os.SameFile(opened, now) {
			return fmt.Errorf("it is bound to the workspace %s, which has been moved or replaced since this process began", f)
		}
		return nil
	}
	return pawl.Option(agent.NewOption(func(s *agent.Spec) { s.Refuses = refuses }))
}

// inPlace says what to do if an input's run belongs in another folder.
func (f *foreground) inPlace(session snapshot.Session, input snapshot.Input) error {
	why := folderAt(f.flags.workspace).refuses(session, input)
	if why == nil {
		return nil
	}
	if _, err := os.Stat(string(boundTo(session, input))); errors.Is(err, fs.ErrNotExist) {
		words := append([]string{"resume", f.session.ID(), "--rebind"}, needed(input, folderAt(f.flags.workspace))...)
		return usagef("run %s cannot go on here: %v, which is gone; move it here with: %s", input.Run, why, f.hint(words...))
	}
	return usagef("run %s cannot go on here: %v; to move it, give resume another --workspace and --rebind, or go on there with: %s",
		input.Run, why, f.resumeLine(session, input))
}

// rebound returns a session's metadata once the first of its unfinished inputs, and
// the others of the same folder, have moved to another.
func rebound(session snapshot.Session, inputs []snapshot.Input, to folder) snapshot.Metadata {
	metadata := map[string]string{}
	maps.Copy(metadata, session.Metadata.Map())
	maps.DeleteFunc(metadata, func(key, _ string) bool { return strings.HasPrefix(key, reboundPrefix) })
	for _, input := range inputs {
		bound := boundTo(session, input)
		if bound != "" && bound.is(boundTo(session, inputs[0])) {
			bound = to
		}
		if string(bound) != input.Attributes.Get(attrWorkspace) {
			metadata[reboundPrefix+input.Run] = string(bound)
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
