package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/pawl/pawl/cmd/pawl/internal/plain"
	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// Short returns as much of a turn's id as people need to name it.
func Short(id string) string { return fmt.Sprintf("%.12s", id) }

// When formats a time, in the local zone.
func When(t time.Time) string { return t.Local().Format(time.DateTime) }

// Count returns a number and a noun that agrees with it.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Status says in a few words where the run stands.
func (s State) Status() string {
	held := len(slices.DeleteFunc(slices.Clone(s.Pending), func(c Call) bool { return c.Detached }))
	switch {
	case s.Error != nil:
		return fmt.Sprintf("%s (%s)", s.Phase, s.Error.Kind)
	case s.Reason != nil && s.Detail != "":
		return fmt.Sprintf("%s (%s: %s)", s.Phase, *s.Reason, s.Detail)
	case s.Reason != nil:
		return fmt.Sprintf("%s (%s)", s.Phase, *s.Reason)
	case held > 0:
		return fmt.Sprintf("%s (%d held)", s.Phase, held)
	default:
		return string(s.Phase)
	}
}

// Table writes rows in aligned columns.
func Table(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// Rows returns the state as a table of names and values.
func (s State) Rows() [][]string {
	rows := [][]string{{"session", s.Session}}
	if s.Run != "" {
		rows = append(rows, []string{"run", s.Run})
	}
	if s.Agent != "" {
		rows = append(rows, []string{"agent", s.Agent})
	}
	rows = append(rows, []string{"phase", s.Status()})
	if s.Error != nil {
		rows = append(rows, []string{"error", s.Error.Message})
	}
	rows = append(rows, []string{"usage", view.UsageText(s.Usage)})
	for _, p := range s.Pending {
		rows = append(rows, []string{"pending", fmt.Sprintf("%s (%s) %s", p.ID, p.Kind, p.Summary())})
	}
	return append(rows, s.Later.Rows()...)
}

// String returns a heading and the whole of each block. Blocks are indented, so
// that their text cannot pass for a heading.
func (t Turn) String() string { return t.AtStep(0) }

// AtStep is like String, but ends the heading with the number of a step, unless that is zero.
func (t Turn) AtStep(step int) string {
	heading := []string{string(t.Role), Short(t.ID), string(t.Status)}
	if t.Role == snapshot.RoleUser && !t.At.IsZero() {
		heading = append(heading, When(t.At), t.Run)
	}
	if step != 0 {
		heading = append(heading, "#"+strconv.Itoa(step))
	}
	text := plain.Line(strings.Join(strings.Fields(strings.Join(heading, " ")), " ")) + "\n"
	for _, block := range t.Blocks {
		text += Indent(Block(block).String())
	}
	return text
}

// String returns the block for a person to read.
func (b Block) String() string {
	switch b.Type {
	case snapshot.BlockText:
		return *b.Text
	case snapshot.BlockReasoning:
		return "[reasoning] " + *b.Text
	case snapshot.BlockToolCall:
		return fmt.Sprintf("[%s call] %s %s", b.ID, b.Name, b.RawInput)
	case snapshot.BlockToolResult:
		text := fmt.Sprintf("[%s %s] %s", b.ID, b.Outcome, *b.Text)
		for _, file := range b.Files {
			text += "\n" + Block(file).String()
		}
		return text
	case snapshot.BlockFile:
		return strings.TrimSpace(fmt.Sprintf("[file] %s, %s %s", b.MediaType, cmp.Or(b.URL, Count(len(b.Data), "byte")), b.Name))
	default:
		return strings.TrimSpace(fmt.Sprintf("[%s] %s %s", b.Type, b.URL, b.Name))
	}
}

// String returns the request for a person to read.
func (r Request) String() string {
	var b strings.Builder
	b.WriteString("model\n" + Indent(r.Model.Name))
	if r.System != "" {
		b.WriteString("\nsystem\n" + Indent(r.System))
	}
	if len(r.Tools) > 0 {
		b.WriteString("\ntools\n")
	}
	for _, t := range r.Tools {
		b.WriteString(Indent(t.Name + ": " + t.Description + "\n" + Indent(string(t.Schema))))
	}
	for _, turn := range r.Turns {
		b.WriteString("\n" + turn.String())
	}
	return b.String()
}

// Indent returns text that is safe to print, set in by two spaces, and ending
// with a line end.
func Indent(text string) string {
	var b strings.Builder
	for line := range strings.Lines(plain.Text(text)) {
		if line = strings.TrimRight(line, "\r\n"); line != "" {
			b.WriteString("  " + line)
		}
		b.WriteByte('\n')
	}
	return b.String()
}
