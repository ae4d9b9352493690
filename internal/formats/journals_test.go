package formats_test

import (
	"archive/zip"
	"bytes"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

// A failure here means that a rule has changed for journals that exist. Put the
// change behind a predicate in fsm/rules.go.
func TestJournalsOfEarlierRulesReplayAndRedact(t *testing.T) {
	paths := must(filepath.Glob("testdata/journals/*/journals.zip"))
	if len(paths) == 0 {
		t.Fatal("there are no journals")
	}
	for _, path := range paths {
		archive := must(zip.OpenReader(path))
		t.Cleanup(func() { archive.Close() })
		for _, file := range archive.File {
			t.Run(filepath.Base(filepath.Dir(path))+"/"+strings.TrimSuffix(file.Name, ".export"), func(t *testing.T) {
				backend, ref, steps := replayExport(t, must(io.ReadAll(must(file.Open()))))
				var redacted bytes.Buffer
				if err := replay.ExportRedacted(t.Context(), &redacted, backend, ref); err != nil {
					t.Fatal(err)
				}
				if _, _, again := replayExport(t, redacted.Bytes()); again != steps || steps == 0 {
					t.Errorf("the journal has %d steps, and %d once it is redacted", steps, again)
				}
			})
		}
	}
}

// replayExport imports an export, replays all its sessions, and counts their steps.
func replayExport(t *testing.T, export []byte) (backend store.Backend, root store.Ref, steps int) {
	t.Helper()
	backend = inmem.New()
	root, err := replay.Import(t.Context(), bytes.NewReader(export), backend, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, listing := range all(journal.List(t.Context(), backend, store.ListRequest{Prefix: journal.KeySession})) {
		report, err := replay.Stored(backend, listing.Ref).Verify(t.Context())
		if err != nil {
			t.Fatalf("session %s: %v", listing.Ref.Name, err)
		}
		steps += report.Last.Number
	}
	return backend, root, steps
}
