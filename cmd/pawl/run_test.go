package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/pawl/pawl/internal/testenv"
)

const (
	sayHello  = `{"text": "Hello."}`
	sayDone   = `{"text": "Done."}`
	writeNote = `{"calls": [{"name": "write_file", "input": {"path": "note", "content": "x"}}]}`
	addToLog  = `{"calls": [{"name": "shell", "input": {"command": "echo ran >> log"}}]}`
)

func TestDemo(t *testing.T) {
	u := newUser(t)
	u.store, u.env = "", []string{"TMPDIR=" + u.dir}
	p := u.pawl(0, "demo").said("write_file success")
	contains(t, p.stdout.String(), "scripted", `"eggs\nmilk\n"`, "verified: replayed")
	if left, _ := os.ReadDir(u.dir); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
	u.store = "kept"
	demo := u.json(0, "demo")
	equal(t, "replay", demo("replay", "result"), "verified")
	u.pawl(0, "replay", demo("session"))
}

func TestShowHasTheFixedKeys(t *testing.T) {
	onEachStore(t, func(t *testing.T, u *user) {
		model := newChatServer(t)
		u.write("city", "Oslo")
		p := u.start(model.with("run", "--session=s1", "--workspace=.", "--system=Be brief.", "Weather?")...)
		model.next().say("Looking.").use("read_file", `{"path": "city"}`)
		model.next().use("read_file", `{"path": `)
		model.next().say("Sun").say("ny.").finish("stop")
		p.exits(0).printed("Looking.\n\nSunny.\n").said("c1 read_file success", "c2 read_file error", "session s1", "93 tokens in, 27 out")

		show := u.json(0, "show", "s1")
		for want, path := range map[string][]any{
			"s1": {"session"}, "settled": {"phase"}, "stop": {"reason"}, "null": {"error"}, "[]": {"pending"},
			`{"provenance":"computed","value":93}`: {"usage", "input"},
			`{"provenance":"unavailable"}`:         {"usage", "cache_write"},
			`[{"text":"Weather?","type":"text"}]`:  {"turns", 0, "blocks"},
			`{"path":"city"}`:                      {"turns", 1, "blocks", 1, "input"},
			"success":                              {"turns", 2, "blocks", 0, "outcome"},
			`{"id":"c2","input":null,"name":"read_file","raw_input":"{\"path\": ","type":"tool_call"}`: {"turns", 3, "blocks", 0},
		} {
			equal(t, fmt.Sprint(path), show(path...), want)
		}
		contains(t, u.pawl(0, "show", "s1").stdout.String(), "settled (stop)", "[c1 call] read_file", "Oslo", "Sunny.")
		equal(t, "listed", u.json(0, "sessions")(0, "session"), "s1")
		equal(t, "another namespace", u.json(0, "sessions", "--namespace=other")(), "[]")

		request := u.json(0, "show", "s1", "--run", show("run"), "--request=2")
		equal(t, "request", []string{request("system"), request("turns", 2, "role"), request("turns", 3)}, []string{"Be brief.", "tool", "absent"})
		contains(t, u.pawl(0, "show", "s1", "--run=1", "--request=1").stdout.String(), "Be brief.", "read_file: ", "Weather?")
		u.pawl(1, "show", "s1", "--request=4")
		u.pawl(0, "resume", "s1").printed("Sunny.\n")
	})
}

func TestEachProtocol(t *testing.T) {
	t.Parallel()
	for prefix, c := range map[string]struct{ recording, base, path, key string }{
		"openai":           {"openai-responses", "/v1", "/v1/responses", "openai-secret"},
		"openai-responses": {"openai-responses", "/v1", "/v1/responses", "openai-secret"},
		"openai-chat":      {"openai-chat", "/v1", "/v1/chat/completions", "openai-secret"},
		"ollama":           {"openai-chat", "/v1", "/v1/chat/completions", ""},
		"anthropic":        {"anthropic", "", "/v1/messages", "anthropic-secret"},
		"gemini":           {"gemini", "", "/v1beta/models/m:1b:streamGenerateContent", "gemini-secret"},
	} {
		t.Run(prefix, func(t *testing.T) {
			u := newUser(t)
			u.env = []string{"OPENAI_API_KEY=openai-secret", "ANTHROPIC_API_KEY=anthropic-secret", "GEMINI_API_KEY=gemini-secret"}
			recording := filepath.Join("../../driver/provider/testdata", c.recording, "text")
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				equal(t, "path", r.URL.Path, c.path)
				equal(t, "key", regexp.MustCompile(`\w+-secret`).FindString(fmt.Sprint(r.Header)), c.key)
				stream, _ := os.ReadFile(recording + ".sse")
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = w.Write(stream)
			}))
			defer server.Close()
			var want struct{ Text string }
			if data, _ := os.ReadFile(recording + ".expected.json"); json.Unmarshal(data, &want) != nil {
				t.Fatal("no expected result")
			}
			run := u.json(0, "run", "--model", prefix+":m:1b", "--base-url", server.URL+c.base+"?token=url-secret", "Hi")
			equal(t, "text", run("text"), want.Text)
			if export := u.pawl(0, "export", run("session")).stdout.String(); strings.Contains(export, "secret") {
				t.Errorf("a key was stored:\n%s", export)
			}
		})
	}
}

