package tool

import (
	"context"
	"errors"

	"github.com/pawl/pawl/snapshot"
)

// Client returns a tool that runs in the user's client, such as a browser, and not in the
// agent's process. Its arguments are an In, as for [New]. A call is validated, meets the hooks
// and any approval, and is then held as [snapshot.HoldClient] until the client's answer, which
// is its result. The useChat and AG-UI routes pass both on.
func Client[In any](name, description string, opts ...Option) Tool {
	never := func(context.Context, In) (string, error) { return "", errors.New("this tool runs in the client") }
	return New(name, description, never, append(opts[:len(opts):len(opts)], Option{func(t *snapshot.Tool) { t.Client = true }})...)
}
