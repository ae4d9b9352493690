package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

// A crowd has a store whose appends cannot end until it opens, so that they form a group.
type crowd struct {
	t       *testing.T
	store   teststore.Store
	backend store.Backend
	pool    *pgxpool.Pool
	gate    pgx.Tx
	results map[string]chan error
}

func newCrowd(t *testing.T) *crowd {
	s := teststore.New(t, "postgres")
	c := &crowd{t: t, store: s, backend: s.Open(t), pool: must(pgxpool.New(t.Context(), s.Location)), results: map[string]chan error{}}
	t.Cleanup(c.pool.Close)
	c.lease("tables")
	return c
}

func (c *crowd) lease(name string) store.Lease {
	return must(c.backend.Acquire(c.t.Context(), store.AcquireRequest{Ref: store.Ref{Name: name}}))
}

func (c *crowd) hold(statement string) pgx.Tx {
	tx := must(c.pool.Begin(c.t.Context()))
	c.t.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	must(tx.Exec(c.t.Context(), statement))
	return tx
}

func (c *crowd) close() {
	c.gate = c.hold(`LOCK pawl_commits IN SHARE MODE`)
	for i := range postgres.MaxSending {
		c.append(c.t.Context(), fmt.Sprint("first", i), c.lease(fmt.Sprint("first", i)), 1)
	}
}

// append returns once the commit waits.
func (c *crowd) append(ctx context.Context, label string, lease store.Lease, seq int64) {
	result, before := make(chan error, 1), postgres.Waiting(c.backend)
	commit := store.Commit{Body: []byte(`"é"`), Records: []store.Record{{Key: "gone"}, {Key: "k", Value: []byte(`"` + label + `é"`), Listed: true}}}
	c.results[label] = result
	go func() {
		result <- c.backend.Append(ctx, store.AppendRequest{Lease: lease, Seq: seq, ID: label, Content: commit})
	}()
	for postgres.Waiting(c.backend) == before {
		runtime.Gosched()
	}
}

func (c *crowd) stored(labels ...string) {
	c.t.Helper()
	for _, label := range labels {
		check(<-c.results[label])
		got := must(c.backend.Get(c.t.Context(), store.GetRequest{Ref: store.Ref{Name: label}, Keys: []string{"k"}}))
		if diff := cmp.Diff([]store.Record{{Key: "k", Value: []byte(`"` + label + `é"`), Listed: true, Seq: 1}}, got); diff != "" {
			c.t.Error(diff)
		}
	}
}

func (c *crowd) transactions() (n int) {
	check(c.pool.QueryRow(c.t.Context(), `SELECT count(DISTINCT xmin::text) FROM pawl_commits`).Scan(&n))
	return n
}

func TestCommitsThatWaitShareOneTransaction(t *testing.T) {
	c := newCrowd(t)
	c.close()
	var labels []string
	for i := range 64 {
		labels = append(labels, fmt.Sprint("s", i))
		c.append(t.Context(), labels[i], c.lease(labels[i]), 1)
	}
	check(c.gate.Rollback(t.Context()))
	c.stored(append(labels, "first0", "first1")...)
	if got := c.transactions(); got != postgres.MaxSending+1 {
		t.Errorf("66 commits took %d transactions", got)
	}
}

func TestEveryJournalOfAGroupThatWasRunningHasChanged(t *testing.T) {
	c, want := newCrowd(t), []string{"a", "b", "c"}
	for _, name := range want {
		check(c.backend.Append(t.Context(), store.AppendRequest{Lease: c.lease(name), Seq: 1, ID: name, Content: store.Commit{Body: []byte(`1`)}}))
	}
	group := c.hold(`UPDATE pawl_journals SET changed = txid_current() WHERE seq > 0`)
	must(c.pool.Exec(t.Context(), `SELECT txid_current()`)) // a later transaction ends first
	tracker := c.backend.(store.Tracker)
	during := must(tracker.Changed(t.Context(), store.ChangedRequest{}))
	check(group.Commit(t.Context()))
	after := must(tracker.Changed(t.Context(), store.ChangedRequest{After: during.Position}))
	if diff := cmp.Diff(want, slices.Sorted(slices.Values(after.Names))); diff != "" {
		t.Error(diff)
	}
}

