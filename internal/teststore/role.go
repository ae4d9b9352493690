package teststore

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pawl/pawl/internal/testenv"
)

// administer runs statements as the PostgreSQL server's first user.
func administer(t testing.TB, statements string) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, testenv.Need(t, "PAWL_TEST_POSTGRES"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statements); err != nil {
		t.Fatal(err)
	}
}

// As returns a PostgreSQL store as a new role reaches it. The role has the store's
// schema as its search_path, and only the rights that grants gives, in which the
// schema is called "agents" and the role "app".
func (s Store) As(t testing.TB, grants string) Store {
	t.Helper()
	location := s.url(t)
	query, role, password := location.Query(), "test_"+strings.ToLower(rand.Text()), rand.Text()
	schema := query.Get("search_path")
	administer(t, fmt.Sprintf(`CREATE ROLE %s LOGIN PASSWORD '%s'; ALTER ROLE %[1]s SET search_path = %[3]s; %s`,
		role, password, schema, strings.NewReplacer(" agents", " "+schema, " app", " "+role).Replace(grants)))
	t.Cleanup(func() { administer(t, "DROP OWNED BY "+role+"; DROP ROLE "+role) })
	query.Del("search_path")
	location.User, location.RawQuery = url.UserPassword(role, password), query.Encode()
	return Store{Kind: s.Kind, Location: location.String()}
}

// Pooled returns a PostgreSQL store as it is reached through PgBouncer in
// transaction mode. That refuses a search_path in the URL, so use [Store.As] first.
func (s Store) Pooled(t testing.TB) Store {
	t.Helper()
	location := s.url(t)
	location.Host = testenv.Need(t, "PAWL_TEST_PGBOUNCER")
	return Store{Kind: s.Kind, Location: location.String()}
}

func (s Store) url(t testing.TB) *url.URL {
	t.Helper()
	location, err := url.Parse(s.Location)
	if err != nil || location.Host == "" {
		t.Fatalf("a store of the kind %q has no URL", s.Kind)
	}
	return location
}
