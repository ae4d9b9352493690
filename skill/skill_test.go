package skill_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/skill"
	"github.com/pawl/pawl/snapshot"
)

func ExampleOffer() {
	model := script.New(script.Use("read_skill", `{"name": "commit-message"}`), script.Say("Add a --quiet flag"))

	skills, err := skill.Read("../examples/stages/skills")
	if err != nil {
		log.Fatal(err)
	}
	agent := pawl.New(model, skill.Offer(skills...))

	fmt.Println(agent.Text(context.Background(), "Write the commit message."))
	// Output: Add a --quiet flag <nil>
}

func text(s string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(s)} }

func described(description string) *fstest.MapFile {
	return text("---\ndescription: " + description + "\n---\nDo as " + description + " says.")
}

func load(t *testing.T, fsys fs.FS) pawl.Option {
	t.Helper()
	skills, err := skill.ReadFS(fsys)
	if err != nil {
		t.Fatal(err)
	}
	return skill.Offer(skills...)
}

// call has a model call read_skill, and returns the result and the request that had it.
func call(t *testing.T, name, path string, offset int, opts ...pawl.Option) (string, snapshot.Request) {
	t.Helper()
	input, _ := json.Marshal(map[string]any{"name": name, "path": path, "offset": offset})
	var last snapshot.Request
	agent := pawl.New(&script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		if last = req; req.Turns.Len() == 1 {
			return script.Use("read_skill", string(input)), nil
		}
		return script.Say("Done."), nil
	}}, opts...)
	defer agent.Close(t.Context())
	if _, err := agent.Text(t.Context(), "Go"); err != nil {
		t.Fatal(err)
	}
	return last.Turns.Last().Blocks.At(0).Text, last
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestThePromptListsSkillsAndTheToolReadsThem(t *testing.T) {
	hidden := fstest.MapFS{"deploy/SKILL.md": text("---\ndisable-model-invocation: true\n---\nShip it.")}
	opts := []pawl.Option{load(t, hidden), load(t, fstest.MapFS{"all/deep/tax/skill.md": described("Tax")}), load(t, fstest.MapFS{
		"pdf/SKILL.md":                text("\ufeff---\r\nname: pdf-forms\r\ndescription: Use when: asked\r\nlicense: MIT\r\n---\r\nFill it.\r\nThen sign.\r\n"),
		"pdf/refs/fields.md":          text("\ufeffa\r\nb"),
		"pdf/logo.png":                text("\x89PNG\x00"),
		"pdf/node_modules/x/index.js": text(""),
		"README.md":                   text("No skill."),
	}), pawl.System("Be brief.")}

	got, req := call(t, "pdf-forms", "", 0, opts...)
	equal(t, got, "Fill it.\nThen sign.\n\nThe skill has these files. To read one, give its path to read_skill.\nlogo.png\nrefs/fields.md")
	equal(t, regexp.MustCompile(`(?m)^(Be|- ).*`).FindAllString(req.System, -1), []string{"Be brief.", "- tax: Tax", "- pdf-forms: Use when: asked"})
	equal(t, []any{req.Tools.Len(), req.Tools.At(0).Class, req.Tools.At(0).Idempotent}, []any{1, snapshot.ClassFree, true})
	for args, want := range map[[2]string]string{
		{"tax"}:                           "Do as Tax says.",
		{"pdf-forms", "./refs/fields.md"}: "a\nb",
		{"pdf-forms", "refs/"}:            "refs/fields.md",
		{"pdf-forms", "logo.png"}:         "logo.png: line 1 has a zero byte",
		{"pdf-forms", "gone.md"}:          "gone.md: file does not exist",
		{"pdf_forms"}:                     `there is no skill "pdf_forms"; did you mean pdf-forms?`,
		{"deploy"}:                        `there is no skill "deploy"`,
	} {
		if got, _ := call(t, args[0], args[1], 0, opts...); !strings.HasPrefix(got, want) {
			t.Errorf("%q gave %q, want %q", args, got, want)
		}
	}
	_, req = call(t, "deploy", "", 0, opts[0])
	equal(t, []any{req.System, req.Tools.Len()}, []any{"", 0})
}

