package snapshot

// Deferred says that the agent has more tools than its config lists. The model
// finds them with a search tool, whose answers load them. So the whole list is
// never stored with a session.
type Deferred struct {
	// Search is the name of the search tool, which the host provides.
	Search string `json:"search,omitzero"`

	// Version changes whenever one of the deferred tools does. Tools that were loaded under
	// another version are not offered, so that no new run has an outdated description.
	Version string `json:"version,omitzero"`
}

// Loaded holds the deferred tools that searches have loaded, oldest first. They are
// offered only under a config with the same agent and version.
type Loaded struct {
	Agent   string     `json:"agent,omitzero"`
	Version string     `json:"version,omitzero"`
	Tools   List[Tool] `json:"tools,omitzero"`
}
