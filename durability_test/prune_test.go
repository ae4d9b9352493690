package durabilitytest

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/internal/journaltest"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool"
)

const day = 24 * time.Hour

// pruneAll prunes up to now. A run's owner lets go of it a moment after its end.
func pruneAll(agent *pawl.Agent) pawl.Pruned {
	for {
		if pruned := must(agent.Prune(context.Background(), pawl.Retention{Before: time.Now()})); pruned.Busy == 0 {
			return pruned
		}
	}
}

// parrot has a sub-agent repeat the user's words, and then repeats that.
func parrot(t *testing.T, backend store.Backend) *pawl.Agent {
	echo := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		return script.Say(req.Turns.Last().Text()), nil
	}}
	model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		switch last := req.Turns.Last(); {
		case last.Depth == 0:
			return script.Say(last.Text()), nil
		case last.Role == snapshot.RoleTool:
			return script.Say(last.Blocks.Slice()[0].Text), nil
		default:
			return script.Use("echo", `{"task":"`+last.Text()+`"}`), nil
		}
	}}
	return newAgent(t, backend, model, pawl.SubAgent("echo", "", echo), pawl.Compaction(snapshot.Compaction{KeepTurns: 1}))
}

func revise(s *pawl.Session, run, text string) pawl.Result {
	r := pawl.Revision{Run: run, Input: pawl.Input{Text: text}}
	next, err := s.Revise(context.Background(), r)
	if reject, ok := errors.AsType[effect.Reject](err); ok {
		r.Confirm = reject.Digest
		next, err = s.Revise(context.Background(), r)
	}
	return finish(next, err)
}

const secret = "regretted"

var secretFile = []byte("a picture, since " + secret)

// regret makes a session with a live branch, a branch that was left, and two
// invalidated runs that hold the secret in every kind of record.
func regret(s *pawl.Session) {
	ctx := context.Background()
	first := finish(s.Submit(ctx, pawl.Input{Text: "first", Files: []snapshot.Block{snapshot.File("image/png", []byte("kept"))}}))
	say(s, "aside")
	check(s.Branch(ctx, first.Reply.ID))
	wrong := finish(s.Submit(ctx, pawl.Input{Text: secret, Key: "k", Files: []snapshot.Block{snapshot.File("image/png", secretFile)}}))
	say(s, "also "+secret)
	finish(s.Compact(ctx))
	revise(s, wrong.Run.ID, "better")
}

func holdsSecret(text string) bool {
	return strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString(secretFile))
}

func dumpAll(t *testing.T, backend store.Backend) (text string) {
	for _, l := range must(collect(journal.List(t.Context(), backend, store.ListRequest{Prefix: journal.KeySession}))) {
		text += journaltest.Dump(t, backend, l.Ref)
	}
	return text
}

func leaves(s *pawl.Session) (all []string) {
	for _, turn := range must(collect(s.Leaves(context.Background()))) {
		all = append(all, turn.Text())
	}
	return all
}

func TestPruningDropsTheDeadAndNothingElse(t *testing.T) {
	teststore.Each(t, func(t *testing.T, s teststore.Store) {
		ctx, backend := t.Context(), s.Open(t)
		agent := parrot(t, backend)
		session := agent.Session("chat")
		regret(session)
		check(agent.Close(ctx))
		agent = parrot(t, backend)
		snap, transcript := must(session.Snapshot(ctx)), must(collect(session.Transcript(ctx, 0)))
		equal(t, "pruned by default", must(agent.Prune(ctx, pawl.Retention{})), pawl.Pruned{})
		equal(t, "the secret is stored", holdsSecret(dumpAll(t, backend)), true)

		pruned := pruneAll(agent)
		equal(t, "runs and turns dropped", []int{pruned.Runs, pruned.Turns}, []int{2, 8})
		stored := dumpAll(t, backend)
		equal(t, "the secret is stored", holdsSecret(stored), false)
		equal(t, "pruned again", pruneAll(agent), pawl.Pruned{})
		equal(t, "pruning again wrote nothing", dumpAll(t, backend) == stored, true)
		equal(t, "the idempotency key stays", must(journal.Journal{Backend: backend, Ref: chat}.Prior(ctx, "k")).Run != "", true)
		if s.Kind == "jsonl" || s.Kind == "sqlite" {
			check(backend.Close())
			dir := os.DirFS(filepath.Dir(strings.TrimPrefix(s.Location, "sqlite:")))
			check(fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() && holdsSecret(string(must(fs.ReadFile(dir, path)))) {
					t.Errorf("the file %s still holds the secret", path)
				}
				return err
			}))
			backend = s.Open(t)
			agent = parrot(t, backend)
		}

		session = agent.Session("chat")
		equal(t, "the snapshot is as it was", must(session.Snapshot(ctx)).Equal(snap), true)
		equal(t, "the transcript", must(collect(session.Transcript(ctx, 0))), transcript)
		equal(t, "the leaves", leaves(session), []string{"aside", "better"})
		equal(t, "the replay has a floor", must(replay.Stored(backend, chat).Verify(ctx)).Floor > 1, true)
		check(replay.ExportRedacted(ctx, io.Discard, backend, chat))

		// It goes on as any session does, here and after an import.
		var export bytes.Buffer
		check(replay.Export(ctx, &export, backend, chat))
		must(replay.Import(ctx, &export, backend, "copy"))
		for _, agent := range []*pawl.Agent{agent, agent.In("copy")} {
			session := agent.Session("chat")
			runs := must(collect(session.Runs(ctx, 0)))
			equal(t, "the number of runs", len(runs), 4)
			check(session.Branch(ctx, runs[1].Reply))
			equal(t, "a revision below the floor", revise(session, runs[1].ID, "anew").Text(), "anew")
			equal(t, "runs dropped", pruneAll(agent).Runs, 1)
			equal(t, "the leaves", leaves(session), []string{"better", "anew"})
			replays(t, backend)
			var ids []string
			for _, run := range must(collect(session.Runs(ctx, 0))) {
				ids = append(ids, run.ID)
			}
			check(session.Delete(ctx, ids))
			equal(t, "sessions left", len(must(collect(agent.Sessions(ctx, "")))), 0)
		}
	})
}

