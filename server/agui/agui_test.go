package agui_test

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/internal/testenv"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/server/agui"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/sqlite"
)

const (
	approved = `{"approved":true}`
	success  = `"outcome":{"type":"success"}`
)

// testdata/client_test.mjs drives the real @ag-ui/client.
func TestTheReferenceClient(t *testing.T) {
	modules := testenv.Need(t, "PAWL_TEST_NODE")
	s := newSite(t, server.Options{}, agui.Options{ClientTools: true})
	if out, err := exec.CommandContext(t.Context(), "node", "testdata/client_test.mjs", modules, s.url).CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}

func TestRepeatsAreHarmless(t *testing.T) {
	s := newSite(t, server.Options{}, agui.Options{})
	atOnce := func(body, want string) {
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { s.post(body, want) })
		}
		all.Wait()
	}
	atOnce(body(said("use pay")), `"reason":"tool_call"`)
	atOnce(body(said("use pay"), s.resume(s.post(body("")), approved)), success)
	if snap, err := s.agent.In("acme").Session("t").Snapshot(t.Context()); err != nil || snap.Run().Number != 1 || s.paid.Load() != 1 {
		t.Errorf("%d runs and %d payments, want one of each: %v", snap.Run().Number, s.paid.Load(), err)
	}
	s.post(body(`{"id":"use pay","role":"user","content":"other words"}`), `"code":"conflict"`)

	// An approval that comes again is not taken for the result of the client's tool.
	message := said("use show")
	atOnce(body(message, s.resume(s.post(body(message)), approved)), `"pendingToolCallIds":["c2"]`)
}

func TestATenantReachesNothingOfAnothers(t *testing.T) {
	s := newSite(t, server.Options{}, agui.Options{})
	s.post(body(said("SECRET")))
	resume := s.resume(s.post(body(said("use pay locate"))), approved)
	before := s.post(body(""), "SECRET")

	other := s.as("evil/ann")
	streams := other.post(body(""), success) +
		other.post(body("", resume), `"code":"invalid"`) +
		other.post(body(`{"id":"r","role":"tool","toolCallId":"c2","content":"Rome"}`), success) +
		other.post(body(`{"id":"SECRET","role":"user","content":"mine"}`), "Heard", success)
	if strings.Contains(streams, "SECRET") || strings.Contains(streams, "pay") {
		t.Errorf("the other tenant saw:\n%s", streams)
	}
	if after := s.post(body("")); after != before || s.paid.Load() != 0 {
		t.Errorf("paid %d times, and the thread went from:\n%s\nto:\n%s", s.paid.Load(), before, after)
	}
}

func TestEachActionIsAskedFor(t *testing.T) {
	s := newSite(t, server.Options{}, agui.Options{})
	held := s.post(body(said("use pay locate")), "editedArgs")
	s.as("").open(401, body(""))
	s.as("acme/ann/read").open(403, body(""))
	s.as("acme/ann/submit").open(403, body(said("hi")))
	s.as("acme/ann/decide").open(403, body("", s.resume(held, approved)))
	result := `{"id":"r","role":"tool","toolCallId":"c2","content":"Rome"}`
	s.as("acme/ann/submit").open(403, body(result))
	s.as("acme/ann/decide").open(403, body(result, s.resume(held, approved)))
	s.as("acme/ann/edit").open(403, body("", s.resume(held, `{"approved":true,"editedArgs":{"n":9}}`)))
	s.as("acme/ann/abort").post(body(said("hi")), `"code":"busy"`)
	if watched := s.as("acme/bob/submit,decide,edit").post(body(said("use pay locate")), "tool_call"); strings.Contains(watched, "editedArgs") || s.paid.Load() != 0 {
		t.Errorf("paid %d times, and a reader got:\n%s", s.paid.Load(), watched)
	}
	// A front-end tool needs no leave to approve, and its like gives the server's tool no result.
	s.as("acme/ann/decide").post(body(result+`,{"id":"p","role":"tool","toolCallId":"c1","content":"paid"}`), "Rome", `"reason":"tool_call"`)
}

