package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/whatif"
)

type whatIfFlags struct {
	agentFlags
	all, oneRun, runFree bool
	run, html, prompts   string
	exports, judges      []string
	judgeModel           string
	request, concurrency int
	budget               amount
	budgetTokens         int
	stepsGiven           bool
}

func (a *app) whatIfCommand() *cobra.Command {
	var f whatIfFlags
	cmd := &cobra.Command{
		Use:   "whatif {SESSION... | --all | --export FILE | --prompts FILE}",
		Short: "Try another model, prompt or tools on recorded sessions",
		Long: `Run the agent on from a recorded model call, with a live model, and compare. A call with the
name and arguments of a recorded one gets the recorded result, and any other ends the trial.
No tool runs, and the store is only read. Without flags for a system prompt, tools or limits,
the recorded ones are used.

It exits 0 if the calls and endings are the same, 1 if any differ, and otherwise 4 if a
session could not be tried.`,
		Example: `  pawl whatif fix --model anthropic:claude-haiku-4-5
  pawl whatif --all --model anthropic:claude-sonnet-5-5 --system "Be brief." --budget 5 --html report.html
  pawl whatif --prompts cases.jsonl --agent support.md --judge "The answer is polite."`,
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return a.completeSession(cmd, nil, typed)
		},
		PreRun: func(cmd *cobra.Command, _ []string) { f.stepsGiven = cmd.Flags().Changed("max-steps") },
		RunE:   a.withRecords(func(ctx context.Context, r records, args []string) error { return a.whatIf(ctx, r, &f, args) }),
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.all, "all", false, "try every session of the namespace")
	flags.StringArrayVar(&f.exports, "export", nil, "try the session in this export `FILE`; may be repeated")
	flags.StringVar(&f.prompts, "prompts", "", "try the prompts in this JSON Lines `FILE`, each in a new session")
	flags.StringVar(&f.run, "run", "", "start in this `RUN` (default: the first)")
	countVar(cmd, &f.request, "request", 0, 1, "start at the run's Nth model call (default: the first)")
	flags.BoolVar(&f.oneRun, "one-run", false, "leave out the session's later runs")
	flags.BoolVar(&f.runFree, "run-free", false, "let tools that only read really run, where the recording has no result")
	flags.StringArrayVar(&f.judges, "judge", nil, "have a model score both sides by these `CRITERIA`; may be repeated")
	flags.StringVar(&f.judgeModel, "judge-model", "", "the `MODEL` that judges (default: the agent's)")
	flags.Var(&f.budget, "budget", "stop once the trials and judges have cost this many US dollars")
	countVar(cmd, &f.budgetTokens, "budget-tokens", 0, 1, "stop once the trials and judges have used N tokens")
	countVar(cmd, &f.concurrency, "concurrency", 4, 1, "try N sessions at once")
	flags.StringVar(&f.html, "html", "", "also write the report to `FILE`, as one page")
	f.register(cmd)
	return cmd
}

func (a *app) whatIf(ctx context.Context, r records, f *whatIfFlags, sessions []string) error {
	if err := f.check(len(sessions)); err != nil {
		return err
	}
	cases, err := a.cases(ctx, r, f, sessions)
	if err != nil {
		return err
	}
	k, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer k.close()
	eval := whatif.Eval{
		Model: k.model, Options: []pawl.Option{f.keepingLimits(k.options)}, RunFree: f.runFree, Concurrency: f.concurrency,
		Budget: whatif.Budget{Tokens: int64(f.budgetTokens), Cost: int64(f.budget)},
	}
	if k.model == nil { // agent files say all of each agent
		eval.Agent, eval.Options = pawl.New(nil, k.options...), nil
		defer eval.Agent.Close(ctx)
	}
	if eval.Scorers, err = f.scorers(k); err != nil {
		return err
	}
	if done := 0; len(cases) > 1 {
		eval.Progress = func(result whatif.Result) {
			done++
			a.notef("[%d/%d] %s: %s", done, len(cases), result.Case, result.Status)
		}
	}

	running, stop := interruptible(ctx)
	defer stop()
	report, err := eval.Run(running, cases...)
	if signalled, ok := errors.AsType[exitError](context.Cause(running)); ok {
		err = exitf(signalled.code, "stopped; the report has the sessions that were done")
	} else if err != nil {
		err = usagef("--budget cannot be kept, because a model's prices are unknown; use --budget-tokens")
	}
	return cmp.Or(a.printReport(&report, f.html), err, verdictOf(&report))
}

// keepingLimits returns options that leave a run's recorded limits as they are, but for those that flags give.
func (f *whatIfFlags) keepingLimits(options []pawl.Option) pawl.Option {
	return pawl.Option(agent.NewOption(func(s *agent.Spec) {
		limits := s.Config.Limits
		if limits.Cost = cmp.Or(int64(f.maxCost), limits.Cost); f.stepsGiven {
			limits.Steps = f.maxSteps
		}
		s.Apply(agent.Options(options))
		s.Config.Limits = limits
	}))
}

