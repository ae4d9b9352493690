package snapshot

// Deferred says that the agent has more tools than its config lists. The model
// finds them with a search tool, whose answers load them. So the whole list is
// never stored with a session.
type Deferred struct {
	Search string `json:"search,omitzero"` // the name of that tool, which the host provides

	// Version changes whenever one of those tools does. What was loaded under another
	// version is not offered, so that no new run has an outdated description.
	Version string `json:"version,omitzero"`
}

// Loaded is the deferred tools that searches have loaded, oldest first. They count
// only under a config with the same agent and version.
type Loaded struct {
	Agent   string     `json:"agent,omitzero"`
	Version string     `json:"version,omitzero"`
	Tools   List[Tool] `json:"tools,omitzero"`
}
