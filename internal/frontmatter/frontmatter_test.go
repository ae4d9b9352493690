package frontmatter_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl/internal/frontmatter"
)

func read(text string) (*frontmatter.Document, error) {
	return frontmatter.Read(fstest.MapFS{"f": {Data: []byte(text)}}, "f")
}

func TestFrontMatterAsPeopleWriteIt(t *testing.T) {
	for entries, want := range map[string]string{
		"description: Plain # a comment":                          "Plain",
		`description: Use when: asked for "C:\x" #1`:              `Use when: asked for "C:\x" #1`,
		"description: Use it\n  when: asked,\n\n  or when:":       "Use it when: asked, or when:",
		"description:\n  Use it. Triggers: a,\n  b":               "Use it. Triggers: a, b",
		"description: >-\n  Use when: asked\n  ---\n  twice":      "Use when: asked --- twice",
		`description: "Quoted": and more`:                         `"Quoted": and more`,
		"description: [Beta] Use it":                              "[Beta] Use it",
		"description: `pdf` files":                                "`pdf` files",
		"description: Post C# news to #general, see #12":          "Post C# news to #general, see #12",
		"description: Post it\n  to #general":                     "Post it to #general",
		"description: Post to #general\n  at once":                "Post to #general at once",
		"description: 'Quoted' #comment":                          "Quoted",
		"description: Plain\n#comment":                            "Plain",
		"description: |\n\tUse it\n\tnow":                         "Use it\nnow",
		"description: 007":                                        "007",
		"hint: [file] [page]\ndescription: 'a: b'\nmore:\n  a: b": "a: b",
		"other: &a Shared\ndescription: *a":                       "Shared",
	} {
		clean := "---\ntools: [a, b]\n" + entries + "\n---\n\nBody\n---\nMore\n"
		for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), "\n" + strings.Replace(clean, "---", "--- ", 1)} {
			doc, err := read(text)
			if err != nil {
				t.Errorf("%q: %v", text, err)
			} else if diff := cmp.Diff([]any{want, []string{"a", "b"}, "Body\n---\nMore"}, []any{doc.Prose("description"), doc.List("tools"), doc.Body}); diff != "" {
				t.Errorf("%q: %s", text, diff)
			}
		}
	}
}

func TestLists(t *testing.T) {
	for entry, want := range map[string][]string{
		"": nil, "tools: []\n": {}, "tools:\n": {}, "tools: a, b,a\n": {"a", "b"}, "tools:\n- a\n- b\n": {"a", "b"},
		"tools:\n\t- a\n\t- b\n": {"a", "b"}, "tools:\ta, b\t#c\n": {"a", "b"},
	} {
		doc, err := read("---\n" + entry + "---")
		if err != nil {
			t.Fatalf("%q: %v", entry, err)
		}
		if diff := cmp.Diff(want, doc.List("tools")); diff != "" {
			t.Errorf("%q: %s", entry, diff)
		}
	}
}

func TestABrokenFileGetsOneLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                               "no front matter",
		"# Title\n---\na: b\n---":                        "no front matter",
		"---\nname: a\n":                                 "has no end",
		"---\na: b: c\n  d\nname: [open\n---":            "line 4: the front matter is not YAML",
		"---\nname: \"open\n---":                         "line 2: the front matter is not YAML",
		"---\n- a\n---":                                  `lines of "key: value"`,
		"---\nname: a\nname: b\n---":                     `line 3: the key "name" is there twice`,
		"---\nname: {a: b}\n---":                         "line 2: name must be text",
		"---\ntools: [[a]]\n---":                         "line 2: tools must be a list",
		"---\ntools:\n  - a\n - b\n---":                  "indented alike",
		"---\ntools: - a\n---":                           "line 2: tools must be a list",
		"---\nhidden: perhaps\n---":                      "line 2: hidden must be true or false",
		"---\nname: caf\xe9\n---":                        "line 2 is in an encoding other than UTF-8",
		"---\n---" + strings.Repeat("\n", 1e7):           "the limit is 1048576",
		"---\n" + strings.Repeat("a: b\n", 20e3) + "---": "64 KiB",
	} {
		doc, err := read(text)
		if err == nil {
			_, _, _ = doc.Text("name"), doc.List("tools"), doc.Bool("hidden")
			err = doc.Err()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%.60q gave %v, want %q", text, err, want)
		}
	}
}
