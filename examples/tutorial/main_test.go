package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/anthropic"
)

// The tutorial's last step is only compiled, since it needs a key.
func Example_realModel() {
	var model = anthropic.New("claude-sonnet-5-5")
	pawl.New(model, pawl.Tools(refund, closeTicket))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// The test follows the page as a reader does. Each Go block is a whole file, and each
// command runs the latest program in one folder and prints what the page shows.
func TestThePageShowsWhatEachStagePrints(t *testing.T) {
	if read(t, "shop.go") != read(t, "first/shop.go") {
		t.Error("the two stages have different copies of shop.go")
	}
	files := []string{"shop.go", "first/main.go", "main.go"}
	dir, program, commands := t.TempDir(), filepath.Join(t.TempDir(), "shop.exe"), 0
	for _, block := range regexp.MustCompile("(?s)```(go|console)\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/tutorial.md"), -1) {
		if block[1] == "go" {
			if len(files) == 0 || !strings.HasPrefix(block[2], "package main\n") || !strings.HasSuffix(read(t, files[0]), block[2]) {
				t.Fatalf("this block is not the whole of the first of %v:\n%s", files, block[2])
			}
			if filepath.Base(files[0]) == "main.go" {
				if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "./"+filepath.Dir(files[0])).CombinedOutput(); err != nil {
					t.Fatalf("%v: %s", err, out)
				}
			}
			files = files[1:]
			continue
		}
		for _, entry := range strings.Split(block[2], "$ ")[1:] {
			line, want, _ := strings.Cut(entry, "\n")
			if strings.HasPrefix(line, "go mod ") {
				continue
			}
			commands++
			line, tail := strings.CutSuffix(line, " | tail -n 6")
			got := goRun(t, program, dir, line)
			if lines := slices.Collect(strings.Lines(got)); tail && len(lines) > 6 {
				got = strings.Join(lines[len(lines)-6:], "")
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("%s (-page +got):\n%s", line, diff)
			}
		}
	}
	if len(files) > 0 || commands == 0 {
		t.Errorf("the page ran %d commands, and lacks the files %v", commands, files)
	}
}

// goRun returns what a line such as "CRASH=refund go run . resume monday" prints.
func goRun(t *testing.T, program, dir, line string) string {
	t.Helper()
	env, args, ok := strings.Cut(line, "go run .")
	if !ok {
		t.Fatalf("the test cannot run %q", line)
	}
	cmd := exec.CommandContext(t.Context(), program, strings.Fields(args)...)
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), "CRASH="), strings.Fields(env)...)
	out, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(out) + exit.Error() + "\n"
	} else if err != nil {
		t.Fatal(err)
	}
	return string(out)
}
