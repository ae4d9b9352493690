package owner

import (
	"slices"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/snapshot"
)

// Blocking returns what a person must decide before a run can get any further, if it can
// do nothing but wait. The run may be the outcome of a detached call that has yet to end.
func Blocking(s snapshot.Snapshot, run string) (pending []snapshot.Call) {
	call, awaited := awaitedCall(s, run)
	if awaited && slices.Contains(fsm.DetachedWork(s), call) || !awaited && !s.Held() {
		return nil
	}
	for p := range s.Pending() {
		if x, _ := s.DetachedCall(p.ID); x.Call.ID == call {
			pending = append(pending, p)
		}
	}
	return pending
}

// awaitedCall returns the unfinished detached call whose outcome a run is to be.
func awaitedCall(s snapshot.Snapshot, run string) (string, bool) {
	for x := range s.Detached() {
		if x.Outcome == run && x.Call.Stage != snapshot.StageDone {
			return x.Call.ID, true
		}
	}
	return "", false
}

// Unfinished reports whether a run can still get anywhere without a person. A sub-agent's
// run that sleeps cannot, because its parent keeps its time.
func Unfinished(s snapshot.Snapshot, run string) bool {
	if _, awaited := awaitedCall(s, run); awaited {
		return len(Blocking(s, run)) == 0
	}
	if Held(s) && (s.Session().Parent.Session != "" || len(Blocking(s, run)) > 0) {
		return false
	}
	for range s.FindWaiting(run, "") {
		return true
	}
	id, _ := s.Receiving()
	return s.Phase().Active() && id == run
}
