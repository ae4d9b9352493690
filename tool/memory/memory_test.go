package memory_test

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl/internal/journaltest"
	"github.com/pawl/pawl/internal/teststore"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/tool/memory"
)

type files = map[string]string

type failer interface{ Fatal(...any) }

func save(t failer, set *memory.Set, base int64, write files, remove ...string) memory.Revision {
	revision, err := set.Save(context.Background(), memory.Save{Base: base, Write: write, Delete: remove})
	if err != nil {
		t.Fatal(err)
	}
	return revision
}

func contents(t failer, set *memory.Set, at memory.AsOf) files {
	listed, _, err := set.List(context.Background(), at)
	if err != nil {
		t.Fatal(err)
	}
	all := files{}
	for _, entry := range listed {
		file, err := set.Read(context.Background(), entry.Path, at)
		if err != nil || len(file.Text) != entry.Size {
			t.Fatal(entry, file, err)
		}
		all[file.Path] = file.Text
	}
	return all
}

func equal(t failer, want, got any) {
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
}

func TestSavesAgainstAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ctx, set := context.Background(), memory.PerPrincipal(inmem.New()).Set("", "")
		history, changed := []files{{}}, map[string]int64{}
		paths := rapid.SampledFrom([]string{"a", "b", "c/d", "é.md"})
		for range rapid.IntRange(1, 12).Draw(t, "saves") {
			latest := int64(len(history) - 1)
			s := memory.Save{Base: rapid.Int64Range(0, latest).Draw(t, "base"), Write: files{}}
			next, touched := maps.Clone(history[latest]), rapid.SliceOfNDistinct(paths, 1, 3, rapid.ID).Draw(t, "paths")
			var conflicts []string
			for _, path := range slices.Sorted(slices.Values(touched)) {
				if _, exists := next[path]; exists && rapid.Bool().Draw(t, "delete") {
					s.Delete = append(s.Delete, path)
					delete(next, path)
				} else {
					next[path] = string(rapid.SliceOf(rapid.Byte()).Draw(t, "text"))
					s.Write[path] = next[path]
				}
				if changed[path] > s.Base {
					conflicts = append(conflicts, path)
				}
			}
			revision, err := set.Save(ctx, s)
			if conflicts != nil {
				equal(t, error(&memory.ConflictError{Paths: conflicts, Revision: latest}), err)
			} else {
				equal(t, []any{latest + 1, nil}, []any{revision.Number, err})
				for _, path := range touched {
					changed[path] = revision.Number
				}
				history = append(history, next)
			}
			equal(t, history[len(history)-1], contents(t, set, memory.AsOf{}))
		}
		for number, want := range history[1:] {
			equal(t, want, contents(t, set, memory.AsOf{Revision: int64(number + 1)}))
		}
	})
}

func TestRefusedSavesChangeNothing(t *testing.T) {
	set := memory.PerPrincipal(inmem.New()).Set("", "")
	full := files{"MEMORY.md": strings.Repeat("m", 16<<10)}
	for i := range 15 {
		full[strconv.Itoa(i)] = strings.Repeat("x", 256<<10)
	}
	save(t, set, 0, full)
	refused := map[error][]memory.Save{
		fs.ErrInvalid: {
			{},
			{Write: files{"ok": "", "0": strings.Repeat("x", 256<<10+1)}},
			{Write: files{"MEMORY.md": strings.Repeat("m", 16<<10+1)}},
			{Write: files{"more": strings.Repeat("x", 250<<10)}},
			{Write: files{"0": ""}, Delete: []string{"0"}},
			{Write: files{"ok": ""}, Message: strings.Repeat("x", 5000)},
		},
		fs.ErrNotExist: {{Write: files{"ok": ""}, Delete: []string{"nothing"}}, {Base: 1, Write: files{"ok": ""}}},
	}
	for _, path := range []string{"", ".", "..", "../a", "/a", "a/", "a//b", "a/./b", `a\b`, "C:a", "a\x00", "a\nb", "\xff", strings.Repeat("a", 256)} {
		refused[fs.ErrInvalid] = append(refused[fs.ErrInvalid], memory.Save{Write: files{"ok": "", path: ""}})
	}
	for want, saves := range refused {
		for i, s := range saves {
			s.Base++
			if _, err := set.Save(t.Context(), s); !errors.Is(err, want) {
				t.Errorf("save %d: got %v, want %v", i, err, want)
			}
		}
	}
	equal(t, true, maps.Equal(full, contents(t, set, memory.AsOf{})))
	save(t, set, 1, files{"more": strings.Repeat("x", 250<<10)}, "0")
}

