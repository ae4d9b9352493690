package terminal_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl/cmd/pawl/internal/terminal"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/snapshot"
)

func TestAPipeStreamsAndRepeatsAsLittleAsItCan(t *testing.T) {
	// A word is a delta, "." a second's wait, "!" a retry, and "=" the reply on record.
	for script, want := range map[string]string{
		"a b . c":               "abc",
		"a b":                   "",
		"x ! a b =ab":           "ab\n",
		"a . b ! a . b c =abc":  "abc\n",
		"a b . ! a . x =ax":     "ab\n\nax\n",
		"a b . ! =a":            "ab\n\na\n",
		"a . ! x ! a b . =abc":  "abc\n",
		"a . =a b . ! b c =bc":  "a\n\nbc\n",
		"a . =a a . b ! a =abc": "a\n\nabc\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			answer, err := os.Create(filepath.Join(t.TempDir(), "answer"))
			if err != nil {
				t.Fatal(err)
			}
			defer answer.Close()
			v, depth := terminal.New(answer, os.Stderr, terminal.Piped, 0), 0
			for word := range strings.FieldsSeq(script) {
				switch word[0] {
				case '.':
					<-time.After(time.Second)
				case '!':
					v.Handle(effect.ReplyDiscarded{})
				case '=':
					depth++
					turn := snapshot.Turn{Depth: depth, Role: snapshot.RoleAssistant, Blocks: snapshot.ListOf(snapshot.Text(word[1:]))}
					facts := snapshot.Facts{Session: snapshot.Session{Version: 1, Depth: depth}, Turns: snapshot.ListOf(turn)}
					v.Handle(effect.Changed{Snapshot: snapshot.Snapshot{}.Apply(facts)})
				default:
					v.Handle(effect.TextDelta{Text: word})
				}
			}
			if got, err := os.ReadFile(answer.Name()); string(got) != want || err != nil {
				t.Errorf("%s: got %q, want %q (%v)", script, got, want, err)
			}
		})
	}
}
