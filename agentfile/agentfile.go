// Package agentfile makes agents of Markdown files. The front matter says what an agent
// may use and whom it works with, and the rest is its system prompt.
//
//	files, err := agentfile.Read("agents")
//	...
//	team, err := agentfile.Team(files, func(agentfile.File) (agentfile.Kit, error) {
//		return agentfile.Kit{Model: model, Tools: tools}, nil
//	})
//	...
//	agent := pawl.New(nil, team)
//
// The keys are listed in docs/skills.md.
package agentfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/pawl/pawl/internal/frontmatter"
	"github.com/pawl/pawl/internal/nearest"
	"github.com/pawl/pawl/internal/realpath"
	"github.com/pawl/pawl/snapshot"
)

const maxNameBytes = 128

// A File is what an agent file says.
type File struct {
	Path string

	// Warnings has a line for each key that this package does not know.
	Warnings []string

	// Name defaults to the file's name without ".md".
	Name string

	// Description is shown to the agents that may call this one, or transfer to it.
	Description string

	Prompt  string
	Approve snapshot.Mode

	// Tools and Skills choose among those of the agent's [Kit]. Nil means all.
	Tools, Skills []string

	// Detach names the tools and sub-agents whose calls are detached; see pawl.Detach.
	Detach []string

	// SubAgents, TransferTo and Then name the agents of other files.
	SubAgents, TransferTo []string
	Then                  string

	// Model, BaseURL, Workspace and MCP are for the host, which makes the [Kit]. A relative
	// path in them, even in a model such as "script:replies.jsonl", has been joined to the
	// file's folder.
	Model, BaseURL, Workspace string
	MCP                       []string
}

var keys = []string{
	"name", "description", "approve", "tools", "skills", "subagents", "transfer_to", "then", "model", "base_url", "workspace", "mcp", "detach",
}

// Read reads agent files. A folder stands for its .md files in the order of their
// names, except README.md and AGENTS.md. A file that is named twice keeps its first
// place. The error is one line, with the file and the cause.
func Read(paths ...string) (files []File, err error) {
	seen := map[string]bool{}
	for _, given := range paths {
		dir, name := filepath.Split(given)
		if info, err := os.Stat(given); err != nil {
			return nil, fmt.Errorf("%s: %w", given, errors.Unwrap(err))
		} else if info.IsDir() {
			dir, name = given, "."
		}
		home, err := realpath.Of(cmp.Or(dir, "."))
		if err != nil {
			return nil, err
		}
		read, err := source{os.DirFS(home), dir, home}.read(name)
		if err != nil {
			return nil, err
		}
		for _, file := range read {
			if resolved, _ := realpath.Of(file.Path); !seen[resolved] { // it has just been read
				files, seen[resolved] = append(files, file), true
			}
		}
	}
	return files, nil
}

// ReadFS is [Read] for one file or folder of a file system, such as an embedded one.
func ReadFS(fsys fs.FS, name string) ([]File, error) { return source{fsys: fsys}.read(name) }

// A source is a file system, and where that is on disk, as given and in full.
type source struct {
	fsys        fs.FS
	given, home string
}

func (s source) read(name string) (files []File, err error) {
	names := []string{name}
	if info, err := fs.Stat(s.fsys, name); err == nil && info.IsDir() {
		if names, err = s.list(name); err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(s.given, name), err)
		}
	}
	for _, name := range names {
		file := File{Path: filepath.Join(s.given, name)}
		if err := s.parse(name, &file); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Path, err)
		}
		files = append(files, file)
	}
	return files, nil
}

func (s source) list(dir string) (names []string, err error) {
	entries, err := fs.ReadDir(s.fsys, dir)
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if path.Ext(name) == ".md" && !entry.IsDir() && name[0] != '.' && name != "readme.md" && entry.Name() != "AGENTS.md" {
			names = append(names, path.Join(dir, entry.Name()))
		}
	}
	if err == nil && names == nil {
		err = errors.New("the folder has no agent file, whose name would end in .md")
	}
	return names, err
}

func (s source) parse(name string, f *File) error {
	doc, err := frontmatter.Read(s.fsys, name)
	if err != nil {
		return err
	}
	placed := func(p string) string {
		if p == "" || filepath.IsAbs(p) {
			return p
		}
		return filepath.Join(s.home, path.Dir(name), p)
	}
	f.Name = cmp.Or(doc.Text("name"), strings.TrimSuffix(path.Base(name), path.Ext(name)))
	f.Description, f.Prompt, f.Approve = doc.Prose("description"), doc.Body, snapshot.Mode(doc.Text("approve"))
	f.Tools, f.Skills, f.Detach = doc.List("tools"), doc.List("skills"), doc.List("detach")
	f.SubAgents, f.TransferTo, f.Then = doc.List("subagents"), doc.List("transfer_to"), doc.Text("then")
	f.Model, f.BaseURL, f.Workspace = doc.Text("model"), doc.Text("base_url"), placed(doc.Text("workspace"))
	if script, ok := strings.CutPrefix(f.Model, "script:"); ok {
		f.Model = "script:" + placed(script)
	} else if f.Model == "inherit" { // how files for other programs leave it out
		f.Model = ""
	}
	for _, p := range doc.List("mcp") {
		f.MCP = append(f.MCP, placed(p))
	}
	for _, key := range doc.Unread() {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s: the key %.60q is unknown, and has no effect%s", f.Path, key, suggestion(key, keys)))
	}
	switch {
	case doc.Err() != nil:
		return doc.Err()
	case f.Name == "" || len(f.Name) > maxNameBytes || strings.ContainsFunc(f.Name, unicode.IsControl):
		return fmt.Errorf("name must be up to %d bytes of text, on one line", maxNameBytes)
	case !slices.Contains([]snapshot.Mode{"", snapshot.ModeManual, snapshot.ModeAcceptEdits, snapshot.ModeAuto}, f.Approve):
		return fmt.Errorf("approve must be %s, %s or %s, not %.60q", snapshot.ModeManual, snapshot.ModeAcceptEdits, snapshot.ModeAuto, f.Approve)
	}
	return nil
}

// suggestion offers the known name that is nearest to a wrong one, if any is near.
func suggestion(wrong string, known []string) string {
	if near := nearest.Name(wrong, slices.Values(known)); near != "" {
		return "; did you mean " + near + "?"
	}
	return ""
}
