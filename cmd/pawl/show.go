package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/report"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
)

func (a *app) showCommand() *cobra.Command {
	var run, call string
	var request int
	cmd := &cobra.Command{
		Use:   "show SESSION",
		Short: "Print a session's state and transcript",
		Long: `Print the state of a session's latest run, and the whole transcript of its live
branch. With --request, print what the model was sent at one of a run's calls.

A turn marked #N was added in step N: pawl replay --html page.html writes a page
that opens there as page.html#N.`,
		Example: `  pawl show fix
  pawl show fix --json | jq -r '.pending[].id'
  pawl show fix --request 2`,
		Args:              between(1, 1),
		ValidArgsFunction: a.completeSession,
		RunE: a.withSession(func(ctx context.Context, r records, session *pawl.Session, _ []string) error {
			if call != "" && (run != "" || request > 0) {
				return usagef("--call goes without --run and --request")
			} else if call != "" {
				return a.showCall(ctx, session, call)
			}
			snap, err := session.Snapshot(ctx)
			if err != nil {
				return err
			}
			record, err := findRun(ctx, session, snap, run)
			switch {
			case err != nil:
				return err
			case request > 0:
				return a.showRequest(ctx, replay.Stored(r.backend, a.ref(session.ID())), record.ID, request)
			default:
				return a.show(ctx, r, session, snap, record, run != "")
			}
		}),
	}
	cmd.Flags().StringVar(&run, "run", "", "show only this `RUN`: its id, or its number from 1")
	cmd.Flags().StringVar(&call, "call", "", "show only how this `CALL` stands or ended, with its steps")
	countVar(cmd, &request, "request", 0, 1, "show the request of the run's Nth model call, from 1")
	return cmd
}

// findRun returns the run with an id or a number, or the latest if name is empty.
func findRun(ctx context.Context, session *pawl.Session, snap snapshot.Snapshot, name string) (snapshot.Run, error) {
	latest := snap.Run()
	latest.Phase = snap.Phase()
	is := func(run snapshot.Run) bool { return run.ID != "" && (run.ID == name || fmt.Sprint(run.Number) == name) }
	if name == "" || is(latest) {
		return latest, nil
	}
	for run, err := range session.Runs(ctx, 0) {
		if err != nil || is(run) {
			return run, err
		}
	}
	return snapshot.Run{}, fmt.Errorf("session %s has no run %q; give an id that pawl show prints, or a number up to %d", session.ID(), name, latest.Number)
}

func (a *app) show(ctx context.Context, r records, session *pawl.Session, snap snapshot.Snapshot, run snapshot.Run, only bool) error {
	pending := slices.DeleteFunc(slices.Collect(snap.Pending()), func(c snapshot.Call) bool { return only && c.Run != run.ID })
	total, err := session.Usage(ctx)
	if err != nil && !journal.Damaged(err) {
		return err
	}
	out := struct {
		report.State
		Total       snapshot.Usage `json:"total_usage"`
		Invalidated time.Time      `json:"invalidated,omitzero"`
		Waiting     []string       `json:"waiting"`
		Calls       report.Round   `json:"calls,omitzero"`
		Edited      []report.Call  `json:"edited,omitzero"`
		Turns       []report.Turn  `json:"turns"`
		TurnSteps   map[string]int `json:"turn_steps"`
	}{State: report.StateOf(session.ID(), run, pending), Total: total, Waiting: []string{}, Turns: []report.Turn{}, TurnSteps: map[string]int{}}
	if out.Later = report.LaterOf(snap); run.ID == snap.Run().ID {
		out.Calls = report.RoundOf(snap)
	}
	rows := append(out.Rows(), out.Calls.Rows()...)
	for p, err := range r.agent.Approvals(ctx, pawl.ApprovalQuery{State: snapshot.HoldApproved, Session: session.ID()}) {
		if err != nil && !journal.Damaged(err) {
			return err
		}
		if call := report.Call(view.ApprovalOf(p.Call)); call.Proposed != nil && (!only || p.Call.Run == run.ID) {
			out.Edited, rows = append(out.Edited, call), append(rows, call.Rows("edited")...)
		}
	}
	if runs := snap.Run().Number; runs > 1 {
		i := slices.IndexFunc(rows, func(row []string) bool { return row[0] == "usage" })
		rows[i][1] += " in this run"
		rows = slices.Insert(rows, i+1, []string{"total", view.UsageText(total) + " in " + report.Count(runs, "run")})
	}
	if run.Invalidated != 0 {
		out.Invalidated = run.Invalidated.Time()
		rows = append(rows, []string{"revised", "a revision replaced this run, so its turns are not on the live branch"})
	}
	for input := range snap.Waiting() {
		out.Waiting = append(out.Waiting, input.Run)
		rows = append(rows, []string{"waiting", input.Run + " " + snapshot.Turn{Blocks: input.Blocks}.Text()})
	}

	steps, note := turnSteps(ctx, replay.Stored(session.Store()), numberedSteps)
	if note != "" {
		rows = append(rows, []string{"steps", note})
	}

	text := bufio.NewWriter(a.stdout)
	if !a.json {
		_ = report.Table(text, rows) // Flush returns the error
	}
	for turn, err := range session.Transcript(ctx, 0) {
		switch {
		case err != nil:
			return errors.Join(err, text.Flush())
		case turn.Depth > snap.Session().Depth: // the run has gone on since its state was read
		case only && turn.Run != run.ID:
		case a.json:
			out.Turns = append(out.Turns, report.TurnOf(turn))
			if step := steps[turn.ID]; step != 0 {
				out.TurnSteps[turn.ID] = step
			}
		default:
			fmt.Fprint(text, "\n", report.TurnOf(turn).AtStep(steps[turn.ID]))
		}
	}
	if a.json {
		return a.printJSON(out)
	}
	return text.Flush()
}

// numberedSteps bounds how much of a session is replayed to show it.
const numberedSteps = 10_000

// turnSteps returns the number of the step that added each turn, by the turn's id, as far
// as a limit or the replay goes. If some turns may lack one, the note says why.
func turnSteps(ctx context.Context, recording replay.Recording, limit int) (steps map[string]int, note string) {
	steps = map[string]int{}
	last := 0
	for step, err := range recording.Steps(ctx) {
		switch {
		case err != nil:
			return steps, fmt.Sprintf("not numbered from #%d on, where the replay fails; pawl replay says why", last+1)
		case step.Number > limit:
			return steps, fmt.Sprintf("not numbered from #%d on; the page of pawl replay --html has them all", last+1)
		}
		last = step.Number
		for _, e := range step.Effects {
			if persist, ok := e.(effect.Persist); ok {
				for turn := range persist.Facts.Turns.All() {
					steps[turn.ID] = cmp.Or(steps[turn.ID], step.Number) // a move to a branch writes its turns again
				}
			}
		}
	}
	return steps, ""
}

func (a *app) showCall(ctx context.Context, session *pawl.Session, id string) error {
	record, err := session.Call(ctx, id)
	if err != nil {
		return err
	}
	call := report.Call(view.WithSteps(record.Call, slices.Values(record.Steps)))
	if a.json {
		return a.printJSON(call)
	}
	return report.Table(a.stdout, call.Rows("call"))
}

func (a *app) showRequest(ctx context.Context, recording replay.Recording, run string, n int) error {
	req, err := recording.Request(ctx, run, n)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(report.RequestOf(req))
	}
	_, err = io.WriteString(a.stdout, report.RequestOf(req).String())
	return err
}
