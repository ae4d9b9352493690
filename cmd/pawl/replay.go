package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/store"
)

type replayFlags struct {
	file, html string
	until      int
}

func (a *app) replayCommand() *cobra.Command {
	var flags replayFlags
	cmd := &cobra.Command{
		Use:   "replay {SESSION | --file FILE}",
		Short: "Refold a session's journal and verify it",
		Long: `Step a session's recorded signals again, and check each commit against the
record. It calls no model and no tool, and exits 1 on divergence or damage.`,
		Example: `  pawl replay fix
  pawl replay fix --until 12
  pawl replay --file fix.jsonl --html fix.html`,
		Args:              between(0, 1),
		ValidArgsFunction: a.completeSession,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case flags.file != "":
				return a.replay(cmd.Context(), replay.File(flags.file), flags, args...)
			case len(args) == 0:
				return usagef("name a session, or an export with --file")
			}
			return a.withRecords(func(ctx context.Context, r records, args []string) error {
				// Damage and newer rules are for the replay to find and report.
				if err := a.exists(ctx, r.agent.Session(args[0])); err != nil && !journal.Unreadable(err) {
					return err
				}
				return a.replay(ctx, replay.Stored(r.backend, a.ref(args[0])), flags)
			})(cmd, args)
		},
	}
	cmd.Flags().StringVar(&flags.file, "file", "", "replay the export in `FILE`")
	cmd.Flags().StringVar(&flags.html, "html", "", "also write the replay to `FILE`, as one page")
	countVar(cmd, &flags.until, "until", 0, 1, "stop after step N, from 1")
	return cmd
}

func isA[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// A replayReport is what --json prints for a replay.
type replayReport struct {
	Result   string       `json:"result"`
	Message  string       `json:"message,omitzero"`
	Replayed int          `json:"replayed"`
	Floor    int64        `json:"floor"`
	State    report.State `json:"state"`
}

// reportOf gives no Result if the replay could not be tried.
func reportOf(r replay.Report, err error) replayReport {
	snap := r.Last.Snapshot
	run := snap.Run()
	run.Phase = snap.Phase()
	state := report.StateOf(snap.Session().ID, run, slices.Collect(snap.Pending()))
	out := replayReport{Replayed: r.Last.Number, Floor: r.Floor, State: state}
	switch {
	case err == nil:
		out.Result = "verified"
		return out
	case isA[*replay.DivergenceError](err):
		out.Result = "diverged"
	case isA[*store.DamageError](err):
		out.Result = "damaged"
	case isA[*replay.RulesError](err):
		out.Result = "other_rules"
	}
	out.Message = err.Error()
	return out
}

// replay replays a recording, which must be of the expected session if one is given.
func (a *app) replay(ctx context.Context, recording replay.Recording, flags replayFlags, expected ...string) error {
	var r replay.Report
	var err error
	switch {
	case flags.html != "":
		r, err = writePage(ctx, recording, flags)
	case flags.until > 0:
		r, err = recording.Until(ctx, flags.until)
	default:
		r, err = recording.Verify(ctx)
	}
	out := reportOf(r, err)
	switch diverged, _ := errors.AsType[*replay.DivergenceError](err); {
	case err == nil && len(expected) > 0 && expected[0] != out.State.Session:
		return usagef("%s holds session %s, not %s; leave the session out", flags.file, out.State.Session, expected[0])
	case out.Result != "" && a.json:
		return cmp.Or(a.printJSON(out), err)
	case diverged != nil:
		fmt.Fprint(a.stdout, report.Indent(diverged.Diff))
		return fmt.Errorf("the replay diverged at step %d, in commit %d; - is recorded, + is replayed", diverged.Step, diverged.Commit)
	case err != nil:
		return err
	case flags.until > 0:
		a.notef("--until stopped the replay after step %d; any later steps were not checked", r.Last.Number)
	}
	return a.print(out, "verified: %s", r)
}

// writePage leaves the file as it was unless there is a page to put there.
func writePage(ctx context.Context, recording replay.Recording, flags replayFlags) (replay.Report, error) {
	source, _ := os.Stat(flags.file)
	target, _ := os.Stat(flags.html)
	switch {
	case source != nil && target != nil && os.SameFile(source, target):
		return replay.Report{}, usagef("--html would overwrite the export; give another file")
	case target != nil && target.IsDir():
		return replay.Report{}, usagef("%s is a folder; give --html a file", flags.html)
	}
	page := lazyFile{path: flags.html}
	r, err := recording.HTML(ctx, &page, flags.until)
	return r, cmp.Or(err, page.close())
}

// A lazyFile is created by the first write.
type lazyFile struct {
	path string
	file *os.File
}

func (l *lazyFile) Write(p []byte) (n int, err error) {
	if l.file == nil {
		if l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return 0, fmt.Errorf("%w; check --html", err)
		}
	}
	return l.file.Write(p)
}

func (l *lazyFile) close() error {
	if l.file == nil {
		return nil
	}
	return l.file.Close()
}
