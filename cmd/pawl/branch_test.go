package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestBranches(t *testing.T) {
	onEachStore(t, func(t *testing.T, u *user) {
		model := u.script(sayHello, writeNote, sayDone)
		u.pawl(0, "run", model, "--session=s", "One")
		u.pawl(0, "run", model, "--session=s", "--workspace=.", "--approve=auto", "Two")
		old := u.json(0, "show", "s")

		u.pawl(0, "fork", "s", "copy", "--turn", old("turns", 1, "id")[:8]).printed("copy\n")
		u.pawl(1, "fork", "s", "copy").said("already exists")
		u.pawl(1, "fork", "s", "--turn=zz").said("no turn")
		fork := u.json(0, "show", "copy")
		equal(t, "the fork", []string{fork("turns", 1, "id"), fork("turns", 2)}, []string{old("turns", 1, "id"), "absent"})
		u.pawl(0, "revise", "copy", model, "Uno").printed("Hello.\n")

		u.pawl(2, "revise", "s", "Three").said("--workspace")
		refusal := u.pawl(1, "revise", "s", "Three", "--workspace=.").stderr.String()
		u.pawl(0, "revise", "s", "Three", "--workspace=.", "--confirm", regexp.MustCompile(`[0-9a-f]{16}`).FindString(refusal)).printed("Done.\n")
		equal(t, "the new prompt", u.json(0, "show", "s")("turns", 2, "blocks", 0, "text"), "Three")

		contains(t, u.pawl(0, "show", "s", "--run", old("run")).stdout.String(), "a revision replaced this run")
		contains(t, u.json(0, "show", "s", "--run", old("run"))("invalidated"), "T", "Z")
		equal(t, "the replacement's mark", u.json(0, "show", "s")("invalidated"), "absent")

		leaves := u.json(0, "leaves", "s")
		equal(t, "leaves", []string{leaves(0, "id"), leaves(0, "live"), leaves(1, "live"), leaves(2)}, []string{old("turns", 5, "id"), "false", "true", "absent"})
		equal(t, "young runs dropped", u.json(0, "gc")("runs"), "0")
		equal(t, "runs dropped", u.json(0, "gc", "--older-than=0")("runs"), "1")
		contains(t, u.pawl(0, "replay", "s").stdout.String(), "floor")

		u.pawl(0, "branch", "s", old("turns", 1, "id")[:12])
		equal(t, "a third turn", u.json(0, "show", "s")("turns", 2), "absent")
		u.pawl(0, "revise", "s", "--run=1").printed("Hello.\n")

		u.pawl(1, "delete", "s", "--runs", old("run"))
		u.pawl(0, "delete", "s")
		u.pawl(1, "show", "s")
		u.pawl(0, "replay", "copy")
	})
}

func TestExportAndImport(t *testing.T) {
	onEachStore(t, func(t *testing.T, u *user) {
		u.pawl(3, "run", u.script(writeNote, sayDone), "--store=first", "--session=s", "--workspace=.", "A private matter")
		u.pawl(0, "approve", "s", "c1", "--store=first")
		u.stdin = u.pawl(0, "export", "s", "--store=first").stdout.String()
		u.pawl(0, "import", "-").printed("s\n")
		u.pawl(1, "import", "-").said("already exists")
		equal(t, "the import", u.json(0, "show", "s")(), u.json(0, "show", "s", "--store=first")())
		equal(t, "the note before a resume", u.read("note"), "")
		u.pawl(0, "resume", "s", "--workspace=.", "--model=script:"+u.write("moved", writeNote+sayDone)).printed("Done.\n")
		equal(t, "the note", u.read("note"), "x")

		redacted := u.pawl(0, "export", "s", "--redact").stdout.String()
		if strings.Contains(redacted, "private") {
			t.Errorf("content shows in:\n%s", redacted)
		}
		file := u.write("redacted", redacted)
		equal(t, "steps", u.json(0, "replay", "--file", file)("replayed"), u.json(0, "replay", "s")("replayed"))
		u.pawl(2, "replay", "--file", file, "--html", file).said("overwrite")
		equal(t, "the export", u.read(file), redacted)
	})
}

func TestReplay(t *testing.T) {
	u := newUser(t)
	u.pawl(0, "run", u.script(sayHello), "--session=s", "Greetings")
	first := u.json(0, "replay", "s", "--until=1")
	equal(t, "step 1", []string{first("result"), first("replayed"), first("state", "phase")}, []string{"verified", "1", "invoking"})
	u.pawl(0, "replay", "s", "--until=1").said("stopped the replay after step 1")
	u.pawl(1, "replay", "s", "--until=99").printed("")
	u.pawl(0, "replay", "s", "--html=page")
	contains(t, u.read("page"), "<html", "Greetings")
	u.pawl(1, "replay", "s", "--html=no/page").said("--html")

	export := u.pawl(0, "export", "s").stdout.String()
	altered := u.write("altered", strings.Replace(export, "Greetings", "Greetingz", 1))
	equal(t, "an altered export", u.json(1, "replay", "--file", altered)("result"), "damaged")
	u.pawl(1, "import", u.write("cut", export[:len(export)/2]), "--namespace=n")
	equal(t, "a failed import", u.json(0, "sessions", "--namespace=n")(), "[]")

	_ = fs.WalkDir(os.DirFS(u.dir), "store", func(path string, _ fs.DirEntry, _ error) error {
		if text := u.read(path); strings.Contains(text, "Greetings") {
			u.write(filepath.FromSlash(path), strings.Replace(text, "Greetings", "Greetingz", 1))
		}
		return nil
	})
	u.pawl(1, "replay", "s").printed("").said("damaged")
}
