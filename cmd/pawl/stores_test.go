//go:build unix

package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/pawl/pawl/internal/teststore"
)

// sql runs a statement on the user's SQL store, which stays open until the test ends.
func (u *user) sql(statement string, args ...any) {
	u.t.Helper()
	driver := "pgx"
	if strings.HasPrefix(u.store, "sqlite:") {
		driver = "sqlite"
	}
	db, err := sql.Open(driver, strings.TrimPrefix(u.store, "sqlite:"))
	if err == nil {
		u.t.Cleanup(func() { _ = db.Close() })
		_, err = db.ExecContext(u.t.Context(), statement, args...)
	}
	if err != nil {
		u.t.Fatal(err)
	}
}

func TestADamagedRowStopsNoOtherRecovery(t *testing.T) {
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			u, model := newUser(t), newChatServer(t)
			u.store, u.env = teststore.New(t, kind).Location, []string{"PAWL_TOKEN=t"}
			s := u.served(model.with("serve", "--grace=0")...)
			for _, session := range []string{"broken", "whole"} {
				s.ask(202, "t", "POST /v1/sessions/"+session+"/runs", `{"text": "Hi"}`)
				model.next()
			}
			_ = s.cmd.Process.Signal(syscall.SIGTERM)
			s.exits(0)
			u.sql(`UPDATE pawl_records SET value = 'tru' WHERE name = $1 AND key LIKE 'due/%'`, []byte("broken"))

			s = u.served(model.with("serve")...)
			model.next().say("Found.").finish("stop")
			events, _ := s.ask(200, "t", "GET /v1/sessions/whole/events", "")
			events.await(t, `"phase":"settled"`)
			s.stderr.await(t, `broken\" is damaged`)
		})
	}
}

func TestServersBehindAPoolerFollowEachOther(t *testing.T) {
	for _, how := range []string{"listening", "polling"} {
		t.Run(how, func(t *testing.T) {
			u, model := newUser(t), newChatServer(t)
			direct := teststore.New(t, "postgres").As(t, "GRANT USAGE, CREATE ON SCHEMA agents TO app")
			u.store, u.env = direct.Pooled(t).Location, []string{"PAWL_TOKEN=t"}
			args := model.with("serve")
			if how == "listening" {
				args = append(args, "--store-listen="+direct.Location)
			}
			owner, other := u.served(args...), u.served(args...)
			owner.ask(202, "t", "POST /v1/sessions/s/runs", `{"text": "Hi"}`)
			call := model.next()
			events, _ := other.ask(200, "t", "GET /v1/sessions/s/events", "")
			call.say("Half ")
			events.await(t, "Half ")
			u.pawl(0, "abort", "s")
			events.await(t, `"aborted"`)
		})
	}
}

func TestTheOwnerMakesTheTablesForAnotherRole(t *testing.T) {
	u, s := newUser(t), teststore.New(t, "postgres")
	model := u.script(`{"text": "Hello."}`)
	u.store = s.As(t, "GRANT USAGE ON SCHEMA agents TO app").Location
	u.pawl(1, "run", model, "Hi").said("run pawl migrate", "owns the tables")

	u.store = s.As(t, "GRANT USAGE, CREATE ON SCHEMA agents TO app").Location
	u.pawl(0, "migrate").printed("the store has format 2\n")
	u.sql(`DO $$ BEGIN ASSERT NOT EXISTS (SELECT FROM pawl_journals); END $$`)
	u.store = s.As(t, `GRANT USAGE ON SCHEMA agents TO app; GRANT USAGE ON SEQUENCE agents.pawl_epochs TO app;
		GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA agents TO app`).Location
	u.pawl(0, "run", model, "Hi").printed("Hello.\n")
}

func TestStoreListenNeedsPostgres(t *testing.T) {
	newUser(t).pawl(exitUsage, "sessions", "--store-listen=postgres://app@127.0.0.1:1/app").said("only for --store postgres")
}

