package snapshot

import (
	"encoding/base64"
	"strings"

	"github.com/pawl/pawl/internal/dense"
)

// BlockType says what a [Block] holds.
type BlockType string

// The block types, each with the fields that it uses. Any block may also
// carry Provider data.
const (
	BlockText       BlockType = "text"        // Text; in the outcome of a detached call, also its ID, Name and Outcome
	BlockReasoning  BlockType = "reasoning"   // Text, which may be empty if the provider hides it
	BlockFile       BlockType = "file"        // MediaType, Data or URL, and optionally Name; images are files
	BlockSource     BlockType = "source"      // URL, and the title in Name
	BlockToolCall   BlockType = "tool_call"   // ID, ProviderID, Name, and the raw arguments in Text
	BlockToolResult BlockType = "tool_result" // ID, ProviderID and Name of its call; Outcome, Text, Files
	BlockOpaque     BlockType = "opaque"      // only Provider
)

// A Block is one piece of a turn. Its Type says which fields are in use.
type Block struct {
	Type BlockType `json:"type,omitzero"`
	Text string    `json:"text,omitzero"`

	// ID is Pawl's id of a call, unique in the session. ProviderID is the id
	// that the provider gave it, which may be empty or reused.
	ID         string `json:"id,omitzero"`
	ProviderID string `json:"provider_id,omitzero"`
	Name       string `json:"name,omitzero"`

	Outcome Outcome     `json:"outcome,omitzero"`
	Files   List[Block] `json:"files,omitzero"`

	MediaType string `json:"media_type,omitzero"`
	Data      Bytes  `json:"data,omitzero" codec:"blob"`
	URL       string `json:"url,omitzero"`

	Provider ProviderData `json:"provider,omitzero"`
}

// Text returns a text block.
func Text(text string) Block { return Block{Type: BlockText, Text: text} }

// File returns a block that holds a copy of an image, a PDF or another file.
func File(mediaType string, data []byte) Block {
	return Block{Type: BlockFile, MediaType: mediaType, Data: Bytes(data)}
}

// ProviderData is what a provider wants sent back untouched, such as a
// signature. Only the driver named by Origin reads it; others drop it.
type ProviderData struct {
	Origin  string `json:"origin,omitzero"`
	Version int    `json:"version,omitzero"` // of the driver's layout of Data
	Data    string `json:"data,omitzero"`
}

// Bytes is immutable binary data. Its JSON form is base64.
type Bytes string

// MarshalText encodes b as base64.
func (b Bytes) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(b)), nil
}

// UnmarshalText decodes base64.
func (b *Bytes) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	*b = Bytes(data)
	return err
}

// textOf joins the text blocks.
func textOf(blocks []Block) string {
	if len(blocks) == 1 && blocks[0].Type == BlockText {
		return blocks[0].Text
	}
	var text strings.Builder
	for i := range blocks {
		if blocks[i].Type == BlockText {
			text.WriteString(blocks[i].Text)
		}
	}
	return text.String()
}

// What the token estimate assumes. A file counts by what a model charges for
// looking at it, not by its bytes.
const (
	bytesPerToken  = 4
	tokensPerBlock = 4
	tokensPerFile  = 1500
)

// Tokens estimates what the block costs in a request: a token for four bytes of
// ASCII, and one to three tokens for any other character.
func (b Block) Tokens() int64 { return b.cost().tokens }

// MinTokens returns a lower estimate than [Block.Tokens] does. It counts one token for
// every four bytes, whatever they are.
func (b Block) MinTokens() int64 { return b.cost().byBytes }

// A cost is both estimates of some blocks.
type cost struct{ tokens, byBytes int64 }

func (c cost) plus(d cost) cost { return cost{c.tokens + d.tokens, c.byBytes + d.byBytes} }

func (b *Block) cost() cost {
	var data string
	switch {
	case b.Type == BlockOpaque:
		data = b.Provider.Data
	case b.Type == BlockFile && strings.HasPrefix(b.MediaType, "text/"):
		data = string(b.Data)
	case b.Type == BlockFile:
		return cost{tokensPerFile, tokensPerFile}
	}
	size := len(b.Text) + len(b.Name) + len(data)
	own := cost{tokensPerBlock + tokensIn(size+dense.Extra(b.Text)+dense.Extra(data)), tokensPerBlock + tokensIn(size)}
	return own.plus(costOf(b.Files.values()))
}

func costOf(blocks []Block) (sum cost) {
	for i := range blocks {
		sum = sum.plus(blocks[i].cost())
	}
	return sum
}

func tokensIn(size int) int64 { return int64(size+bytesPerToken-1) / bytesPerToken }

func blank(text string) bool { return strings.TrimSpace(text) == "" }
