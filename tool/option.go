package tool

import (
	"time"

	"github.com/pawl/pawl/snapshot"
)

// An Option tells [New] more about a tool.
type Option struct{ apply func(*snapshot.Tool) }

// Class says how much harm the tool can do, which decides whether its calls
// wait for approval. The default is [snapshot.ClassFree].
func Class(class snapshot.Class) Option {
	return Option{func(t *snapshot.Tool) { t.Class = class }}
}

// Idempotent says that running a call twice does no more than running it
// once, so a call that a crash interrupted is run again unasked.
func Idempotent() Option {
	return Option{func(t *snapshot.Tool) { t.Idempotent = true }}
}

// Exclusive makes each call run alone, in the order that the model gave.
func Exclusive() Option {
	return Option{func(t *snapshot.Tool) { t.Exclusive = true }}
}

// KeepsApprovals says that a call which was made, and perhaps approved, under an
// earlier schema of the tool may still run if its arguments fit today's. By
// default it does not run, and the model is told that the tool has changed.
func KeepsApprovals() Option {
	return Option{func(t *snapshot.Tool) { t.KeepsApprovals = true }}
}

// Timeout limits how long a call may run. The default is no limit.
func Timeout(d time.Duration) Option {
	return Option{func(t *snapshot.Tool) { t.Timeout = d }}
}

// Schema gives the JSON Schema of the arguments instead of inferring it, for
// what a Go type cannot say, such as recursion or a choice between shapes. The
// type's tags then add nothing to it. Each property that it declares needs a
// field that can decode it, and its defaults reach the function.
func Schema(text string) Option {
	return Option{func(t *snapshot.Tool) { t.Schema = text }}
}
