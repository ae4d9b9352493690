package agents

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A Schema is one contender's part of a PostgreSQL server.
type Schema struct {
	Name string
	URL  string // whose connections use the schema, and wait for each commit to be synced
}

// NewSchema creates a schema on the server at a URL. The caller must drop it.
func NewSchema(server string) (Schema, error) {
	u, err := url.Parse(server)
	if err != nil || u.Scheme == "" {
		return Schema{}, errors.New("the address of PostgreSQL is not a URL")
	}
	name, query := "bench_"+strings.ToLower(rand.Text()), u.Query()
	query.Set("search_path", name)
	query.Set("synchronous_commit", "on")
	u.RawQuery = query.Encode()
	s := Schema{name, u.String()}
	return s, s.execute("CREATE SCHEMA " + name)
}

// Drop removes the schema and all that is in it.
func (s Schema) Drop() error { return s.execute("DROP SCHEMA " + s.Name + " CASCADE") }

func (s Schema) execute(statement string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.URL)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}
