package storetest_test

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
)

func TestDamagedRowsHideNoOtherListing(t *testing.T) {
	eachSQL(t, func(t *testing.T, s teststore.Store, b store.Backend, db *sql.DB) {
		ctx := t.Context()
		for i := range 12 {
			lease := must(b.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Namespace: "n", Name: fmt.Sprintf("%c", 'a'+i)}}))
			c := store.Commit{Body: text, Records: []store.Record{{Key: "k", Value: []byte("true"), Listed: true}}}
			check(b.Append(ctx, store.AppendRequest{Lease: lease, Seq: 1, ID: "c", Content: c}))
		}
		notANumber := `crc = 'x', seq = 'y'`
		if s.Kind == "postgres" {
			notANumber = `crc = 0`
		}
		for names, change := range map[string]string{"abcde": `value = 'tru'`, "g": notANumber, "l": `key = 'kké'`} {
			for _, name := range []byte(names) {
				must(db.ExecContext(ctx, `UPDATE pawl_records SET `+change+` WHERE name = $1`, []byte{name}))
			}
		}
		for _, limit := range []int{1, 2, 5, 99} {
			var whole, damaged string
			for req := (store.ListRequest{Namespace: "n", AllNamespaces: limit == 2, Prefix: "k", Limit: limit}); ; {
				page, err := b.List(ctx, req)
				if err != nil {
					for _, err := range err.(interface{ Unwrap() []error }).Unwrap() { //nolint:errorlint // it is the join that is wanted
						damage, _ := errors.AsType[*store.DamageError](err)
						damaged += damage.Ref.Name
					}
				}
				for _, l := range page {
					whole, req.AfterKey, req.AfterRef = whole+l.Ref.Name, l.Record.Key, l.Ref
				}
				if len(page) < limit {
					break
				}
			}
			if diff := cmp.Diff([]string{"fhijk", "abcdegl"}, []string{whole, damaged}); diff != "" {
				t.Errorf("whole and damaged, in pages of %d (-want +got):\n%s", limit, diff)
			}
		}
	})
}

func TestDamageIsNamedEvenIfALaterTimerEndsTheSearch(t *testing.T) {
	eachSQL(t, func(t *testing.T, _ teststore.Store, b store.Backend, db *sql.DB) {
		ctx := t.Context()
		for name, due := range map[string]int{"broken": 0, "whole": 1, "later": 9} {
			c := store.Commit{Body: text, Records: []store.Record{{Key: fmt.Sprintf("%s%019d", journal.KeyDue, due), Value: []byte("true"), Listed: true}}}
			check(b.Append(ctx, store.AppendRequest{Lease: must(b.Acquire(ctx, store.AcquireRequest{Ref: store.Ref{Name: name}})), Seq: 1, ID: "c", Content: c}))
		}
		must(db.ExecContext(ctx, `UPDATE pawl_records SET value = 'tru' WHERE name = $1`, []byte("broken")))
		refs, err := journal.Due(ctx, b, 5)
		if damage, ok := errors.AsType[*store.DamageError](err); !ok || damage.Ref.Name != "broken" || len(refs) != 1 || refs[0].Name != "whole" {
			t.Errorf("got %v and %v", refs, err)
		}
	})
}

// SQLite writes for many sessions in one transaction, which one failed statement ends.
func TestMissingRowsFailNoWrite(t *testing.T) {
	for _, table := range []string{"journals", "commits"} {
		t.Run(table, func(t *testing.T) {
			eachSQL(t, func(t *testing.T, _ teststore.Store, b store.Backend, db *sql.DB) {
				ctx := t.Context()
				must(db.ExecContext(ctx, `DELETE FROM pawl_`+table))
				for _, ref := range []store.Ref{{Name: "new"}, chat} {
					lease := must(b.Acquire(ctx, store.AcquireRequest{Ref: ref}))
					check(appendTurn(ctx, b, lease, lease.Seq+1))
					check(b.Delete(ctx, lease))
				}
				for l := range journal.List(ctx, b, store.ListRequest{}) {
					if table == "commits" || strings.Contains(l.Ref.Name, "new") {
						t.Errorf("%v is still listed", l.Ref)
					}
				}
			})
		})
	}
}

// SQLite lets any column hold text, which is greater than every number.
func TestTextForANumberHidesNoOtherChange(t *testing.T) {
	eachSQL(t, func(t *testing.T, s teststore.Store, b store.Backend, db *sql.DB) {
		if s.Kind != "sqlite" {
			return
		}
		ctx, tracker := t.Context(), b.(store.Tracker)
		must(db.ExecContext(ctx, `UPDATE pawl_journals SET changed = 'x', floor = 'y'`))
		must(b.Commits(ctx, store.CommitsRequest{Ref: chat, Limit: 1}))
		var changed store.Changed
		for _, name := range []string{"a", "b", "c"} {
			ref := store.Ref{Namespace: chat.Namespace, Name: name}
			check(appendTurn(ctx, b, must(b.Acquire(ctx, store.AcquireRequest{Ref: ref})), 1))
			changed = must(tracker.Changed(ctx, store.ChangedRequest{Namespace: ref.Namespace, After: changed.Position}))
			if !slices.Contains(changed.Names, name) {
				t.Errorf("%s is not among %+v", name, changed)
			}
			if name == "b" {
				check(b.Delete(ctx, must(b.Acquire(ctx, store.AcquireRequest{Ref: chat}))))
			}
		}
	})
}
