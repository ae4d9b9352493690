package server

import "slices"

// firstActions are those that every host's Allow has had reason to know of.
var firstActions = []Action{List, Read, Inspect, Submit, Abort, Decide, Revise}

// unknownAction stands for an action that a later release may add.
const unknownAction Action = "unknown"

// meant reports whether the host's consent to an action can be relied on. An Allow
// that refuses only what it names consents to actions that it has never heard of. So
// that gets a caller a newer action only if it refuses them none of the first, and never
// one by which they would choose a tool's arguments or the system prompt.
func (x *exchange) meant(action Action, session string) bool {
	switch {
	case slices.Contains(firstActions, action) || !x.may(unknownAction, session):
		return true
	case action == Edit || action == Invoke || action == WhatIf:
		return false
	}
	return !slices.ContainsFunc(firstActions, func(first Action) bool {
		if first == List {
			return !x.may(List, "")
		}
		return !x.may(first, session)
	})
}
