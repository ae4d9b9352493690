package fsmtest

import (
	"os"
	"strings"
	"testing"

	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// Step is total, also on a snapshot that it did not make.
func FuzzStep(f *testing.F) {
	data, err := os.ReadFile("testdata/vectors.golden")
	if err != nil {
		f.Fatal(err)
	}
	var s snapshot.Snapshot
	for line := range strings.Lines(string(data)) {
		if sig, err := signal.Unmarshal([]byte(line)); err == nil {
			f.Add(encode(f, s), line)
			s, _ = fsm.Step(s, sig)
		}
	}
	f.Fuzz(func(_ *testing.T, state, line string) {
		var s snapshot.Snapshot
		sig, _ := signal.Unmarshal([]byte(line))
		if s.UnmarshalJSON([]byte(state)) != nil {
			return
		}
		for _, sig := range []signal.Signal{sig, signal.Recover{}, signal.Tick{At: 1 << 60}, signal.Abort{Run: s.Run().ID}} {
			next, _ := fsm.Step(s, sig)
			fsm.Step(next, signal.Tick{At: 1 << 60})
		}
	})
}
