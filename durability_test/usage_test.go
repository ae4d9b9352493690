package durabilitytest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool/memory"
)

// calls gives the number of a meter's calls under each key.
func calls(t testing.TB, agent *pawl.Agent, q pawl.UsageQuery) string {
	var all []string
	for _, total := range must(agent.Usage(t.Context(), q)) {
		all = append(all, fmt.Sprint(total.Key, "=", total.Usage.Input.Value/100))
	}
	return strings.Join(all, " ")
}

func wantCalls(t testing.TB, agent *pawl.Agent, want map[pawl.Grouping]string) {
	t.Helper()
	for by, text := range want {
		equal(t, "calls by "+string(by), calls(t, agent, pawl.UsageQuery{By: by}), text)
	}
}

func TestUsageCountsEachCallOnce(t *testing.T) {
	teststore.Each(t, func(t *testing.T, s teststore.Store) {
		ctx, backend := t.Context(), s.Open(t)
		agent := office(t, backend, pawl.Fallbacks(meter{name: "spare"}))
		a, b := agent.Session("a"), agent.Session("b")
		tell(agent.In("other").Session("a"), "ann", "hi")
		tell(a, "ann", "fail")
		revised := tell(a, "bob", delegate)
		tell(b, "bob", "use transfer_to_back {}")
		revision := pawl.Revision{Run: revised.Run.ID, Input: pawl.Input{Text: "hi", Principal: "ann"}}
		unconfirmed, _ := errors.AsType[effect.Reject](errOf(a.Revise(ctx, revision)))
		revision.Confirm = unconfirmed.Digest
		finish(a.Revise(ctx, revision))
		check(a.Fork(ctx, "", agent.Session("fork")))

		want := map[pawl.Grouping]string{
			"": "total=9", pawl.BySession: "a=7 b=2", pawl.ByPrincipal: "ann=2 bob=7", pawl.ByAgent: "=3 back=1 front=5",
			pawl.ByModel: "large=4 medium=1 small=2 spare=1 tiny=1",
		}
		same := func() {
			t.Helper()
			wantCalls(t, agent, want)
			equal(t, "the total of a", must(a.Usage(ctx)).Cost, snapshot.Figure{Value: 49, Provenance: snapshot.Computed})
		}
		same()
		equal(t, "bob's calls", calls(t, agent, pawl.UsageQuery{By: pawl.BySession, Principal: "bob"}), "a=5 b=2")
		equal(t, "runs dropped", must(agent.Prune(ctx, pawl.Retention{Before: time.Now()})).Runs, 1)
		equal(t, "sessions", ids(t, agent, pawl.SessionQuery{}, 9), []string{"a", "b", "fork"})
		same()

		var export bytes.Buffer
		check(replay.Export(ctx, &export, backend, store.Ref{Name: "a"}))
		check(a.Erase(ctx))
		wantCalls(t, agent, map[pawl.Grouping]string{pawl.BySession: "=7 b=2", pawl.ByPrincipal: want[pawl.ByPrincipal]})
		must(replay.Import(ctx, &export, backend, ""))
		same()

		check(b.Delete(ctx, []string{must(b.Snapshot(ctx)).Run().ID}))
		wantCalls(t, agent, map[pawl.Grouping]string{pawl.BySession: "a=7"})
		wantErr(t, errOf(b.Usage(ctx)), pawl.ErrNotFound)
		wantErr(t, errOf(agent.Usage(ctx, pawl.UsageQuery{By: "week"})), effect.Invalid)
	})
}

func TestUsageByDayAndCurrency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, backend := t.Context(), &firstRelease{Backend: inmem.New()}
		agent := office(t, backend.Backend)
		spent := func(principal string) (int64, int) {
			backend.reads = 0
			return must(journal.Spent(ctx, backend, "", principal, snapshot.TimeOf(time.Now()))).Costs["USD"].Value, backend.reads
		}
		held := tell(agent.Session("a"), "ann", `use ask_user {"question":"Why?"}`)
		time.Sleep(25 * time.Hour)
		finish(agent.Session("a").Decide(ctx, pawl.Decision{Call: held.Pending[0].ID, Choice: pawl.Answer, Text: "So"}))
		tell(newAgent(t, backend.Backend, meter{"euro", "EUR"}).Session("a"), "bob", "hi")
		wantCalls(t, agent, map[pawl.Grouping]string{pawl.ByDay: "2000-01-01=1 2000-01-02=2"})
		equal(t, "until yesterday", calls(t, agent, pawl.UsageQuery{Until: time.Now().AddDate(0, 0, -1)}), "total=1")
		equal(t, "since today", calls(t, agent, pawl.UsageQuery{Since: time.Now()}), "total=2")
		total := must(agent.Usage(ctx, pawl.UsageQuery{}))[0]
		equal(t, "the cost", total.Usage.Cost, snapshot.Figure{Value: 14, Provenance: snapshot.Estimated})
		equal(t, "the costs", total.Costs, map[string]snapshot.Figure{"USD": {Value: 14, Provenance: snapshot.Computed}, "EUR": {Value: 7, Provenance: snapshot.Reported}})

		var reads []int
		for day := range 5 {
			time.Sleep(24 * time.Hour)
			tell(agent.Session(fmt.Sprint("ann", day)), "ann", "hi")
			tell(agent.Session(fmt.Sprint("bob", day)), "bob", "hi")
			own, n := spent("ann")
			all, m := spent("")
			equal(t, "spent today", []int64{own, all}, []int64{7, 14})
			reads = append(reads, n+m)
		}
		equal(t, "reads on the first and the last day", reads[4], reads[0])
	})
}

