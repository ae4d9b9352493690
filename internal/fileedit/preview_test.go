package fileedit

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPreview(t *testing.T) {
	outer := t.TempDir()
	dir := filepath.Join(outer, "work")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"a": "one\r\ntwo\r\n", "binary": "\x00", "large": strings.Repeat("x", maxShown+1), "../outside": "one"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		tool, arguments string
		want            Change
	}{
		{"edit_file", `{"path":"a","old":"one\n","new":"1\n"}`, Change{Path: "a", Old: "one\r\ntwo\r\n", New: "1\r\ntwo\r\n"}},
		{"write_file", `{"path":` + strconv.Quote(filepath.Join(dir, "a")) + `,"content":"x"}`, Change{Path: "a", Old: "one\r\ntwo\r\n", New: "x"}},
		{"write_file", `{"path":"new/b","content":"x"}`, Change{Path: "new/b", New: "x", Created: true}},
		{"edit_file", `{"path":"a","old":"three","new":"3"}`, Change{}},
		{"edit_file", `{"path":"missing","old":"one","new":"1"}`, Change{}},
		{"edit_file", `{"path":"../outside","old":"one","new":"1"}`, Change{}},
		{"write_file", `{"path":"binary","content":"x"}`, Change{}},
		{"write_file", `{"path":"large","content":"x"}`, Change{}},
		{"write_file", `{"path":".","content":"x"}`, Change{}},
		{"write_file", `{"path":`, Change{}},
		{"read_file", `{"path":"a"}`, Change{}},
	} {
		got, ok := Preview(dir, c.tool, c.arguments)
		if diff := cmp.Diff(c.want, got); diff != "" || ok != (c.want != Change{}) {
			t.Errorf("%s %s: %v\n%s", c.tool, c.arguments, ok, diff)
		}
	}
}