func TestAPipeGetsTextAsItComesAndARetryDoesNotRepeatIt(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	p := u.start(model.with("run", "Hi")...)
	first := model.next().say("It is")
	p.stdout.await(t, "It is")
	first.drop()
	model.next().say("It is so.").finish("stop")
	p.exits(0).printed("It is so.\n")
}

func TestExitCodes(t *testing.T) {
	u, model := newUser(t), newChatServer(t)
	u.pawl(4, "run", u.script(`{"text": "Half", "finish": "length"}`), "Hi").printed("Half\n").said("length")
	u.pawl(4, "run", u.script(`{"finish": "content_filter"}`), "Hi").said("content_filter")
	u.pawl(4, "run", u.script(writeNote), "--workspace=.", "--approve=auto", "--max-steps=2", "--session=s", "Hi").said("--max-steps")
	show := u.json(0, "show", "s")
	equal(t, "ending", []string{show("reason"), show("detail"), show("turns", 4, "role")}, []string{"policy", "max_steps", "tool"})

	p := u.start(model.with("run", "--session=f", "--retries=0", "--idle-timeout=50ms", "Hi")...)
	p.exits(1).printed("").said("model_failed")
	equal(t, "kind", u.json(0, "show", "f")("error", "kind"), "model_failed")
	equal(t, "resumed", u.json(1, "resume", "f")("phase"), "faulted")
}

func TestBadInputGetsOneLine(t *testing.T) {
	t.Parallel()
	gone := httptest.NewServer(nil)
	gone.Close()
	const ok = "run Hi --model=script:ok "
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"run Hi", 2, "--model"},
		{"run Hi --model=gpt-5", 2, "unknown protocol"},
		{"run Hi --model=anthropic:", 2, "needs a name"},
		{"run Hi --model=openai:m --base-url=" + gone.Listener.Addr().String(), 2, "--base-url"},
		{"run Hi --model=script:none", 2, "none"},
		{"run Hi --model=script:broken", 2, "a script is"},
		{"run Hi --model=script:misspelt", 2, `"txt"`},
		{"run --model=script:ok", 2, "prompt is empty"},
		{ok + "there", 2, "quotes"},
		{ok + "--session=../x", 2, "cannot be a session id"},
		{ok + "--session=", 2, "cannot be a session id"},
		{ok + "--mcp=broken", 2, "broken"},
		{ok + "--mcp=absent-server", 1, "absent-server"},
		{ok + "--workspace=none", 2, "--workspace"},
		{ok + "--approve=yes", 2, "accept-edits"},
		{ok + "--on-busy=wait", 2, "supersede"},
		{ok + "--max-steps=0", 2, "1 or more"},
		{ok + "--retries=-1", 2, "0 or more"},
		{ok + "--idle-timeout=5", 2, "--idle-timeout"},
		{ok + "--nope", 2, "pawl run --help"},
		{ok + "--store=mysql://me:hunter2@" + gone.Listener.Addr().String(), 2, "--store"},
		{ok + "--store=sqlite:", 2, "needs a file"},
		{ok + "--store=ok", 1, "--store"},
		{ok + "--store=sqlite:ok", 1, "--store"},
		{ok + "--store=postgres://me:hunter2@" + gone.Listener.Addr().String(), 1, "--store"},
		{"run Hi --model=openai-chat:m --retries=1 --store=other --base-url=" + gone.URL, 1, "model_failed"},
		{"rnu", 2, "did you mean run"},
		{"show", 2, "pawl show SESSION"},
		{"show ../x", 2, "cannot be a session id"},
		{"replay ../x", 2, "cannot be a session id"},
		{"replay", 2, "--file"},
		{"replay --file=broken --html=page", 1, "not a Pawl export"},
		{"import broken", 1, "export"},
		{"import none", 1, "none"},
		{"gc --older-than=soon", 2, "7d"},
	} {
		t.Run(c.args, func(t *testing.T) {
			u := newUser(t)
			u.write("ok", sayHello)
			u.write("broken", "{not json")
			u.write("misspelt", `{"txt": "Hello."}`)
			u.write("absent-server", `{"mcpServers": {"a": {"command": "./no-such-program"}}}`)
			said := u.pawl(c.code, strings.Fields(c.args)...).printed("").said(c.want).stderr.String()
			if strings.Count(said, "\n") != 1 || strings.Contains(said, "hunter2") {
				t.Errorf("want one line and no password, got %q", said)
			}
			for _, name := range []string{"store", "page"} {
				if _, err := os.Stat(filepath.Join(u.dir, name)); err == nil {
					t.Errorf("%s was created", name)
				}
			}
			equal(t, "the file given as a store", u.read("ok"), sayHello)
		})
	}
}

