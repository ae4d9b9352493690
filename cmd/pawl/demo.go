package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/cmd/pawl/internal/terminal"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
)

const demoPrompt = "What must I buy to make pancakes? Write it down."

var demoFiles = map[string]string{
	"pancakes.txt": "flour\neggs\nmilk\nbutter\n",
	"pantry.txt":   "flour\nbutter\nsalt\n",
}

func demoModel() *script.Model {
	read := script.Use("read_file", `{"path": "pancakes.txt"}`)
	read.Text, read.Calls = "I will compare the recipe with the pantry.", append(read.Calls, script.Use("read_file", `{"path": "pantry.txt"}`).Calls...)
	write := script.Use("write_file", `{"path": "shopping.txt", "content": "eggs\nmilk\n"}`)
	write.Text = "Two things are missing."
	return script.New(read, write, script.Say("Buy eggs and milk. The list is in shopping.txt."))
}

func (a *app) demoCommand() *cobra.Command {
	var console bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a run and its replay, with no key and no network",
		Long: `Run a scripted model with real file tools in a temporary folder, and then replay
the run. The session is kept only if you pass --store.

With --console, serve the console on loopback instead, with sample sessions in memory.`,
		Example: "  pawl demo\n  pawl demo --store sessions\n  pawl demo --console",
		Args:    between(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if console {
				return a.demoConsole(cmd.Context())
			}
			dir, err := os.MkdirTemp("", "pawl-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			flags := agentFlags{name: "cook", toolFlags: toolFlags{workspace: filepath.Join(dir, "kitchen")}}
			err = os.Mkdir(flags.workspace, 0o700)
			for name, text := range demoFiles {
				err = cmp.Or(err, os.WriteFile(filepath.Join(flags.workspace, name), []byte(text), 0o600))
			}
			if err != nil {
				return err
			}
			a.store = cmp.Or(a.store, filepath.Join(dir, "store"))
			return a.inForeground(cmd.Context(), &flags, nil, func(ctx context.Context, f *foreground) error { return f.demo(ctx) })
		},
	}
	cmd.Flags().BoolVar(&console, "console", false, "serve the console, with sample sessions, until Ctrl-C")
	return cmd
}

func (f *foreground) demo(ctx context.Context) error {
	model := demoModel()
	if terminal.IsTerminal(f.stdout) {
		model.Pace = 40 * time.Millisecond
	}
	k := &kit{model: model}
	if err := f.flags.openTools(ctx, k, nil); err != nil {
		return err
	}
	k.options = []pawl.Option{pawl.Name(f.flags.name), pawl.Tools(k.tools...)}
	if err := f.equip(ctx, k); err != nil {
		return err
	}
	f.grants = snapshot.ModeAcceptEdits

	narration := f.stdout
	if f.json {
		narration = f.stderr
	}
	fmt.Fprintf(narration, "The model in this demo is scripted. The tools, the journal and the replay are real.\n"+
		"Its one edit is held for approval, which the demo gives.\n\n> %s\n\n", demoPrompt)
	run, err := f.submit(ctx, func(ctx context.Context) (*pawl.Run, error) {
		return f.session.Submit(ctx, pawl.Input{Text: demoPrompt, Principal: f.principal})
	})
	if err != nil {
		return err
	}
	result, err := f.follow(ctx, run)
	if err = cmp.Or(err, f.view.End(result.Reply)); err != nil {
		return err
	}
	out := f.runReport(f.latest(ctx), result)
	f.view.Sum(out.State)
	written, err := os.ReadFile(filepath.Join(f.flags.workspace, "shopping.txt"))
	if err != nil {
		return err
	}
	fmt.Fprintf(narration, "\nOn disk, shopping.txt holds %q.\nNow the journal is replayed, with no model and no tools.\n", written)

	replayed, err := replay.Stored(f.backend, f.ref(f.session.ID())).Verify(ctx)
	if err != nil {
		return err
	}
	return f.print(struct {
		runReport
		Replay replayReport `json:"replay"`
	}{out, reportOf(replayed, nil)}, "verified: %s", replayed)
}
