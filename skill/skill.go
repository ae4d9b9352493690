// Package skill gives an agent skills in the Agent Skills format (agentskills.io):
// folders with a SKILL.md, which the model reads only when a task calls for one.
//
//	skills, err := skill.Read("skills")
//	...
//	agent := pawl.New(model, skill.Offer(skills...))
//
// The system prompt lists each skill's name and description. The free tool read_skill
// gives its instructions and its other files, and nothing outside its folder.
package skill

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

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/internal/frontmatter"
)

const (
	maxDepth   = 4 // of a skill's folder
	maxFolders = 10_000

	// The format allows 64 and 1,024 characters, but published skills have more.
	maxNameBytes        = 256
	maxDescriptionBytes = 4 << 10
)

// A Skill is one folder with a SKILL.md. Get it from [Read] or [ReadFS].
type Skill struct {
	Name, Description string

	// Hidden keeps the skill from the model, as disable-model-invocation asks.
	Hidden bool

	// Dir, if set, tells the model where the folder is, so that it can run the skill's
	// scripts with another tool. [Read] sets it.
	Dir string

	body   string
	folder folder
}

// ReadFS is like [Read], but for a file system, such as an embedded one.
func ReadFS(fsys fs.FS) ([]Skill, error) { return (&search{fsys: fsys}).all() }

// Read returns the skills that are up to four folders deep in dir, or the one skill
// whose folder is dir. A skill's folder may be a symbolic link.
//
// If some skills are broken, Read still returns the others. The error has one line for
// each broken skill, with the file and the cause. It is also an error if there is no
// skill.
func Read(dir string) ([]Skill, error) {
	abs, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return (&search{fsys: os.DirFS(abs), dir: dir, abs: abs}).all()
}

// A search finds the skills in a file system.
type search struct {
	fsys     fs.FS
	dir, abs string // where that is on disk, as given and in full; empty if unknown

	folders int
	skills  []Skill
	errs    []error
}

func (s *search) all() ([]Skill, error) {
	s.visit(".", 0)
	if s.folders > maxFolders {
		s.fail(".", fmt.Errorf("the search for skills stopped after %d folders", maxFolders))
	} else if len(s.skills)+len(s.errs) == 0 {
		s.fail(".", errors.New("there is no folder with a SKILL.md here"))
	}
	return s.skills, errors.Join(s.errs...)
}

func (s *search) fail(name string, err error) {
	s.errs = append(s.errs, fmt.Errorf("%s: %w", filepath.Join(s.dir, name), cause(err)))
}

func (s *search) visit(dir string, depth int) {
	if s.folders++; s.folders > maxFolders {
		return
	}
	entries, err := fs.ReadDir(s.fsys, dir)
	if err != nil {
		s.fail(dir, err)
		return
	}
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return isSkillFile(e.Name()) }); i >= 0 {
		if err := s.add(dir, entries[i].Name()); err != nil {
			s.fail(path.Join(dir, entries[i].Name()), err)
		}
		return
	}
	for _, entry := range entries {
		name, isDir := path.Join(dir, entry.Name()), entry.IsDir()
		if depth == maxDepth || skipped(entry) {
			continue
		}
		if entry.Type() == fs.ModeSymlink {
			info, err := fs.Stat(s.fsys, name)
			if isDir = err == nil && info.IsDir(); err != nil {
				s.fail(name, fmt.Errorf("the link leads nowhere: %w", cause(err)))
			}
		}
		if isDir {
			s.visit(name, depth+1)
		}
	}
}

func (s *search) add(dir, file string) error {
	skill := Skill{folder: folder{s.fsys, dir}}
	if s.abs != "" {
		skill.Dir = filepath.Join(s.abs, dir)
	}
	name, err := skill.folder.resolve(file)
	if err != nil {
		return err
	}
	doc, err := frontmatter.Read(s.fsys, name)
	if err != nil {
		return err
	}
	skill.Name = oneLine(cmp.Or(doc.Text("name"), filepath.Base(cmp.Or(skill.Dir, dir))))
	skill.Description = clip.Head(oneLine(doc.Prose("description")), maxDescriptionBytes)
	skill.Hidden, skill.body = doc.Bool("disable-model-invocation"), doc.Body
	other := slices.IndexFunc(s.skills, func(other Skill) bool { return other.Name == skill.Name })
	switch {
	case doc.Err() != nil:
		return doc.Err()
	case skill.Name == "." || len(skill.Name) > maxNameBytes:
		return fmt.Errorf("the skill needs a name of up to %d bytes", maxNameBytes)
	case skill.Description == "" && !skill.Hidden:
		return errors.New("the skill needs a description, by which the model knows when to use it")
	case other < 0:
		s.skills = append(s.skills, skill)
	case s.skills[other].body != skill.body: // or it is the same skill, reached by a link
		return fmt.Errorf("the name %q is taken by %s", skill.Name, filepath.Join(s.dir, s.skills[other].folder.dir))
	}
	return nil
}

func isSkillFile(name string) bool { return strings.EqualFold(name, "SKILL.md") }

// skipped reports whether a folder holds what other programs keep, and no author wrote.
func skipped(entry fs.DirEntry) bool {
	return slices.Contains([]string{".git", "node_modules", "__pycache__", ".venv"}, entry.Name())
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// cause returns an error without the name of a system call or a file.
func cause(err error) error {
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		return named.Err
	}
	return err
}