func TestTheLaterOfTwoSkillsCounts(t *testing.T) {
	earlier := load(t, fstest.MapFS{"a/SKILL.md": described("Old"), "b/SKILL.md": described("B")})
	later := load(t, fstest.MapFS{"a/SKILL.md": described("New #1"), "b/SKILL.md": described("B\ndisable-model-invocation: true")})
	got, req := call(t, "b", "", 0, earlier, later)
	_, list, _ := strings.Cut(req.System, "\n\n")
	equal(t, []any{list, strings.HasPrefix(got, `there is no skill "b"`)}, []any{"- a: New #1", true})
}

func TestALongFileComesInParts(t *testing.T) {
	long := strings.Repeat("a€", 30_000)
	option := load(t, fstest.MapFS{"s/SKILL.md": described("S"), "s/long": text(long), "s/huge": text(strings.Repeat("a", 1<<20+1))})
	var parts []string
	for offset, more := 0, true; more; {
		got, _ := call(t, "s", "long", offset, option)
		part, note, found := strings.Cut(got, "\n\n[There is more. Call again with offset ")
		parts, more = append(parts, part), found
		offset, _ = strconv.Atoi(strings.TrimSuffix(note, ".]"))
	}
	equal(t, []any{len(parts), strings.Join(parts, "") == long}, []any{3, true})
	got, _ := call(t, "s", "huge", 0, option)
	equal(t, got, "huge: it has 1048577 bytes; the limit is 1048576")
}

func TestASkillCannotReadOutsideItsFolder(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"secret": text("SECRET"), "store/secret": text("SECRET"), "store/s/SKILL.md": described("S"), "store/s/docs/a.md": text("Inside."),
		"skills/other/SKILL.md": described("Other"), "skills/other/secret": text("SECRET"), "skills/thief/x": text(""),
	}); err != nil {
		t.Fatal(err)
	}
	for name, target := range map[string]string{
		"skills/s": filepath.Join(dir, "store/s"), "skills/thief/SKILL.md": "../other/SKILL.md",
		"store/s/relative": "../secret", "store/s/absolute": filepath.Join(dir, "secret"), "store/s/up": "..", "store/s/chain": "docs/../relative",
		"store/s/here": ".", "store/s/loop": "loop", "store/s/docs/link": "../docs/a.md",
	} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Skip(err)
		}
	}
	disk := os.DirFS(filepath.Join(dir, "skills"))
	for _, fsys := range []fs.FS{disk, struct{ fs.FS }{disk}} { // the second cannot say where a link leads
		skills, err := skill.ReadFS(fsys)
		option := skill.Offer(skills...)
		if err == nil || !strings.HasPrefix(err.Error(), filepath.FromSlash("thief/SKILL.md: ")) {
			t.Errorf("a SKILL.md from outside gave %v", err)
		}
		for _, path := range []string{
			"..", "../secret", "../other/secret", "docs/../../secret", `..\secret`, filepath.Join(dir, "secret"),
			"relative", "absolute", "up", "up/secret", "chain", "here/../secret", "loop",
		} {
			if got, req := call(t, "s", path, 0, option); req.Turns.Last().Blocks.At(0).Outcome != snapshot.OutcomeError {
				t.Errorf("%s gave %q", path, got)
			}
		}
		got, _ := call(t, "s", "docs/a.md", 0, option)
		equal(t, got, "Inside.")
	}
	skills, _ := skill.ReadFS(disk)
	got, _ := call(t, "s", "here/docs/link", 0, skill.Offer(skills...))
	equal(t, got, "Inside.")
}

func TestABrokenSkillIsNamedAndTheOthersLoad(t *testing.T) {
	skills, err := skill.ReadFS(fstest.MapFS{
		"a/SKILL.md": described("A"),
		"b/SKILL.md": text("---\nname: a\ndescription: B\n---"),
		"c/SKILL.md": text("---\nname: c\n---"),
		"d":          {Mode: fs.ModeSymlink, Data: []byte("gone")},
	})
	equal(t, len(skills), 1)
	equal(t, strings.Split(filepath.ToSlash(err.Error()), "\n"), []string{
		`b/SKILL.md: the name "a" is taken by a`,
		"c/SKILL.md: the skill needs a description, by which the model knows when to use it",
		"d: the link leads nowhere: file does not exist",
	})
	_, err = skill.ReadFS(fstest.MapFS{"README.md": text("")})
	equal(t, err.Error(), ".: there is no folder with a SKILL.md here")
}
