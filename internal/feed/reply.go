package feed

import (
	"strings"

	"github.com/pawl/pawl/snapshot"
)

// The deltas between one turn or discard and the next turn add up to that
// turn's text and reasoning, however the reader came by them.

func (p *position) mark(kind snapshot.BlockType) *mark {
	switch kind {
	case snapshot.BlockText:
		return &p.text
	case snapshot.BlockReasoning:
		return &p.reasoning
	default:
		return nil
	}
}

func (f *Feed) delta(run string, kind snapshot.BlockType, text string) {
	if sent := f.at.reply.mark(kind); sent != nil && text != "" {
		sent.add(text)
		f.emit("delta", Delta{run, kind, text})
	}
}

func (f *Feed) discard() {
	sent := f.at.reply
	if f.at.reply = (position{}); sent.text.length+sent.reasoning.length > 0 {
		f.emit("discard", Discard{})
	}
}

// follow sends what a reply in progress has gained.
func (f *Feed) follow(run string, ticket snapshot.Ticket, reply snapshot.Reply) {
	deltas, offset := reply.Since(int(f.at.reply.offset)), reply.Offset()
	for _, d := range deltas {
		offset -= 1 + len(d.Block.Text)
	}
	for i, d := range deltas {
		offset += 1 + len(d.Block.Text)
		// A block of nothing but space is left out of the turn.
		if d.Block.Type == snapshot.BlockText && f.at.reply.text.length == 0 && strings.TrimSpace(d.Block.Text) == "" {
			if i == len(deltas)-1 {
				return
			}
			d.Block.Text = ""
		}
		f.at.reply.ticket, f.at.reply.offset = int64(ticket), int64(offset)
		f.delta(run, d.Block.Type, d.Block.Text)
	}
}

// extend sends published deltas without a look at the session, which in another
// process than the owner's is a query. It reports false if they leave a gap.
func (f *Feed) extend(t tail) bool {
	at := &f.at.reply
	unsent := int64(t.end) - at.offset
	switch {
	case len(t.text) == 0:
		return true
	case int64(t.ticket) != at.ticket || unsent > int64(len(t.text)) || at.mark(t.kind).length == 0:
		return false
	case unsent > 0:
		at.offset = int64(t.end)
		f.delta(t.run, t.kind, string(t.text[len(t.text)-int(unsent):]))
	}
	return true
}

// finish sends the deltas of a turn that the reader has not had.
func (f *Feed) finish(turn snapshot.Turn) {
	var reasoning strings.Builder
	for block := range turn.Blocks.All() {
		if block.Type == snapshot.BlockReasoning {
			reasoning.WriteString(block.Text)
		}
	}
	cutShort := turn.Status == snapshot.TurnInterrupted || turn.Status == snapshot.TurnSuperseded // and so without its reasoning
	if at := f.at.reply; turn.Role != snapshot.RoleAssistant || !at.text.begins(turn.Text()) || !cutShort && !at.reasoning.begins(reasoning.String()) {
		f.discard()
	}
	if turn.Role != snapshot.RoleAssistant {
		return
	}
	had := f.at.reply
	for block := range turn.Blocks.All() {
		if skip := had.mark(block.Type); skip != nil {
			n := min(skip.length, int64(len(block.Text)))
			skip.length -= n
			f.delta(turn.Run, block.Type, block.Text[n:])
		}
	}
}