// Making a model calls nothing, so this cannot reach a provider.
func TestAMissingKeyIsNamed(t *testing.T) {
	for protocol, variable := range map[string]string{"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"} {
		t.Setenv(variable, " ")
		_, err := (&agentFlags{model: protocol + ":m"}).newModels()
		exit, _ := errors.AsType[exitError](err)
		equal(t, "code", exit.code, exitUsage)
		contains(t, exit.message, variable)
	}
}

func TestOnlyAWriteCreatesAStore(t *testing.T) {
	u := newUser(t)
	for _, u.store = range []string{"", "folder", "sqlite:file"} {
		for _, args := range []string{"sessions", "pending", "gc"} {
			u.pawl(0, args)
		}
		for _, args := range []string{"show s", "replay s", "export s", "resume s", "approve s c1", "abort s", "fork s", "revise s", "delete s"} {
			u.pawl(1, strings.Fields(args)...).printed("").said(`no session "s"`)
		}
	}
	if made, _ := os.ReadDir(u.dir); len(made) > 0 {
		t.Errorf("reading made %v", made)
	}
	u.store = ""
	u.pawl(0, "run", u.script(sayHello), "--session=s", "Hi")
	u.pawl(0, "show", "s", "--store=data/pawl")
}

// asSaved returns a text in the forms that editors and shells give it.
func asSaved(text string) map[string]string {
	crlf := "\ufeff" + strings.ReplaceAll("\n"+text+"\n", "\n", "\r\n")
	var little, big []byte
	for _, unit := range utf16.Encode([]rune(crlf)) {
		little, big = append(little, byte(unit), byte(unit>>8)), append(big, byte(unit>>8), byte(unit))
	}
	return map[string]string{"plain": text, "crlf": crlf, "utf16le": string(little), "utf16be": string(big)}
}

func TestFilesFromAnyEditor(t *testing.T) {
	u := newUser(t)
	for form := range asSaved("") {
		for i, replies := range []string{"{\"text\": \"Grüß 😀\"}\n\n" + sayDone, "[\n{\"text\": \"Grüß 😀\"}\n]"} {
			u.stdin = asSaved("Två\nrader")[form]
			id := fmt.Sprint(form, i)
			u.pawl(0, "run", u.script(asSaved(replies)[form]), "--session", id, "--mcp", u.write("mcp", asSaved(`{"mcpServers": {}}`)[form])).printed("Grüß 😀\n")
			equal(t, form, u.json(0, "show", id)("turns", 0, "blocks", 0, "text"), "Två\nrader")
		}
		export := u.write("export", asSaved(u.pawl(0, "export", form+"0").stdout.String())[form])
		u.pawl(0, "replay", "--file", export)
		u.pawl(0, "import", export, "--namespace=moved").printed(form + "0\n")
	}
}

