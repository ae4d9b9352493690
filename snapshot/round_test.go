package snapshot_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/snapshot"
)

func TestChangingCallsLeavesEarlierSnapshotsAlone(t *testing.T) {
	stages := []snapshot.Stage{snapshot.StageHeld, snapshot.StageQueued, snapshot.StageRunning, snapshot.StageDone}
	rapid.Check(t, func(t *rapid.T) {
		snapshots := []snapshot.Snapshot{snapshot.Snapshot{}.Apply(snapshot.Facts{
			Session: snapshot.Session{Version: 1, Run: "r"}, Runs: snapshot.ListOf(snapshot.Run{ID: "r", Work: snapshot.Work{Round: "reply"}}),
		})}
		wants := [][]snapshot.Call{nil}
		for step := range 12 {
			from := rapid.IntRange(0, step).Draw(t, "steps back")
			want, changed := slices.Clone(wants[step-from]), []snapshot.Call(nil)
			for range rapid.IntRange(1, 20).Draw(t, "changes") {
				call := snapshot.Call{Turn: "reply", Ticket: snapshot.Ticket(step), Stage: rapid.SampledFrom(stages).Draw(t, "stage")}
				if call.Index = min(rapid.IntRange(0, 2*len(want)+1).Draw(t, "index"), len(want)); call.Index == len(want) {
					want = append(want, call)
				}
				want[call.Index], changed = call, append(changed, call)
			}
			snapshots, wants = append(snapshots, snapshots[step-from].Apply(snapshot.Facts{Calls: snapshot.ListOf(changed...)})), append(wants, want)
		}
		for i, s := range snapshots {
			if got := slices.Collect(s.Calls()); !snapshot.ListOf(got...).Equal(snapshot.ListOf(wants[i]...)) {
				t.Fatalf("snapshot %d has %v, not %v", i, got, wants[i])
			}
			for _, stage := range stages {
				if want := len(slices.DeleteFunc(slices.Clone(wants[i]), func(c snapshot.Call) bool { return c.Stage != stage })); s.Count(stage) != want {
					t.Fatalf("snapshot %d counts %d calls %s, not %d", i, s.Count(stage), stage, want)
				}
			}
		}
	})
}
