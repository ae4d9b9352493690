package server_test

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/testenv"
)

// testdata/chat_test.mjs drives the class behind useChat, from the real package.
func TestAISDKClient(t *testing.T) {
	modules := testenv.Need(t, "PAWL_TEST_NODE")
	s := newSite(t)
	gate := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { close(s.gate) }))
	defer gate.Close()
	out, err := exec.CommandContext(t.Context(), "node", "testdata/chat_test.mjs", modules, s.url, gate.URL).CombinedOutput()
	if err != nil || s.paid.Load() != 2 {
		t.Errorf("%v, with %d payments, want 2:\n%s", err, s.paid.Load(), out)
	}
}

func TestChatRepeatsAreHarmless(t *testing.T) {
	s := newSite(t)
	first := s.do(200, "POST /v1/chat", chatBody("s", "pay"))
	again := s.do(200, "POST /v1/chat", chatBody("s", "pay"))
	for _, stream := range []doc{first, again} {
		if !strings.Contains(string(stream), `"approvalId":"c2"`) || !strings.HasSuffix(string(stream), "data: [DONE]\n\n") {
			t.Errorf("no approval was asked for in:\n%s", stream)
		}
	}
	for range 2 {
		if stream := s.do(200, "POST /v1/chat", chatApproval); !strings.Contains(string(stream), `"output":"paid"`) {
			t.Errorf("there is no output in:\n%s", stream)
		}
	}
	if s.want(s.get("/v1/sessions/s/runs"), "runs.*.phase", "settled"); s.paid.Load() != 1 {
		t.Errorf("paid %d times", s.paid.Load())
	}
}
