package openai

import (
	"strings"

	"github.com/pawl/pawl/driver/internal/wire"
	"github.com/pawl/pawl/snapshot"
)

// A stopper ends a reply's text at a stop sequence, which the Responses protocol
// cannot do itself. The rest of the reply is read only for its usage.
type stopper struct {
	*wire.Stream
	sequences []string
	block     int
	held      string // may be the start of a sequence
	stopped   bool
}

func (s *stopper) write(block int, text string) {
	if block != s.block {
		s.flush()
	}
	s.block, text = block, s.held+text
	match, partial := len(text), len(text)
	for _, sequence := range s.sequences {
		if at := strings.Index(text, sequence); at >= 0 && sequence != "" {
			match = min(match, at)
		}
		for at := max(len(text)-len(sequence)+1, 0); at < partial; at++ {
			if strings.HasPrefix(sequence, text[at:]) {
				partial = at
			}
		}
	}
	if s.stopped = match < len(text); s.stopped {
		text, s.held = text[:match], ""
	} else {
		text, s.held = text[:partial], text[partial:]
	}
	s.Text(block, snapshot.BlockText, text)
}

func (s *stopper) flush() {
	s.Text(s.block, snapshot.BlockText, s.held)
	s.held = ""
}
