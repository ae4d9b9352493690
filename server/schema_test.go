package server_test

import (
	"strings"
	"testing"

	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
)

func TestAnInputWithASchemaGivesAValue(t *testing.T) {
	const schema = `{"type":"object","properties":{"people":{"type":"integer"}},"required":["people"]}`
	s := hosting(t, server.Options{}, script.New(script.Say(`{"people": "many"}`), script.Say("```json\n{\"people\": 9007199254740993}\n```")))

	run := s.wait("s", s.do(202, "POST /v1/sessions/s/runs", `{"text":"How many?","schema":`+schema+`}`).at("run"))
	if s.want(run, "steps", "2"); !strings.Contains(string(run), `"value":{"people":9007199254740993}`) {
		t.Errorf("no value in %s", run)
	}
	plain := s.wait("t", s.do(202, "POST /v1/sessions/t/runs", `{"text":"How many?","schema":null}`).at("run"))
	s.want(plain, "reason", "stop", "value", "")
	never := s.wait("u", s.do(202, "POST /v1/sessions/u/runs", `{"text":"Who?","schema":{"type":"object","required":["name"]}}`).at("run"))
	s.want(never, "error.kind", "model_failed", "value", "")

	for _, bad := range []string{`"object"`, `{"type":"array"}`, `{"type":7}`, `{"type":"object","$ref":"#"}`, schema + `,"busy":"inject"`} {
		s.want(s.do(400, "POST /v1/sessions/v/runs", `{"text":"Hi","schema":`+bad+`}`), "error.kind", "invalid")
	}
	s.do(404, "GET /v1/sessions/v", "")
}

func TestAKeyIsNotReusedWithAnotherSchema(t *testing.T) {
	s := hosting(t, server.Options{}, script.New(script.Say(`{"people": 1}`)))
	submit := func(status int, schema string) doc {
		return s.do(status, "POST /v1/sessions/s/runs", `{"text":"How many?","schema":`+schema+`}`, "Idempotency-Key", "k")
	}
	run := submit(202, `{"type":"object"}`).at("run")
	s.want(submit(202, `{ "type": "object" }`), "run", run)
	s.wait("s", run)
	s.want(submit(202, `{"type":"object"}`), "run", run)
	s.want(submit(409, `{"type":"object","required":["name"]}`), "error.kind", "conflict", "error.run", run)
}
