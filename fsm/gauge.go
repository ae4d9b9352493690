package fsm

import (
	"math/bits"

	"github.com/pawl/pawl/internal/dense"
	"github.com/pawl/pawl/snapshot"
)

const bytesPerToken = 4

// A gauge estimates tokens. The zero gauge goes by bytes alone.
type gauge struct {
	dense bool // characters outside ASCII weigh more
}

func (d *draft) gauge() gauge { return gauge{dense: d.rules.weighsDenseText()} }

// size returns the bytes that text counts as.
func (g gauge) size(text string) int {
	if g.dense {
		return len(text) + dense.Extra(text)
	}
	return len(text)
}

// bytesFor returns about how many bytes of text make that many tokens.
func (g gauge) bytesFor(tokens int64, text string) int {
	return int(scale(tokens*bytesPerToken, int64(len(text)), int64(g.size(text))))
}

func (g gauge) block(b snapshot.Block) int64 {
	if g.dense {
		return b.Tokens()
	}
	return b.MinTokens()
}

func (g gauge) blocks(blocks snapshot.List[snapshot.Block]) (n int64) {
	for block := range blocks.All() {
		n += g.block(block)
	}
	return n
}

func (g gauge) turns(turns snapshot.History) int64 {
	if g.dense {
		return turns.Tokens()
	}
	return turns.MinTokens()
}

// overhead estimates the part of a request that is not the context's turns.
func (g gauge) overhead(d *draft, notes string) int64 {
	size := g.size(d.input.Config.System) + g.size(notes) + g.size(d.output().Schema)
	for tool := range d.offered().All() {
		size += g.toolSize(&tool)
	}
	return int64(size)/bytesPerToken + d.addedTokens()
}

func (g gauge) toolSize(tool *snapshot.Tool) int {
	return len(tool.Name) + g.size(tool.Description) + g.size(tool.Schema)
}

// scale returns n × part / whole, without overflow. None may be negative, and a
// part that is not less than the whole counts as the whole.
func scale(n, part, whole int64) int64 {
	if part >= whole {
		return n
	}
	high, low := bits.Mul64(uint64(n), uint64(part))
	quotient, _ := bits.Div64(high, low, uint64(whole))
	return int64(quotient)
}
