package timeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl/pawl/internal/codec"
	"github.com/pawl/pawl/snapshot"
)

type turn struct {
	Role   snapshot.Role       `json:"role"`
	Status snapshot.TurnStatus `json:"status,omitzero"`
	Tokens int64               `json:"tokens"`
	Blocks []block             `json:"blocks"`
}

type block struct {
	Type  snapshot.BlockType `json:"type"`
	Title text               `json:"title,omitzero"`
	Text  text               `json:"text,omitzero"`
}

// A node is a context: the index of the node before, and that of its last turn.
// Node zero is the empty context.
type node [2]int

type contexts struct {
	turns map[string]int // by a hash of the content, as a stub has its turn's id
	nodes map[node]int

	// Under one checkpoint a turn's id determines the context that ends with it.
	checkpoint string
	known      map[string]int
}

// context returns the node of a snapshot's context. It costs what is new in it.
func (b *Builder) context(s snapshot.Snapshot) int {
	c := &b.contexts
	if id := s.Session().Checkpoint; c.known == nil || id != c.checkpoint {
		c.checkpoint, c.known = id, map[string]int{}
	}
	var fresh []snapshot.Turn
	at := 0
	for t := range s.Context().Backward() {
		if at = c.known[t.ID]; at != 0 {
			break
		}
		fresh = append(fresh, t)
	}
	for _, t := range slices.Backward(fresh) {
		at = b.after(at, t)
		c.known[t.ID] = at
	}
	return at
}

// after returns the node of a context with one more turn.
func (b *Builder) after(before int, t snapshot.Turn) int {
	n := node{before, b.turn(t)}
	if b.contexts.nodes[n] == 0 {
		b.contexts.nodes[n] = len(b.data.Nodes)
		b.data.Nodes = append(b.data.Nodes, n)
		b.size += nodeBytes
	}
	return b.contexts.nodes[n]
}

func (b *Builder) turn(t snapshot.Turn) int {
	key := codec.Hash("page", &snapshot.Turn{Role: t.Role, Status: t.Status, Blocks: t.Blocks})
	i, ok := b.contexts.turns[key]
	if !ok {
		shown := turn{Role: t.Role, Status: t.Status, Tokens: t.Tokens(), Blocks: []block{}}
		for part := range t.Blocks.All() {
			shown.Blocks = append(shown.Blocks, b.block(part))
			for file := range part.Files.All() {
				shown.Blocks = append(shown.Blocks, b.block(file))
			}
		}
		i = len(b.data.Turns)
		b.contexts.turns[key], b.data.Turns = i, append(b.data.Turns, shown)
	}
	return i
}

func (b *Builder) block(part snapshot.Block) block {
	title := []string{part.Name, part.ID, string(part.Outcome), part.MediaType, part.URL}
	if part.Data != "" {
		title = append(title, fmt.Sprintf("%d bytes", len(part.Data)))
	}
	if part.Type == snapshot.BlockOpaque {
		title = append(title, part.Provider.Origin)
	}
	return block{Type: part.Type, Title: b.text(joined(title...)), Text: b.text(part.Text)}
}

// joined joins the parts that are not empty.
func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " · ")
}
