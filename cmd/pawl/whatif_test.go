package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// stored returns the content of each file in the store, whichever kind it is.
func (u *user) stored() map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(filepath.Join(u.dir, "kept"), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		files[path] = string(data)
		return nil
	})
	return files
}

func TestWhatIf(t *testing.T) {
	const write = `{"calls": [{"name": "write_file", "input": {"path": "a.txt", "content": "A"}}]}`
	for name, store := range map[string]string{"jsonl": "kept", "sqlite": "sqlite:kept/pawl.db"} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.store = store
			u.folders("work", "kept")
			for _, session := range []string{"s", "t"} {
				u.pawl(0, "run", u.script(write, `{"text": "Written."}`), "--workspace=work", "--approve=auto", "--system=Write.", "--session="+session, "Write a.")
			}
			u.write("work/a.txt", "mine")
			before := u.stored()

			contains(t, u.pawl(0, "whatif", "s", u.script(write, `{"text": "All \u001b[2Jdone."}`), "--workspace=work", "--system=Be brief.").stdout.String(),
				"s: same", "with another: system", `All \x1b[2Jdone.`, "0 changed, 1 the same")
			equal(t, "without the agent's flags", u.json(0, "whatif", "s", u.script(write, `{"text": "Done."}`))("results", 0, "comparisons", 0, "setup_changes"), "absent")
			other := u.script(`{"calls": [{"name": "write_file", "input": {"path": "b.txt", "content": "</script>"}}]}`, `{"text": "Written."}`)
			u.pawl(0, "whatif", "s", other, "--run=1", "--request=2")
			p := u.pawl(1, "whatif", "--all", other, "--workspace=work", "--approve=auto", "--run-free", "--html=page.html").said("[2/2] ")
			contains(t, p.stdout.String(), "t: changed", `it calls write_file {"content":"</script>","path":"b.txt"}, not`, "2 changed")
			contains(t, u.read("page.html"), "Pawl what-if", `"changed":2`)

			u.pawl(1, "whatif", "s", other, "--html=page.html")
			u.pawl(2, "whatif", "s", other, "--html=kept/"+map[string]string{"jsonl": "s.jsonl", "sqlite": "pawl.db"}[name]).said("would overwrite")

			equal(t, "the workspace", u.read("work/a.txt")+u.read("work/b.txt"), "mine")
			equal(t, "the store", u.stored(), before)
		})
	}
}

func TestWhatIfKeepsTheRecordedLimits(t *testing.T) {
	u := newUser(t)
	u.folders("work")
	model := u.script(`{"calls": [{"name": "list_dir", "input": {}}]}`)
	u.pawl(4, "run", model, "--workspace=work", "--max-steps=2", "--session=s", "Look.")
	u.pawl(0, "whatif", "s", model)
	contains(t, u.pawl(1, "whatif", "s", model, "--max-steps=3").stdout.String(), "it also calls list_dir")
}

func TestWhatIfWithPromptsAJudgeAndABudget(t *testing.T) {
	u := newUser(t)
	model := u.script(`{"text": "Hello there.", "usage": {"input": 100, "output": 10}}`)
	prompts := "--prompts=" + u.write("prompts.jsonl", `{"prompt": "Hi", "expect": "hello"}`+"\n"+`{"prompt": "Hey"}`)
	judge := "--judge-model=script:" + u.write("judge.jsonl", `{"text": "{\"reason\": \"Kind.\", \"score\": 0.75}"}`)
	contains(t, u.pawl(0, "whatif", prompts, model, "--judge=It is kind.", judge).stdout.String(), "score judge: 0.75 in the trials (mean of 2, model-labelled)")
	equal(t, "skipped", u.json(4, "whatif", prompts, model, "--budget-tokens=100", "--concurrency=1")("skipped"), "1")
	u.pawl(2, "whatif", prompts, model, "--budget=1").said("prices are unknown")
	equal(t, "the store", u.read("store"), "")

	u.pawl(0, "run", model, "--session=s", "Hi")
	u.pawl(4, "whatif", "s", model, "--request=3").said("request 3", "which made 1")
	for want, args := range map[string][]string{
		"name a session":       {},
		"no session":           {"absent"},
		"not both":             {"s", "--all"},
		"would overwrite":      {prompts, "--html=prompts.jsonl"},
		"a folder that exists": {"s", "--html=absent/page.html"},
		"line 1":               {"--prompts=judge.jsonl"},
	} {
		u.pawl(2, append([]string{"whatif", model}, args...)...).said(want)
	}
}

func TestASignalEndsWhatIfWithAReport(t *testing.T) {
	needUnix(t)
	u, model := newUser(t), newChatServer(t)
	u.pawl(0, "run", u.script(sayHello), "--session=s", "Hi")
	for sig, code := range map[os.Signal]int{os.Interrupt: exitInterrupted, syscall.SIGTERM: exitTerminated} {
		p := u.start(model.with("whatif", "s")...)
		call := model.next()
		equal(t, "signalling", p.cmd.Process.Signal(sig), nil)
		p.exits(code).said("the report has the sessions that were done")
		call.drop()
	}
}
