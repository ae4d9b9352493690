package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
	"github.com/pawl/pawl/store/storetest"
)

// documentedGrants returns the manual's grants for a role that owns the tables, for
// one that only uses them, and for one that only reads them.
func documentedGrants() (owner, user, reader string) {
	manual := string(must(os.ReadFile("../../docs/storage.md")))
	blocks := regexp.MustCompile("(?s)```sql\n(GRANT.*?)```").FindAllStringSubmatch(manual, -1)
	return blocks[0][1], blocks[1][1], blocks[2][1]
}

// restricted returns a store whose tables one role has made, as another uses them.
func restricted(t *testing.T) teststore.Store {
	owner, user, _ := documentedGrants()
	s := teststore.New(t, "postgres")
	b := s.As(t, owner).Pooled(t).Open(t)
	check(b.Release(t.Context(), store.ReleaseRequest{Lease: must(b.Acquire(t.Context(), store.AcquireRequest{Ref: chat}))}))
	return s.As(t, user)
}

func TestConformanceBehindAPoolerWithTheDocumentedGrants(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) func() (store.Backend, error) {
		direct := restricted(t)
		return func() (store.Backend, error) {
			return postgres.Open(t.Context(), direct.Pooled(t).Location, postgres.ListenURL(direct.Location))
		}
	})
}

func TestTheLifeOfASessionWithTheDocumentedGrants(t *testing.T) {
	t.Parallel()
	ctx, b := t.Context(), restricted(t).Pooled(t).Open(t)
	agent := pawl.New(script.New(script.Say("Okay.")), pawl.Store(b))
	defer agent.Close(ctx)
	session := agent.Session("chat")
	for range 3 {
		must(must(session.Submit(ctx, pawl.Input{Text: "Hi."})).Wait(ctx))
	}
	turns := 0
	check(agent.Consume(ctx, "billing", func(_ context.Context, c pawl.Change) error {
		turns += len(c.Turns)
		return nil
	}))
	if turns != 6 {
		t.Errorf("consumed %d turns", turns)
	}
	check(agent.DeleteConsumer(ctx, "billing"))
	var runs []string
	for run, err := range session.Runs(ctx, 0) {
		runs = append(runs, must(run, err).ID)
	}
	if pruned := must(agent.Prune(ctx, pawl.Retention{Before: time.Now().Add(time.Hour)})); pruned.Commits == 0 {
		t.Errorf("pruned %+v", pruned)
	}
	check(session.Delete(ctx, runs))
	if left := must(b.List(ctx, store.ListRequest{Prefix: "session", Limit: 9})); len(left) > 0 {
		t.Errorf("still listed: %v", left)
	}
}

func TestARoleThatOnlyReads(t *testing.T) {
	s, ctx := teststore.New(t, "postgres"), t.Context()
	writer := s.Open(t)
	check(add(t, writer, must(writer.Acquire(ctx, store.AcquireRequest{Ref: chat})), 1))
	_, _, grants := documentedGrants()
	b := s.As(t, grants).Open(t)
	listed, commits := must(b.List(ctx, store.ListRequest{Limit: 9})), must(b.Commits(ctx, store.CommitsRequest{Ref: chat, Limit: 9}))
	if leased := must(b.(store.LeaseReader).Leased(ctx, []store.Ref{chat})); len(listed) != 1 || len(commits) != 1 || !leased[0] {
		t.Errorf("read %v, %v and %v", listed, commits, leased)
	}
	_, err := b.Acquire(ctx, store.AcquireRequest{})
	wantRefusal(t, err, "permission denied")
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || errors.Is(err, store.ErrUnavailable) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a lasting error with %q", err, want)
	}
}

func opening(t *testing.T, location string, options ...postgres.Option) error {
	b, err := postgres.Open(t.Context(), location, options...)
	if err != nil {
		return err
	}
	return b.Close()
}

func TestASchemaOutOfReachIsNotAnEmptyStore(t *testing.T) {
	s := teststore.New(t, "postgres")
	schema := must(url.Parse(s.Location)).Query().Get("search_path")
	at := func(s teststore.Store, path string) string {
		location := must(url.Parse(s.Location))
		query := location.Query()
		query.Set("search_path", path)
		location.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
		return location.String()
	}
	for _, path := range []string{schema, strings.ToUpper(schema), `"` + schema + `"`, `"$user", ` + schema, schema + ",typo"} {
		if err := opening(t, at(s, path)); err != nil {
			t.Errorf("with search_path=%s: %v", path, err)
		}
	}
	check(s.Open(t).Post(t.Context(), chat, store.Mail{ID: "m", Body: []byte("1")}))
	for _, path := range []string{"typo", "typo,public", `"$user", typo, public`, `"a, b"`, `"` + strings.ToUpper(schema) + `"`} {
		wantRefusal(t, opening(t, at(s, path)), "which does not exist")
	}
	wantRefusal(t, opening(t, at(s, `"$user"`)), "names no schema")
	stranger := s.As(t, "")
	wantRefusal(t, opening(t, stranger.Location), "GRANT USAGE ON SCHEMA "+schema)
	wantRefusal(t, opening(t, at(stranger, schema+",public")), "GRANT USAGE ON SCHEMA "+schema)
	wantRefusal(t, opening(t, s.As(t, "GRANT USAGE ON SCHEMA agents TO app").Location), "permission denied for table pawl_store")
}

