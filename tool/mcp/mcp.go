// Package mcp brings tools from Model Context Protocol servers, over standard
// input and output or streamable HTTP.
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
	"maps"
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pawl/pawl/tool"
)

// A Client holds the connections to a set of servers. It is safe for concurrent use.
type Client struct {
	links  []*link
	offers []offer
}

// An offer is one tool of one server.
type offer struct {
	link *link
	tool *sdk.Tool
}

// Connect starts or dials the servers, which are keyed by name, and lists
// their tools. Each has a minute to answer. If one fails, none is left running.
// The connections outlive ctx: end them with [Client.Close].
func Connect(ctx context.Context, servers map[string]Server) (*Client, error) {
	c := &Client{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		c.links = append(c.links, newLink(name, servers[name]))
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	lists := make([][]*sdk.Tool, len(c.links))
	var wg sync.WaitGroup
	for i, l := range c.links {
		wg.Go(func() {
			if conn, err := l.connection(ctx); err != nil {
				fail(l.blame(err))
			} else {
				lists[i] = conn.tools
			}
		})
	}
	wg.Wait()
	if err := context.Cause(ctx); err != nil {
		c.Close()
		return nil, err
	}
	for i, list := range lists {
		for _, t := range list {
			c.offers = append(c.offers, offer{c.links[i], t})
		}
	}
	return c, nil
}

// Tools returns the tools that the servers had at [Connect], ordered by server
// and name. Each keeps its name, with _ for any character that a provider would
// refuse. Where two collide, or one collides with a tool in beside (the agent's
// other tools, which are not returned), it is called SERVER_NAME.
func (c *Client) Tools(beside ...tool.Tool) []tool.Tool {
	tools := make([]tool.Tool, len(c.offers))
	for i, name := range chooseNames(c.offers, beside) {
		tools[i] = c.offers[i].as(name)
	}
	return tools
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
