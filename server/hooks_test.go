package server_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
)

func TestClientsGetOnlyWhatTheHooksLeave(t *testing.T) {
	model := script.New(script.Use("transfer_to_billing", "{}"), script.Say("Never SECRET."), script.Say("It is SECRET."))
	s := hosting(t, server.Options{}, model, pawl.Name("triage"), pawl.TransferTo("billing", ""), pawl.NamedAgent("billing", nil), pawl.WithholdReplies(),
		pawl.BeforeInput(func(_ context.Context, m *pawl.InputTurn) error {
			if m.Text = strings.ReplaceAll(m.Text, "SECRET", "known"); m.Text == "Rude" {
				return errors.New("be polite")
			}
			return nil
		}),
		pawl.AfterModel(func(_ context.Context, r *pawl.ModelReply) error {
			if r.Text = strings.ReplaceAll(r.Text, "SECRET", "known"); strings.HasPrefix(r.Text, "Never") {
				r.Feedback = "Say it."
			}
			return nil
		}))

	for route, body := range map[string]string{"POST /v1/sessions/c/runs": `{"text":"Rude"}`, "POST /v1/chat": chatBody("c", "Rude")} {
		if refusal := s.do(403, route, body); !strings.Contains(string(refusal), "be polite") {
			t.Errorf("%s gives no reason: %s", route, refusal)
		}
	}
	s.do(404, "GET /v1/sessions/c", "")

	stream := string(s.do(200, "POST /v1/chat", chatBody("c", "Is it SECRET?")))
	if !strings.Contains(stream, `"delta":"It is known."`) || strings.Contains(stream, "SECRET") || strings.Contains(stream, "Never") {
		t.Errorf("the stream is not as the hooks left it:\n%s", stream)
	}
	s.want(s.get("/v1/sessions/c"), "agent", "billing")
	s.want(s.get("/v1/sessions/c/turns"), "turns.0.blocks.0.text", "Is it known?", "turns.3.status", "runtime")
}
