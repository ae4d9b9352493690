// Package journaltest lets tests see and alter a stored journal. Unlike teststore,
// it links no database, so the tests of any package may import it.
package journaltest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/store"
)

// Dump returns as text all that a back end has of a journal: commits and records.
func Dump(t testing.TB, backend store.Backend, ref store.Ref) string {
	t.Helper()
	var text strings.Builder
	j := journal.Journal{Backend: backend, Ref: ref}
	for c, err := range j.Commits(t.Context(), 0) {
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&text, "%d %s\n", c.Seq, c.Body)
		for _, r := range c.Records {
			fmt.Fprintf(&text, "\t%s %s\n", r.Key, r.Value)
		}
	}
	for r, err := range j.Records(t.Context(), "") {
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&text, "%s %s\n", r.Key, r.Value)
	}
	return text.String()
}
