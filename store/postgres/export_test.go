package postgres

import "github.com/pawl/pawl/store"

// MaxSending is how many statements append at once.
const MaxSending = maxSending

// Waiting returns how many commits are being sent, or wait for a group.
func Waiting(b store.Backend) int {
	g := &b.(*backend).groups
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.sending + len(g.waiting)
}
