package snapshot

// LargeResults asks for results that are too long to show to be kept whole. The
// model then reads a head and a tail, and is told of the tool that reads the rest.
type LargeResults struct {
	// Bytes is how much of one result is kept, up to 32 MiB. With zero, none is kept.
	Bytes int `json:"bytes,omitzero"`

	// Reader is the name of the tool that reads the rest, which the host provides.
	Reader string `json:"reader,omitzero"`
}

// A WholeResult is the text of a result of which the model was shown only a part.
// It is a fact to store, and no snapshot holds it.
type WholeResult struct {
	Call string `json:"call,omitzero"`
	Text string `json:"text,omitzero" codec:"blob"`
}
