package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// agent writes an agent file, whose prompt is its own path.
func (u *user) agent(path string, front ...string) string {
	return "--agent=" + u.write(path, "---\n"+strings.Join(front, "\n")+"\n---\nI am "+path)
}

// offers checks the tools of a call, and some texts in its request.
func (c *chatCall) offers(t *testing.T, want string, texts ...string) *chatCall {
	t.Helper()
	var request struct {
		Tools []struct{ Function struct{ Name string } }
	}
	if err := json.Unmarshal([]byte(c.request), &request); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tool := range request.Tools {
		names = append(names, tool.Function.Name)
	}
	equal(t, "tools", strings.Join(names, " "), want)
	contains(t, c.request, texts...)
	return c
}

func TestThreeStagesSurviveAKillInTheSecond(t *testing.T) {
	needUnix(t)
	const plan, build, review = "read_file list_files search_files", "read_file write_file edit_file shell", "read_file search_files read_skill transfer_to_build"
	onEachStore(t, func(t *testing.T, u *user) {
		server, stages := newChatServer(t), absolute("../../examples/stages")
		u.folders("work")
		u.write("work/AGENTS.md", "\ufeffUse tabs.\r\nBe kind.\r\n")
		u.write("work/list", "one")

		p := u.start(server.with("run", "--agent", stages, "--skills", stages+"/skills", "--workspace=work", "--session=s", "Add two.")...)
		server.next().offers(t, plan, "You plan", `Use tabs.\nBe kind.`).use("write_file", `{"path": "list", "content": "not its tool"}`)
		server.next().offers(t, plan).say("1. Edit list.").finish("stop")
		server.next().offers(t, build, "You carry out", "1. Edit list.").use("edit_file", `{"path": "list", "old": "one", "new": "one two"}`)
		cut := server.next().say("I have")
		p.kill()
		cut.drop()
		equal(t, "the agent", u.json(0, "show", "s")("agent"), "build")

		p = u.start(append([]string{"resume", "s"}, u.pawl(2, "resume", "s").flagsToPass()...)...)
		server.next().offers(t, build, "You carry out").say("I added two.").finish("stop")
		server.next().offers(t, review, "You check", "- commit-message: How this").use("read_skill", `{"name": "commit-message"}`)
		server.next().offers(t, review, "one imperative line").say("Add two").finish("stop")
		p.exits(0).printed("I added two.\n\nAdd two\n")
		equal(t, "the list", u.read("work/list"), "one two")
		u.pawl(0, "replay", "s")
	})
}

// flagsToPass returns the flags that an error asks for.
func (p *process) flagsToPass() []string {
	_, flags, _ := strings.Cut(p.stderr.String(), "; pass ")
	return strings.Fields(flags)
}

func TestARunIsBoundToTheWorkspacesOfItsFiles(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	for _, dir := range []string{"a", "b"} {
		u.folders(dir, dir+"/work")
		u.write(dir+"/replies.jsonl", strings.Join([]string{sayHello, writeNote, sayDone}, "\n"))
		u.agent(dir+"/first.md", "model: script:replies.jsonl", "then: second")
		u.agent(dir+"/second.md", "workspace: work")
	}
	hint := u.pawl(3, "run", "--agent=a", "--session=s", "Go").pasted()
	u.pawl(0, "approve", "s", "c1")
	u.pawl(0, "check", "--agent=a")
	contains(t, u.pawl(1, "check", "--agent=b", "--model=script:a/replies.jsonl").stdout.String(), "bound to the workspace")
	equal(t, "the hint", u.pawl(2, "resume", "s", "--agent=b").said("bound to the workspace").pasted(), hint)
	u.pawl(2, "run", "--agent=a/second.md", "--model=script:b/replies.jsonl", "--session=s", "More").said("unfinished")

	u.move("a", "moved")
	u.pawl(0, u.pawl(2, "resume", "s", "--agent=moved").said("which is gone").pasted()...).printed("Done.\n")
	equal(t, "notes", []string{u.read("moved/work/note"), u.read("b/work/note")}, []string{"x", ""})
}

