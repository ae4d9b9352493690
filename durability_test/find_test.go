package durabilitytest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

// A meter is a model that reads 100 tokens at each call, for a cost of 7. It calls a
// tool when told to "use NAME INPUT", fails when told to, and hangs when told to.
type meter struct{ name, currency string }

func (m meter) Describe() snapshot.Model { return snapshot.Model{Name: m.name} }

func (m meter) Stream(ctx context.Context, req snapshot.Request, emit func(snapshot.Delta)) (snapshot.Completion, error) {
	reply := script.Say("done")
	switch order := strings.SplitN(req.Turns.Last().Text(), " ", 3); order[0] {
	case "use":
		reply = script.Use(order[1], order[2])
	case "fail":
		if m.name != "spare" {
			return snapshot.Completion{}, errors.New("no")
		}
	case "hang":
		<-ctx.Done()
		return snapshot.Completion{}, ctx.Err()
	}
	figure := func(n int64) snapshot.Figure { return snapshot.Figure{Value: n, Provenance: snapshot.Reported} }
	reply.Usage = snapshot.Usage{Input: figure(100), Output: figure(1), Cost: figure(7), Currency: cmp.Or(m.currency, "USD")}
	return script.New(reply).Stream(ctx, req, emit)
}

// office returns an agent "front" that can transfer to "back", and whose sub-agent
// "clerk" has a sub-agent of its own.
func office(t testing.TB, backend store.Backend, opts ...pawl.Option) *pawl.Agent {
	return newAgent(t, backend, meter{name: "large"}, append(opts,
		pawl.Name("front"), pawl.Tools(tool.AskUser()), pawl.TransferTo("back", "The back office"), pawl.NamedAgent("back", meter{name: "medium"}),
		pawl.SubAgent("clerk", "A clerk", meter{name: "small"}, pawl.SubAgent("junior", "A junior", meter{name: "tiny"})),
	)...)
}

const delegate = `use clerk {"task":"use junior {\"task\":\"add\"}"}`

// tell submits an input and waits, however its run ends.
func tell(s *pawl.Session, principal, text string) pawl.Result {
	result, _ := must(s.Submit(context.Background(), pawl.Input{Text: text, Principal: principal})).Wait(context.Background())
	return result
}

// firstRelease is a back end with no optional method, which counts what is read.
type firstRelease struct {
	store.Backend
	reads int
}

func (b *firstRelease) Get(ctx context.Context, req store.GetRequest) ([]store.Record, error) {
	b.reads++
	return b.Backend.Get(ctx, req)
}

func (b *firstRelease) List(ctx context.Context, req store.ListRequest) ([]store.Listing, error) {
	page, err := b.Backend.List(ctx, req)
	b.reads += 1 + len(page)
	return page, err
}

// unindex leaves a session with the records that the first release would have written.
func unindex(t testing.TB, backend store.Backend, id string) {
	ctx, j := t.Context(), journal.Journal{Backend: backend, Ref: store.Ref{Name: id}}
	lease := must(j.Lock(ctx))
	defer j.Release(ctx, lease)
	records := []store.Record{{Key: journal.KeySession, Value: []byte("true"), Listed: true}}
	for _, r := range must(collect(j.Records(ctx, ""))) {
		switch kind, _, _ := strings.Cut(r.Key, "/"); kind {
		case "summary", "session", "age", "state", "agent", "principal", "usage":
			records = append(records, store.Record{Key: r.Key})
		case journal.KeyHead:
			records = append(records, r)
		}
	}
	check(j.Append(ctx, &lease, records...))
}

// ids reads a list in pages of a size.
func ids(t testing.TB, agent *pawl.Agent, q pawl.SessionQuery, size int) (all []string) {
	for more := true; more; {
		more = false
		for f, err := range agent.FindSessions(t.Context(), q) {
			check(err)
			if all, q.After = append(all, f.Session.ID), f.Cursor; len(all)%size == 0 {
				more = true
				break
			}
		}
	}
	return all
}

