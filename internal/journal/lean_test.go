package journal_test

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/snapshot"
	"pgregory.net/rapid"
)

func TestALeanWriterEncodesTheSameCommits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		full, lean := journal.NewWriter(journal.State{}, fsm.Rules), journal.NewLeanWriter(journal.State{}, fsm.Rules, fsm.Step)
		var commits [][2]*journal.Commit
		var s snapshot.Snapshot
		for _, sig := range pawltest.Signals().Draw(t, "signals") {
			next, effects := fsm.Step(s, sig)
			full.Record(s, sig, next, effects)
			lean.Record(s, sig, next, effects)
			if s = next; rapid.Bool().Draw(t, "commit") {
				commits = append(commits, [2]*journal.Commit{full.Take(s), lean.Take(s)})
			}
		}
		for _, pair := range commits {
			if pair == [2]*journal.Commit{} {
				continue
			}
			wantBody, wantRecords := pair[0].Encode()
			body, records := pair[1].Encode()
			if string(body) != string(wantBody) || !reflect.DeepEqual(records, wantRecords) {
				t.Fatalf("commit %d differs:\n%s%s", pair[0].Seq, cmp.Diff(string(wantBody), string(body)), cmp.Diff(wantRecords, records))
			}
		}
	})
}