func TestUsageOfTheFirstReleaseIsKeptWhenItIsIndexed(t *testing.T) {
	backend := inmem.New()
	agent := office(t, backend)
	tell(agent.Session("a"), "ann", delegate)
	held := tell(agent.Session("a"), "bob", `use ask_user {"question":"Why?"}`)
	for _, id := range ids(t, agent, pawl.SessionQuery{}, 9) {
		unindex(t, backend, id)
	}
	wantCalls(t, agent, map[pawl.Grouping]string{pawl.BySession: "a=6", pawl.ByPrincipal: "ann=5 bob=1", pawl.ByModel: "large=3 small=2 tiny=1"})
	finish(agent.Session("a").Decide(t.Context(), pawl.Decision{Call: held.Pending[0].ID, Choice: pawl.Answer, Text: "So"}))
	for range 2 {
		wantCalls(t, agent, map[pawl.Grouping]string{pawl.BySession: "a=7", pawl.ByPrincipal: "ann=5 bob=2", pawl.ByModel: "large=4 small=2 tiny=1"})
		found := must(collect(agent.FindSessions(t.Context(), pawl.SessionQuery{Principal: "bob"})))
		equal(t, "bob's sessions", fmt.Sprint(len(found), " ", found[0].Principal, " ", found[0].TotalUsage.Input), "1 ann 700")
		must(agent.Prune(t.Context(), pawl.Retention{}))
	}
}

// everything returns all the commits in the default namespace's listed journals.
func everything(t testing.TB, backend store.Backend) string {
	var text strings.Builder
	seen := map[store.Ref]bool{}
	for _, l := range must(collect(journal.List(t.Context(), backend, store.ListRequest{}))) {
		if !seen[l.Ref] {
			seen[l.Ref] = true
			fmt.Fprintf(&text, "%s\n", l.Ref.Name)
			for _, c := range must(collect(journal.Journal{Backend: backend, Ref: l.Ref}.Commits(t.Context(), 0))) {
				for _, r := range c.Records {
					fmt.Fprintf(&text, "%s %s\n", r.Key, r.Value)
				}
			}
		}
	}
	return text.String()
}

func TestErasingAPrincipalSurvivesAKillAtEveryWrite(t *testing.T) {
	for n, reached := 1, true; reached; n++ {
		for _, moment := range []moment{before, during} {
			synctest.Test(t, func(t *testing.T) {
				ctx, backend := t.Context(), inmem.New()
				agent, notes := office(t, backend), memory.PerPrincipal(backend)
				tell(agent.Session("annes-1"), "annette", delegate)
				tell(agent.Session("annes-2"), "annette", `use ask_user {"question":"Why?"}`)
				tell(agent.Session("annes-3"), "annette", "hi")
				check(agent.Session("annes-3").Erase(ctx))
				tell(agent.Session("b"), "bob", "hi")
				tell(agent.In("other").Session("a"), "annette", "hi")
				check(agent.SetDefaultMode(ctx, "annette", snapshot.ModeAuto))
				for _, who := range []string{"annette", "bob"} {
					must(notes.Set("", who).Save(ctx, memory.Save{Write: map[string]string{"MEMORY.md": "I am " + who}}))
				}
				unindex(t, backend, "annes-1")

				m := &mortal{Backend: backend, n: n, moment: moment}
				doomed := newAgent(t, m, nil)
				_, _ = doomed.ErasePrincipal(ctx, pawl.Erasure{Principal: "annette"})
				reached = m.bury(doomed)
				wantCalls(t, agent, map[pawl.Grouping]string{"": "total=8"})

				must(newAgent(t, backend, nil).ErasePrincipal(ctx, pawl.Erasure{Principal: "annette"}))
				wantCalls(t, agent, map[pawl.Grouping]string{pawl.BySession: "=7 b=1", pawl.ByPrincipal: "=7 bob=1", pawl.ByModel: "large=5 small=2 tiny=1"})
				equal(t, "sessions", ids(t, agent, pawl.SessionQuery{}, 9), []string{"b"})
				equal(t, "sessions of another namespace", ids(t, agent.In("other"), pawl.SessionQuery{}, 9), []string{"a"})
				equal(t, "her default mode", must(agent.DefaultMode(ctx, "annette")), "")
				left := everything(t, backend)
				equal(t, "whether she and bob's memory are in the store", []bool{strings.Contains(left, "anne"), strings.Contains(left, "I am bob")}, []bool{false, true})
			})
		}
	}
}

