package snapshot

// LargeResults asks for results that are too long to show to be kept whole. The
// model then reads a head and a tail, and is told of the tool that reads the rest.
type LargeResults struct {
	Bytes  int    `json:"bytes,omitzero"`  // kept of one result, up to 32 MiB; zero keeps none
	Reader string `json:"reader,omitzero"` // the name of that tool, which the host provides
}

// A WholeResult is the text of a result of which the model was shown only a part.
// It is a fact to store, and no snapshot holds it.
type WholeResult struct {
	Call string `json:"call,omitzero"`
	Text string `json:"text,omitzero" codec:"blob"`
}
