package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/internal/timeline"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/store"
)

// page returns the data of a session's replay page.
func (u *user) page(session string) (data timeline.Data) {
	u.t.Helper()
	u.pawl(0, "replay", session, "--html=page.html")
	_, script, _ := strings.Cut(u.read("page.html"), `<script type="application/json">`)
	if err := json.NewDecoder(strings.NewReader(script)).Decode(&data); err != nil {
		u.t.Fatal(err)
	}
	return data
}

func TestThePageCountsWhatTheProviderSaw(t *testing.T) {
	needUnix(t)
	u, model := newUser(t), newChatServer(t)
	var requests, calls int // the provider's log
	next := func() *chatCall { requests++; return model.next() }
	use := func(name, arguments string) { calls++; next().use(name, arguments) }
	counts := func(when string, waits int) {
		t.Helper()
		kinds := map[string]int{}
		for _, e := range u.page("s").Entries {
			kinds[e.Kind]++
		}
		equal(t, "model calls, tool calls and waits "+when, []int{kinds["model"], kinds["tool"], kinds["wait"]}, []int{requests, calls, waits})
	}

	p := u.start(model.with("run", "--session=s", "--workspace=.", "Go")...)
	overloaded := next()
	overloaded.WriteHeader(http.StatusServiceUnavailable)
	overloaded.drop()
	use("read_file", `{"path":`)
	use("tides", `{}`)
	use("shell", `{"command": "echo ran >> log"}`)
	p.exits(3)
	u.pawl(0, "deny", "s", "c3")
	counts("after a denial", 1)

	p = u.start(model.with("resume", "s", "--workspace=.")...)
	use("shell", `{"command": "echo again >> log"}`)
	p.exits(3)
	u.pawl(0, "deny", "s", "c4")
	u.pawl(0, "abort", "s")
	counts("after a resumption and an abort", 2)

	revise := model.with("revise", "s", "Stay", "--workspace=.")
	digest := regexp.MustCompile(`[0-9a-f]{16}`).FindString(u.pawl(1, revise...).stderr.String())
	p = u.start(append(revise, "--confirm="+digest)...)
	next().say("Staying.").finish("stop")
	p.exits(0)
	counts("after a revision", 2)

	data := u.page("s")
	for _, e := range data.Entries {
		if e.Kind == "wait" && (e.Result == "failed" || data.Steps[e.From].Phase != "waiting") {
			t.Errorf("the wait in step %d has the result %q and the phase %s", e.From+1, e.Result, data.Steps[e.From].Phase)
		}
	}
}

func TestShowPrintsTheStepsOfThePage(t *testing.T) {
	u := newUser(t)
	model := u.script(sayHello)
	for _, prompt := range []string{"One", "Two"} {
		u.pawl(0, "run", model, "--session=s", prompt)
	}
	data, show, text := u.page("s"), u.json(0, "show", "s"), u.pawl(0, "show", "s").stdout.String()
	for i, step := range []int{1, 3, 4, 6} {
		id := show("turns", i, "id")
		equal(t, "the step", show("turn_steps", id), fmt.Sprint(step))
		last := data.Turns[data.Nodes[data.Steps[step-1].Context][1]]
		said := show("turns", i, "blocks", 0, "text")
		equal(t, "the page's last turn there", data.Texts[last.Blocks[0].Text], said)
		contains(t, text, fmt.Sprintf(" #%d\n  %s\n", step, said))
	}

	backend := teststore.Store{Location: filepath.Join(u.dir, u.store)}.Open(t)
	steps, note := turnSteps(t.Context(), replay.Stored(backend, store.Ref{Name: "s"}), 4)
	equal(t, "turns within a limit", len(steps), 3)
	contains(t, note, "from #5 on", "--html")
	steps, note = turnSteps(t.Context(), replay.File(u.write("damaged.jsonl", "{")), 4)
	equal(t, "turns of what does not replay", len(steps), 0)
	contains(t, note, "the replay fails")

	u.pawl(0, "gc", "--older-than=0s")
	u.pawl(0, "run", model, "--session=s", "Three")
	show = u.json(0, "show", "s")
	equal(t, "steps after pruning", []string{show("turn_steps", show("turns", 0, "id")), show("turn_steps", show("turns", 4, "id"))}, []string{"absent", "1"})
}