func TestASubAgentsCallIsDecidedOnlyOnItsParent(t *testing.T) {
	s := newSite(t, server.Options{}, agui.Options{})
	s.post(body(said("use clerk:use-pay")))
	record, err := s.agent.In("acme").Session("t").Call(t.Context(), "c1")
	if err != nil {
		t.Fatal(err)
	}
	onChild := func(body string) string { return strings.Replace(body, `"t"`, `"`+record.Call.Child.Session+`"`, 1) }
	s.post(onChild(body("", s.resume(s.post(onChild(body(""))), approved))), "decided on its parent")
}

func TestBadRequestsGetARunError(t *testing.T) {
	s := newSite(t, server.Options{MaxBodyBytes: 1 << 20}, agui.Options{ClientTools: true})
	with := func(part string) string { return body(`{"id":"m","role":"user","content":[` + part + `]}`) }
	refused := func(code string, bodies ...string) {
		for _, bad := range bodies {
			if stream := s.post(bad, `"type":"RUN_ERROR"`, `"code":"`+code+`"`); strings.Count(stream, "data: ") != 1 || len(stream) > 1000 {
				t.Errorf("%.100s: want one short event, got:\n%.2000s", bad, stream)
			}
		}
	}
	long := strings.Repeat("x", 5000)
	refused("invalid", "", "{", "[]", "null", "{}", "\xff", body("")+"{}", strings.Repeat("[", 5000),
		`{"threadId":"t","runId":"1"}`, `{"threadId":7}`, `{"threadId":"../t","runId":"1","messages":[]}`,
		`{"threadId":"`+long+`","runId":"1","messages":[]}`, `{"threadId":"t","runId":"`+long+`","messages":[]}`,
		body("null"), body("7"), body(`{"role":"user","content":"hi"}`), body(`{"id":"m","role":"user"}`), body(said(long)),
		body(`{"id":"m","role":"user","content":7}`), body(`{"id":"m","role":"user","content":{}}`),
		with("7"), with(`{"type":"smell"}`), with(`{"type":"image"}`),
		with(`{"type":"image","source":{"type":"data","value":"?","mimeType":"image/png"}}`),
		with(`{"type":"image","source":{"type":"url","value":"ftp://127.0.0.1/a.png","mimeType":"image/png"}}`),
		body(said("hi"), `"tools":[{"name":"pay"}]`), body(said("hi"), `"tools":[{"name":"a","parameters":7}]`),
		body("", `"resume":[{"interruptId":"c1"}]`), body("", `"resume":[{"interruptId":"`+long+`","status":"resolved"}]`))
	refused("too_large", body(said(strings.Repeat("x", 1<<20))), body(strings.Repeat("{},", 200_000)+"{}"), with(strings.Repeat("{},", 200_000)+"{}"))
	if _, err := s.agent.In("acme").Session("t").Snapshot(t.Context()); !errors.Is(err, pawl.ErrNotFound) {
		t.Errorf("a bad request made a session: %v", err)
	}

	held := s.post(body(said("use pay")))
	for _, payload := range []string{"null", "true", "{}", `{"approved":"yes"}`, `{"approved":true,"editedArgs":"{}"}`, `{"approved":true,"editedArgs":{"n":"many"}}`} {
		refused("invalid", body("", s.resume(held, payload)))
	}
	s.post(body("", s.resume(held, approved)), "paid 5", success)
}

func TestTheHostChoosesWhatAClientBringsAndSees(t *testing.T) {
	brings := body(said("use zoom"), `"tools":[{"name":"zoom","description":"Zooms"}]`)
	s := newSite(t, server.Options{}, agui.Options{})
	s.post(brings, `"outcome":"error"`, success)
	s.post(body(said("use locate")), `"pendingToolCallIds":["c2"]`)
	if stream := s.post(body(said("fail")), `"code":"model_failed"`); strings.Contains(stream, "SECRET") {
		t.Errorf("the provider's words are in:\n%s", stream)
	}
	for line := range strings.Lines(s.post(body(said("use clerk:fail")), "The agent failed: model_failed")) {
		if strings.Contains(line, "TOOL_CALL_RESULT") && strings.Contains(line, "SECRET") {
			t.Errorf("the provider's words to a sub-agent are in %s", line)
		}
	}
	s = newSite(t, server.Options{ProviderErrors: true}, agui.Options{ClientTools: true})
	s.post(brings, `"pendingToolCallIds":["c1"]`)
	s.post(body(said("fail")), "SECRET is out of credit")
}

