package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/pawl/pawl/internal/textfile"
)

const (
	instructionsFile = "AGENTS.md"
	maxInstructions  = 256 << 10
)

// Instructions returns a paragraph for the system prompt with the AGENTS.md at the
// folder's root, or "" if there is none. Like the file tools, it follows no link that
// leaves the folder.
func (w *Workspace) Instructions() (string, error) {
	text, err := textfile.ReadFS(w.root.FS(), instructionsFile, maxInstructions)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s: %w", filepath.Join(w.path(), instructionsFile), err)
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	return "The workspace's " + instructionsFile + " says:\n\n" + text, nil
}
