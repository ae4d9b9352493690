//go:build unix

package workspace_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
	"github.com/pawl/pawl/tool/workspace"
)

func TestLinksStayInside(t *testing.T) {
	f := open(t, map[string]string{"../outside": "private"})
	for link, target := range map[string]string{"file": "../outside", "up": "..", "absolute": filepath.Dir(f.dir), "dangling": "../new"} {
		must(t, os.Symlink(target, filepath.Join(f.dir, link)))
	}
	for _, path := range []string{"file", "up/outside", "absolute/outside", "dangling", "up/new/deeper"} {
		f.confined(path, "escapes")
	}
	f.gives("search_files", `{"pattern":"private"}`, "[Nothing matches.]")
	if _, err := os.Lstat(filepath.Join(f.dir, "../new")); err == nil {
		t.Error("something was made outside")
	}
}

func TestChangesKeepLinksAndModes(t *testing.T) {
	f := open(t, map[string]string{"bin/run": "old", "locked": "old"})
	must(t, os.Chmod(filepath.Join(f.dir, "bin/run"), 0o775))
	must(t, os.Chmod(filepath.Join(f.dir, "locked"), 0o444))
	must(t, os.Symlink("../bin/run", filepath.Join(f.dir, "bin/link")))
	must(t, syscall.Mkfifo(filepath.Join(f.dir, "pipe"), 0o600))
	f.gives("edit_file", `{"path":"bin/link","old":"old","new":"new"}`, "Edited bin/link; replacements: 1.")
	f.holds("bin/run", "new")
	if info, err := os.Stat(filepath.Join(f.dir, "bin/run")); err != nil || info.Mode() != 0o775 {
		t.Errorf("the file became %v, %v", info, err)
	}
	f.refuses("write_file", `{"path":"locked","content":"new"}`, "read-only")
	f.refuses("read_file", `{"path":"pipe"}`, "not a regular file")
	f.gives("search_files", `{"pattern":"new"}`, "bin/run:1:new\n")
}

func runShell(ctx context.Context, shell tool.Tool, command string, progress func(string)) (snapshot.Result, error) {
	resp, err := shell.Run(ctx, dispatch.Request{Call: snapshot.Call{Input: fmt.Sprintf(`{"command":%q}`, command)}, Progress: progress})
	return resp.Result, err
}

func TestShell(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "secret")
	shell := open(t, map[string]string{"f": "here"}).Shell(0, "GIVEN_TOKEN=given")
	for command, want := range map[string]string{
		"cat f":                             "success here",
		"cat":                               "success [no output]",
		"echo out; printf err >&2; exit 3":  "error out\nerr\n[exit status 3]",
		"echo $OPENAI_API_KEY $GIVEN_TOKEN": "success given\n",
		"sleep 600 & echo started":          "success started\n",
		`printf '\377'`:                     "success \uFFFD",
	} {
		if got, err := runShell(t.Context(), shell, command, nil); err != nil || string(got.Outcome)+" "+got.Text != want {
			t.Errorf("%s gave %+v, %v; want %q", command, got, err, want)
		}
	}
}

func TestShellOutputIsCappedWhileItStreams(t *testing.T) {
	streamed := 0
	got, err := runShell(t.Context(), open(t, nil).Shell(0), "echo first; yes | head -c 100000000; echo last", func(text string) { streamed += len(text) })
	if err != nil || !strings.HasPrefix(got.Text, "first\n") || !strings.HasSuffix(got.Text, "last\n") || len(got.Text) > 49<<10 {
		t.Errorf("got %d bytes, %v", len(got.Text), err)
	}
	if streamed < 48<<10 || streamed > 49<<10 {
		t.Errorf("%d bytes streamed", streamed)
	}
}

func TestShellStops(t *testing.T) {
	f := open(t, nil)
	got, err := runShell(t.Context(), f.Shell(time.Millisecond), "sleep 600", nil)
	if err != nil || got.Outcome != snapshot.OutcomeUnknown || !strings.Contains(got.Text, "killed after 1ms") {
		t.Errorf("a timeout gave %+v, %v", got, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := runShell(ctx, f.Shell(time.Hour), "echo started; sleep 600", func(string) { cancel() }); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gave %v", err)
	}
}

func TestTheShellAndTheFileToolsShareAFolder(t *testing.T) {
	for _, c := range []struct{ from, path string }{{".", "inner/.."}, {"inner", ".."}, {".", "current"}} {
		t.Run(c.path, func(t *testing.T) {
			f := open(t, map[string]string{"deep/file": "", "name": "work", "../name": "parent", "../other/name": "other"})
			t.Chdir(filepath.Dir(f.dir))
			must(t, os.Symlink("work/deep", "inner"))
			must(t, os.Symlink("work", "current"))
			t.Chdir(filepath.Join(f.dir, "..", c.from))
			var err error
			f.Workspace, err = workspace.Open(c.path)
			must(t, err)
			defer f.Close()
			shell, link := f.Shell(0), filepath.Join(f.dir, "../current")
			must(t, os.Remove(link))
			must(t, os.Symlink("other", link))

			f.gives("read_file", `{"path":"name"}`, "work")
			if got, err := runShell(t.Context(), shell, "cat name", func(string) {}); err != nil || got.Text != "work" {
				t.Errorf("the shell read %q, %v", got.Text, err)
			}
		})
	}
}