func TestAReadOnlyCopyOfSQLiteCanBeRead(t *testing.T) {
	u := newUser(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("/tmp", "pawl-copies") // another user may be unable to enter TMPDIR
	check(err)
	t.Cleanup(func() { check(os.RemoveAll(dir)) })
	check(os.Chmod(dir, 0o755))
	copyFile := func(from, to string, mode os.FileMode) {
		data, err := os.ReadFile(from)
		check(err)
		check(os.MkdirAll(filepath.Dir(to), 0o700))
		check(os.WriteFile(to, data, mode))
		check(os.Chmod(to, mode))
	}

	live := filepath.Join(u.dir, "s.db")
	u.store = "sqlite:" + live
	model := u.script(`{"text": "Hello."}`)
	u.pawl(0, "run", model, "--session=early", "Hi")
	u.sql(`SELECT * FROM pawl_store`) // an open connection keeps the next commits in the log
	u.pawl(0, "run", model, "--session=s", "Hi")
	for folder, suffixes := range map[string][]string{"log": {"", "-wal"}, "log and index": {"", "-wal", "-shm"}} {
		for _, suffix := range suffixes {
			copyFile(live+suffix, filepath.Join(dir, folder, "s.db"+suffix), 0o444)
		}
	}
	u.sql(`VACUUM INTO $1`, live+".backup")
	copyFile(live+".backup", filepath.Join(dir, "backup", "s.db"), 0o444)
	u.sql(`PRAGMA wal_checkpoint(TRUNCATE)`)
	copyFile(live, filepath.Join(dir, "closed", "s.db"), 0o444)
	copyFile(live, filepath.Join(dir, "writable file", "s.db"), 0o666)
	copyFile(live, filepath.Join(dir, "writable folder", "s.db"), 0o444)
	export := u.pawl(0, "export", "s").stdout.String()

	self, _ := os.Executable()
	u.dir, u.program = dir, filepath.Join(dir, "pawl")
	copyFile(self, u.program, 0o755)
	unprivileged := func(code int, args ...string) *process {
		t.Helper()
		p := &process{t, u.command(args...), newOutput(), newOutput()}
		if p.cmd.Stdout, p.cmd.Stderr = p.stdout, p.stderr; os.Getuid() == 0 {
			p.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		check(p.cmd.Start())
		return p.exits(code)
	}
	for name, mode := range map[string]os.FileMode{
		"log": 0o555, "log and index": 0o555, "backup": 0o555, "closed": 0o555, "writable file": 0o555, "writable folder": 0o777,
	} {
		folder := filepath.Join(dir, name)
		check(os.Chmod(folder, mode))
		t.Cleanup(func() { check(os.Chmod(folder, 0o700)) })
		before, _ := filepath.Glob(folder + "/*")
		u.store = "sqlite:" + filepath.Join(folder, "s.db")
		unprivileged(0, "export", "s").printed(export)
		contains(t, unprivileged(0, "sessions").stdout.String(), "early")
		if name == "closed" {
			for _, command := range []string{"show", "replay", "leaves", "pending"} {
				unprivileged(0, command, "s")
			}
		}
		unprivileged(1, "delete", "s", "--yes").said("cannot write to", "read-only")
		after, _ := filepath.Glob(folder + "/*")
		equal(t, "the files of "+name, after, before)
	}
}

func TestARunThatDamagedMailHoldsUpCanBeDeleted(t *testing.T) {
	u := newUser(t)
	u.store = teststore.New(t, "sqlite").Location
	u.pawl(exitHeld, "run", u.script(addToLog), "--workspace=.", "--session=s", "Go")
	u.sql(`INSERT INTO pawl_mail (namespace, name, id, line) VALUES (x'', $1, 'm', 'junk')`, []byte("s"))
	u.pawl(1, "abort", "s").said("is damaged at mail m")
	u.pawl(0, "delete", "s", "--yes")
	u.pawl(0, "run", u.script(sayDone), "--session=s", "Go")
}