// check refuses flags that do not go together, and a page that could not be written at the end.
func (f *whatIfFlags) check(sessions int) error {
	recordings := sessions + len(f.exports)
	switch {
	case recordings == 0 && !f.all && f.prompts == "":
		return usagef("name a session, or pass --all, --export FILE or --prompts FILE")
	case f.all && sessions > 0:
		return usagef("name sessions or pass --all, not both")
	case (f.run != "" || f.request > 0) && recordings == 0 && !f.all:
		return usagef("--run and --request are for recorded sessions, not --prompts")
	case f.judgeModel != "" && len(f.judges) == 0:
		return usagef("--judge-model needs a --judge, which gives the criteria")
	case f.html == "":
		return nil
	}
	target, _ := os.Stat(f.html)
	if target != nil && target.Mode().IsRegular() && target.Size() > 0 && !isPage(f.html) {
		return usagef("--html would overwrite %s, which is not a page; give another file", f.html)
	}
	if folder, _ := os.Stat(filepath.Dir(f.html)); folder == nil || !folder.IsDir() || target != nil && target.IsDir() {
		return usagef("--html needs a file in a folder that exists, not %s", f.html)
	}
	return nil
}

// isPage reports whether a file begins as a report does, and so is no store, export or prompts.
func isPage(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	const doctype = "<!doctype html"
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(doctype))))
	return strings.EqualFold(string(start), doctype)
}

// cases returns all that the command names.
func (a *app) cases(ctx context.Context, r records, f *whatIfFlags, sessions []string) (cases []whatif.Case, _ error) {
	for _, id := range sessions {
		if err := a.exists(ctx, r.agent.Session(id)); err != nil && !journal.Unreadable(err) {
			return nil, usagef("%v", err) // since 1 would say that it has changed
		}
		cases = append(cases, whatif.Stored(r.backend, a.ref(id)))
	}
	if f.all {
		for o, err := range r.agent.Sessions(ctx, "") {
			switch {
			case journal.Unreadable(err):
				a.notef("pawl: left out: %v", err)
			case err != nil:
				return nil, err
			case o.Session.Parent.Session == "" && (o.Run.Number > 1 || o.Run.Steps > 0): // or no model has replied in it
				cases = append(cases, whatif.Stored(r.backend, a.ref(o.Session.ID)))
			}
		}
	}
	for _, path := range f.exports {
		if _, err := os.Stat(path); err != nil {
			return nil, usagef("%v; check --export", err)
		}
		cases = append(cases, whatif.File(path))
	}
	if f.prompts != "" {
		prompts, err := whatif.ReadPrompts(f.prompts)
		if err != nil {
			return nil, usagef("%v", err)
		}
		cases = append(cases, prompts...)
	}
	for i := range cases {
		cases[i].Namespace, cases[i].Run, cases[i].Request, cases[i].OneRun = a.namespace, f.run, f.request, f.oneRun
	}
	if len(cases) == 0 {
		return nil, usagef("there are no sessions to try; check --store and --namespace")
	}
	return cases, nil
}

// scorers returns a judge for each --judge.
func (f *whatIfFlags) scorers(k *kit) (scorers []whatif.Scorer, err error) {
	model := k.model
	if f.judgeModel != "" {
		headers, _ := headerOptions(f.headers) // open has checked them
		if model, err = f.newModel("--judge-model", f.judgeModel, headers); err != nil {
			return nil, err
		}
	}
	for i, criteria := range f.judges {
		name := "judge"
		switch {
		case model == nil:
			return nil, usagef("with agent files, --judge needs a --judge-model")
		case strings.TrimSpace(criteria) == "":
			return nil, usagef(`--judge needs criteria, such as "The answer is polite."`)
		case len(f.judges) > 1:
			name += " " + strconv.Itoa(i+1)
		}
		scorers = append(scorers, whatif.Judge(name, criteria, model))
	}
	return scorers, nil
}

func (a *app) printReport(report *whatif.Report, html string) (err error) {
	if a.json {
		err = a.printJSON(report)
	} else {
		_, err = fmt.Fprintln(a.stdout, plain.Text(report.String()))
	}
	if html == "" {
		return err
	}
	page := lazyFile{path: html}
	return errors.Join(err, report.HTML(&page), page.close())
}

// verdictOf returns the error that has a report's exit code.
func verdictOf(report *whatif.Report) error {
	switch {
	case report.Changed > 0:
		return exitError{code: exitFailed}
	case report.OK():
		return nil
	case len(report.Results) == 1:
		return exitf(exitShort, "%s", report.Results[0].Error)
	default:
		return exitf(exitShort, "%d of %d could not be tried", report.Failed+report.Skipped, len(report.Results))
	}
}
