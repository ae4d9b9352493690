package pawl_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// filesEnding returns the contents of the repository's files with a suffix, by path.
func filesEnding(t *testing.T, suffix string) map[string]string {
	files := map[string]string{}
	ok(t, filepath.WalkDir(".", func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case d.IsDir() && path != "." && (strings.HasPrefix(d.Name(), ".") || d.Name() == "node_modules"):
			return fs.SkipDir
		case strings.HasSuffix(path, suffix):
			files[path] = strings.ReplaceAll(string(must(os.ReadFile(path))(t)), "\r\n", "\n")
		}
		return err
	}))
	return files
}

func words(code string) string { return " " + strings.Join(strings.Fields(code), " ") + " " }

func TestCodeInTheDocsIsCodeThatCompiles(t *testing.T) {
	pages := filesEnding(t, ".md")
	for _, language := range []string{"go", "ts", "tsx"} {
		var sources []string
		for path, source := range filesEnding(t, "."+language) {
			if !strings.Contains(path, "testdata") {
				sources = append(sources, words(source))
			}
		}
		blocks, codeBlock := 0, regexp.MustCompile("(?s)```"+language+"\n(.*?)```")
		for path, page := range pages {
			for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
				excerpt := words(block[1])
				if blocks++; !slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, excerpt) }) {
					t.Errorf("%s: no .%s file has this code:\n%s", path, language, block[1])
				}
			}
		}
		if blocks == 0 {
			t.Errorf("found no %s code in the docs", language)
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages := filesEnding(t, ".md")
	link, heading, punctuation := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`), regexp.MustCompile(`[^\w -]`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	for path, page := range pages {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			_, err := os.Stat(target)
			if err != nil || m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), func(h []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}) {
				t.Errorf("%s: the link %s leads nowhere", path, m[0][1:])
			}
		}
	}
}