func TestACommitsTroubleIsItsOwn(t *testing.T) {
	c, ctx := newCrowd(t), t.Context()
	fenced, locked, twice := c.lease("fenced"), c.lease("locked"), c.lease("twice")
	must(c.store.Open(t).Acquire(ctx, store.AcquireRequest{Ref: fenced.Ref, Steal: true}))
	row := c.hold(`SELECT FROM pawl_journals WHERE name = 'locked' FOR UPDATE`)
	leaving, leave := context.WithCancel(ctx)
	c.close()
	c.append(ctx, "before", c.lease("before"), 1)
	c.append(ctx, "fenced", fenced, 1)
	c.append(ctx, "locked", locked, 1)
	c.append(ctx, "early", c.lease("early"), 2)
	c.append(ctx, "twice", twice, 1)
	c.append(ctx, "rival", twice, 1)
	c.append(leaving, "left", c.lease("left"), 1)
	c.append(ctx, "after", c.lease("after"), 1)
	leave()
	if err := <-c.results["left"]; !errors.Is(err, context.Canceled) {
		t.Errorf("left: %v", err)
	}
	check(c.gate.Rollback(ctx))

	c.stored("first0", "first1", "before", "after")
	if got := c.transactions(); got != postgres.MaxSending+1 {
		t.Errorf("they took %d transactions", got)
	}
	for label, want := range map[string]error{"fenced": store.ErrFenced, "early": store.ErrSequence} {
		if err := <-c.results[label]; !errors.Is(err, want) {
			t.Errorf("%s: %v", label, err)
		}
	}
	if a, b := <-c.results["twice"], <-c.results["rival"]; (a == nil) == (b == nil) || !errors.Is(errors.Join(a, b), store.ErrSequence) {
		t.Errorf("two commits with one number gave %v and %v", a, b)
	}
	check(row.Rollback(ctx))
	c.stored("locked")
	for _, name := range []string{"fenced", "early", "left"} {
		if got := must(c.backend.Commits(ctx, store.CommitsRequest{Ref: store.Ref{Name: name}, Limit: 1})); len(got) > 0 {
			t.Errorf("%s has a commit", name)
		}
	}
}

func TestACommitThatTheServerRefusesFailsAlone(t *testing.T) {
	c, ctx := newCrowd(t), t.Context()
	must(c.pool.Exec(ctx, `ALTER TABLE pawl_records ADD CONSTRAINT picky CHECK (value NOT LIKE '%refused%')`))
	c.close()
	for _, label := range []string{"before", "refused", "after"} {
		c.append(ctx, label, c.lease(label), 1)
	}
	check(c.gate.Rollback(ctx))
	c.stored("before", "after")
	if err := <-c.results["refused"]; err == nil || !strings.Contains(err.Error(), "picky") {
		t.Errorf("got %v", err)
	}
}

func TestACommitThatGivesWayToAnotherTransactionFailsAlone(t *testing.T) {
	for _, condition := range []string{"serialization_failure", "deadlock_detected", "lock_not_available", "query_canceled"} {
		t.Run(condition, func(t *testing.T) {
			c, ctx := newCrowd(t), t.Context()
			must(c.pool.Exec(ctx, `CREATE FUNCTION give_way() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE `+condition+`; END';
				CREATE TRIGGER contested BEFORE INSERT ON pawl_records FOR EACH ROW WHEN (NEW.name = 'contested') EXECUTE FUNCTION give_way()`))
			c.close()
			for _, label := range []string{"before", "contested", "after"} {
				c.append(ctx, label, c.lease(label), 1)
			}
			check(c.gate.Rollback(ctx))
			c.stored("before", "after")
			if err := <-c.results["contested"]; !errors.Is(err, store.ErrUnavailable) {
				t.Errorf("got %v", err)
			}
		})
	}
}
