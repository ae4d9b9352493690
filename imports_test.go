package pawl_test

import (
	"errors"
	"go/build"
	"go/parser"
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const modulePath = "github.com/pawl/pawl"

// importGraph maps each of the module's folders to what its package imports on
// any platform: other folders as "./name", and outside packages by their paths.
type importGraph map[string][]string

func readImportGraph(t *testing.T) importGraph { return readImports(t, false) }

// readImports reads either the packages' tests, or their other files.
func readImports(t *testing.T, tests bool) importGraph {
	graph := importGraph{}
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (entry.Name() == "testdata" || isModule(path) || entry.Name()[0] == '.'):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") != tests:
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		from := "./" + filepath.ToSlash(filepath.Dir(path))
		for _, spec := range file.Imports {
			to := strings.Trim(spec.Path.Value, `"`)
			if to == modulePath {
				to = "./."
			}
			graph[from] = append(graph[from], strings.Replace(to, modulePath, ".", 1))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

func isModule(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "go.mod"))
	return err == nil
}

// reach returns all that a package links, up to the first package outside the module.
func (g importGraph) reach(from string) []string {
	found := []string{from}
	for i := 0; i < len(found); i++ {
		for _, to := range g[found[i]] {
			if !slices.Contains(found, to) {
				found = append(found, to)
			}
		}
	}
	return found[1:]
}

func isUnder(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(f string) bool { return path == f || strings.HasPrefix(path, f+"/") })
}

func isThirdParty(path string) bool {
	host, _, _ := strings.Cut(path, "/")
	return !build.IsLocalImport(path) && strings.Contains(host, ".")
}

func TestCoreImports(t *testing.T) {
	graph := readImportGraph(t)
	for from, allowed := range map[string]string{
		"./snapshot": "",
		"./signal":   "./snapshot",
		"./effect":   "./snapshot",
		"./fsm":      "./snapshot ./signal ./effect",
		"./dispatch": "./snapshot ./signal ./effect",
		"./ledger":   "./snapshot ./effect",
		"./store":    "./snapshot ./signal ./effect",
		"./driver":   "./snapshot ./signal ./effect ./fsm ./dispatch ./ledger ./store",
	} {
		for _, to := range graph.reach(from) {
			if isThirdParty(to) || build.IsLocalImport(to) && !strings.Contains(to, "/internal/") && !slices.Contains(strings.Fields(allowed), to) {
				t.Errorf("%s links %s", from, to)
			}
		}
	}
}

func TestLayerImports(t *testing.T) {
	graph := readImportGraph(t)
	for from := range graph {
		for _, to := range graph.reach(from) {
			if isUnder(from, "./store") && to == "./fsm" || isUnder(from, "./tool") && to == "./." || to == "unsafe" {
				t.Errorf("%s links %s", from, to)
			}
		}
	}
}

func TestRootLinksNoOutsideSystem(t *testing.T) {
	for _, to := range readImportGraph(t).reach("./.") {
		if isThirdParty(to) && !isUnder(to, "github.com/google/jsonschema-go") || strings.HasPrefix(to, "./driver/") && to != "./driver/internal/fair" ||
			isUnder(to, "./store/sqlite", "./store/postgres", "./tool/mcp", "./server", "database") {
			t.Errorf("the root package links %s", to)
		}
	}
}

// go mod tidy puts in a program's go.sum what the tests of its imports link, too.
// A test that needs a database belongs in durability_test.
func TestASmallProgramHasASmallGoSum(t *testing.T) {
	graph, tests := readImportGraph(t), readImports(t, true)
	allowed := strings.Fields(`github.com/aymanbagabas/go-udiff github.com/go-faster/jx github.com/gofrs/flock github.com/google/go-cmp
		github.com/google/jsonschema-go go.uber.org/goleak golang.org/x pgregory.net/rapid`)
	graph["program"] = strings.Fields("./. ./tool ./driver/anthropic ./driver/gemini ./driver/openai ./driver/modelhttp ./driver/provider ./driver/script")
	for _, linked := range graph.reach("program") {
		for _, imported := range slices.Compact(slices.Sorted(slices.Values(tests[linked]))) {
			needs := append(graph.reach(imported), imported)
			if i := slices.IndexFunc(needs, func(to string) bool { return isThirdParty(to) && !isUnder(to, allowed...) }); i >= 0 {
				t.Errorf("the tests of %s import %s, which needs %s", linked, imported, needs[i])
			}
		}
		if isThirdParty(linked) && !isUnder(linked, allowed...) {
			t.Errorf("the program links %s", linked)
		}
	}
}

func TestServerLinksNoProtocolThatItIsNotGiven(t *testing.T) {
	graph := readImportGraph(t)
	if graph["./server/agui"] == nil || slices.Contains(graph.reach("./server"), "./server/agui") {
		t.Error("./server/agui is missing, or ./server links it")
	}
}

func TestOnlyTheCommandLinksACP(t *testing.T) {
	graph := readImportGraph(t)
	for from := range graph {
		if !isUnder(from, "./acp", "./cmd/pawl") && slices.Contains(graph.reach(from), "github.com/coder/acp-go-sdk") {
			t.Errorf("%s links the Agent Client Protocol", from)
		}
	}
}

func TestNoTwoPackagesShareAName(t *testing.T) {
	folders := map[string]string{}
	for folder := range readImportGraph(t) {
		name := filepath.Base(folder)
		if other, taken := folders[name]; taken {
			t.Errorf("%s and %s have the same name", folder, other)
		}
		folders[name] = folder
	}
}

// The reducer has no clock, randomness, I/O, goroutine or float. Nor do the owner
// machine and the follower have a clock, goroutine or lock.
func TestReducerIsPure(t *testing.T) {
	graph := readImportGraph(t)
	for _, to := range graph.reach("./fsm") {
		if isUnder(to, "os", "io", "net", "log", "context", "runtime", "syscall", "math/rand", "crypto/rand", "hash/maphash") {
			t.Errorf("./fsm links %s", to)
		}
	}
	for _, folder := range []string{"fsm", "snapshot", "internal/owner", "internal/follow"} {
		paths, _ := filepath.Glob(folder + "/*.go")
		for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
			if err := checkPure(path); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func checkPure(path string) error {
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile(path, -1, len(source)), source, nil, 0)
	for last := ""; ; {
		_, kind, word := s.Scan()
		switch {
		case kind == token.EOF:
			return nil
		case kind == token.GO || kind == token.CHAN || word == "sync" || kind == token.FLOAT || word == "float32" || word == "float64",
			last == "time" && slices.Contains([]string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "NewTimer"}, word):
			return errors.New("it uses " + word)
		case kind != token.PERIOD:
			last = word
		}
	}
}