func TestFlagsOverrideFilesAlsoAfterAResume(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	model := u.script(`{"calls": [{"name": "ask_user", "input": {"question": "Where?"}}]}`, sayHello, addToLog, addToLog, sayDone)
	first := u.agent("first.md", "model: script:absent", "tools: [ask_user]", "then: second", "colour: red")
	second := u.agent("second.md", "approve: manual", "mcp: absent.json", "workspace: absent")
	hint := u.pawl(3, "run", first, second, model, "--workspace=.", "--mcp", u.write("none.json", `{"mcpServers": {}}`),
		"--approve=auto", "--max-steps=3", "--system=Be brief.", "--name=ann", "--session=s", "Go").said(`first.md: the key "colour" is unknown`).pasted()
	equal(t, "the agent", u.json(0, "show", "s")("agent"), "ann")
	u.pawl(0, "answer", "s", "c1", "Oslo")
	u.pawl(4, hint...).said("limit of steps")
	equal(t, "the log", u.read("log"), "ran\n")
	contains(t, u.pawl(0, "export", "s").stdout.String(), `"system":"Be brief."`, `"system":"I am second.md"`)
}

func TestHintsFollowAgentFilesThatChange(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	model := u.script(sayHello, writeNote, sayDone)
	u.folders("team")
	first, second := u.agent("team/a.md", "then: b"), u.agent("team/b.md")
	u.pawl(3, "run", model, first, second, "--workspace=.", "--session=s", "Go")
	u.pawl(0, "approve", "s", "c1")
	u.agent("team/a.md", "then: c")
	u.agent("team/b.md", "name: c")
	resume := []string{"resume", "s", first, second, "--workspace=."}
	u.pawl(2, resume...).said("add --name NEW --former-name b")
	u.pawl(0, append(resume, "--name=c", "--former-name=b")...).printed("Done.\n")

	model = u.script(sayHello)
	u.pawl(0, "run", model, first, second, "--session=t", "Go")
	u.pawl(0, "revise", "t", "--agent=team")
	equal(t, "flags after a revision", len(u.pawl(2, "revise", "t").flagsToPass()), 2)

	u.pawl(4, "run", model, u.agent("loop.md", "then: loop"), "Go").said("limit of transfers")
}

func TestAServersFlagsReachNoOtherServer(t *testing.T) {
	u := newUser(t)
	f := agentFlags{}
	cmd := newApp().checkCommand()
	cmd.ResetFlags()
	f.register(cmd)
	own := "base_url: http://127.0.0.1:2"
	u.agent("a.md", "model: openai-chat:a")
	u.agent("b.md", "model: inherit")
	u.agent("c.md", "model: anthropic:c", own)
	if err := cmd.ParseFlags([]string{"--agent", u.dir, "--base-url=http://127.0.0.1:1", "--header=K: v"}); err != nil {
		t.Fatal(err)
	}
	if err := f.load(); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, m := range f.team {
		got = append(got, strings.Join(append([]string{m.model, m.baseURL}, m.headers...), " "))
	}
	equal(t, "servers", got, []string{"openai-chat:a http://127.0.0.1:1 K: v", "openai-chat:a http://127.0.0.1:1 K: v", "anthropic:c http://127.0.0.1:2"})

	f.team, f.model, f.baseURL = nil, "openai-chat:m", ""
	equal(t, "the server of a model from another vendor", f.over(f.files[2]).baseURL, "")
}