func TestARoleWithNoRightsNeitherHearsNorSendsNotices(t *testing.T) {
	s, ctx := teststore.New(t, "postgres"), t.Context()
	b := s.Open(t)
	notices := listen(t, b)
	check(b.(store.Bus).Notify(ctx, chat, []byte("first")))
	<-notices

	// The role knows all that is not in the tables, and may see what statements run.
	admin, outsider := must(pgx.Connect(ctx, s.Location)), must(pgx.Connect(ctx, s.As(t, "GRANT pg_read_all_stats TO app").Location))
	defer admin.Close(ctx)
	defer outsider.Close(ctx)
	var channel, former string
	var shown bool
	check(admin.QueryRow(ctx, `SELECT channel, 'pawl_' || md5(current_schema()) FROM pawl_store`).Scan(&channel, &former))
	check(outsider.QueryRow(ctx, `SELECT bool_or(strpos(lower(query), lower($1)) > 0) FROM pg_stat_activity`, channel).Scan(&shown))
	if shown {
		t.Error("the channel is named in the text of a statement")
	}
	known := []string{former, "pawl_" + b.Info().ID, "pawl"}
	for _, name := range known {
		must(outsider.Exec(ctx, `LISTEN `+pgx.Identifier{name}.Sanitize()))
	}
	check(b.(store.Bus).Notify(ctx, chat, []byte("private")))
	for _, name := range known {
		must(outsider.Exec(ctx, `SELECT pg_notify($1, '0:AAAABGNoYXQABWZhbHNl')`, name))
	}
	if n := must(outsider.WaitForNotification(ctx)); n.PID != outsider.PgConn().PID() {
		t.Errorf("the role heard %+v", n)
	}

	// The same text is a notice when it comes from a role that can read the tables.
	check(b.(store.Bus).Notify(ctx, chat, []byte("last")))
	must(admin.Exec(ctx, `SELECT pg_notify($1, '0:AAAABGNoYXQABWZhbHNl')`, channel))
	for _, want := range []string{"private", "last", "false"} {
		if n := <-notices; n.Ref != chat || string(n.Payload) != want {
			t.Errorf("heard %+v, want %q", n, want)
		}
	}
}

func TestARoundOfNoticesIsOneTransaction(t *testing.T) {
	s, ctx := teststore.New(t, "postgres"), t.Context()
	pool := must(pgxpool.New(ctx, s.Location))
	defer pool.Close()
	b := must(postgres.New(ctx, pool))
	defer b.Close()
	notices := listen(t, b)
	var round []store.Notice
	for i := range 90 { // they repeat, and so do the parts that carry them
		round = append(round, store.Notice{Ref: chat, Payload: []byte(strings.Repeat("x", 5925*(i%2)))})
	}
	before := pool.Stat().AcquireCount()
	check(b.(interface {
		NotifyAll(context.Context, []store.Notice) error
	}).NotifyAll(ctx, round))
	if used := pool.Stat().AcquireCount() - before; used != 1 {
		t.Errorf("the round took %d connections from the pool", used)
	}
	for i, want := range round {
		if got := <-notices; fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("notice %d has %d bytes, want %d", i, len(got.Payload), len(want.Payload))
		}
	}
}

func TestMistakesWithAPoolerAreNamed(t *testing.T) {
	t.Parallel()
	s, ctx := teststore.New(t, "postgres"), t.Context()
	owner, _, _ := documentedGrants()
	pooled := s.As(t, owner).Pooled(t).Location
	wantRefusal(t, opening(t, s.Pooled(t).Location), "ALTER ROLE")
	wantRefusal(t, opening(t, pooled, postgres.ListenURL("postgres://u:a@b/c@127.0.0.1")), "for listening: postgres: the URL is not valid")
	wantRefusal(t, opening(t, pooled, postgres.ListenURL(pooled)), "hears nothing")

	write := func(mode string) error {
		pool := must(pgxpool.New(ctx, pooled+"&default_query_exec_mode="+mode))
		defer pool.Close()
		b, err := postgres.New(ctx, pool)
		if err != nil {
			return err
		}
		defer b.Close()
		ref := store.Ref{Name: mode}
		lease, err := b.Acquire(ctx, store.AcquireRequest{Ref: ref})
		if err != nil {
			return err
		}
		_, leased := b.(store.LeaseReader).Leased(ctx, []store.Ref{ref})
		_, listed := b.List(ctx, store.ListRequest{Limit: 9})
		_, got := b.Get(ctx, store.GetRequest{Ref: ref, Keys: []string{"k"}})
		return errors.Join(leased, listed, got, add(t, b, lease, 1), b.Post(ctx, ref, store.Mail{ID: "m", Body: []byte("1")}),
			b.(store.Bus).Notify(ctx, ref, nil), b.Trim(ctx, store.TrimRequest{Lease: lease, Floor: 1}), b.Delete(ctx, lease))
	}
	for _, mode := range []string{"cache_describe", "exec", "simple_protocol"} {
		if err := write(mode); err != nil {
			t.Errorf("with a host's pool in the mode %s: %v", mode, err)
		}
	}
	wantRefusal(t, errors.Join(write("cache_statement"), write("cache_statement")), "cache_describe")
}
