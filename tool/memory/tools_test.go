package memory_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/pawl/pawl"
	"github.com/pawl/pawl/dispatch"
	"github.com/pawl/pawl/driver/script"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool/memory"
)

func call(mem *memory.Memory, principal, id, name, input string) string {
	for _, t := range mem.Tools() {
		if t.Describe().Name == name {
			res, err := t.Run(context.Background(), dispatch.Request{
				Namespace: "acme", Caller: snapshot.Caller{Session: "s", Run: "r", Principal: principal}, Call: snapshot.Call{ID: id, Input: input},
			})
			if err != nil {
				return err.Error()
			}
			return res.Result.Text
		}
	}
	return "no such tool"
}

func TestTools(t *testing.T) {
	mem := memory.PerPrincipal(inmem.New())
	const write = `{"base":0,"message":"m","write":[{"path":"a.md","text":"hello"}]}`
	for _, step := range [][5]string{
		{"one", "c1", "list_memory", `{}`, "[Revision 0. Files: 0.]"},
		{"one", "c2", "save_memory", write, "Saved as revision 1."},
		{"one", "c2", "save_memory", write, "Saved as revision 1."},
		{"one", "c3", "save_memory", write, "memory: a.md changed after the base revision; read again, merge, and save with the base 1"},
		{"one", "c4", "read_memory", `{"path":"a.md"}`, "[Revision 1.]\nhello"},
		{"one", "c5", "read_memory", `{"path":"a.md","offset":6}`, "memory: a.md has 5 bytes, so the offset cannot be 6"},
		{"one", "c6", "list_memory", `{}`, "[Revision 1. Files: 1.]\na.md (5 bytes)"},
		{"two", "c7", "read_memory", `{"path":"a.md"}`, "memory: there is no file a.md"},
		{"one", "c8", "save_memory", `{"base":1,"message":"m","delete":["a.md"]}`, "Saved as revision 2."},
	} {
		equal(t, step[4], call(mem, step[0], step[1], step[2], step[3]))
	}
	for r, err := range mem.Set("acme", "one").Revisions(t.Context(), 1) {
		equal(t, []any{"one", "s/r/c8", "m", nil}, []any{r.Author, r.Source, r.Message, err})
	}
}

func TestLongTextComesInWholeCharacters(t *testing.T) {
	mem, want := memory.PerNamespace(inmem.New()), "x"+strings.Repeat("€", 50_000)
	save(t, mem.Set("acme", ""), 0, files{"long": want})
	got := ""
	for more := true; more; {
		var part string
		part, _, more = strings.Cut(call(mem, "", "c1", "read_memory", fmt.Sprintf(`{"path":"long","offset":%d}`, len(got))), "\n[There is more.")
		got += strings.ToValidUTF8(strings.TrimPrefix(part, "[Revision 1.]\n"), "?")
	}
	equal(t, true, got == want)
}

func TestNotesAreAsOfTheStartOrTheLastCompaction(t *testing.T) {
	ctx, backend := t.Context(), inmem.New()
	mem := memory.PerPrincipal(backend)
	model := &script.Model{Answer: func(_ context.Context, req snapshot.Request) (script.Reply, error) {
		return script.Say("Told: " + req.System), nil
	}}
	agent := pawl.New(model, pawl.Store(backend), pawl.Notes(mem.Notes), pawl.Compaction(snapshot.Compaction{KeepTurns: 1})).In("acme")
	defer agent.Close(ctx)
	wait := func(run *pawl.Run, err error) string {
		equal(t, nil, err)
		result, err := run.Wait(ctx)
		equal(t, nil, err)
		return result.Text()
	}
	told := func(s *pawl.Session, principal string) string {
		_, notes, _ := strings.Cut(wait(s.Submit(ctx, pawl.Input{Text: "Hi", Principal: principal})), "as of ")
		return notes
	}
	set, session := mem.Set("acme", "one"), agent.Session("chat")
	save(t, set, 0, files{"MEMORY.md": "first"})
	equal(t, "revision 1\n\nfirst", told(session, "one"))
	save(t, set, 1, files{"MEMORY.md": "second"})
	equal(t, "revision 1\n\nfirst", told(session, "one"))
	equal(t, "revision 2\n\nsecond", told(agent.NewSession(), "one"))
	equal(t, "", told(agent.NewSession(), "two"))
	wait(session.Compact(ctx))
	equal(t, "revision 2\n\nsecond", told(session, "one"))
}
