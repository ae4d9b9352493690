package provider_test

import (
	"flag"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl/pawl/driver/provider"
	"github.com/pawl/pawl/pawltest"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
)

// TestMain fixes the seed, unless -rapid.seed gives another. Zero means a random one.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

// An audience sends each request of one session to every protocol.
type audience struct {
	peers  []*peer
	last   snapshot.Request
	bodies []node
}

func newAudience(t *rapid.T) *audience {
	a := &audience{}
	for _, p := range protocols {
		kin := slices.DeleteFunc(slices.Clone(variants), func(v protocol) bool { return v.name != p.name })
		a.peers = append(a.peers, rapid.SampledFrom(kin).Draw(t, p.name).peer(provider.ReasoningEffort("low")))
	}
	return a
}

// hear checks that each protocol accepts a request, that the cache of earlier
// turns makes no difference to it, and that it extends the last if it can.
func (a *audience) hear(t *rapid.T, req snapshot.Request) {
	last := a.last
	extends := last.Turns.Len() > 0 && last.Checkpoint == req.Checkpoint && last.Rebound == req.Rebound &&
		last.System == req.System && last.Output == req.Output && last.Tools.Equal(req.Tools) &&
		req.Turns.Prefix(last.Turns.Len()).Equal(last.Turns)
	var bodies []node
	for i, server := range a.peers {
		body := server.render(t, req)
		fresh := server.peer(provider.ReasoningEffort("low"))
		req.Model = fresh.Describe()
		_, _ = fresh.Stream(t.Context(), req, nil)
		same(t, "request with and without the cache", string(server.body), string(fresh.body))

		// What ends a paused reply is sent only while that reply is the last.
		if bodies = append(bodies, body); extends && last.Turns.Last().Role != snapshot.RoleAssistant {
			before, after := atoms(server.protocol, a.bodies[i]), atoms(server.protocol, body)
			same(t, server.name+" prefix", after[:min(len(before), len(after))], before)
		}
	}
	a.last, a.bodies = req, bodies
}

// atoms lists what a prompt cache sees of a request, in order.
func atoms(p protocol, request node) (list []string) {
	if tools := request.at("tools"); tools.str("0.name") != "unavailable" && tools.v != nil {
		list = append(list, tools.String())
	}
	list = append(list, request.at("system").String(), request.str("instructions"), request.at("systemInstruction").String())
	for _, m := range request.at(p.list).items() {
		parts := slices.Concat(m.at("content").items(), m.at("parts").items())
		if m.str("role") == "user" && parts == nil {
			parts = []node{{map[string]any{"text": m.str("content")}}}
		}
		if parts == nil || p.name != claude.name && m.str("role") == "assistant" {
			parts = []node{m}
		}
		for _, part := range parts {
			delete(part.members(), "cache_control")
			switch {
			case m.str("role") == "user" && part.has("text"): // adjacent ones may be joined
				list = append(list, strings.Fields(part.str("text"))...)
			case part.str("type") != "server_tool_use": // which is dropped once it cannot be answered
				list = append(list, m.str("role")+part.String())
			}
		}
	}
	return list
}

func TestEveryReachableSessionSuitsEveryProtocol(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s session
		var requests []snapshot.Request
		for _, sig := range pawltest.Signals().Draw(t, "signals") {
			ticket := s.invoke.Ticket
			if s.step(sig); s.invoke.Ticket != ticket {
				requests = append(requests, s.invoke.Request)
			}
		}
		a := newAudience(t)
		for _, req := range requests[max(len(requests)-5, 0):] {
			a.hear(t, req)
		}
	})
}

// This property has what the one above lacks: each protocol's real signatures
// and server-side blocks, whole or cut short.
func TestSessionsMoveBetweenProtocols(t *testing.T) {
	replies := map[string][]string{}
	for _, e := range load(t, "testdata", "*") {
		replies[e.name] = append(replies[e.name], string(e.reply), string(e.reply))
	}
	for _, d := range dialects {
		replies[d.name] = append(replies[d.name], d.stream)
	}
	inputs := []snapshot.Block{snapshot.Text("Hello"), snapshot.Text("\xff\n"), png, pdf}
	rapid.Check(t, func(t *rapid.T) {
		s, a := &session{}, newAudience(t)
		var server *peer
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			move := rapid.IntRange(0, 9).Draw(t, "move")
			if server == nil || move == 9 {
				server = rapid.SampledFrom(a.peers).Draw(t, "model")
				s.config = snapshot.Config{Model: server.Describe(), Tools: snapshot.ListOf(weather)}
			}
			if move >= 7 || s.now == 0 {
				s.submit(rapid.SampledFrom(inputs).Draw(t, "input"))
			}
			req := s.next()
			a.hear(t, req)

			// Servers never reuse the ids of their own items.
			unique := req.Turns.Last().ID[:6]
			reply := strings.NewReplacer(`"rs_`, `"rs_`+unique, `"fc_`, `"fc_`+unique, `"msg_`, `"msg_`+unique, `"ws_`, `"ws_`+unique,
				`"srvtoolu_`, `"srvtoolu_`+unique, `"id":"1"`, `"id":"1`+unique+`"`, `"id":"2"`, `"id":"2`+unique+`"`, `_id":"1"`, `_id":"1`+unique+`"`,
			).Replace(rapid.SampledFrom(replies[server.name]).Draw(t, "reply"))
			if !rapid.Bool().Draw(t, "interrupted") || move%2 == 0 {
				s.call(t.Context(), server.says(reply))
				continue
			}
			_, _ = server.says(reply[:rapid.IntRange(0, len(reply)).Draw(t, "cut")]).Stream(t.Context(), req, func(d snapshot.Delta) {
				s.step(signal.Emission{Ticket: s.invoke.Ticket, Delta: d})
			})
			s.submit(inputs[0])
		}
		a.hear(t, s.next())
	})
}

func (s *peer) GoString() string { return s.Describe().Name }

func TestBranchesOfOneSessionShareAModel(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		trunk := history(p, 20)
		echo := roundTripper(func(body []byte) string {
			return events(p.say(strings.Repeat("x", strings.Count(string(body), "branch")))) + p.end("")
		})
		model := p.peer(echo.option())
		var group sync.WaitGroup
		for branch := range 8 {
			group.Go(func() {
				req := trunk
				for n := range 20 {
					var seen string
					_, err := model.Stream(t.Context(), req, func(d snapshot.Delta) { seen += d.Block.Text })
					if err != nil || len(seen) != n*branch {
						t.Errorf("branch %d, request %d: saw %d marks: %v", branch, n, len(seen), err)
					}
					req.Turns = extend(extend(req.Turns, p.by(snapshot.Text("Hi"))), user("Go"+strings.Repeat("branch", branch)))
				}
			})
		}
		group.Wait()
	})
}
