// Package frontmatter reads Markdown that begins with YAML between two lines of "---".
//
//	doc, err := frontmatter.Read(fsys, "pdf/SKILL.md")
//	...
//	name, tools := doc.Text("name"), doc.List("tools")
//	err = doc.Err()
package frontmatter

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pawl/pawl/internal/textfile"
)

const (
	// MaxBytes is the size of the largest file that is read.
	MaxBytes = 1 << 20

	maxYAMLBytes = 64 << 10
)

// A Document is a file's front matter and the text after it.
type Document struct {
	Body string

	unread map[string]*yaml.Node
	err    error
}

var fences = regexp.MustCompile(`(?sm)\A(\s*)^---[ \t]*(\n.*?)^---[ \t]*$`)

// Read reads a file. Its errors are one line, and do not name the file.
func Read(fsys fs.FS, name string) (*Document, error) {
	text, err := textfile.ReadFS(fsys, name, MaxBytes)
	if err != nil {
		return nil, err
	}
	text = strings.ReplaceAll(text, "\r", "\n") // to YAML and Markdown, a lone CR ends a line too
	parts := fences.FindStringSubmatch(text)
	switch {
	case parts == nil && strings.HasPrefix(strings.TrimSpace(text), "---"):
		return nil, errors.New(`the front matter has no end; close it with a line of "---"`)
	case parts == nil:
		return nil, errors.New(`there is no front matter; begin the file with YAML between two lines of "---"`)
	case len(parts[2]) > maxYAMLBytes:
		return nil, fmt.Errorf("the front matter is over the limit of %d KiB", maxYAMLBytes>>10)
	}
	doc := &Document{Body: strings.TrimSpace(text[len(parts[0]):]), unread: map[string]*yaml.Node{}}
	source := parts[1] + parts[2] // so that its lines have their numbers in the file
	var root yaml.Node
	if yaml.Unmarshal([]byte(source), &root) != nil {
		source = strings.ReplaceAll(source, "\t", "  ") // YAML cannot be indented by tabs
		if err := yaml.Unmarshal([]byte(entries.ReplaceAllStringFunc(source, quoted)), &root); err != nil {
			return nil, notYAML(err)
		}
	}
	if len(root.Content) == 0 {
		return doc, nil
	}
	if root.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New(`the front matter must be lines of "key: value"`)
	}
	for pair := range slices.Chunk(root.Content[0].Content, 2) {
		if doc.unread[pair[0].Value] != nil {
			return nil, fmt.Errorf("line %d: the key %.60q is there twice", pair[0].Line, pair[0].Value)
		}
		doc.unread[pair[0].Value] = cmp.Or(pair[1].Alias, pair[1])
	}
	return doc, nil
}

var (
	// entries matches a key at the margin, and its value with the lines that continue it.
	entries = regexp.MustCompile(`(?m)^[\w-]+:(?:[ \t].*)?$(?:\n+[ \t].*)*`)

	// prose matches a value that opens no list, map, quotation or block, or goes on after one.
	prose = regexp.MustCompile(`^([^[{"'|>]|\[.*\]|".*"|'.*')`)
)

// quoted returns an entry that is not YAML with its value in quotes, if that is prose.
// Other programs take "description: Use when: asked", so published files have such lines.
func quoted(entry string) string {
	key, value, _ := strings.Cut(entry, ":")
	value = strings.Join(strings.Fields(value), " ")
	if !prose.MatchString(value) || yaml.Unmarshal([]byte(entry), new(yaml.Node)) == nil {
		return entry
	}
	return key + ": " + strconv.Quote(value) + strings.Repeat("\n", strings.Count(entry, "\n"))
}

func notYAML(err error) error {
	if load, ok := errors.AsType[*yaml.LoadError](err); ok {
		return fmt.Errorf("line %d: the front matter is not YAML: %s", cmp.Or(load.ContextMark.Line, load.Mark.Line), load.Message)
	}
	return fmt.Errorf("the front matter is not YAML: %s", strings.Join(strings.Fields(err.Error()), " "))
}

// take returns a key's value, or nil if there is no such key.
func (d *Document) take(key string) *yaml.Node {
	node := d.unread[key]
	delete(d.unread, key)
	return node
}

func (d *Document) refuse(key string, node *yaml.Node, want string) {
	d.err = cmp.Or(d.err, fmt.Errorf("line %d: %s must be %s", node.Line, key, want))
}

func (d *Document) text(key string, node *yaml.Node, want string) string {
	if node == nil || node.ShortTag() == "!!null" {
		return ""
	}
	if node = cmp.Or(node.Alias, node); node.Kind != yaml.ScalarNode {
		d.refuse(key, node, want)
	}
	return strings.TrimSpace(node.Value)
}

// Text returns a key's value, or "" if it has none.
func (d *Document) Text(key string) string {
	return d.text(key, d.take(key), "text; put it in quotes")
}

// Prose is [Document.Text] that keeps "#12" or "#general" and what follows, which YAML
// takes for a comment. With a space after its "#", a comment is still one.
func (d *Document) Prose(key string) string {
	node := d.unread[key]
	text := d.Text(key)
	if text != "" && node.Style == 0 && hashWord.MatchString(node.LineComment) {
		return text + " " + strings.TrimSpace(node.LineComment)
	}
	return text
}

var hashWord = regexp.MustCompile(`^#\S`)

// Bool returns a key's value, or false if it has none.
func (d *Document) Bool(key string) bool {
	const want = "true or false"
	node := d.take(key)
	switch strings.ToLower(d.text(key, node, want)) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off", "":
	default:
		d.refuse(key, node, want)
	}
	return false
}

// List returns the items of a list, or of text with commas, without repeats. It returns
// nil only if there is no such key.
func (d *Document) List(key string) []string {
	const want = "a list of names, such as [a, b]"
	node := d.take(key)
	if node == nil {
		return nil
	}
	var items []string
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			items = append(items, d.text(key, item, want))
		}
	} else if text := d.text(key, node, want); strings.HasPrefix(text, "- ") {
		d.refuse(key, node, want+", or lines of \"- a\" that are indented alike")
	} else {
		items = strings.Split(text, ",")
	}
	list := []string{}
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Unread returns the keys that nobody has asked for, in order.
func (d *Document) Unread() []string { return slices.Sorted(maps.Keys(d.unread)) }

// Err says which was the first value that was not of the kind asked for.
func (d *Document) Err() error { return d.err }