func TestFindAgreesWithReadingEverySession(t *testing.T) {
	teststore.Each(t, func(t *testing.T, s teststore.Store) {
		sessions, queries := 12, 20
		if s.Kind == "inmem" {
			sessions, queries = 300, 30 // several pages of the back end's
		}
		backend, dice := s.Open(t), rand.New(rand.NewPCG(1, 2))
		pick := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
		agent, principals := office(t, backend), map[string][]string{}
		tell(agent.In("other").Session("a1"), "ann", "hi")
		for _, n := range dice.Perm(sessions) {
			session := agent.Session(fmt.Sprint(pick("a", "b"), n))
			check(session.SetMetadata(t.Context(), map[string]string{"a": "b"}))
			for range dice.IntN(4) {
				who := pick("ann", "ann", "bob", "")
				principals[session.ID()] = append(principals[session.ID()], who)
				if len(tell(session, who, pick("hi", "hi", "fail", `use ask_user {"question":"Why?"}`, "use transfer_to_back {}")).Pending) > 0 {
					break
				}
			}
			if dice.IntN(2) == 0 {
				unindex(t, backend, session.ID())
			}
		}
		every := must(collect(agent.Sessions(t.Context(), "")))
		equal(t, "sessions", len(every), sessions)
		for i := range 2 * queries {
			if i == queries {
				must(agent.Prune(t.Context(), pawl.Retention{}))
				equal(t, "the first listing", must(backend.List(t.Context(), store.ListRequest{Prefix: "session", Limit: 1}))[0].Record.Key, "session/")
			}
			q := pawl.SessionQuery{
				Principal: pick("", "", "ann", "bob"), Agent: pick("", "", "front", "back"), Prefix: pick("", "", "a", "b1", "b"),
				Phase: snapshot.Phase(pick("", "", "", "idle", "settled", "settled", "faulted", "dispatching", "invoking")), Newest: dice.IntN(2) == 0,
			}
			chosen := slices.DeleteFunc(slices.Clone(every), func(o pawl.Overview) bool {
				return q.Principal != "" && !slices.Contains(principals[o.Session.ID], q.Principal) || !strings.HasPrefix(o.Session.ID, q.Prefix) ||
					cmp.Or(q.Agent, o.Run.Agent) != o.Run.Agent || cmp.Or(q.Phase, o.Run.Phase) != o.Run.Phase
			})
			if q.Newest {
				slices.SortStableFunc(chosen, func(a, b pawl.Overview) int { return cmp.Compare(b.Session.Created, a.Session.Created) })
			}
			var want []string
			for _, o := range chosen {
				want = append(want, o.Session.ID)
			}
			equal(t, fmt.Sprintf("%+v", q), ids(t, agent, q, 2+dice.IntN(sessions/2)), want)
		}
		wantErr(t, errOf(collect(agent.FindSessions(t.Context(), pawl.SessionQuery{Phase: "done"}))), effect.Invalid)
		wantErr(t, errOf(collect(agent.FindSessions(t.Context(), pawl.SessionQuery{Newest: true, After: "a1"}))), effect.Invalid)
	})
}

func TestAPageCostsWhatItHolds(t *testing.T) {
	backend := &firstRelease{Backend: inmem.New()}
	agent, reader, made := office(t, backend.Backend), newAgent(t, backend, nil), 0
	for i := range 3 {
		tell(agent.Session(fmt.Sprint("z", i)), "rare", "fail")
	}
	costs := func(sessions int) (reads []int) {
		for ; made < sessions; made++ {
			tell(agent.Session(fmt.Sprint("s", made)), "common", "hi")
		}
		for _, q := range []pawl.SessionQuery{
			{}, {Principal: "rare"}, {Phase: snapshot.Faulted}, {Prefix: "z"}, {Agent: "back"}, {Agent: "front", Principal: "rare"},
			{Principal: "common", Phase: snapshot.Faulted}, {Phase: snapshot.Invoking},
		} {
			for _, q.Newest = range []bool{false, true} {
				backend.reads = 0
				for _, err := range reader.FindSessions(t.Context(), q) {
					if check(err); q.Principal+q.Prefix+string(q.Phase) == "" {
						break
					}
				}
				reads = append(reads, backend.reads)
			}
		}
		return reads
	}
	small := costs(150)
	equal(t, "reads at 150 and at 600 sessions", small, costs(600))
}

