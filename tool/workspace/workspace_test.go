package workspace_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool/workspace"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type folder struct {
	*testing.T
	*workspace.Workspace
	dir string
}

// open returns a workspace with the given files, in a folder of its own.
func open(t *testing.T, files map[string]string) folder {
	dir := filepath.Join(t.TempDir(), "work")
	must(t, os.Mkdir(dir, 0o755))
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	ws, err := workspace.Open(dir)
	must(t, err)
	t.Cleanup(func() { ws.Close() })
	return folder{t, ws, dir}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// call returns what the model would read.
func (f folder) call(name, input string) snapshot.Result {
	for _, t := range f.Tools() {
		if t.Describe().Name == name {
			resp, err := t.Run(context.Background(), dispatch.Request{Call: snapshot.Call{Input: input}})
			if err != nil {
				return snapshot.Result{Outcome: snapshot.OutcomeError, Text: err.Error()}
			}
			return resp.Result
		}
	}
	panic("no tool " + name)
}

func (f folder) gives(name, input, want string) {
	f.Helper()
	if got := f.call(name, input); got.Outcome != snapshot.OutcomeSuccess || got.Text != want {
		f.Errorf("%s %s: %s %q, want %q", name, input, got.Outcome, got.Text, want)
	}
}

func (f folder) refuses(name, input, want string) {
	f.Helper()
	if got := f.call(name, input); got.Outcome != snapshot.OutcomeError || !strings.Contains(got.Text, want) {
		f.Errorf("%s %s: %s %q, want an error with %q", name, input, got.Outcome, got.Text, want)
	}
}

func (f folder) holds(name, want string) {
	f.Helper()
	if got, err := os.ReadFile(filepath.Join(f.dir, name)); string(got) != want {
		f.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func TestRead(t *testing.T) {
	png := "\x89PNG\r\n\x1a\n\x00"
	f := open(t, map[string]string{"a": "one\r\ntwo\r\nthree", "empty": "", "wide": "\xff\xfeh\x00i\x00", "bin": "ELF\x00", "d/p.png": png,
		"huge.png": png + strings.Repeat("x", 5<<20)})
	f.gives("read_file", `{"path":"a"}`, "one\ntwo\nthree")
	f.gives("read_file", fmt.Sprintf(`{"path":%q,"line":3}`, filepath.Join(f.dir, "a")), "three")
	f.gives("read_file", `{"path":"a","line":2,"lines":1}`, "two\n\n[There is more: read on from line 3.]")
	f.gives("read_file", `{"path":"empty"}`, "[The file is empty.]")
	f.gives("read_file", `{"path":"wide"}`, "hi")
	f.refuses("read_file", `{"path":"a","line":9}`, "last line is 3")
	f.refuses("read_file", `{"path":"a","lines":-1}`, "negative")
	f.refuses("read_file", `{"path":"bin"}`, "not a text file")
	f.refuses("read_file", `{"path":"d"}`, "list_files")
	f.refuses("read_file", `{"path":"missing"}`, "missing: ")
	f.refuses("read_file", `{"path":"huge.png"}`, "too large")
	if files := f.call("read_file", `{"path":"d/p.png"}`).Files; files.Len() != 1 || files.At(0).MediaType != "image/png" || string(files.At(0).Data) != png {
		t.Errorf("the image came as %+v", files)
	}
}

func TestLongTextComesInParts(t *testing.T) {
	var text strings.Builder
	for i := range 30000 {
		fmt.Fprintln(&text, "line", i)
	}
	f := open(t, map[string]string{"long": text.String(), "wide": strings.Repeat("é", 2<<20) + "\nnext"})
	got := ""
	for line, more := "1", true; more; {
		var part string
		part, line, more = strings.Cut(f.call("read_file", `{"path":"long","line":`+line+`}`).Text, "\n[There is more: read on from line ")
		if got, line = got+part, strings.TrimSuffix(line, ".]"); len(part) > 48<<10 {
			t.Fatalf("a part has %d bytes", len(part))
		}
	}
	if got != text.String() {
		t.Error("the parts do not make up the file")
	}
	for _, result := range []snapshot.Result{f.call("read_file", `{"path":"wide"}`), f.call("search_files", `{"pattern":"line"}`)} {
		if len(result.Text) > 49<<10 || !strings.Contains(result.Text, "[There is more") {
			t.Errorf("a result of %d bytes ends in %q", len(result.Text), result.Text[max(0, len(result.Text)-80):])
		}
	}
	f.gives("read_file", `{"path":"wide","line":2}`, "next")
}

func TestListAndSearch(t *testing.T) {
	pad := strings.Repeat("x", 1000)
	f := open(t, map[string]string{"a.go": "x\nNeedle\r\n", "d/b.txt": "needle", "d/bin": "needle\x00", ".git/c": "needle", "d/min.js": pad + "pin" + pad})
	f.gives("list_files", `{}`, ".git/\na.go\nd/\n")
	f.gives("list_files", `{"recursive":true}`, ".git/\na.go\nd/\nd/b.txt\nd/bin\nd/min.js\n")
	f.gives("list_files", `{"path":".git/"}`, ".git/c\n")
	f.refuses("list_files", `{"path":"missing"}`, "missing: ")
	f.gives("search_files", `{"pattern":"(?i)needle$"}`, "a.go:2:Needle\nd/b.txt:1:needle\n")
	f.gives("search_files", `{"pattern":"eedle","glob":"**/*.go"}`, "a.go:2:Needle\n")
	f.gives("search_files", `{"pattern":"eedle","path":"d/b.txt"}`, "d/b.txt:1:needle\n")
	f.gives("search_files", `{"pattern":"pin"}`, "d/min.js:1:[...]"+pad[:100]+"pin"+pad[:297]+"[...]\n")
	f.gives("search_files", `{"pattern":"hay"}`, "[Nothing matches.]")
	f.refuses("search_files", `{"pattern":"("}`, "missing closing")
	f.refuses("search_files", `{"pattern":"a","glob":"d/*.txt"}`, "give the folder as the path")
}

func TestWriteAndEdit(t *testing.T) {
	f := open(t, map[string]string{"dos": "\uFEFFa\r\nb\r\n", "wide": "\xff\xfea\x00"})
	f.gives("write_file", `{"path":"x/y/z","content":"aaa b b"}`, "Wrote 7 bytes to x/y/z.")
	f.refuses("edit_file", `{"path":"x/y/z","old":"b","new":"c"}`, "more than once")
	f.refuses("edit_file", `{"path":"x/y/z","old":"aa","new":"c"}`, "more than once")
	f.refuses("edit_file", `{"path":"x/y/z","old":"q","new":"c"}`, "does not occur")
	f.refuses("edit_file", `{"path":"x/y/z","old":"","new":"c"}`, "empty")
	f.refuses("edit_file", `{"path":"wide","old":"a","new":"bc"}`, "UTF-16")
	f.refuses("write_file", `{"path":"x","content":""}`, "folder")
	f.refuses("write_file", `{"path":"x/y/z"}`, "content")
	f.gives("edit_file", `{"path":"x/y/z","old":"b","new":"c","all":true}`, "Edited x/y/z; replacements: 2.")
	f.holds("x/y/z", "aaa c c")
	f.gives("list_files", `{"path":"x/y"}`, "x/y/z\n")
	f.gives("edit_file", `{"path":"dos","old":"a\nb","new":"1\n2\n3"}`, "Edited dos; replacements: 1.")
	f.holds("dos", "\uFEFF1\r\n2\r\n3\r\n")
}

func TestAFileKeepsOneEncoding(t *testing.T) {
	const shiftJIS, jis = "\x95\x5c = 1 \\\n", "\x1b$BI=\x1b(B = 1\n" // each starts with 表
	f := open(t, map[string]string{"latin": "caf\xe9 = 1\n", "sjis": shiftJIS, "jis": jis, "utf8": "é\uFFFD = 1\n"})
	for _, name := range []string{"latin", "sjis", "jis"} {
		f.refuses("edit_file", `{"path":"`+name+`","old":"1","new":"日本"}`, "not UTF-8")
	}
	f.refuses("edit_file", `{"path":"latin","old":"caf\ufffd","new":"tea"}`, "not UTF-8")
	f.refuses("edit_file", `{"path":"sjis","old":"\\","new":"/","all":true}`, "not UTF-8")
	f.refuses("write_file", `{"path":"latin","content":"caf\ufffd = 2\n"}`, "not UTF-8")
	f.holds("sjis", shiftJIS)
	f.holds("jis", jis)

	f.gives("edit_file", `{"path":"latin","old":" = 1","new":" = 2"}`, "Edited latin; replacements: 1.")
	f.holds("latin", "caf\xe9 = 2\n")
	f.gives("write_file", `{"path":"sjis","content":"表"}`, "Wrote 3 bytes to sjis.")
	f.gives("edit_file", `{"path":"utf8","old":"1","new":"日本"}`, "Edited utf8; replacements: 1.")
	f.gives("write_file", `{"path":"utf8","content":"\ufffd"}`, "Wrote 3 bytes to utf8.")
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	f := open(t, map[string]string{"f": "01234567"})
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() { f.call("edit_file", `{"path":"f","old":"`+strconv.Itoa(i)+`","new":"x"}`) })
	}
	wg.Wait()
	f.holds("f", "xxxxxxxx")
}

// confined checks that no tool reaches path, which leads to the file ../outside.
func (f folder) confined(path, want string) {
	f.Helper()
	for name, rest := range map[string]string{"read_file": "", "list_files": "", "search_files": `,"pattern":"."`,
		"write_file": `,"content":"x"`, "edit_file": `,"old":"private","new":"x"`} {
		f.refuses(name, fmt.Sprintf(`{"path":%q%s}`, path, rest), want)
	}
	f.holds("../outside", "private")
}

func TestPathsStayInside(t *testing.T) {
	f := open(t, map[string]string{"../outside": "private"})
	for _, path := range []string{"../outside", "a/../../outside", filepath.Join(f.dir, "..", "outside")} {
		f.confined(path, "outside the workspace")
	}
	if _, err := workspace.Open(filepath.Join(f.dir, "..", "outside")); err == nil {
		t.Error("a file was opened as a workspace")
	}
}
