package agui

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pawl/pawl/internal/view"
	"github.com/pawl/pawl/snapshot"
)

// The roles of messages.
const (
	user      = "user"
	assistant = "assistant"
	reasoning = "reasoning"
	tool      = "tool"
	activity  = "activity"
)

// A message is one of the protocol's, less the fields that nothing here reads.
type message struct {
	ID           string     `json:"id"`
	Role         string     `json:"role"`
	Content      content    `json:"content"`
	ToolCalls    []toolCall `json:"toolCalls,omitzero"`
	ToolCallID   string     `json:"toolCallId,omitzero"`
	Error        string     `json:"error,omitzero"`
	ActivityType string     `json:"activityType,omitzero"`
	Metadata     metadata   `json:"metadata,omitzero"`
}

// metadata is sent, and never read.
type metadata object

func (*metadata) UnmarshalJSON([]byte) error { return nil }

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// says reports whether two messages are the same, but for their files. A client may leave
// those out of the history that it posts.
func (m *message) says(other *message) bool {
	return m.Role == other.Role && bytes.Equal(m.Content.text, other.Content.text) && slices.Equal(m.ToolCalls, other.ToolCalls)
}

// A content is a string, a list of parts, or an activity's object.
type content struct {
	text     []byte
	parts    []part       // all but the text, as they were posted
	files    []view.Block // as they are on record
	activity object
}

type part struct {
	Type     string          `json:"type"`
	Text     string          `json:"text"`
	Source   source          `json:"source"`
	Metadata json.RawMessage `json:"metadata"`
}

type source struct {
	Type      string `json:"type"`
	Value     string `json:"value"`
	MediaType string `json:"mimeType,omitzero"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '{':
		return nil
	case '[':
		var parts []part
		err := json.Unmarshal(data, &parts)
		var texts []string
		for _, p := range parts {
			if p.Type == "text" {
				texts = append(texts, p.Text)
			} else {
				c.parts = append(c.parts, p)
			}
		}
		c.text = []byte(strings.Join(texts, "\n\n"))
		return err
	default:
		var text string
		err := json.Unmarshal(data, &text)
		c.text = []byte(text)
		return err
	}
}

func (c content) MarshalJSON() ([]byte, error) {
	if c.activity != nil {
		return json.Marshal(c.activity)
	}
	if len(c.files) == 0 {
		return json.Marshal(string(c.text))
	}
	var parts []object
	for i := range c.files {
		parts = append(parts, partOf(&c.files[i]))
	}
	if len(c.text) > 0 {
		parts = append(parts, object{"type": "text", "text": string(c.text)})
	}
	return json.Marshal(parts)
}

func contentOf(turn *view.Turn) (c content) {
	var texts []string
	for _, block := range turn.Blocks {
		switch block.Type {
		case snapshot.BlockText:
			texts = append(texts, *block.Text)
		case snapshot.BlockFile:
			c.files = append(c.files, block)
		default:
		}
	}
	c.text = []byte(strings.Join(texts, "\n\n"))
	return c
}

func partOf(file *view.Block) object {
	kind, _, _ := strings.Cut(file.MediaType, "/")
	if kind != "image" && kind != "audio" && kind != "video" {
		kind = "document"
	}
	p := object{"type": kind, "source": source{"url", file.URL, file.MediaType}}
	if file.URL == "" {
		p["source"] = source{"data", base64.StdEncoding.EncodeToString([]byte(file.Data)), file.MediaType}
	}
	if file.Name != "" {
		p["metadata"] = object{"filename": file.Name}
	}
	return p
}

func (p *part) file() (snapshot.Block, error) {
	var named struct{ Filename string }
	_ = json.Unmarshal(p.Metadata, &named) // it may be anything
	file := snapshot.Block{Type: snapshot.BlockFile, Name: named.Filename, MediaType: p.Source.MediaType}
	switch {
	case !slices.Contains([]string{"image", "audio", "video", "document"}, p.Type):
		return file, invalid("a message cannot have a part of the type %.40q", p.Type)
	case p.Source.Type == "url":
		file.URL = p.Source.Value
	case p.Source.Type == "data":
		data, err := base64.StdEncoding.DecodeString(p.Source.Value)
		if err != nil {
			return file, invalid("a file's data is not base64")
		}
		file.Data = snapshot.Bytes(data)
	default:
		return file, invalid(`the type of a file's source must be "data" or "url"`)
	}
	return file, nil
}
