package server_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
)

func TestTheTimelineIsThePagesData(t *testing.T) {
	s := newSite(t)
	s.say("s", "delegate")
	s.say("done", "hello")
	same := func(session string) doc {
		t.Helper()
		var page bytes.Buffer
		if _, err := replay.Stored(s.agent.In("acme").Session(session).Store()).HTML(t.Context(), &page, 0); err != nil {
			t.Fatal(err)
		}
		got := s.get("/v1/sessions/" + session + "/timeline")
		if !strings.Contains(page.String(), ">"+string(got)+"</script>") {
			t.Errorf("the page of %s has other data than %.300s", session, got)
		}
		return got
	}
	parent := same("s")
	s.want(parent, "entries.*.kind", "run,model,tool", "floor", "0")
	s.want(same(parent.at("texts."+parent.at("entries.2.session"))), "parent", "s", "entries.*.kind", "run,model,tool,tool")
	s.do(404, "GET /v1/sessions/none/timeline", "")
	s.do(400, "GET /v1/sessions/-/timeline", "")

	for s.get("/v1/sessions/done/timeline").at("floor") == "0" { // until the agent has let go of its lease
		if _, err := s.agent.In("acme").Prune(t.Context(), pawl.Retention{Before: time.Now().Add(time.Hour)}); err != nil {
			t.Fatal(err)
		}
	}
	s.want(same("done"), "base.phase", "settled")
}

// spoilt is a store whose commits after the first read as something else.
type spoilt struct{ store.Backend }

func (s spoilt) Commits(ctx context.Context, req store.CommitsRequest) ([]store.Commit, error) {
	commits, err := s.Backend.Commits(ctx, req)
	commits = slices.Clone(commits)
	for i := range commits {
		if commits[i].Seq > 1 {
			commits[i].Body = []byte("{")
		}
	}
	return commits, err
}

func TestTheTimelineOfADamagedSessionHasTheStepsThatHold(t *testing.T) {
	backend := inmem.New()
	siteOn(t, backend).say("s", "hello")
	s := siteOn(t, spoilt{backend})
	got := s.get("/v1/sessions/s/timeline")
	if s.want(got, "steps.*.commit", "1"); !strings.Contains(got.at("error"), "damaged at commit 2") {
		t.Errorf("the error is %q", got.at("error"))
	}
}

func TestATimelineHoldsBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDirect(t, server.Options{MaxBufferBytes: 1_000_000})
		for i := range 20 {
			run := d.want(202, "", "POST /v1/sessions/s/runs", fmt.Sprintf(`{"text":"%020000d"}`, i)).at("run")
			d.want(200, "settled", "GET /v1/sessions/s/runs/"+run+"?wait=60", "")
		}
		if got := d.want(200, `"cut":true`, "GET /v1/sessions/s/timeline", ""); len(got) > 300_000 {
			t.Errorf("the timeline has %d bytes", len(got))
		}

		// Three slow clients leave room for one more response, but not for building it.
		var receivers []io.Closer
		for range 3 {
			receiver, response := io.Pipe()
			receivers = append(receivers, receiver)
			go d.serve(stalled{httptest.NewRecorder(), response}, "GET /v1/sessions/s/timeline", nil)
			synctest.Wait()
		}
		d.want(503, "limit of 1000000 bytes", "GET /v1/sessions/s/timeline", "")
		for _, receiver := range receivers {
			_ = receiver.Close()
		}
		synctest.Wait()
		d.want(200, `"cut":true`, "GET /v1/sessions/s/timeline", "")
	})
}