func TestErasingStopsRunsAndLeavesOtherPeoplesSessions(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		ctx, agent, eraser := t.Context(), office(t, s.Open(t)), newAgent(t, s.Open(t), nil)
		must(agent.Session("a").Submit(ctx, pawl.Input{Text: `use clerk {"task":"hang"}`, Principal: "ann"}))
		must(agent.Session("a").Submit(ctx, pawl.Input{Text: "hang", Principal: "ann"}))
		tell(agent.Session("b"), "bob", "hi")
		tell(agent.Session("b"), "ann", "hi")
		equal(t, "erased", must(eraser.ErasePrincipal(ctx, pawl.Erasure{Principal: "ann"})), pawl.Erased{Sessions: []string{"a"}, Shared: []string{"b"}})
		equal(t, "sessions", ids(t, agent, pawl.SessionQuery{}, 9), []string{"b"})
		equal(t, "erased", must(eraser.ErasePrincipal(ctx, pawl.Erasure{Principal: "ann", Shared: true})), pawl.Erased{Sessions: []string{"b"}})
		equal(t, "bob's calls", calls(t, agent, pawl.UsageQuery{Principal: "bob"})+calls(t, agent, pawl.UsageQuery{Principal: "ann"}), "total=1")
		wantErr(t, errOf(eraser.ErasePrincipal(ctx, pawl.Erasure{})), effect.Invalid)
	})
}

func TestErasingLeavesNoTraceInTheFilesOfAStoreInUse(t *testing.T) {
	teststore.EachDurable(t, func(t *testing.T, s teststore.Store) {
		if s.Kind == "postgres" {
			return // its files are the server's
		}
		ctx, server := t.Context(), office(t, s.Open(t))
		tell(server.Session("annes-1"), "annette", "I am annette")
		tell(server.Session("annes-2"), "annette", "hi")
		tell(server.Session("b"), "bob", "hi")
		consume(server, "c")
		check(server.Session("annes-2").Erase(ctx))
		must(newAgent(t, s.Open(t), nil).ErasePrincipal(ctx, pawl.Erasure{Principal: "annette"}))

		tell(server.Session("b"), "bob", "Still here.")
		equal(t, "the changes", texts(consume(server, "c"), snapshot.RoleUser), []string{"Still here."})
		equal(t, "sessions", ids(t, server, pawl.SessionQuery{}, 9), []string{"b"})
		var bob bool
		check(filepath.WalkDir(filepath.Dir(strings.TrimPrefix(s.Location, "sqlite:")), func(path string, _ fs.DirEntry, err error) error {
			text, _ := os.ReadFile(path)
			if bob = bob || bytes.Contains(text, []byte("Still here.")); bytes.Contains(text, []byte("annes-")) || bytes.Contains(text, []byte("annette")) {
				t.Errorf("she is in %s", path)
			}
			return err
		}))
		equal(t, "whether bob is in the files", bob, true)
	})
}

func TestErasingStartsNoneOfThePrincipalsQueuedRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, agent := t.Context(), office(t, inmem.New(), pawl.MaxRuns(1))
		for _, run := range [][2]string{{"a", "hang"}, {"b", "hi"}, {"c", "hi"}} {
			must(agent.Session(run[0]).Submit(ctx, pawl.Input{Text: run[1], Principal: "ann"}))
			synctest.Wait()
		}
		equal(t, "erased", must(agent.ErasePrincipal(ctx, pawl.Erasure{Principal: "ann"})).Sessions, []string{"a", "b", "c"})
		equal(t, "the calls that ended", calls(t, agent, pawl.UsageQuery{}), "")
	})
}

func TestErasingInAMistypedStoreCreatesNone(t *testing.T) {
	for _, kind := range []string{"", "sqlite:"} {
		dir := t.TempDir()
		backend := teststore.Store{Location: kind + filepath.Join(dir, "typo")}.Open(t)
		must(newAgent(t, backend, nil).ErasePrincipal(t.Context(), pawl.Erasure{Principal: "ann"}))
		equal(t, "files", len(must(os.ReadDir(dir))), 0)
	}
}
