package snapshot

import (
	"cmp"
	"slices"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/internal/rope"
)

// A Delta is one streamed piece of a reply. Deltas with the same Index and
// Type make up one block: their Text is joined, and any other field that is
// set replaces the earlier value. Blocks are ordered by Index, and their
// deltas may interleave.
type Delta struct {
	Index int   `json:"index,omitzero"`
	Block Block `json:"block,omitzero"`
}

// A Reply is what a model has streamed so far. It is immutable, and how the
// stream was cut into deltas makes no difference to it.
type Reply struct {
	last *segment
	text rope.Rope // of last
}

// A segment is a delta, and the text that followed it for the same block.
type segment struct {
	before Reply
	start  int // the offset at which it begins
	delta  Delta
}

// Offset measures how far the reply has come. It rises with every delta that
// adds something, and is zero until one has.
func (r Reply) Offset() int {
	if r.last == nil {
		return 0
	}
	return r.last.start + 1 + r.text.Len()
}

func (r Reply) fold(d *Delta) Reply {
	b := &d.Block
	if b.onlyText() {
		if b.Text == "" {
			return r
		}
		if r.last != nil && r.last.delta.Index == d.Index && r.last.delta.Block.Type == b.Type {
			r.text = r.text.Append(b.Text)
			return r
		}
	}
	return Reply{&segment{r, r.Offset(), *d}, rope.Rope{}.Append(b.Text)}
}

func (b *Block) onlyText() bool {
	return len(b.ID)+len(b.ProviderID)+len(b.Name)+len(b.Outcome)+b.Files.Len()+
		len(b.MediaType)+len(b.Data)+len(b.URL) == 0 && b.Provider == ProviderData{}
}

// Since returns what the reply has gained since it had the given offset, with
// adjacent deltas merged. It costs as much as it returns.
func (r Reply) Since(offset int) []Delta {
	n, offset := 0, max(offset, 0)
	for at := r; at.Offset() > offset; at = at.last.before {
		n++
	}
	deltas := make([]Delta, n)
	for i := n - 1; i >= 0; i, r = i-1, r.last.before {
		d, seen := &deltas[i], offset-r.last.start-1
		if seen < 0 {
			*d = r.last.delta
		} else {
			d.Index, d.Block.Type = r.last.delta.Index, r.last.delta.Block.Type
		}
		d.Block.Text = r.text.From(max(seen, 0))
	}
	return deltas
}

// Blocks returns the reply's blocks so far.
func (r Reply) Blocks() []Block {
	n := 0
	for at := r.last; at != nil; at, n = at.before.last, n+1 {
		if before := at.before.last; before != nil && before.delta.Index >= at.delta.Index {
			return interleaved(r.Since(0))
		}
	}
	blocks := make([]Block, n)
	for i := n - 1; i >= 0; i, r = i-1, r.last.before {
		blocks[i] = r.last.delta.Block
		blocks[i].Text = r.text.From(0)
	}
	return blocks
}

// interleaved returns the blocks of deltas that may be in any order.
func interleaved(deltas []Delta) []Block {
	order := func(a, b Delta) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Block.Type, b.Block.Type))
	}
	slices.SortStableFunc(deltas, order)
	blocks := make([]Block, 0, len(deltas))
	for len(deltas) > 0 {
		n := 1
		for n < len(deltas) && order(deltas[0], deltas[n]) == 0 {
			n++
		}
		blocks, deltas = append(blocks, merge(deltas[:n])), deltas[n:]
	}
	return blocks
}

func merge(deltas []Delta) Block {
	b := deltas[0].Block
	text := rope.Rope{}.Append(b.Text)
	for i := 1; i < len(deltas); i++ {
		d := &deltas[i].Block
		text = text.Append(d.Text)
		b.ID, b.ProviderID = cmp.Or(d.ID, b.ID), cmp.Or(d.ProviderID, b.ProviderID)
		b.Name, b.Outcome = cmp.Or(d.Name, b.Name), cmp.Or(d.Outcome, b.Outcome)
		b.MediaType, b.Data = cmp.Or(d.MediaType, b.MediaType), cmp.Or(d.Data, b.Data)
		b.URL, b.Provider = cmp.Or(d.URL, b.URL), cmp.Or(d.Provider, b.Provider)
		if d.Files.Len() > 0 {
			b.Files = d.Files
		}
	}
	b.Text = text.From(0)
	return b
}

// Text returns the reply's text blocks so far, joined.
func (r Reply) Text() string { return textOf(r.Blocks()) }

// Equal reports whether both hold equal blocks.
func (r Reply) Equal(q Reply) bool { return r == q || codec.Equal(r.Blocks(), q.Blocks()) }
