package durabilitytest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/effect"
	"github.com/pawl/pawl/internal/changes"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/inmem"
)

func consume(agent *pawl.Agent, consumer string) (changes []pawl.Change) {
	check(agent.Consume(context.Background(), consumer, func(_ context.Context, c pawl.Change) error {
		changes = append(changes, c)
		return nil
	}))
	return changes
}

func texts(changes []pawl.Change, role snapshot.Role) (all []string) {
	for _, c := range changes {
		for _, turn := range c.Turns {
			if turn.Role == role {
				all = append(all, turn.Text())
			}
		}
	}
	return all
}

func cursors(changes []pawl.Change) (all []string) {
	for _, c := range changes {
		all = append(all, c.Cursor)
	}
	return all
}

var okay = script.New(script.Say("Okay."))

func TestDurableEventsAreThoseThatWerePublished(t *testing.T) {
	teststore.Each(t, func(t *testing.T, s teststore.Store) {
		ctx, e := t.Context(), errand{note: func(string) {}}
		agent := e.agent(s.Open(t))
		session := agent.Session("chat")
		var published, derived []string
		defer session.Subscribe(func(event effect.Event) {
			switch event.(type) {
			case effect.ToolStarted, effect.ToolFinished, effect.Held, effect.Compacted, effect.InputEnded, effect.Settled, effect.Faulted:
				published = append(published, string(must(effect.Marshal(event))))
			}
		})()
		check(e.play(ctx, session))
		held := must(session.Submit(ctx, pawl.Input{Text: "Again."}))
		wantErr(t, errOf(held.Wait(ctx)), pawl.ErrHeld)
		must(session.Submit(ctx, pawl.Input{Text: "Never."}))
		check(held.AbortAll(ctx))
		wantErr(t, errOf(held.Wait(ctx)), snapshot.Aborted)
		check(agent.Close(ctx))

		changes := must(collect(session.Changes(ctx, "")))
		var turns []snapshot.Turn
		for i, c := range changes {
			for _, event := range c.Events {
				derived = append(derived, string(must(effect.Marshal(event))))
			}
			turns = append(turns, c.Turns...)
			equal(t, "what follows a cursor", strings.Join(cursors(must(collect(session.Changes(ctx, c.Cursor)))), " "), strings.Join(cursors(changes[i+1:]), " "))
		}
		// Within one commit the order can differ.
		equal(t, "the events", slices.Sorted(slices.Values(derived)), slices.Sorted(slices.Values(published)))
		equal(t, "the turns", turns, must(collect(session.Transcript(ctx, 0))))
	})
}

func TestCursorsThatAreRefused(t *testing.T) {
	ctx := t.Context()
	agent := newAgent(t, inmem.New(), okay)
	session, sibling, foreign := agent.Session("chat"), agent.Session("other"), newAgent(t, inmem.New(), okay).Session("chat")
	var runs []string
	for _, s := range []*pawl.Session{session, sibling, foreign} {
		runs = append(runs, say(s, "One.").Run.ID)
	}
	all := cursors(must(collect(session.Changes(ctx, ""))))
	after := func(s *pawl.Session, cursor string) error { return errOf(collect(s.Changes(ctx, cursor))) }
	for _, err := range []error{after(sibling, all[0]), after(foreign, all[0]), after(session, "nonsense"), after(session, all[0]+"00")} {
		wantErr(t, err, effect.Invalid)
	}
	wantErr(t, after(agent.Session("none"), ""), pawl.ErrNotFound)

	pruneAll(agent)
	runs[1] = say(session, "Two.").Run.ID
	wantErr(t, after(session, all[0]), effect.Expired)
	for _, cursor := range []string{"", all[1]} {
		equal(t, "what is above the floor", texts(must(collect(session.Changes(ctx, cursor))), snapshot.RoleUser), []string{"Two."})
	}

	check(session.Delete(ctx, runs[:2]))
	say(session, "Anew.")
	wantErr(t, after(session, all[0]), effect.Expired)
}

func TestAConsumerMissesNothingInACrash(t *testing.T) {
	atEveryWrite(t, "inmem", func(t *testing.T, m *mortal) bool {
		healthy := newAgent(t, m.Backend, okay)
		for _, id := range []string{"a", "b", "c"} {
			say(healthy.Session(id), id+"1")
			say(healthy.Session(id), id+"2")
		}
		var got []pawl.Change
		doomed := newAgent(t, m, nil)
		if err := doomed.Consume(t.Context(), "c", func(_ context.Context, c pawl.Change) error {
			got = append(got, c)
			return nil
		}); err != nil {
			wantErr(t, err, errCrash)
		}
		reached := m.bury(doomed)
		var first []string
		for _, text := range texts(append(got, consume(healthy, "c")...), snapshot.RoleUser) {
			if !slices.Contains(first, text) {
				first = append(first, text)
			}
		}
		equal(t, "the first deliveries", first, []string{"a1", "a2", "b1", "b2", "c1", "c2"})
		equal(t, "changes once it has caught up", len(consume(healthy, "c")), 0)
		return reached
	})
}

func TestConsumers(t *testing.T) {
	teststore.Each(t, func(t *testing.T, s teststore.Store) {
		ctx, backend := t.Context(), s.Open(t)
		agent := newAgent(t, backend, okay)
		session := agent.Session("chat")
		runs := []string{say(session, "One.").Run.ID, say(session, "Two.").Run.ID}
		refusal := errors.New("not now")
		wantErr(t, agent.Consume(ctx, "index", func(_ context.Context, c pawl.Change) error {
			if c.Turns[0].Text() == "Two." {
				return refusal
			}
			return nil
		}), refusal)

		// What it has not read stays.
		equal(t, "pruned", pruneAll(agent), pawl.Pruned{Unread: 1})
		var racers sync.WaitGroup
		var got [2][]pawl.Change
		for i := range got {
			racers.Go(func() { got[i] = consume(agent, "index") })
		}
		racers.Wait()
		equal(t, "what two calls at once read", texts(append(got[0], got[1]...), snapshot.RoleUser), []string{"Two."})
		equal(t, "pruned", pruneAll(agent), pawl.Pruned{Sessions: 1, Commits: 4})

		// A session that is made again is read from its start.
		check(session.Delete(ctx, runs))
		runs = []string{say(session, "Anew.").Run.ID}
		equal(t, "pruned", must(agent.Prune(ctx, pawl.Retention{Before: time.Now()})).Commits, 0)
		equal(t, "the new session", texts(consume(agent, "index"), snapshot.RoleUser), []string{"Anew."})
		check(session.Delete(ctx, runs))
		consume(agent, "index")
		equal(t, "cursors left", len(must(collect(changes.Consumer(backend, "", "index").Records(ctx, "cursor/")))), 0)

		say(session, "Unread.")
		check(agent.DeleteConsumer(ctx, "index"))
		equal(t, "pruned", pruneAll(agent), pawl.Pruned{Sessions: 1, Commits: 2})
		wantErr(t, agent.Consume(ctx, "", nil), effect.Invalid)
	})
}
