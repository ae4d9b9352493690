// Package scenariofile plays the scenario files of a test. In such a file a line at the
// margin is a command, and the indented lines below it are what came of it.
package scenariofile

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var rewrite = flag.Bool("rewrite", false, "write what happens into the scenario files")

// A Printer adds a line to what came of the current command.
type Printer func(format string, args ...any)

// Run plays each file in testdata, and fails if one does not say what happens. It
// calls begin at the start of a file and for each command "new", and gives the other
// commands to the function that begin returns.
func Run(t *testing.T, begin func(*testing.T, Printer) (command func(line string))) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scenario files")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			want := strings.ReplaceAll(string(data), "\r\n", "\n")
			if got := play(t, want, begin); *rewrite {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("-file +now; if this is intended, run with -rewrite:\n%s", diff)
			}
		})
	}
}

func play(t *testing.T, script string, begin func(*testing.T, Printer) func(string)) string {
	var out strings.Builder
	printer := func(format string, args ...any) {
		fmt.Fprintf(&out, "    %s\n", strings.TrimSpace(fmt.Sprintf(format, args...)))
	}
	command := begin(t, printer)
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, "    ") {
			continue
		}
		out.WriteString(line)
		switch line = strings.TrimSpace(line); {
		case line == "new":
			command = begin(t, printer)
		case line != "" && line[0] != '#':
			command(line)
		}
	}
	return out.String()
}
