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
func (p *Builder) context(s snapshot.Snapshot) int {
	c := &p.contexts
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
		at = p.after(at, t)
		c.known[t.ID] = at
	}
	return at
}

// after returns the node of a context with one more turn.
func (p *Builder) after(before int, t snapshot.Turn) int {
	n := node{before, p.turn(t)}
	if p.contexts.nodes[n] == 0 {
		p.contexts.nodes[n] = len(p.data.Nodes)
		p.data.Nodes = append(p.data.Nodes, n)
	}
	return p.contexts.nodes[n]
}

func (p *Builder) turn(t snapshot.Turn) int {
	key := codec.Hash("page", &snapshot.Turn{Role: t.Role, Status: t.Status, Blocks: t.Blocks})
	i, ok := p.contexts.turns[key]
	if !ok {
		shown := turn{Role: t.Role, Status: t.Status, Tokens: t.Tokens(), Blocks: []block{}}
		for b := range t.Blocks.All() {
			shown.Blocks = append(shown.Blocks, p.block(b))
			for file := range b.Files.All() {
				shown.Blocks = append(shown.Blocks, p.block(file))
			}
		}
		i = len(p.data.Turns)
		p.contexts.turns[key], p.data.Turns = i, append(p.data.Turns, shown)
	}
	return i
}

func (p *Builder) block(b snapshot.Block) block {
	title := []string{b.Name, b.ID, string(b.Outcome), b.MediaType, b.URL}
	if b.Data != "" {
		title = append(title, fmt.Sprintf("%d bytes", len(b.Data)))
	}
	if b.Type == snapshot.BlockOpaque {
		title = append(title, b.Provider.Origin)
	}
	return block{Type: b.Type, Title: p.text(joined(title...)), Text: p.text(b.Text)}
}

// joined joins the parts that are not empty.
func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), " · ")
}
