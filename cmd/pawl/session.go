package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/journal"
)

// withSession is withRecords for a command whose first argument names a session
// that exists. It passes on the other arguments.
func (a *app) withSession(do func(context.Context, records, *pawl.Session, []string) error) func(*cobra.Command, []string) error {
	return a.withRecords(func(ctx context.Context, r records, args []string) error {
		session := r.agent.Session(args[0])
		if err := a.exists(ctx, session); err != nil {
			return err
		}
		return do(ctx, r, session, args[1:])
	})
}

// exists reads as little as it can of a session, and takes no lease.
func (a *app) exists(ctx context.Context, session *pawl.Session) error {
	for _, err := range session.Runs(ctx, 0) {
		if errors.Is(err, pawl.ErrNotFound) {
			return a.noSession(session.ID())
		}
		return err
	}
	return nil
}

func (a *app) noSession(id string) error {
	return fmt.Errorf("there is no session %q; list them with: %s", id, a.hint("sessions"))
}

func (a *app) journal(r records, session *pawl.Session) journal.Journal {
	return journal.Journal{Backend: r.backend, Ref: a.ref(session.ID())}
}

// findTurn returns the id of the one turn, on any branch, that starts with prefix.
func (a *app) findTurn(ctx context.Context, r records, session *pawl.Session, prefix string) (id string, err error) {
	nodes, err := a.journal(r, session).Nodes(ctx)
	if err != nil {
		return "", err
	}
	for _, node := range nodes {
		if prefix == "" || !strings.HasPrefix(node.ID, prefix) {
			continue
		}
		if id != "" {
			return "", usagef("more than one turn starts with %q; give more of its id", prefix)
		}
		id = node.ID
	}
	if id == "" {
		return "", fmt.Errorf("there is no turn %q; see: %s", prefix, a.hint("show", session.ID()))
	}
	return id, nil
}

// completeSession has the shell offer sessions for a command's first argument.
func (a *app) completeSession(cmd *cobra.Command, args []string, typed string) (ids []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 || cmd.Name() == "run" {
		_ = a.withRecords(func(ctx context.Context, r records, _ []string) error { // with an error there is nothing to offer
			for o, err := range r.agent.FindSessions(ctx, pawl.SessionQuery{Prefix: typed}) {
				if err == nil {
					ids = append(ids, o.Session.ID)
				}
			}
			return nil
		})(cmd, nil)
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

// completeCall also offers the session's held calls for the second.
func (a *app) completeCall(cmd *cobra.Command, args []string, typed string) (ids []string, _ cobra.ShellCompDirective) {
	if len(args) != 1 {
		return a.completeSession(cmd, args, typed)
	}
	_ = a.withSession(func(ctx context.Context, _ records, session *pawl.Session, _ []string) error {
		snap, err := session.Snapshot(ctx)
		for call := range snap.Pending() {
			ids = append(ids, call.ID)
		}
		for _, input := range later(snap) {
			if cmd.Name() == "cancel" && input.Call != "" && !slices.Contains(ids, input.Call) {
				ids = append(ids, input.Call)
			}
		}
		return err
	})(cmd, args)
	return ids, cobra.ShellCompDirectiveNoFileComp
}
