package skill

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxLinks  = 16  // on the way to one file
	maxListed = 100 // files in one result
)

var errOutside = errors.New("it leads outside the skill's folder")

// A folder is the part of a file system that a skill may read.
type folder struct {
	fsys fs.FS
	dir  string
}

// resolve returns the name in fsys of a path within the folder. An fs.FS such as
// os.DirFS follows links anywhere, so this follows them itself, and the name has none.
// It finds them in the listings of folders, which every file system has.
func (f folder) resolve(name string) (string, error) {
	var walked []string
	for links := 0; name != ""; {
		if path.IsAbs(name) || filepath.VolumeName(name) != "" {
			return "", errOutside
		}
		step, rest, _ := strings.Cut(name, "/")
		name = strings.TrimLeft(rest, "/")
		here := path.Join(f.dir, path.Join(walked...))
		switch {
		case step == ".":
			continue
		case step == ".." && len(walked) == 0:
			return "", errOutside
		case step == "..":
			walked = walked[:len(walked)-1]
			continue
		}
		entries, err := fs.ReadDir(f.fsys, here)
		i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() == step })
		switch {
		case err != nil:
			return "", cause(err)
		case i < 0:
			return "", fs.ErrNotExist
		case entries[i].IsDir() || entries[i].Type().IsRegular():
			walked = append(walked, step)
			continue
		case entries[i].Type() != fs.ModeSymlink:
			return "", errors.New("it is not a regular file")
		}
		target, err := fs.ReadLink(f.fsys, path.Join(here, step))
		if links++; err != nil || links > maxLinks {
			return "", errors.New("it is a link that cannot be followed")
		}
		name = filepath.ToSlash(target) + "/" + name
	}
	return path.Join(f.dir, path.Join(walked...)), nil
}

// list returns a line for each of the first files under a name that resolve gave.
func (f folder) list(dir string) (lines []string) {
	_ = fs.WalkDir(f.fsys, dir, func(name string, entry fs.DirEntry, unreadable error) error { // such a folder is left out
		switch name = strings.TrimPrefix(name, f.dir+"/"); {
		case unreadable != nil || entry.IsDir() && skipped(entry):
			return fs.SkipDir
		case len(lines) == maxListed:
			lines = append(lines, fmt.Sprintf("[Only the first %d. Give a folder as the path to list that.]", maxListed))
			return fs.SkipAll
		case !entry.IsDir() && !isSkillFile(name):
			lines = append(lines, name)
		}
		return nil
	})
	return lines
}
