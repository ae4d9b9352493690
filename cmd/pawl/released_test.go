package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/openai"
	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/tool/workspace"
)

// refusal is how the first release names what it cannot read.
var refusal = fmt.Sprintf("has format %d, but this release reads up to format 1", store.Format)

// besideTheFirstRelease runs test on each store, with a second user who has the
// same folder and store, and the command of the first release.
func besideTheFirstRelease(t *testing.T, test func(t *testing.T, u, old *user)) {
	needUnix(t)
	program := testenv.Need(t, "PAWL_TEST_RELEASED")
	onEachStore(t, func(t *testing.T, u *user) {
		u.env = []string{"PAWL_TOKEN=t"}
		old := *u
		old.program = program
		test(t, u, &old)
	})
}

// try sends a request whose status is not known beforehand.
func (s served) try(route, body string) (status int, text string) {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req, _ := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer t")
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

func (s served) fails(route, body string) {
	s.t.Helper()
	if status, text := s.try(route, body); status < 500 {
		s.t.Errorf("%s: %d %.200s", route, status, text)
	}
}

func TestTheFirstReleaseRefusesAMigratedStore(t *testing.T) {
	besideTheFirstRelease(t, func(t *testing.T, u, old *user) {
		model := u.script(addToLog, sayDone)
		old.pawl(3, "run", model, "--workspace=.", "--session=s", "Go")

		// Reading migrates nothing, so the first release can still go on.
		for _, command := range []string{"sessions", "pending", "show s", "replay s", "export s"} {
			u.pawl(0, strings.Fields(command)...)
		}
		old.pawl(3, "run", model, "--workspace=.", "--session=untouched", "Go")

		u.pawl(0, "approve", "s", "c1")
		export := u.pawl(0, "export", "s").stdout.String()
		u.write("s.jsonl", export)
		for _, command := range []string{
			"sessions", "pending", "show s", "show untouched", "replay s", "replay --file=s.jsonl", "export s", "import s.jsonl --namespace=other",
			"import s.jsonl --store=fresh", "resume s --workspace=.", "approve untouched c1", "abort s", "fork s", "delete s --yes",
			"gc --older-than=0s", "run Hi " + model, "serve --listen=127.0.0.1:0 --workspace=. " + model,
		} {
			p := old.start(strings.Fields(command)...)
			if err := p.cmd.Wait(); err == nil || p.stdout.String() != "" {
				t.Errorf("%s: error %v, and output %q", command, err, p.stdout)
			}
			p.said(refusal)
		}
		u.pawl(0, "export", "s").printed(export)
		equal(t, "the log", u.read("log"), "")

		u.pawl(0, "resume", "s", "--workspace=.").printed("Done.\n")
		equal(t, "the log", u.read("log"), "ran\n")
		u.pawl(0, "replay", "s")
	})
}

func TestMigrateIndexesTheFirstReleaseAndDropsNothing(t *testing.T) {
	besideTheFirstRelease(t, func(t *testing.T, u, old *user) {
		old.pawl(0, "run", u.script(sayDone), "--session=s", "--namespace=acme", "Go")
		replayed := u.json(0, "replay", "s", "--namespace=acme")("replayed")
		u.pawl(0, "migrate")
		old.pawl(1, "sessions").said(refusal)
		equal(t, "the steps", u.json(0, "replay", "s", "--namespace=acme")("replayed"), replayed)
		contains(t, u.pawl(0, "export", "s", "--namespace=acme").stdout.String(), `"state/settled/"`)
	})
}

func TestTheFirstReleaseIsServingWhenTheStoreMigrates(t *testing.T) {
	besideTheFirstRelease(t, func(t *testing.T, u, old *user) {
		// In JSON Lines, a reply and a call this large leave the whole journal under an index.
		call := strings.Replace(addToLog, "echo", strings.Repeat(" ", 10_000)+"echo", 1)
		model := u.script(`{"text": "`+strings.Repeat("word ", 60_000)+`", `+call[1:], sayDone)
		old.pawl(3, "run", model, "--workspace=.", "--session=early", "Go")
		s := old.served("serve", model, "--workspace=.")
		s.ask(200, "t", "GET /v1/sessions/early", "")

		u.pawl(3, "run", model, "--workspace=.", "--session=s", "Go")
		export := u.pawl(0, "export", "s").stdout.String()
		for _, route := range []string{"GET /v1/sessions", "GET /v1/pending", "GET /v1/sessions/s"} {
			if status, text := s.try(route, ""); status != 500 && !strings.Contains(text, `"session":"s"`) {
				t.Errorf("%s neither fails nor shows the session: %d %.200s", route, status, text)
			}
		}
		s.fails("POST /v1/sessions/s/calls/c1/decide", `{"choice": "approve"}`)
		s.fails("POST /v1/sessions/s/runs", `{"text": "Hi"}`)
		s.stderr.await(t, refusal)
		u.pawl(0, "export", "s").printed(export)

		// The server looks for such work by itself, and a request makes it look now.
		until(t, "the approval", func() bool { return u.start("approve", "s", "c1").cmd.Wait() == nil })
		s.fails("POST /v1/sessions/s/runs", `{"text": "Hi"}`)
		s.kill()
		if equal(t, "the log", u.read("log"), ""); strings.Contains(s.stderr.String(), "damaged") {
			t.Errorf("it reported damage:\n%s", s.stderr)
		}
		u.pawl(0, "resume", "s", "--workspace=.").printed("Done.\n")
		equal(t, "the log", u.read("log"), "ran\n")
		u.pawl(0, "replay", "early")
	})
}

func TestTheFirstReleaseHoldsALeaseWhenTheStoreMigrates(t *testing.T) {
	besideTheFirstRelease(t, func(t *testing.T, u, old *user) {
		model := newChatServer(t)
		running := old.start(model.with("run", "--session=s", "Go")...)
		call := model.next()
		u.pawl(0, "run", u.script(sayHello), "--session=other", "Hi")
		call.say("Old.").finish("stop")

		if strings.Contains(u.store, ":") {
			// In a database it is fenced, as if it had crashed.
			running.exits(1).said("can be resumed")
			resumed := u.start(model.with("resume", "s")...)
			model.next().say("New.").finish("stop")
			resumed.exits(0).printed("New.\n")
		} else {
			// A file is its writer's alone, and this one has no newer line.
			running.exits(0).printed("Old.\n")
		}
		equal(t, "the phase", u.json(0, "show", "s")("phase"), "settled")
		u.pawl(0, "replay", "s")
	})
}

func TestTheFirstReleaseLeavesNewerMailWaiting(t *testing.T) {
	besideTheFirstRelease(t, func(t *testing.T, u, old *user) {
		model := newChatServer(t)
		running := old.start(model.with("run", "--session=s", "Go")...)
		call := model.next()
		queued := u.start(model.with("run", "--session=s", "Next")...)
		backend := teststore.Store{Location: u.store}.Open(t)
		if !strings.HasPrefix(u.store, "postgres") { // where the migration ends the lease
			until(t, "the mail", func() bool {
				mail, _ := backend.Inbox(t.Context(), store.Ref{Name: "s"})
				return len(mail) > 0
			})
			call.say("Old.").finish("stop")
		}
		for answered := false; !answered; {
			call := model.next()
			call.say("New.").finish("stop")
			answered = strings.Contains(call.request, "Next")
		}
		queued.exits(0).printed("New.\n")
		running.kill()
		u.pawl(0, "replay", "s")
	})
}

// The first release knows nothing of names, and has the same model and tools.
func TestTheFirstReleaseNeverRunsANamedAgentsCall(t *testing.T) {
	besideTheFirstRelease(t, func(t *testing.T, u, old *user) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		ctx, model := t.Context(), newChatServer(t)
		old.pawl(0, "run", u.script(sayHello), "--session=early", "Hi")
		s := old.served(model.with("serve", "--workspace=.")...)
		s.ask(200, "t", "GET /v1/sessions/early", "")

		ws, err := workspace.Open(u.dir)
		must(err)
		defer ws.Close()
		named := pawl.New(openai.NewChat("m", provider.BaseURL(model.url), provider.APIKey("named")), pawl.Name("billing"),
			pawl.Tools(append(ws.Tools(), ws.Shell(0))...), pawl.Store(teststore.Store{Location: u.store}.Open(t)))
		defer named.Close(ctx)
		run, err := named.Session("s").Submit(ctx, pawl.Input{Text: "Go"})
		must(err)
		model.next().use("shell", `{"command": "echo ran >> log"}`)
		if _, err := run.Wait(ctx); !errors.Is(err, pawl.ErrHeld) {
			t.Fatal(err)
		}
		u.pawl(0, "approve", "s", "c1")

		s.fails("POST /v1/sessions/s/runs", `{"text": "Hi"}`)
		s.stderr.await(t, refusal)
		s.kill()
		old.pawl(1, model.with("resume", "s", "--workspace=.")...).said(refusal)
		equal(t, "the log after the first release", u.read("log"), "")

		run, err = named.Session("s").Resume(ctx)
		must(err)
		model.next().say("Done.").finish("stop")
		_, err = run.Wait(ctx)
		must(err)
		equal(t, "the log after the named agent", u.read("log"), "ran\n")
	})
}
