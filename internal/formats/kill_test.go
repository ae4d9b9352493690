//go:build unix

package formats_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/postgres"
)

const (
	storeVariable = "PAWL_TEST_MIGRATE"
	pointVariable = "PAWL_TEST_DIE_AT"
	oldest        = "testdata/1"
)

func TestMain(m *testing.M) {
	if location := os.Getenv(storeVariable); location != "" {
		migrateAndDie(location, must(strconv.Atoi(os.Getenv(pointVariable))))
		return
	}
	os.Exit(m.Run())
}

func die() {
	ok(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	select {}
}

// A countdown kills its process before or after one of its statements.
type countdown struct{ left int }

func (c *countdown) tick() {
	if c.left--; c.left == 0 {
		die()
	}
}

func (c *countdown) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.tick()
	return ctx
}

func (c *countdown) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) { c.tick() }

// migrateAndDie is the second process. The greater the point, the further it gets.
func migrateAndDie(location string, point int) {
	ctx := context.Background()
	if !strings.HasPrefix(location, "postgres") {
		backend := must(teststore.Connect(ctx, location))
		time.AfterFunc(time.Duration(point*point)*20*time.Microsecond, die)
		ok(migrate(ctx, backend))
		return
	}
	config, statements := must(pgxpool.ParseConfig(location)), &countdown{}
	config.ConnConfig.Tracer = statements
	backend := must(postgres.New(ctx, must(pgxpool.NewWithConfig(ctx, config))))
	statements.left = point
	ok(migrate(ctx, backend))
}

// wantWhole checks a store whose migration was cut short, and finishes that. It
// returns the format that the store was left in.
func wantWhole(t *testing.T, s teststore.Store) int {
	t.Helper()
	backend, want := s.Open(t), filepath.Join(oldest, s.Kind+".want")
	expect(t, want, contents(t, backend))
	format := formatOf(t, s)
	ok(migrate(t.Context(), backend))
	expect(t, want, contents(t, backend))
	expect(t, filepath.Join(oldest, "others.want"), others(t, backend))
	if now := formatOf(t, s); now != store.Format {
		t.Errorf("the next write left format %d", now)
	}
	ok(backend.Close())
	return format
}

func TestAKilledMigrationLosesNothing(t *testing.T) {
	for _, kind := range teststore.Durable {
		t.Run(kind, func(t *testing.T) {
			for point, killed := 1, true; killed; point++ {
				s := restore(t, oldest, kind)
				cmd := exec.CommandContext(t.Context(), must(os.Executable()))
				cmd.Env = append(os.Environ(), storeVariable+"="+s.Location, fmt.Sprint(pointVariable, "=", point), "GORACE=atexit_sleep_ms=0")
				out, err := cmd.CombinedOutput()
				if killed = cmd.ProcessState.ExitCode() == -1; err != nil && !killed {
					t.Fatalf("%v\n%s", err, out)
				}
				t.Logf("point %d left format %d", point, wantWhole(t, s))
			}
		})
	}
}

// A migration of JSON Lines writes one file beside the old, and renames it.
func TestAJSONLinesMigrationCutAtAnyLength(t *testing.T) {
	done := restore(t, oldest, "jsonl")
	ok(migrate(t.Context(), done.Open(t)))
	identity := must(os.ReadFile(filepath.Join(done.Location, ".pawl", "store.json")))
	for _, size := range []int{0, 1, len(identity) / 2, len(identity) - 1, len(identity)} {
		s := restore(t, oldest, "jsonl")
		ok(os.WriteFile(filepath.Join(s.Location, ".pawl", "store.json.tmp"), identity[:size], 0o600))
		if format := wantWhole(t, s); format != 1 {
			t.Errorf("a cut at %d left format %d", size, format)
		}
	}
}

// A migration of SQLite only adds to the log, until the database is closed.
func TestASQLiteMigrationCutAtEachPage(t *testing.T) {
	logOf := func(s teststore.Store) string { return strings.TrimPrefix(s.Location, "sqlite:") + "-wal" }
	done := restore(t, oldest, "sqlite")
	ok(migrate(t.Context(), done.Open(t)))
	log := must(os.ReadFile(logOf(done)))
	const halfFrame = (24 + 4096) / 2
	for size := len(log); size > 0; size -= halfFrame {
		s, want := restore(t, oldest, "sqlite"), 1
		if ok(os.WriteFile(logOf(s), log[:size], 0o600)); size == len(log) {
			want = store.Format
		}
		if format := wantWhole(t, s); format != want {
			t.Errorf("a cut at %d of %d left format %d, want %d", size, len(log), format, want)
		}
	}
}
