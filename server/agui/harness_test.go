package agui_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/server"
	"github.com/pawl/pawl/server/agui"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/tool"
)

// An actor is a model that does what the last turn names. A slow reply waits at the gate.
type actor struct {
	gate   chan struct{}
	flaked *atomic.Bool
}

func (actor) Describe() snapshot.Model { return snapshot.Model{Name: "actor"} }

func (a actor) pass(ctx context.Context) {
	select {
	case <-a.gate:
	case <-ctx.Done():
	}
}

func (a actor) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	last := req.Turns.Last()
	reply := script.Say("Heard")
	for block := range last.Blocks.All() {
		if block.Type == snapshot.BlockFile {
			block.Text = fmt.Sprintf("[%s %s %d]", block.Name, block.MediaType, len(block.Data))
		}
		reply.Text += " " + block.Text
	}
	switch names, isUse := strings.CutPrefix(last.Text(), "use "); {
	case last.Status == snapshot.TurnRuntime:
		reply.Text = "It is done."
	case isUse:
		reply = script.Reply{Reasoning: "Tools help.", Text: "One moment."}
		for name := range strings.FieldsSeq(names) {
			input := cmp.Or(map[string]string{"ask_user": `{"question":"Which city?"}`, "pay": `{"n":5}`, "show": `{"n":5}`}[name], "{}")
			if task, delegated := strings.CutPrefix(name, "clerk:"); delegated {
				name, input = "clerk", `{"task":"`+strings.ReplaceAll(task, "-", " ")+`"}`
			}
			reply.Calls = append(reply.Calls, script.Call{Name: name, Input: []byte(input)})
		}
	case last.Text() == "fail":
		return snapshot.Completion{}, errors.New("SECRET is out of credit")
	case last.Text() == "slow":
		emit(snapshot.Delta{Index: 1, Block: snapshot.Text("Half ")})
		a.pass(ctx)
		reply.Text = "and whole."
	case last.Text() == "flaky" && !a.flaked.Swap(true):
		emit(snapshot.Delta{Block: snapshot.Block{Type: snapshot.BlockReasoning, Text: "Lost thought"}})
		emit(snapshot.Delta{Index: 1, Block: snapshot.Text("Lost ")})
		a.pass(ctx)
		return snapshot.Completion{}, snapshot.Failure{Kind: snapshot.FailureTransient, Message: "cut off"}
	}
	return script.New(reply).Stream(ctx, req, emit)
}

// identify takes a token that is a namespace, a principal and the actions refused to it, joined by "/".
func identify(r *http.Request) (server.Caller, error) {
	fields := strings.Split(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")+"/", "/")
	if len(fields) < 3 {
		return server.Caller{}, errors.New("no token")
	}
	return server.Caller{Namespace: fields[0], Principal: fields[1], Attributes: map[string]string{"refused": fields[2]}}, nil
}

func allow(_ context.Context, caller server.Caller, action server.Action, _ string) bool {
	return action != "unknown" && !slices.Contains(strings.Split(caller.Attributes["refused"], ","), string(action))
}

// A site is an agent behind a server. POST /gate lets one slow reply go on.
type site struct {
	t          *testing.T
	url, token string
	agent      *pawl.Agent
	handler    *server.Handler
	paid       *atomic.Int32
}

func newSite(t *testing.T, opts server.Options, protocol agui.Options, more ...pawl.Option) site {
	s := site{t: t, token: "acme/ann", paid: new(atomic.Int32)}
	model := actor{make(chan struct{}), new(atomic.Bool)}
	type number struct {
		N int `json:"n"`
	}
	pay := tool.New("pay", "", func(_ context.Context, in number) (string, error) {
		s.paid.Add(1)
		return fmt.Sprint("paid ", in.N), nil
	}, tool.Class(snapshot.ClassAct))
	s.agent = pawl.New(model, pawl.Logger(slog.New(slog.DiscardHandler)), pawl.Retry(snapshot.Retry{Max: 1, Delay: time.Millisecond}), pawl.Detach("refund"), pawl.Bundle(more...),
		pawl.SubAgent("clerk", "Pays", model, pawl.Tools(pay, tool.Client[struct{}]("locate", ""))),
		pawl.Tools(pay, tool.AskUser(), tool.Client[struct{}]("locate", ""), tool.Client[number]("show", "", tool.Class(snapshot.ClassAct)),
			tool.New("hang", "", func(ctx context.Context, _ struct{}) (string, error) {
				for beat := time.Tick(time.Millisecond); ctx.Err() == nil; <-beat { // progress reaches only those who follow already
					tool.Request(ctx).Progress("hanging")
				}
				return "", ctx.Err()
			}),
			tool.New("weather", "", func(context.Context, struct{}) (string, error) { return "clear", nil }),
			tool.New("refund", "", func(context.Context, struct{}) (string, error) { return "refunded", nil }, tool.Class(snapshot.ClassAct))))
	opts.Identify, opts.Allow, opts.Protocols = identify, allow, []server.Protocol{agui.New(protocol)}
	s.handler = server.New(s.agent, opts)
	mux := http.NewServeMux()
	mux.Handle("/", s.handler)
	mux.HandleFunc("POST /gate", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case model.gate <- struct{}{}:
		case <-r.Context().Done():
		}
	})
	web := httptest.NewServer(mux)
	s.url = web.URL
	t.Cleanup(func() {
		s.handler.Drain()
		web.Close()
		_ = s.agent.Close(t.Context())
	})
	return s
}

func (s site) as(token string) site {
	s.token = token
	return s
}

// open posts a body, and returns the response's once it has begun.
func (s site) open(status int, body string) io.Reader {
	s.t.Helper()
	req, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+"/v1/agui", strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+s.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	if s.t.Cleanup(func() { resp.Body.Close() }); resp.StatusCode != status {
		s.t.Fatalf("%.200s as %s: got %d, want %d: %s", body, s.token, resp.StatusCode, status, readAll(resp.Body))
	}
	return resp.Body
}

func readAll(r io.Reader) string {
	text, _ := io.ReadAll(r)
	return string(text)
}

// post is open for a stream that has some texts.
func (s site) post(body string, texts ...string) string {
	s.t.Helper()
	stream := readAll(s.open(http.StatusOK, body))
	for _, text := range texts {
		if !strings.Contains(stream, text) {
			s.t.Fatalf("%.200s as %s: no %s in:\n%.2000s", body, s.token, text, stream)
		}
	}
	return stream
}

// await reads a stream until it has a text.
func (s site) await(stream io.Reader, text string) {
	s.t.Helper()
	for lines := bufio.NewScanner(stream); lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	s.t.Fatalf("the stream ended without %s", text)
}

// body returns a request for the thread "t", with more fields.
func body(messages string, more ...string) string {
	return `{"threadId":"t","runId":"1","messages":[` + messages + `]` + strings.Join(append([]string{""}, more...), ",") + "}"
}

func said(text string) string { return fmt.Sprintf(`{"id":%q,"role":"user","content":%q}`, text, text) }

// resume answers the interrupt that a stream ends with.
func (s site) resume(stream, payload string) string {
	s.t.Helper()
	var last struct {
		Outcome struct{ Interrupts []struct{ ID string } }
	}
	if err := json.Unmarshal([]byte(stream[strings.LastIndex(stream, "data: ")+len("data: "):]), &last); err != nil || len(last.Outcome.Interrupts) != 1 {
		s.t.Fatalf("want one interrupt: %v in:\n%s", err, stream)
	}
	return fmt.Sprintf(`"resume":[{"interruptId":%q,"status":"resolved","payload":%s}]`, last.Outcome.Interrupts[0].ID, payload)
}
