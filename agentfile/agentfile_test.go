package agentfile_test

import (
	"context"
	"fmt"
	"log"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/agentfile"
	"github.com/pawl/pawl/driver"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/skill"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

func toolsNamed(names ...string) (tools []tool.Tool) {
	for _, name := range names {
		tools = append(tools, tool.New(name, name, func(context.Context, struct{}) (string, error) { return "ok", nil }))
	}
	return tools
}

func ExampleTeam() {
	model := script.New(script.Say("Edit main.go."), script.Say("I edited it."), script.Say("Add a --quiet flag"))
	tools := toolsNamed("list_files", "search_files", "read_file", "write_file", "edit_file", "shell")

	files, err := agentfile.Read("../examples/stages")
	if err != nil {
		log.Fatal(err)
	}
	team, err := agentfile.Team(files, func(agentfile.File) (agentfile.Kit, error) {
		return agentfile.Kit{Model: model, Tools: tools}, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	agent := pawl.New(nil, team)

	fmt.Println(agent.Text(context.Background(), "Add a --quiet flag."))
	// Output: Add a --quiet flag <nil>
}

// teamOf reads files named a.md, b.md and so on, with these front matters.
func teamOf(model driver.Model, fronts ...string) (pawl.Option, error) {
	fsys := fstest.MapFS{"README.md": {}, "s/tax/SKILL.md": {Data: []byte("---\ndescription: Tax\n---")}}
	for i, front := range fronts {
		fsys[fmt.Sprintf("%c.md", 'a'+i)] = &fstest.MapFile{Data: fmt.Appendf(nil, "---\n%s\n---\nI am %c.", front, 'a'+i)}
	}
	files, err := agentfile.ReadFS(fsys, ".")
	if err != nil {
		return pawl.Option{}, err
	}
	return agentfile.Team(files, func(agentfile.File) (agentfile.Kit, error) {
		skills, err := skill.ReadFS(fsys)
		return agentfile.Kit{Model: model, Tools: toolsNamed("lookup", "refund"), Skills: skills}, err
	})
}

func TestEachAgentHasWhatItsFileSays(t *testing.T) {
	replies := []script.Reply{script.Use("c", `{"task": "Look"}`), script.Say("Found."), script.Use("transfer_to_b", `{}`), script.Say("Done.")}
	var calls []string
	team, err := teamOf(&script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		call, _, _ := strings.Cut(req.System, "\n")
		for tool := range req.Tools.All() {
			call += " " + tool.Name
		}
		calls = append(calls, call)
		return replies[len(calls)-1], nil
	}}, "tools: [c]\nskills: []\nsubagents: [c]\ntransfer_to: b", "", "tools: lookup\nskills: [tax]\nthen: a")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := pawl.New(nil, team).Text(t.Context(), "Go"); err != nil {
		t.Fatal(err)
	}
	want := []string{"I am a. c transfer_to_b", "I am c. lookup read_skill", "I am a. c transfer_to_b", "I am b. lookup refund read_skill"}
	if diff := cmp.Diff(want, calls); diff != "" {
		t.Error(diff)
	}
}

func TestAFileDetachesToolsAndSubAgents(t *testing.T) {
	team, err := teamOf(&script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		if req.Turns.Last().Text() != "Go" {
			return script.Say("Done."), nil
		}
		return script.Reply{Calls: []script.Call{{Name: "lookup"}, {Name: "refund"}, {Name: "b", Input: []byte(`{"task": "Look"}`)}}}, nil
	}}, "subagents: b\ndetach: refund, b", "")
	if err != nil {
		t.Fatal(err)
	}
	session := pawl.New(nil, team).NewSession()
	run, err := session.Submit(t.Context(), pawl.Input{Text: "Go"})
	if err == nil {
		_, err = run.Wait(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]bool{"c1": false, "c2": true, "c3": true} {
		if record, err := session.Call(t.Context(), id); err != nil || record.Call.Detached != want {
			t.Errorf("%s is detached: %v, %v", id, record.Call.Detached, err)
		}
	}
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	text := "---\nmodel: script:r.jsonl\nmcp: [../m.json]\nworkspace: .\napprove: auto\nsub_agents: [x]\n---\nHello."
	files, err := agentfile.ReadFS(fstest.MapFS{"team/ann.md": {Data: []byte(text)}}, "team/ann.md")
	path := filepath.Join("team", "ann.md")
	want := []agentfile.File{{
		Path: path, Name: "ann", Prompt: "Hello.", Approve: snapshot.ModeAuto,
		Model: "script:" + filepath.Join("team", "r.jsonl"), MCP: []string{"m.json"}, Workspace: "team",
		Warnings: []string{path + `: the key "sub_agents" is unknown, and has no effect; did you mean subagents?`},
	}}
	if diff := cmp.Diff(want, files); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestAnErrorNamesTheFile(t *testing.T) {
	var chain []string
	for name := 'b'; name <= 'j'; name++ {
		chain = append(chain, "subagents: "+string(name))
	}
	for want, fronts := range map[string][]string{
		`b.md: unknown tool "refnud"; did you mean refund?`: {"", "tools: [refnud]"},
		`a.md: unknown skill "pdf"; it was given tax`:       {"skills: pdf"},
		`a.md: unknown agent "sales"`:                       {"transfer_to: [sales]"},
		`a.md: unknown agent "next"`:                        {"then: next"},
		`a.md: the sub-agents form a cycle: a, b, a`:        {"subagents: [b]", "subagents: [a]"},
		`j.md: sub-agents may be 8 deep`:                    append(chain, ""),
		`a.md: the sub-agent "b b" needs a name`:            {"subagents: [b b]", "name: b b"},
		`a.md: two tools would be named "refund"`:           {"subagents: [refund]", "name: refund"},
		`b.md: the name "a" is taken by a.md`:               {"", "name: a"},
		`a.md: detach: unknown tool "refund"`:               {"tools: lookup\ndetach: [refund]"},
		`a.md: detach: unknown tool "transfer_to_b"`:        {"transfer_to: b\ndetach: transfer_to_b", ""},
		`a.md: approve must be manual`:                      {"approve: yes"},
		`a.md: line 2: then must be text`:                   {"then: [a, b]"},
		`.: the folder has no agent file`:                   {},
	} {
		if _, err := teamOf(script.New(), fronts...); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
