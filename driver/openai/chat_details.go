package openai

import (
	"strings"

	"github.com/pawl/pawl/driver/internal/jsontree"
	"github.com/pawl/pawl/driver/internal/wire"
)

// reasoningDetails joins the fragments of a gateway's reasoning_details into
// the entries that it wants back.
type reasoningDetails struct{ entries []*detail }

type detail struct {
	members object
	key     string // of the member that streams; empty if the entry comes whole
	text    strings.Builder
}

var streamedMembers = map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}

// add takes a fragment and returns its readable text.
func (d *reasoningDetails) add(s *wire.Stream, piece object) string {
	if len(piece) == 0 || s.Full() {
		return ""
	}
	key := streamedMembers[piece.String("type")]
	text := piece.String(key)
	s.Hold(len(text))
	if n := len(d.entries); n == 0 || !d.entries[n-1].continuedBy(piece, key) {
		s.NewBlock() // to count towards the limit
		s.Hold(len(jsontree.Text(piece)))
		d.entries = append(d.entries, &detail{members: piece, key: key})
	}
	last := d.entries[len(d.entries)-1]
	last.text.WriteString(text)
	for _, name := range []string{"signature", "id", "format"} {
		if value := piece.String(name); value != "" && value != last.members.String(name) {
			s.Hold(len(value))
			last.members = last.members.With(name, value)
		}
	}
	return text
}

func (d *detail) continuedBy(piece object, key string) bool {
	was, _ := d.members.Int("index")
	is, _ := piece.Int("index")
	return key != "" && key == d.key && was == is && d.members.String("signature") == ""
}

func (d *reasoningDetails) list() (entries []any) {
	for _, entry := range d.entries {
		if entry.key != "" {
			entry.members = entry.members.With(entry.key, entry.text.String())
		}
		entries = append(entries, entry.members)
	}
	return entries
}
