package fsmtest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/fsm"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// A turn's id, from the bytes that the format prescribes.
func TestTurnID(t *testing.T) {
	turn := snapshot.Turn{ID: "ignored", Parent: "p", Depth: 2, At: 100, Role: snapshot.RoleUser, Blocks: snapshot.ListOf(snapshot.Text("Hi"))}
	sum := sha256.Sum256([]byte("\x01\x04turn" + "\x02at\xc8\x01" + "\x06blocks\x01\x04text\x02Hi\x04type\x04text\x00" +
		"\x05depth\x04" + "\x06parent\x01p" + "\x04role\x04user" + "\x00"))
	if got, want := turn.Hash(), hex.EncodeToString(sum[:]); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Stored journals hold these signals, ids and digests. The file has no flag
// that rewrites it: a difference means that old journals no longer replay, and
// calls for a new fsm.Rules or store.Format.
func TestGoldenVectors(t *testing.T) {
	data, err := os.ReadFile("testdata/vectors.golden")
	if err != nil {
		t.Fatal(err)
	}
	want := strings.ReplaceAll(string(data), "\r\n", "\n")
	var got strings.Builder
	var s snapshot.Snapshot
	digest := ""
	for line := range strings.Lines(want) {
		if line[0] != '{' {
			continue
		}
		sig, err := signal.Unmarshal([]byte(line))
		if err != nil {
			t.Fatal(err)
		}
		var effects []effect.Effect
		s, effects = fsm.StepUnder(1, s, sig)
		digest = journal.Digest(digest, effects)
		encoded, _ := signal.Marshal(sig)
		fmt.Fprintf(&got, "%s\n    %s\n    digest %s\n", encoded, s, digest)
		persist, _ := first[effect.Persist](effects)
		for turn := range persist.Facts.Turns.All() {
			fmt.Fprintf(&got, "    turn %s\n", turn.ID)
		}
		for input := range persist.Facts.Inputs.All() {
			if input.Digest != "" {
				fmt.Fprintf(&got, "    input %s\n", input.Digest)
			}
		}
		for checkpoint := range persist.Facts.Checkpoints.All() {
			fmt.Fprintf(&got, "    checkpoint %s\n", checkpoint.ID)
		}
	}
	fmt.Fprintf(&got, "snapshot %s\n", encode(t, s))
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("-file +now:\n%s", diff)
	}
}
