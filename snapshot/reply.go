package snapshot

import (
	"cmp"
	"slices"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot/internal/rope"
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
	text rope.Rope[segment] // of the last segment
}

// A segment is a delta, which labels its own text and the text that followed it
// for the same block.
type segment struct {
	before Reply
	start  int // the offset at which it begins
	index  int
	kind   BlockType
	block  *Block // nil if the delta had only text
}

func (r Reply) last() *segment { return r.text.Label() }

// Offset measures how far the reply has come. It rises with every delta that
// adds something, and is zero until one has.
func (r Reply) Offset() int {
	if last := r.last(); last != nil {
		return last.start + 1 + r.text.Len()
	}
	return 0
}

func (r Reply) fold(d *Delta) Reply {
	var block *Block
	switch b, last := &d.Block, r.last(); {
	case !b.onlyText():
		block = new(*b)
	case b.Text == "":
		return r
	case last != nil && last.index == d.Index && last.kind == b.Type:
		return Reply{r.text.Append(b.Text)}
	}
	return Reply{rope.New(segment{r, r.Offset(), d.Index, d.Block.Type, block}, d.Block.Text)}
}

// read sets b, which is zero, to the last segment.
func (r Reply) read(b *Block) {
	if block := r.last().block; block != nil {
		*b = *block
	}
	b.Type, b.Text = r.last().kind, r.text.From(0)
}

func (b *Block) onlyText() bool {
	return len(b.ID)+len(b.ProviderID)+len(b.Name)+len(b.Outcome)+b.Files.Len()+
		len(b.MediaType)+len(b.Data)+len(b.URL)+len(b.Provider.Origin)+len(b.Provider.Data) == 0 && b.Provider.Version == 0
}

// Since returns what the reply has gained since it had the given offset, with
// adjacent deltas merged. It costs as much as it returns.
func (r Reply) Since(offset int) []Delta {
	n, offset := 0, max(offset, 0)
	for at := r; at.Offset() > offset; at = at.last().before {
		n++
	}
	deltas := make([]Delta, n)
	for i := n - 1; i >= 0; i, r = i-1, r.last().before {
		d, seen := &deltas[i], offset-r.last().start-1
		if d.Index = r.last().index; seen < 0 {
			r.read(&d.Block)
		} else {
			d.Block.Type, d.Block.Text = r.last().kind, r.text.From(seen)
		}
	}
	return deltas
}

// Blocks returns the reply's blocks so far.
func (r Reply) Blocks() []Block {
	n := 0
	for at := r.last(); at != nil; at, n = at.before.last(), n+1 {
		if before := at.before.last(); before != nil && before.index >= at.index {
			return interleaved(r.Since(0))
		}
	}
	blocks := make([]Block, n)
	for i := n - 1; i >= 0; i, r = i-1, r.last().before {
		r.read(&blocks[i])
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
	text := rope.New(struct{}{}, b.Text)
	for i := 1; i < len(deltas); i++ {
		d := &deltas[i].Block
		if d.Text != "" {
			text = text.Append(d.Text)
		}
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
