package snapshot

import "github.com/pawl/pawl/internal/codec"

// Every step that adds a turn hashes it, so its canonical form is written out
// here, field by field in order of name, instead of being found by reflection.
// A test holds the two together.

// Hash returns the turn's content address: SHA-256, in hex, over every field
// but ID.
func (t Turn) Hash() string {
	return codec.HashForm("turn", func(f codec.Form) codec.Form {
		f = appendBlocks(f.Int("at", int64(t.At)), "blocks", t.Blocks.values()).Int("depth", int64(t.Depth))
		f = f.Map("metadata", t.Metadata.pairs.Map).String("model", t.Model).String("parent", t.Parent)
		return f.String("role", string(t.Role)).String("run", t.Run).String("status", string(t.Status)).End()
	})
}

func appendBlocks(f codec.Form, name string, blocks []Block) codec.Form {
	f = f.List(name, len(blocks))
	for i := range blocks {
		b := &blocks[i]
		f = appendBlocks(f.String("data", string(b.Data)), "files", b.Files.values())
		f = f.String("id", b.ID).String("media_type", b.MediaType).String("name", b.Name).String("outcome", string(b.Outcome))
		if p := &b.Provider; *p != (ProviderData{}) {
			f = f.Field("provider").String("data", p.Data).String("origin", p.Origin).Int("version", int64(p.Version)).End()
		}
		f = f.String("provider_id", b.ProviderID).String("text", b.Text).String("type", string(b.Type)).String("url", b.URL).End()
	}
	return f
}