func TestNoControlSequenceGetsThrough(t *testing.T) {
	u := newUser(t)
	const hostile = `\u001b]0;title\u0007\u009b2J\rback\b`
	model := u.script(`{"text": "` + hostile + `", "reasoning": "` + hostile + `", "calls": [{"name": "` + hostile + `"},
		{"name": "write_file", "input": {"path": "a", "content": "` + "\u009b2J" + `"}}, {"name": "ask_user", "input": {"question": "` + hostile + `"}}]}`)
	outputs := []*process{u.pawl(3, "run", model, "--workspace=.", "--ask-user", "--session=s", "\x1b[2J")}
	for _, args := range []string{"show s", "show s --json", "show s --request=1", "pending", "pending --json", "leaves s", "replay s"} {
		outputs = append(outputs, u.pawl(0, strings.Fields(args)...))
	}
	for _, p := range outputs {
		if all := p.stdout.String() + p.stderr.String(); strings.ContainsAny(all, "\x1b\a\u009b\r\b") {
			t.Errorf("%q printed %q", p.cmd.Args, all)
		}
	}
	equal(t, "the text in JSON", u.json(0, "show", "s")("turns", 1, "blocks", 1, "text"), "\x1b]0;title\a\u009b2J\rback\b")
}

func TestAKeyRunsOnce(t *testing.T) {
	u := newUser(t)
	args := []string{"run", u.script(sayHello, sayDone), "--session=s", "--key=k"}
	u.pawl(0, append(args, "Hi")...).printed("Hello.\n")
	u.pawl(0, append(args, "Hi")...).printed("Hello.\n")
	u.pawl(1, append(args, "Other")...).printed("")
	equal(t, "a third turn", u.json(0, "show", "s")("turns", 2), "absent")
}

func TestHelpAndCompletion(t *testing.T) {
	u := newUser(t)
	reference, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range newApp().root().Commands() {
		contains(t, cmd.Example, "pawl "+cmd.Name())
		contains(t, string(reference), "`pawl "+cmd.Name())
		if cmd.GroupID != "Host" { // their own flags are with their guides
			contains(t, string(reference), regexp.MustCompile(`--[a-z][a-z-]+`).FindAllString(cmd.LocalFlags().FlagUsages(), -1)...)
		}
	}
	contains(t, u.pawl(0, "--version").stdout.String(), "pawl version ")
	contains(t, u.pawl(0, "completion", "bash").stdout.String(), "__complete")
	u.pawl(2, "completion", "csh").printed("").said("bash, zsh")
	u.store = ""
	u.pawl(3, "run", u.script(writeNote), "--workspace=.", "--session=held", "Hi")
	contains(t, u.pawl(0, "__complete", "show", "h").stdout.String(), "held\n")
	contains(t, u.pawl(0, "__complete", "approve", "held", "").stdout.String(), "c1\n")
}

func TestServerEverything(t *testing.T) {
	server := filepath.Join(testenv.Need(t, "PAWL_TEST_NODE"), "node_modules/@modelcontextprotocol/server-everything/dist/index.js")
	u := newUser(t)
	model := u.script(`{"calls": [{"name": "echo", "input": {"message": "ping"}}, {"name": "get-tiny-image"}]}`, sayDone)
	file := func(trust bool) string {
		return "--mcp=" + u.write("mcp.json", fmt.Sprintf(`{"mcpServers": {"all": {"command": "node", "args": [%q], "trust": %t}}}`, server, trust))
	}
	u.pawl(3, "run", model, file(false), "--session=s", "Hi")
	u.pawl(0, "approve", "s", "c1")
	u.pawl(2, "resume", "s").said("--mcp", "mcp.json")
	u.pawl(0, "resume", "s", file(false), "--approve=auto").printed("Done.\n")
	show := u.json(0, "show", "s")
	contains(t, show("turns", 2, "blocks"), "Echo: ping", "image/png")
	u.pawl(0, "run", model, file(true), "Hi").printed("Done.\n")
}

func TestLlamaServer(t *testing.T) {
	address := testenv.Need(t, "PAWL_TEST_LLAMA")
	u := newUser(t)
	for protocol, base := range map[string]string{"ollama": "/v1", "openai": "/v1", "anthropic": ""} {
		p := u.start("run", "--session", protocol, "--model", protocol+":tiny", "--base-url", address+base, "--max-output-tokens=8", "Hello")
		_ = p.cmd.Wait() // its weights are random, so it may stop, reach the limit or say nothing
		show := u.json(0, "show", protocol)
		equal(t, protocol+": "+p.stderr.String(), p.cmd.ProcessState.ExitCode(), map[string]int{"stop": 0, "length": 4, "other": 4}[show("reason")])
		equal(t, "phase", show("phase"), "settled")
		u.pawl(0, "replay", protocol)
	}
}
