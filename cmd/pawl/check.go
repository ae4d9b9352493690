package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
)

func (a *app) checkCommand() *cobra.Command {
	var flags agentFlags
	cmd := &cobra.Command{
		Use:   "check",
		Short: "List the unfinished runs that an agent would strand",
		Long: `List, in every namespace, the unfinished runs that pawl serve or pawl worker would
pass by with these flags, and the held calls that it could not run. It exits 1 if
there are any, and 2 if the store's file or folder does not exist. It writes nothing,
so run it on the live store before a deploy.`,
		Example: "  pawl check --name support --former-name '' --model anthropic:claude-sonnet-5-5 --mcp tools.json",
		Args:    between(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.check(cmd.Context(), &flags) },
	}
	flags.register(cmd)
	return cmd
}

// A strandedReport is what --json prints for a [pawl.Stranded].
type strandedReport struct {
	Namespace string `json:"namespace"`
	Session   string `json:"session"`
	Run       string `json:"run"`
	Agent     string `json:"agent,omitzero"`
	Call      string `json:"call,omitzero"`
	Reason    string `json:"reason"`
}

func (a *app) check(ctx context.Context, flags *agentFlags) error {
	h, err := a.openHost(ctx, flags, clusterFlags{})
	if err != nil {
		return err
	}
	defer h.close()
	if path, _ := a.storePath(); !a.onPostgres() { // openHost has reported any error
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return usagef("there is no store at %s; check --store, or create it with: %s", path, a.hint("migrate"))
		}
	}
	agent := h.kit.agent(h.backend, quiet())
	var found error
	heading := []string{namespaceHeading, "SESSION", "RUN", agentHeading, "REASON"}
	err = printList(a, agent.Stranded(ctx), "This agent would strand no run.", heading, func(s pawl.Stranded) (any, []string) {
		found = errors.New("this agent would strand those runs or calls; change its flags, or let them end first")
		reason := s.Reason
		if s.Call != "" {
			reason = "call " + s.Call + ": " + reason
		}
		return strandedReport(s), []string{s.Namespace, s.Session, s.Run, s.Agent, reason}
	})
	return cmp.Or(err, found, agent.Close(ctx))
}
