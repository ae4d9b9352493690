package main

import (
	"strings"
	"testing"
)

func TestFiltersTotalsAndErasure(t *testing.T) {
	u := newUser(t)
	model := u.script(`{"text":"hi","usage":{"input":100,"output":1,"cost":10000000,"currency":"USD"}}`)
	for _, run := range [][2]string{{"ann", "a"}, {"bob", "a"}, {"bob", "b"}, {"ann", "c"}} {
		u.pawl(0, "run", model, "--as", run[0], "--session", run[1], "hi")
	}
	want := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	show := u.json(0, "show", "a")
	want(show("usage", "input", "value")+" "+show("total_usage", "input", "value"), "100 200")
	page := u.json(0, "sessions", "--principal=bob", "--phase=settled", "--newest", "--limit=1")
	want(page(0, "session"), "b")
	want(u.json(0, "sessions", "--principal=bob", "--newest", "--after", page(0, "cursor"))(0, "session"), "a")
	u.pawl(0, "sessions", "--agent=other").said("No session matches")
	u.pawl(2, "sessions", "--phase=done").said("settled")
	u.pawl(2, "usage", "--since=May").said("2026-12-01")
	u.pawl(0, "usage", "--until=2001-01-01").said("No spending matches")
	u.pawl(0, "erase", "bob", "--namespace=other").said(`No session has an input from "bob"`)

	u.pawl(0, "erase", "bob").said("pawl erase --shared bob")
	u.pawl(0, "delete", "c", "--keep-usage")
	totals := u.json(0, "usage", "--by=session")
	want(totals(0, "key")+totals(0, "usage", "input", "value")+" "+totals(1, "key"), "200 a")

	u.write("store/a.jsonl", strings.Replace(u.read("store/a.jsonl"), `"hi"`, `"ho"`, 1))
	u.pawl(1, "sessions").said(`"a" is damaged`)
	u.pawl(0, "delete", "a").said(`"a" is damaged`)
	u.pawl(0, "sessions").said("There are no sessions")
}
