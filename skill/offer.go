package skill

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/agent"
	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/internal/frontmatter"
	"github.com/pawl/pawl/internal/nearest"
	"github.com/pawl/pawl/internal/textfile"
	"github.com/pawl/pawl/tool"
)

const (
	heading = "These skills hold instructions for particular tasks. When a task fits one, first read it with the tool " + agent.SkillReaderName + ".\n"

	// maxPart is below a run's default limit on a result, so that the note on how to
	// get the rest is not cut.
	maxPart = 48 << 10
)

// Offer lists skills in the system prompt, and adds the tool that reads them. It leaves
// out hidden skills, and does nothing if no others are left. If two skills have the
// same name, the later one counts. Like pawl.Tools, it can be given more than once.
func Offer(skills ...Skill) pawl.Option {
	skills = slices.Clone(skills)
	slices.SortStableFunc(skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return pawl.Option(agent.NewOption(shelf(skills).addTo))
}

// A shelf has skills in the order in which the prompt lists them.
type shelf []Skill

// A reader is the tool that reads a shelf.
type reader struct {
	tool.Tool
	shelf shelf
}

// addTo gives an agent one list and one reader, for these skills and any that it already has.
func (s shelf) addTo(spec *agent.Spec) {
	var all shelf
	spec.Tools = slices.DeleteFunc(slices.Clone(spec.Tools), func(t tool.Tool) bool {
		earlier, ok := t.(reader)
		all = append(all, earlier.shelf...)
		return ok
	})
	spec.Instructions = slices.DeleteFunc(slices.Clone(spec.Instructions), func(text string) bool { return text == all.list() })
	for _, skill := range s {
		all = slices.DeleteFunc(all, func(other Skill) bool { return other.Name == skill.Name })
		if !skill.Hidden {
			all = append(all, skill)
		}
	}
	if len(all) > 0 {
		read := tool.New(agent.SkillReaderName, "Read a skill's instructions, or one of the files that they mention.", all.read, tool.Idempotent())
		spec.Tools, spec.Instructions = append(spec.Tools, reader{read, all}), append(spec.Instructions, all.list())
	}
}

// list returns the paragraphs for the system prompt.
func (s shelf) list() string {
	lines := []string{heading}
	for _, skill := range s {
		lines = append(lines, "- "+skill.Name+": "+skill.Description)
	}
	return strings.Join(lines, "\n")
}

type request struct {
	Name   string `json:"name" jsonschema:"the skill's name"`
	Path   string `json:"path,omitzero" jsonschema:"a file or folder within the skill; leave it out for the instructions"`
	Offset int    `json:"offset,omitzero" jsonschema:"where to go on in a long text" pawl:"minimum=0"`
}

func (s shelf) read(_ context.Context, req request) (string, error) {
	var names []string
	for _, skill := range s {
		names = append(names, skill.Name)
	}
	i := slices.Index(names, req.Name)
	if near := nearest.Name(req.Name, slices.Values(names)); i < 0 && near != "" {
		return "", fmt.Errorf("there is no skill %.100q; did you mean %s?", req.Name, near)
	} else if i < 0 {
		return "", fmt.Errorf("there is no skill %.100q; use a name from the list in your instructions", req.Name)
	}
	text, err := s[i].text(req.Path)
	switch {
	case err != nil:
		return "", fmt.Errorf("%.200s: %w", req.Path, cause(err))
	case req.Offset > len(text):
		return "", fmt.Errorf("the text ends at offset %d", len(text))
	}
	start := len(clip.Head(text, req.Offset)) // at a whole character
	part := clip.Head(text[start:], maxPart)
	if end := start + len(part); end < len(text) {
		part += fmt.Sprintf("\n\n[There is more. Call again with offset %d.]", end)
	}
	return part, nil
}

// text returns a file of the skill, the listing of a folder, or for "" its instructions.
func (s Skill) text(name string) (string, error) {
	if name == "" {
		return s.instructions(), nil
	}
	name, err := s.folder.resolve(name)
	if err != nil {
		return "", err
	}
	if info, err := fs.Stat(s.folder.fsys, name); err == nil && info.IsDir() {
		return strings.Join(s.folder.list(name), "\n"), nil
	}
	return textfile.ReadFS(s.folder.fsys, name, frontmatter.MaxBytes)
}

func (s Skill) instructions() string {
	files := s.folder.list(s.folder.dir)
	if len(files) == 0 {
		return s.body
	}
	where := ""
	if s.Dir != "" {
		where = ", in " + s.Dir
	}
	return fmt.Sprintf("%s\n\nThe skill has these files%s. To read one, give its path to %s.\n%s", s.body, where, agent.SkillReaderName, strings.Join(files, "\n"))
}
