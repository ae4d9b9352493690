// Package mcp brings tools from Model Context Protocol servers, over standard
// input and output, streamable HTTP or the older SSE transport.
//
//	servers, err := mcp.ReadFile("mcp.json")
//	...
//	client, err := mcp.Connect(ctx, servers)
//	...
//	defer client.Close()
//	tools := client.Tools()
//
// A server that has gone away is started or dialled again at the next call. A
// call that it may have received is sent again only if the tool is idempotent;
// otherwise its outcome is unknown.
package mcp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pawl/pawl/internal/clip"
	"github.com/pawl/pawl/tool"
)

const maxInstructionBytes = 16 << 10

// A Client holds the connections to a set of servers. It is safe for concurrent use.
type Client struct {
	links   []*link
	skipped []error
	changed chan struct{}
}

// Connect starts or dials the servers, which are keyed by name, and lists
// their tools. Each has a minute to answer. If one fails that is not optional,
// none is left running. The connections outlive ctx: end them with [Client.Close].
func Connect(ctx context.Context, servers map[string]Server) (*Client, error) {
	c := &Client{changed: make(chan struct{}, 1)}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		c.links = append(c.links, newLink(name, servers[name], c.changed))
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	errs := make([]error, len(c.links))
	var wg sync.WaitGroup
	for i, l := range c.links {
		wg.Go(func() {
			if _, err := l.connection(ctx); err == nil {
				l.workers.Go(l.followTools)
			} else if errs[i] = l.blame(err); !l.server.Optional {
				fail(errs[i])
			}
		})
	}
	wg.Wait()
	if err := context.Cause(ctx); err != nil {
		c.Close()
		return nil, err
	}
	c.skipped = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	return c, nil
}

// Skipped returns the error of each optional server that did not start.
func (c *Client) Skipped() []error { return slices.Clone(c.skipped) }

// Tools returns the tools that the servers last listed, ordered by server and
// name. Each keeps its name, with _ for any character that a provider would
// refuse. Where two collide, or one collides with a tool in beside (the agent's
// other tools, which are not returned), it is called SERVER_NAME.
//
// A tool that was returned earlier refuses its calls once its server has
// removed it or marked it as more harmful, and those that its new schema refuses.
func (c *Client) Tools(beside ...tool.Tool) []tool.Tool {
	var offers []offer
	for _, l := range c.links {
		for _, t := range l.listing().tools {
			offers = append(offers, offer{l, t})
		}
	}
	tools := make([]tool.Tool, len(offers))
	for i, name := range chooseNames(offers, beside) {
		tools[i] = offers[i].as(name)
	}
	return tools
}

// Changed returns a channel that receives when [Client.Tools] or
// [Client.Instructions] has something new to return. Changes that come before
// the next receive count as one. The channel is never closed. See [Server.Watch].
func (c *Client) Changed() <-chan struct{} { return c.changed }

// Instructions returns what the servers want a model to know about their
// tools, as text for a system prompt. It is empty if they say nothing.
func (c *Client) Instructions() string {
	var sections []string
	for _, l := range c.links {
		if text := strings.TrimSpace(l.listing().instructions); text != "" {
			sections = append(sections, fmt.Sprintf("The MCP server %q says this about its tools:\n\n%s", l.name, clip.Middle(text, maxInstructionBytes)))
		}
	}
	return strings.Join(sections, "\n\n")
}

// Close cancels the calls in progress, ends the connections, and stops the
// servers that were started, with their child processes. It always returns nil.
func (c *Client) Close() error {
	var wg sync.WaitGroup
	for _, l := range c.links {
		wg.Go(l.close)
	}
	wg.Wait()
	return nil
}
