package terminal

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/internal/fileedit"
)

// ShowEdit writes a change to a file as a diff.
func (v *View) ShowEdit(edit fileedit.Change) { v.show(v.diff(edit)) }

// diff returns a unified diff, which is empty if no text changes. No line is left out or
// shortened, since what is approved is what runs.
func (s *screen) diff(edit fileedit.Change) string {
	from, to := plain.Line(edit.Path), plain.Line(edit.Path)
	if edit.Created {
		from = "(a new file)"
	}
	var b strings.Builder
	for line := range strings.Lines(udiff.Unified(from, to, edit.Old, edit.New)) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t") // tabs are kept, for indented code
		for i := range cells {
			cells[i] = plain.Line(cells[i])
		}
		text := strings.Join(cells, "\t")
		if st, marked := map[byte]style{'-': red, '+': green, '@': faint}[line[0]]; marked {
			text = s.paint(st, text)
		}
		b.WriteString("  " + text + "\n")
	}
	return b.String()
}