func TestTimeAndPruning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		ctx, backend, start := t.Context(), inmem.New(), time.Now()
		set := memory.PerNamespace(backend).Set("acme", "anyone")
		for i, write := range []files{{"a": "1", "b": "1"}, {"a": "2"}, {"a": "3"}} {
			save(t, set, int64(i), write)
			time.Sleep(10 * day)
		}
		equal(t, files{}, contents(t, set, memory.AsOf{Time: start.Add(-1)}))
		equal(t, files{"a": "1", "b": "1"}, contents(t, set, memory.AsOf{Time: start.Add(10*day - 1)}))
		for _, step := range []struct {
			day, dropped int
		}{{99, 0}, {101, 1}, {102, 0}} {
			time.Sleep(time.Until(start.Add(time.Duration(step.day) * day)))
			dropped, err := memory.Prune(ctx, backend, time.Time{})
			equal(t, []any{step.dropped, nil}, []any{dropped, err})
		}
		if _, err := set.Read(ctx, "a", memory.AsOf{Revision: 1}); !errors.Is(err, memory.ErrPruned) {
			t.Errorf("reading a pruned version: %v", err)
		}
		equal(t, files{"a": "2", "b": "1"}, contents(t, set, memory.AsOf{Time: start.Add(10 * day)}))
	})
}

func TestOnEveryStore(t *testing.T) {
	teststore.Each(t, func(t *testing.T, s teststore.Store) {
		ctx, backend := t.Context(), s.Open(t)
		mem := memory.PerPrincipal(backend)
		set := mem.Set("acme", "user\x00\xff")
		first := memory.Save{Write: files{"a": "secret", "b": "\x00\xff"}, Author: "me\xff", Source: "test", Message: "why", Key: "k"}
		revision, err := set.Save(ctx, first)
		again, err2 := set.Save(ctx, first)
		equal(t, []any{revision, nil, nil}, []any{again, err, err2})
		if first.Write = (files{"c": ""}); !errors.Is(second(set.Save(ctx, first)), fs.ErrInvalid) {
			t.Error("a key was accepted for other changes")
		}
		for _, other := range []*memory.Set{mem.Set("acme", "user"), mem.Set("", "user\x00\xff"), memory.PerNamespace(backend).Set("acme", "user\x00\xff")} {
			equal(t, files{}, contents(t, other, memory.AsOf{}))
		}

		// Of writers that race, one wins the path that they share.
		var all sync.WaitGroup
		errs := make([]error, 4)
		for i := range errs {
			all.Go(func() { _, errs[i] = set.Save(ctx, memory.Save{Base: 1, Delete: []string{"a"}}) })
		}
		all.Wait()
		equal(t, 3, len(slices.DeleteFunc(errs, func(err error) bool { return !errors.As(err, new(*memory.ConflictError)) })))

		dropped, err := memory.Prune(ctx, backend, time.Now().Add(time.Hour))
		equal(t, []any{1, nil}, []any{dropped, err})
		equal(t, files{"b": "\x00\xff"}, contents(t, set, memory.AsOf{}))
		var log []memory.Revision
		for r, err := range set.Revisions(ctx, 0) {
			equal(t, nil, err)
			log = append(log, r)
		}
		equal(t, []memory.Revision{
			{Number: 1, Time: revision.Time, Author: "me\xff", Source: "test", Message: "why", Written: []string{"a", "b"}},
			{Number: 2, Time: log[1].Time, Deleted: []string{"a"}},
		}, log)

		listed, err := backend.List(ctx, store.ListRequest{AllNamespaces: true, Limit: 9})
		equal(t, []any{1, nil}, []any{len(listed), err})
		stored := func() string { return journaltest.Dump(t, backend, listed[0].Ref) }
		equal(t, false, strings.Contains(stored(), "secret"))
		equal(t, nil, set.Delete(ctx))
		equal(t, "", stored())
	})
}

func second[T any](_ T, err error) error { return err }
