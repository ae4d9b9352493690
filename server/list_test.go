package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/server"
)

func TestFiltersUsageAndDeleting(t *testing.T) {
	s := newSite(t)
	s.say("a1", "hi")
	s.say("a1", "again")
	s.say("a2", "pay")
	s.as("acme/bob").say("b1", "fail")
	for query, want := range map[string]string{
		"phase=faulted": "b1", "principal=ann": "a1,a2", "prefix=a&order=newest": "a2,a1", "agent=none": "", "principal=bob&phase=settled": "",
	} {
		s.want(s.get("/v1/sessions?"+query), "sessions.*.session", want)
	}
	first := s.get("/v1/sessions?order=newest&limit=2")
	s.want(first, "sessions.*.principal", "bob,ann", "sessions.1.status", "held")
	s.want(s.get("/v1/sessions?order=newest&after="+first.at("next")), "sessions.*.session", "a1")
	s.want(s.get("/v1/sessions/a1/turns?role=user&order=newest&limit=1"), "turns.*.blocks.0.text", "again", "next", "3")
	s.want(s.get("/v1/sessions/a1/turns?role=user&order=newest&after=3"), "turns.*.blocks.0.text", "hi")
	for _, bad := range []string{
		"sessions?phase=done", "sessions?order=up", "sessions?order=newest&after=a1", "sessions?prefix=5%", "sessions/a1/turns?role=x",
		"usage?by=week", "usage?since=May", "usage?principal=ann;bob",
	} {
		s.do(400, "GET /v1/"+bad, "")
	}

	state := s.get("/v1/sessions/a1")
	spent := state.at("total_usage.input.value")
	if spent == state.at("usage.input.value") {
		t.Errorf("the total is only the latest run's in %s", state)
	}
	s.want(s.get("/v1/usage?by=session"), "usage.*.key", "a1,a2", "usage.0.usage.input.value", spent)
	s.want(s.as("acme/bob/@a1").get("/v1/usage?by=session"), "usage.*.key", "a2")

	// An Allow that refuses only what it names grants the newer actions to nobody whom it restricts.
	s.as("acme/bob/inspect").do(403, "GET /v1/usage", "")
	s.as("acme/bob/inspect").do(403, "DELETE /v1/sessions/a1", "")
	s.do(409, "DELETE /v1/sessions/a2", "")
	runs := s.get("/v1/sessions/a1/runs").at("runs.*.id")
	s.want(s.as("acme/bob/inspect,unknown").do(200, "DELETE /v1/sessions/a1", ""), "session", "a1", "runs.0", strings.Split(runs, ",")[0], "runs.1", strings.Split(runs, ",")[1])
	s.do(404, "DELETE /v1/sessions/a1", "")
	s.want(s.get("/v1/usage?by=session"), "usage.*.key", ",a2", "usage.0.usage.input.value", spent)
}

func TestListsNameADamagedSession(t *testing.T) {
	store := teststore.New(t, "jsonl")
	s := siteOn(t, store.Open(t))
	s.say("a", "pay")
	s.say("b", "pay")
	if err := s.agent.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(store.Location, "@acme", "a.jsonl"), []byte("{\"format\":2}\nspoilt\n{}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s = siteOn(t, store.Open(t))
	s.want(s.get("/v1/sessions"), "sessions.*.session", "b", "unreadable.*", "a")
	s.want(s.get("/v1/pending"), "pending.*.session", "b", "unreadable.*", "a")
	s.want(s.as("acme/bob/@a").get("/v1/sessions"), "unreadable", "")
	s.do(200, "DELETE /v1/sessions/a", "")
	s.want(s.get("/v1/sessions"), "sessions.*.session", "b", "unreadable", "")
}

func TestApprovalsSinceATime(t *testing.T) {
	teststore.Each(t, func(t *testing.T, store teststore.Store) {
		s := siteOn(t, store.Open(t))
		for _, id := range []string{"c", "b", "a"} {
			s.say(id, "pay")
		}
		since := "since=" + s.get("/v1/pending").at("pending.1.asked")
		s.want(s.get("/v1/approvals?"+since), "approvals.*.session", "b,a")
		for _, id := range []string{"a", "b", "c"} {
			s.do(202, "POST /v1/sessions/"+id+"/calls/c2/decide", `{"choice": "deny", "text": "not `+id+`"}`)
		}
		denied := "/v1/approvals?state=denied&" + since
		first := s.get(denied + "&limit=1")
		s.want(first, "approvals.*.reason", "not b")
		s.want(s.get(denied+"&after="+first.at("next")), "approvals.*.reason", "not a")
		s.want(s.get(denied+"&requester=ann"), "approvals.*.session", "a,b")
		s.want(s.get("/v1/approvals?state=denied&since=0001-01-01T00:00:00Z"), "approvals.*.session", "c,b,a")
		s.want(s.get("/v1/approvals?state=denied&since=9999-01-01T00:00:00Z"), "approvals.*.session", "")
		s.do(400, "GET /v1/approvals?since=May", "")
	})
}

func TestPagesAreBoundedInBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const page = 50_000
		d := newDirect(t, server.Options{MaxBufferBytes: 8 * page})
		var prompts []string
		for i := range 7 {
			prompts = append(prompts, fmt.Sprintf("%020000d", i))
			run := d.want(202, "", "POST /v1/sessions/s/runs", `{"text":"`+prompts[i]+`"}`).at("run")
			d.want(200, "settled", "GET /v1/sessions/s/runs/"+run+"?wait=60", "")
		}
		// read follows a route's cursor, and returns what each page has at a path.
		read := func(route, parameter, cursor, path string) (pages []string) {
			for query := ""; ; {
				got := d.want(200, "", "GET "+route+query, "")
				if len(got) > page+1000 {
					t.Errorf("a page of %s has %d bytes", route, len(got))
				}
				if pages = append(pages, got.at(path)); got.at(cursor) == "" {
					return pages
				}
				query = "?" + parameter + "=" + got.at(cursor)
			}
		}
		want := strings.TrimSuffix(strings.Repeat("user,assistant,", len(prompts)), ",")
		if got := strings.Join(read("/v1/sessions/s/turns", "after", "next", "turns.*.role"), ","); got != want {
			t.Errorf("the turns are %s", got)
		}
		pages := read("/v1/chat/s/messages", "before", "earlier", "messages.*.parts.0.text")
		slices.Reverse(pages)
		if got := strings.FieldsFunc(strings.Join(pages, ","), func(c rune) bool { return c == ',' }); !slices.Equal(got, prompts) {
			t.Errorf("%d pages have %d prompts, want all %d in order", len(pages), len(got), len(prompts))
		}
		// A client that has the latest message may still ask for earlier ones.
		last := d.want(200, "", "GET /v1/sessions/s", "").at("run")
		d.want(204, "", "GET /v1/chat/s/messages?last="+last, "")
		if got := d.want(200, "", "GET /v1/chat/s/messages?before=2&last="+last, "").at("messages.*.role"); got != "user,assistant" {
			t.Errorf("the first two messages are %s", got)
		}
	})
}
