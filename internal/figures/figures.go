// Package figures lists the figures of a usage, for code that treats them all alike.
package figures

import "github.com/pawl/pawl/snapshot"

// Of returns each figure of a usage, always in the same order.
func Of(u *snapshot.Usage) [6]*snapshot.Figure {
	return [...]*snapshot.Figure{&u.Input, &u.Output, &u.Reasoning, &u.CacheRead, &u.CacheWrite, &u.Cost}
}
