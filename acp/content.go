package acp

import (
	"cmp"
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf8"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// blocksOf returns a prompt's blocks in order. A link is part of the text around it.
func blocksOf(content []sdk.ContentBlock) (blocks []snapshot.Block, _ error) {
	for i, c := range content {
		block, err := blockOf(c)
		switch last := len(blocks) - 1; {
		case err != nil:
			return nil, invalidf("block %d of the prompt: %v", i+1, err)
		case last >= 0 && blocks[last].Type == snapshot.BlockText && block.Type == snapshot.BlockText:
			blocks[last].Text += block.Text
		default:
			blocks = append(blocks, block)
		}
	}
	return blocks, nil
}

func blockOf(c sdk.ContentBlock) (block snapshot.Block, err error) {
	switch {
	case c.Text != nil:
		return snapshot.Text(c.Text.Text), nil
	case c.ResourceLink != nil:
		return snapshot.Text("[" + c.ResourceLink.Name + "](" + c.ResourceLink.Uri + ")"), nil
	case c.Image != nil:
		block = snapshot.File(c.Image.MimeType, nil)
		err = block.Data.UnmarshalText([]byte(c.Image.Data))
	case c.Resource != nil && c.Resource.Resource.TextResourceContents != nil:
		r := c.Resource.Resource.TextResourceContents
		block = snapshot.File("text/plain", []byte(cmp.Or(r.Text, "\n"))) // a file must have data, and a type that models read
		block.Name = r.Uri
	case c.Resource != nil && c.Resource.Resource.BlobResourceContents != nil:
		r := c.Resource.Resource.BlobResourceContents
		block = snapshot.File(*cmp.Or(r.MimeType, new("application/octet-stream")), nil)
		block.Name, err = r.Uri, block.Data.UnmarshalText([]byte(r.Blob))
	default:
		err = errors.New("it must be text, an image, a resource or a link")
	}
	return block, err
}

// contentOf is the reverse of blockOf.
func contentOf(b view.Block) sdk.ContentBlock {
	switch {
	case b.Text != nil:
		return sdk.TextBlock(*b.Text)
	case b.Data == "":
		return sdk.ResourceLinkBlock(cmp.Or(b.Name, b.URL), b.URL)
	case strings.HasPrefix(b.MediaType, "text/") && utf8.ValidString(string(b.Data)):
		return sdk.ResourceBlock(sdk.EmbeddedResourceResource{TextResourceContents: &sdk.TextResourceContents{Uri: b.Name, Text: string(b.Data)}})
	}
	data := base64.StdEncoding.EncodeToString([]byte(b.Data))
	if strings.HasPrefix(b.MediaType, "image/") {
		return sdk.ImageBlock(data, b.MediaType)
	}
	return sdk.ResourceBlock(sdk.EmbeddedResourceResource{BlobResourceContents: &sdk.BlobResourceContents{Uri: b.Name, MimeType: &b.MediaType, Blob: data}})
}

// verbatim returns a tool's text so that the editor does not read it as Markdown.
func verbatim(text string) sdk.ToolCallContent {
	longest, run := 2, 0
	for _, c := range []byte(text) {
		if run++; c != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return sdk.ToolContent(sdk.TextBlock(fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence))
}
