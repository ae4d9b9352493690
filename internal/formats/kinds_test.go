package formats_test

import (
	"archive/zip"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// declared returns what a pattern's group matches in the source of some packages.
func declared(t *testing.T, pattern string, folders ...string) (names []string) {
	for _, folder := range folders {
		before := len(names)
		for _, path := range must(filepath.Glob(filepath.Join("../..", folder, "*.go"))) {
			if !strings.HasSuffix(path, "_test.go") {
				for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
					names = append(names, match[1])
				}
			}
		}
		if len(names) == before {
			t.Fatalf("nothing in %s matches %s", folder, pattern)
		}
	}
	return names
}

// A failure here means that a kind is new. It needs a new format or new rules, and their fixtures.
func TestEachKindOfSignalAndRecordIsInAFixture(t *testing.T) {
	ctx, signals, keys := t.Context(), map[string]bool{}, []string{}
	read := func(backend store.Backend, namespace string) {
		for _, name := range must(backend.(store.Tracker).Changed(ctx, store.ChangedRequest{Namespace: namespace})).Names {
			ref := store.Ref{Namespace: namespace, Name: name}
			for _, commit := range all(journal.Journal{Backend: backend, Ref: ref}.Commits(ctx, 0)) {
				for _, record := range commit.Records {
					keys = append(keys, record.Key)
				}
			}
			if !strings.HasPrefix(name, "@") {
				for _, step := range all(replay.Stored(backend, ref).Steps(ctx)) {
					signals[reflect.TypeOf(step.Signal).Name()] = true
				}
			}
		}
	}
	backend := restore(t, fmt.Sprint("testdata/", store.Format), "jsonl").Open(t)
	read(backend, namespace)
	read(backend, shopNamespace)
	archive := must(zip.OpenReader(fmt.Sprintf("testdata/journals/%d/journals.zip", fsm.Rules)))
	defer archive.Close()
	for _, file := range archive.File {
		imported := inmem.New()
		must(replay.Import(ctx, must(file.Open()), imported, ""))
		read(imported, "")
	}

	for _, name := range declared(t, `(?m)^func \((\w+)\) signal\(\)`, "signal") {
		if !signals[name] && name != "ToolProgress" { // which is never stored
			t.Errorf("no fixture has a signal.%s", name)
		}
	}
	groups := []string{"age/", "agent/", "principal/", "state/"}
	for _, prefix := range append(groups, declared(t, `(?m)^(?:const |\t)[Kk]ey[A-Z]\w* += "(.+?)"`, "internal/journal", "internal/changes", "tool/memory")...) {
		if !slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, prefix) }) {
			t.Errorf("no fixture has a record %q", prefix)
		}
	}
}