func TestACrashWhilePruningIsHarmless(t *testing.T) {
	atEveryWrite(t, "inmem", func(t *testing.T, m *mortal) bool {
		ctx, healthy := t.Context(), parrot(t, m.Backend)
		session := healthy.Session("chat")
		regret(session)
		time.Sleep(8 * day)
		transcript, doomed := must(collect(session.Transcript(ctx, 0))), newAgent(t, m, nil)
		if _, err := doomed.Prune(ctx, pawl.Retention{}); err != nil {
			wantErr(t, err, errCrash)
		}
		reached := m.bury(doomed)
		replays(t, m.Backend)
		must(collect(session.Changes(ctx, "")))
		equal(t, "the transcript", must(collect(session.Transcript(ctx, 0))), transcript)
		must(healthy.Prune(ctx, pawl.Retention{}))
		equal(t, "the secret is stored", holdsSecret(dumpAll(t, m.Backend)), false)
		say(session, "more")
		replays(t, m.Backend)
		return reached
	})
}

func TestASessionInDailyUseKeepsOneToTwoWeeks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, backend := t.Context(), inmem.New()
		agent := newAgent(t, backend, okay)
		session := agent.Session("chat")
		for today := 1; today <= 24; today++ {
			say(session, "Good morning.")
			time.Sleep(time.Hour)
			must(agent.Prune(ctx, pawl.Retention{}))
			if days := len(texts(must(collect(session.Changes(ctx, ""))), snapshot.RoleUser)); days < min(today, 7) || days > 14 {
				t.Fatalf("on day %d the journal has %d days", today, days)
			}
			replays(t, backend)
			check(replay.ExportRedacted(ctx, io.Discard, backend, chat))
			time.Sleep(day - time.Hour)
		}
	})
}

func TestWhatPruningSpares(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, backend := t.Context(), &mortal{Backend: inmem.New()}
		model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
			if text := req.Turns.Last().Text(); text == "doubt" || text == "hang" || text == "ask_user" {
				return script.Use(text, `{}`), nil
			}
			return script.Say("Okay."), nil
		}}
		agent := newAgent(t, backend, model, pawl.Approval(snapshot.Approval{Expiry: 30 * day}), pawl.Tools(
			tool.New("doubt", "", func(context.Context, struct{}) (string, error) { return "", tool.ErrOutcomeUnknown }),
			tool.New("ask_user", "", func(context.Context, struct{}) (string, error) { return "", tool.Ask("Why?") }),
			tool.New("hang", "", func(ctx context.Context, _ struct{}) (string, error) {
				<-ctx.Done()
				return "", ctx.Err()
			}),
		))
		runs := map[string]*pawl.Run{}
		for _, id := range []string{"doubt", "ask_user", "returned", "hang"} {
			runs[id] = must(agent.Session(id).Submit(ctx, pawl.Input{Text: id}))
		}
		synctest.Wait()
		revise(agent.Session("doubt"), runs["doubt"].ID(), "Never mind.")
		revise(agent.Session("returned"), runs["returned"].ID(), "Never mind.")
		check(agent.Session("returned").Branch(ctx, must(runs["returned"].Result(ctx)).Reply.ID))
		time.Sleep(time.Second)

		pruned := must(agent.Prune(ctx, pawl.Retention{Before: time.Now(), AllNamespaces: true}))
		equal(t, "sessions, runs and busy", []int{pruned.Sessions, pruned.Runs, pruned.Busy}, []int{3, 0, 1})
		equal(t, "the unresolved call", must(agent.Session("doubt").Call(ctx, "c1")).Call.Result.Outcome, snapshot.OutcomeUnknown)
		equal(t, "the run after one that was returned to", say(agent.Session("returned"), "On.").Reply.Depth, 4)
		equal(t, "pending calls", len(must(collect(agent.Pending(ctx, "")))), 1)
		equal(t, "the held run", finish(agent.Session("ask_user").Decide(ctx, pawl.Decision{Call: "c1", Choice: pawl.Answer, Text: "So."})).Text(), "Okay.")
		replays(t, backend)
	})
}