func TestStreamsAreCountedAndDrained(t *testing.T) {
	s := newSite(t, server.Options{MaxStreams: 1}, agui.Options{})
	stream := s.open(200, body(said("slow")))
	s.open(503, body(""))
	s.handler.Drain()
	if text := readAll(stream); !strings.Contains(text, `"code":"unavailable"`) || strings.Contains(text, "RUN_FINISHED") {
		t.Errorf("a drained stream has:\n%s", text)
	}
}

func TestASubAgentsFrontEndToolIsAnInterrupt(t *testing.T) {
	s := newSite(t, server.Options{}, agui.Options{})
	held := s.post(body(said("use clerk:use-locate")), `"reason":"pawl:client"`)
	s.post(body("", s.resume(held, `{"answer":"Oslo"}`)), "Heard Oslo", success)
}

func TestACallThatACrashCutShortIsAnInterrupt(t *testing.T) {
	backend, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "pawl.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { backend.Close() })
	durable := pawl.Bundle(pawl.Store(backend), pawl.Indeterminate(snapshot.IndeterminateHold))
	s := newSite(t, server.Options{}, agui.Options{}, durable)
	s.await(s.open(200, body(said("use hang"))), `"name":"pawl.progress"`)
	now, cancel := context.WithCancel(t.Context())
	cancel()
	_ = s.agent.Close(now)

	s = newSite(t, server.Options{}, agui.Options{}, durable)
	if _, err := s.agent.In("acme").Session("t").Resume(t.Context()); err != nil {
		t.Fatal(err)
	}
	held := s.post(body(said("use hang")), `"reason":"pawl:indeterminate"`)
	s.post(body("", s.resume(held, approved)), `"code":"invalid"`)
	s.post(body("", s.resume(held, `{"answer":"it went through"}`)), `"content":"it went through"`, success)
}

func TestARevisionCancelsTheStream(t *testing.T) {
	s := newSite(t, server.Options{}, agui.Options{})
	stream := s.open(200, body(said("slow")))
	session := s.agent.In("acme").Session("t")
	snap, _ := session.Snapshot(t.Context())
	if _, err := session.Revise(t.Context(), pawl.Revision{Run: snap.Run().ID, Input: pawl.Input{Text: "quick"}}); err != nil {
		t.Fatal(err)
	}
	s.await(stream, `"outcome":{"type":"cancelled"}`)
	if again := s.post(body(said("slow")+`,{"id":"a","role":"assistant","content":"Half "}`), `"content":"quick"`, success); strings.Contains(again, "Half") {
		t.Errorf("the old reply is still there:\n%s", again)
	}
}

func TestAMessageThatAHookRewroteCanBeSentAgain(t *testing.T) {
	s := newSite(t, server.Options{}, agui.Options{}, pawl.BeforeInput(func(_ context.Context, m *pawl.InputTurn) error {
		m.Text = strings.ReplaceAll(m.Text, "4242", "****")
		return nil
	}))
	for range 2 {
		s.post(body(said("card 4242")), `"content":"card ****"`, success)
	}
	s.post(body(`{"id":"card 4242","role":"user","content":"other words"}`), `"code":"conflict"`)

	session := s.agent.In("acme").Session("t")
	run, err := session.Submit(t.Context(), pawl.Input{Text: "mine", Metadata: map[string]string{"chat_message": "host"}})
	if err != nil {
		t.Fatal(err)
	}
	s.post(body(""), success)
	s.post(body(`{"id":"host","role":"user","content":"other words"}`), `"code":"conflict"`)
	if snap, err := session.Snapshot(t.Context()); err != nil || snap.Run().ID != run.ID() || snap.Run().Number != 2 {
		t.Errorf("there are %d runs, want 2: %v", snap.Run().Number, err)
	}
}

func TestAClientsToolMayHaveNoParameters(t *testing.T) {
	for _, none := range []string{"null", "{}", "{ }", `{"type":"object"}`} {
		s := newSite(t, server.Options{}, agui.Options{ClientTools: true})
		s.post(body(said("use zoom"), `"tools":[{"name":"zoom","parameters":`+none+`}]`), `"pendingToolCallIds":["c1"]`)
	}
}