func TestServeHasEachAgentFile(t *testing.T) {
	u := newUser(t)
	u.folders("team")
	shop, _ := u.shop(false)
	u.write("team/a.jsonl", sayHello)
	u.write("team/b.jsonl", sayDone)
	u.agent("team/a.md", "model: script:a.jsonl")
	b := u.agent("team/b.md", "model: script:b.jsonl", "mcp: ../"+strings.TrimPrefix(shop, "--mcp="), "tools: pay")
	s := u.served("serve", b, "--agent=team", "--token-file", u.write("token", "secret"))
	for session, c := range map[string][2]string{"first": {"", "Done."}, "named": {"a", "Hello."}} {
		s.ask(http.StatusAccepted, "secret", "POST /v1/sessions/"+session+"/runs", `{"text": "Hi", "agent": "`+c[0]+`"}`)
		events, _ := s.ask(http.StatusOK, "secret", "GET /v1/sessions/"+session+"/events", "")
		events.await(t, c[1])
	}
	s.kill()
	equal(t, "tools", []string{u.json(0, "show", "first", "--request=1")("tools", 0, "name"), u.json(0, "show", "named", "--request=1")("tools", 0)}, []string{"pay", "absent"})
	u.pawl(0, "run", "--agent=team", "--name=a", "--session=first", "Hi").printed("Hello.\n")
}

func TestOnlyTheToolsThatAFileChoseAreDeferred(t *testing.T) {
	u := newUser(t)
	shop, _ := u.shop(false)
	model := u.script(`{"calls": [{"name": "search_tools", "input": {"query": "pay roots"}}]}`, `{"calls": [{"name": "roots"}]}`, sayDone)
	hint := u.pawl(3, "run", model, shop, u.agent("a.md", "tools: roots"), "--defer-tools", "--session=s", "Go").pasted()
	u.pawl(0, "approve", "s", "c2")
	u.pawl(0, hint...).printed("Done.\n")
	first, second := u.json(0, "show", "s", "--request=1"), u.json(0, "show", "s", "--request=2")
	equal(t, "tools", []string{first("tools", 0, "name"), first("tools", 1), second("tools", 1, "name"), second("tools", 2)},
		[]string{"search_tools", "absent", "roots", "absent"})
}

func TestABrokenFileGetsOneLine(t *testing.T) {
	needUnix(t)
	u := newUser(t)
	model := u.script(sayDone)
	for want, flag := range map[string]string{
		`a.md: unknown tool "shell"`:             u.agent("a.md", "tools: [shell]"),
		"b.md: line 2: the front matter is not":  u.agent("b.md", "tools: [shell"),
		`c.md: detach: unknown tool "shell"`:     u.agent("c.md", "detach: [shell]"),
		"d.md: --workspace: the workspace must":  u.agent("d.md", "workspace: absent"),
		"absent.md: no such file":                "--agent=absent.md",
		"--skills needs a folder, and absent is": "--skills=absent",
	} {
		equal(t, "lines", strings.Count(u.pawl(2, "run", model, flag, "Hi").said(want).stderr.String(), "\n"), 1)
	}
	u.pawl(2, "run", u.agent("e.md"), "Hi").said("e.md: no model")
	if _, err := os.Stat(filepath.Join(u.dir, u.store)); err == nil {
		t.Error("a run was recorded")
	}

	u.folders("work", "skills", "skills/good", "skills/bad")
	u.write("skills/good/SKILL.md", "---\ndescription: Good\n---\nRun it.")
	u.write("skills/good/run.sh", "")
	u.write("skills/bad/SKILL.md", "No front matter.")
	u.link("work/AGENTS.md", "../"+u.write("outside", "SECRET"))
	model = u.script(`{"calls": [{"name": "read_skill", "input": {"name": "good"}}]}`, writeNote, sayDone)
	hint := u.pawl(3, "run", model, "--skills=skills", "--workspace=work", "--session=s", "Hi").
		said("going on without skills/bad/SKILL.md: there is no front matter", "work/AGENTS.md: path escapes").pasted()
	u.pawl(0, "approve", "s", "c2")
	u.pawl(2, "resume", "s", "--workspace=work").said("read_skill", "--skills")
	u.pawl(0, hint...)
	exported := u.pawl(0, "export", "s").stdout.String()
	contains(t, exported, "- good: Good", "skills/good. To read one")
	equal(t, "the file outside was read", strings.Contains(exported, "SECRET"), false)
}
