package durabilitytest

import (
	"bytes"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/teststore"
)

// spoil changes a byte of a session's file, or one of its rows.
func spoil(s teststore.Store, session, key string) {
	if s.Kind == "jsonl" {
		file := filepath.Join(s.Location, session+".jsonl")
		check(os.WriteFile(file, bytes.Replace(must(os.ReadFile(file)), []byte(`"`+key), []byte(`"x`+key), 1), 0o600))
		return
	}
	db := must(sql.Open("sqlite", strings.TrimPrefix(s.Location, "sqlite:")))
	defer db.Close()
	const statement = `UPDATE pawl_records SET crc = crc + 1 WHERE key LIKE ? AND journal = (SELECT id FROM pawl_journals WHERE name = ?)`
	must(db.Exec(statement, key+"%", []byte(session)))
}

func TestDamageHoldsUpNoListPruningOrDeletion(t *testing.T) {
	for _, c := range [][2]string{{"jsonl", "head"}, {"sqlite", "head"}, {"sqlite", "session/"}, {"sqlite", "run/"}} {
		t.Run(c[0]+" "+c[1], func(t *testing.T) {
			ctx, s := t.Context(), teststore.New(t, c[0])
			backend := s.Open(t)
			agent := office(t, backend)
			runs := map[string][]string{}
			for id, text := range map[string]string{"a": `use clerk {"task":"add"}`, "b": "hi", "c": "hi"} {
				runs[id] = []string{tell(agent.Session(id), "ann", text).Run.ID}
			}
			check(agent.Close(ctx))
			check(backend.Close())
			spoil(s, "b", c[1])

			agent = office(t, s.Open(t))
			names := func(what string, err error) {
				t.Helper()
				equal(t, "the damage that "+what+" names", journal.DamagedRef(err).Name, "b")
			}
			found, err := collect(agent.FindSessions(ctx, pawl.SessionQuery{}))
			names("a list", err)
			statuses := map[pawl.SessionStatus]int{}
			for _, f := range found {
				statuses[f.Status]++
			}
			equal(t, "statuses", statuses, map[pawl.SessionStatus]int{"": 3, pawl.StatusUnreadable: 1})
			pruned, err := agent.Prune(ctx, pawl.Retention{Before: time.Now()})
			names("pruning", err)
			equal(t, "sessions pruned", pruned.Sessions, 3)
			check(agent.Session("a").Delete(ctx, runs["a"]))
			check(agent.Session("b").Delete(ctx, runs["b"]))
			equal(t, "sessions", ids(t, agent, pawl.SessionQuery{}, 9), []string{"c"})
			equal(t, "calls", calls(t, agent, pawl.UsageQuery{}), "total=1")
		})
	}
}
