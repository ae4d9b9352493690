// Package nearest finds the name that a mistaken one was meant to be.
//
// Its choices go into results that a journal's digest covers, so a change to
// them is a change of fsm.Rules.
package nearest

import (
	"iter"
	"strings"
)

const (
	maxEdits = 3
	minPart  = 3 // a shorter name is part of another by chance
)

// Name returns the candidate that name most resembles, or "" if none is close.
// Case and ASCII punctuation do not count. A candidate that is a few edits away
// comes before one that contains the name or is contained in it. The order of
// the candidates makes no difference.
func Name(name string, candidates iter.Seq[string]) string {
	best, least, folded := "", 0, fold(name)
	for candidate := range candidates {
		n, near := distance(folded, fold(candidate))
		if near && (best == "" || n < least || n == least && candidate < best) {
			best, least = candidate, n
		}
	}
	return best
}

// fold leaves alone all that is not ASCII, as Go's Unicode tables change.
func fold(name string) string {
	kept := make([]byte, 0, len(name))
	for _, c := range []byte(name) {
		switch {
		case 'A' <= c && c <= 'Z':
			kept = append(kept, c-'A'+'a')
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c >= 0x80:
			kept = append(kept, c)
		}
	}
	return string(kept)
}

func distance(a, b string) (n int, near bool) {
	if len(a) > len(b) {
		a, b = b, a
	}
	extra, allowed := len(b)-len(a), min(len(b)/3, maxEdits)
	if a != "" && extra <= allowed {
		if n := edits(a, b, allowed); n <= allowed {
			return n, true
		}
	}
	return maxEdits + extra, len(a) >= minPart && strings.Contains(b, a)
}

// edits returns how many bytes must be added, dropped, changed or swapped with
// the next to make b of a. Any count above limit is given as limit+1.
func edits(a, b string, limit int) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return min(len(a)+len(b), limit+1)
	}
	if limit == 0 {
		return 1
	}
	n := min(edits(a[1:], b, limit-1), edits(a, b[1:], limit-1), edits(a[1:], b[1:], limit-1))
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		n = min(n, edits(a[2:], b[2:], limit-1))
	}
	return 1 + n
}
