// Package acp serves an agent to an editor over the Agent Client Protocol.
//
//	err := acp.Serve(ctx, os.Stdin, os.Stdout, func(ctx context.Context, p acp.Project) (acp.Setup, error) {
//		return acp.Setup{Agent: agent}, nil
//	})
//
// The editor's sessions are the agent's own, so with a durable store they outlive the
// process, and loading one picks up its run. The guide is docs/editors.md.
package acp

import (
	"context"
	"io"
	"log/slog"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/tool/mcp"
)

// A Project is what an editor brings to a session.
type Project struct {
	// Dir is the absolute path of the editor's working folder.
	Dir string

	// MCP holds the editor's servers by name, ready for [mcp.Connect].
	MCP map[string]mcp.Server
}

// A Setup is what a host brings to a session. Only Agent is required.
type Setup struct {
	Agent *pawl.Agent

	// Workspace is the folder of the agent's workspace tools, if it has them. Their calls
	// then have locations and diffs.
	Workspace string

	// Input is the template for each prompt. Its Principal also makes the decisions.
	Input pawl.Input

	// Close is called once the editor is done with the session, or has gone away.
	Close func()
}

// Serve speaks to one editor until in or ctx ends, and then closes each [Setup]. That aborts
// no run. It calls open for each session that the editor creates or loads, perhaps for several
// at once. The error is nil unless in could not be read. If ctx ends first, a read of in may be
// left under way.
func Serve(ctx context.Context, in io.Reader, out io.Writer, open func(context.Context, Project) (Setup, error)) error {
	w := newWire(out)
	s := &server{open: open, sessions: map[sdk.SessionId]*session{}, locks: map[sdk.SessionId]*sync.Mutex{}}
	s.conn = sdk.NewAgentSideConnection(s, w, w.checked)
	s.conn.SetLogger(slog.New(slog.DiscardHandler)) // the editor is told of each error
	read := make(chan error, 1)
	go func() { read <- w.read(in) }()

	var err error
	select {
	case err = <-read:
	case <-ctx.Done():
	case <-s.conn.Done():
	}
	w.hangUp(ctx)
	s.closeAll()
	return err
}