func TestASessionThatIsIndexedDuringAListIsInIt(t *testing.T) {
	backend := inmem.New()
	agent := office(t, backend)
	var want []string
	for i := range 140 {
		want = append(want, fmt.Sprintf("s%03d", i))
		tell(agent.Session(want[i]), "ann", "hi")
		unindex(t, backend, want[i])
	}
	var got []string
	for f, err := range agent.FindSessions(t.Context(), pawl.SessionQuery{Principal: "ann"}) {
		if got = append(got, must(f, err).Session.ID); len(got) == 1 {
			must(agent.Prune(t.Context(), pawl.Retention{}))
		}
	}
	equal(t, "sessions", got, want)
}

func TestFindSaysWhatARunWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, backend := t.Context(), inmem.New()
		agent := office(t, backend)
		tell(agent.Session("over"), "", "hi")
		tell(agent.Session("held"), "", `use ask_user {"question":"Why?"}`)
		must(agent.Session("running").Submit(ctx, pawl.Input{Text: "hang"}))
		handoff := pawl.Handoff(func(context.Context, string, string) error { return nil })
		must(office(t, backend, handoff).Session("queued").Submit(ctx, pawl.Input{Text: "hi"}))
		must(newAgent(t, backend, meter{name: "large"}, handoff, pawl.Name("gone")).Session("stranded").Submit(ctx, pawl.Input{Text: "hi"}))
		elsewhere := inmem.New()
		must(office(t, elsewhere, handoff).Session("imported").Submit(ctx, pawl.Input{Text: "hi"}))
		var export bytes.Buffer
		check(replay.Export(ctx, &export, elsewhere, store.Ref{Name: "imported"}))
		must(replay.Import(ctx, &export, backend, ""))
		time.Sleep(time.Second)

		statuses := func(agent *pawl.Agent) (all []string) {
			for _, f := range must(collect(agent.FindSessions(ctx, pawl.SessionQuery{}))) {
				all = append(all, fmt.Sprint(f.Session.ID, ":", f.Status, ":", len(f.Pending), ":", strings.Contains(f.Reason, `"gone"`)))
			}
			return all
		}
		equal(t, "statuses", statuses(agent), []string{
			"held:held:1:false", "imported:stranded:0:false", "over::0:false", "queued:queued:0:false", "running:running:0:false", "stranded:stranded:0:true",
		})
		equal(t, "with no agent, in a store that cannot tell", statuses(newAgent(t, &firstRelease{Backend: backend}, nil)), []string{
			"held:held:1:false", "imported:stranded:0:false", "over::0:false", "queued:unknown:0:false", "running:unknown:0:false", "stranded:unknown:0:false",
		})
	})
}

func TestTurnsByRoleAndNewestFirst(t *testing.T) {
	session := office(t, inmem.New()).Session("s")
	for range 80 {
		tell(session, "", "use unknown {}")
	}
	all := must(collect(session.Transcript(t.Context(), 0)))
	for _, q := range []pawl.TurnQuery{
		{}, {Newest: true}, {Role: snapshot.RoleTool, After: 9}, {Role: snapshot.RoleUser, Newest: true, After: 201}, {Newest: true, After: 1}, {Newest: true, After: 999},
	} {
		var got, want []string
		for _, turn := range must(collect(session.Turns(t.Context(), q))) {
			got = append(got, turn.ID)
		}
		for _, turn := range all {
			if cmp.Or(q.Role, turn.Role) == turn.Role && (q.After == 0 || q.Newest && turn.Depth < q.After || !q.Newest && turn.Depth > q.After) {
				want = append(want, turn.ID)
			}
		}
		if q.Newest {
			slices.Reverse(want)
		}
		equal(t, fmt.Sprintf("%+v", q), got, want)
	}
	wantErr(t, errOf(collect(session.Turns(t.Context(), pawl.TurnQuery{Role: "system"}))), effect.Invalid)
}

func TestPruningReadsTheSameOfEachSession(t *testing.T) {
	reads := func(sessions int) int {
		backend := &firstRelease{Backend: inmem.New()}
		agent := office(t, backend.Backend)
		for i := range sessions {
			tell(agent.Session(fmt.Sprint("s", i)), "ann", "hi")
		}
		equal(t, "sessions pruned", must(newAgent(t, backend, nil).Prune(t.Context(), pawl.Retention{Before: time.Now()})).Sessions, sessions)
		return backend.reads
	}
	if few, many := reads(100), reads(400); many > 4*few {
		t.Errorf("pruning 100 sessions takes %d reads, and 400 take %d", few, many)
	}
}
