package journaltest

import (
	"fmt"
	"testing"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/version"
	"github.com/pawl/pawl/store"
)

// StepUnderNewerRules adds a commit such as a release with the next rules might
// write. Its signal is unknown, its records do not decode, and it asks for an owner.
func StepUnderNewerRules(t testing.TB, backend store.Backend, ref store.Ref) {
	t.Helper()
	lease, err := backend.Acquire(t.Context(), store.AcquireRequest{Ref: ref})
	if err != nil {
		t.Fatal(err)
	}
	defer journal.Journal{Backend: backend}.Release(t.Context(), lease)
	err = backend.Append(t.Context(), store.AppendRequest{Lease: lease, Seq: lease.Seq + 1, ID: "newer", Content: store.Commit{
		Body: fmt.Appendf(nil, `{"rules":%d,"steps":[{"signal":{"type":"teleport"}}]}`, version.Rules+1),
		Records: []store.Record{
			{Key: journal.KeyHead, Value: fmt.Appendf(nil, `{"session":["another shape"],"rules":%d}`, version.Rules+1)},
			{Key: journal.KeyHeld + "0", Value: []byte(`["another shape"]`), Listed: true},
			{Key: journal.KeyDue + "0", Value: []byte("true"), Listed: true},
		},
	}})
	if err != nil {
		t.Fatal(err)
	}
}
