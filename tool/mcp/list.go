package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// relistPause keeps a server that announces changes without end from taking a core.
const relistPause = 250 * time.Millisecond

// A listing is what a server offers at one time. It is never changed.
type listing struct {
	tools        []*sdk.Tool // ordered by name
	instructions string
}

func (l *link) listing() listing { return *cmp.Or(l.listed.Load(), &listing{}) }

func (l *link) publish(now *listing) {
	if before := l.listed.Swap(now); before != nil && !reflect.DeepEqual(before, now) {
		offerTo(l.changed, struct{}{})
	}
}

// listAtStart lists again if the tools change meanwhile, since some servers add
// tools once they know what the client can do.
func (l *link) listAtStart(ctx context.Context, conn *connection) error {
	for tries := 1; ; tries++ {
		now, err := conn.list(ctx)
		if err != nil {
			return err
		}
		if tries < 3 {
			select {
			case <-l.stale:
				continue
			default:
			}
		}
		l.publish(now)
		return nil
	}
}

// followTools lists the tools whenever the server says that they have changed,
// until the link is closed. If that fails, the last list stands.
func (l *link) followTools() {
	for {
		select {
		case <-l.stale:
		case <-l.life.Done():
			return
		}
		if conn, err := l.connection(l.life); err == nil {
			now, err := conn.list(l.life)
			l.turn <- struct{}{}
			if err == nil && conn == l.current {
				l.publish(now)
			}
			<-l.turn
		}
		pause(l.life, relistPause)
	}
}

// pause waits for d, and reports whether ctx has lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (c *connection) list(ctx context.Context) (*listing, error) {
	greeting := c.session.InitializeResult()
	now := &listing{instructions: greeting.Instructions}
	if greeting.Capabilities == nil || greeting.Capabilities.Tools == nil {
		return now, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTime, errSlow)
	defer cancel()
	byName, cursors := map[string]bool{}, map[string]bool{}
	for cursor := ""; !cursors[cursor]; { // the last page gives "" again, and a faulty server may go round
		cursors[cursor] = true
		page, err := c.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		for _, t := range page.Tools {
			if !byName[t.Name] && !slices.Contains(c.link.server.DisabledTools, t.Name) {
				byName[t.Name] = true
				now.tools = append(now.tools, t)
			}
		}
		cursor = page.NextCursor
	}
	slices.SortFunc(now.tools, func(a, b *sdk.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return now, nil
}

// usableTools returns a page of tools without those that cannot be decoded, of
// which one would spoil the page, and those that run only as tasks. It also
// drops the page's lifetime, so that the SDK never answers from its cache.
func usableTools(result json.RawMessage) json.RawMessage {
	var page struct {
		Tools      []json.RawMessage `json:"tools"`
		NextCursor json.RawMessage   `json:"nextCursor,omitzero"`
	}
	if json.Unmarshal(result, &page) != nil {
		return result // the SDK will say what is wrong
	}
	page.Tools = slices.DeleteFunc(page.Tools, func(text json.RawMessage) bool {
		var t struct {
			sdk.Tool
			Execution struct{ TaskSupport string }
		}
		return json.Unmarshal(text, &t) != nil || t.Name == "" || t.Execution.TaskSupport == "required"
	})
	result, _ = json.Marshal(page) // it was decoded from JSON
	return result
}
