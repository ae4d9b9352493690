package jsonl

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/line"
)

// openLarge returns a back end that, as on a large store, does not look at every
// file just because time has passed.
func openLarge(t testing.TB, dir string) *backend {
	b := open(t, dir).(*backend)
	b.listings.swept = time.Now().Add(time.Hour)
	return b
}

// put adds a commit that lists one key of a journal, and deletes others.
func put(t testing.TB, b store.Backend, ref store.Ref, key string, deleted ...string) {
	lease := must(b.Acquire(t.Context(), store.AcquireRequest{Ref: ref}))
	c := store.Commit{Seq: lease.Seq + 1, ID: "c", Body: []byte("{}"), Records: []store.Record{{Key: key, Value: []byte("1"), Listed: true}}}
	for _, other := range deleted {
		if other != key {
			c.Records = append(c.Records, store.Record{Key: other})
		}
	}
	check(appendTo(t, b, lease, c))
	check(b.Release(t.Context(), store.ReleaseRequest{Lease: lease}))
}

func named(i int) store.Ref { return store.Ref{Name: fmt.Sprintf("s%03d", i)} }

// indexed returns a store with enough journals to have its index in files.
func indexed(t testing.TB) string {
	skipSyncs(t)
	dir := t.TempDir()
	b := open(t, dir)
	for i := range 2 * minIndexed {
		put(t, b, named(i), "idle")
	}
	put(t, b, store.Ref{Namespace: "acme", Name: "first"}, "idle")
	check(b.Close())
	check(openLarge(t, dir).withIndex(t.Context(), scope{all: true}, (*update).save)) // with no lag behind the log
	return dir
}

// list pages through all namespaces, and returns each listing as KEY NAMESPACE/NAME.
func list(t testing.TB, b store.Backend, prefix string) (all []string, damage error) {
	for req := (store.ListRequest{AllNamespaces: true, Prefix: prefix, Limit: 50}); ; {
		page, err := b.List(t.Context(), req)
		for _, l := range page {
			all, req.AfterKey, req.AfterRef = append(all, l.Record.Key+" "+l.Ref.Namespace+"/"+l.Ref.Name), l.Record.Key, l.Ref
		}
		if len(page) < req.Limit {
			return all, err
		}
	}
}

func wantDue(t testing.TB, b store.Backend, want ...string) {
	t.Helper()
	got, err := list(t, b, "due")
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Fatalf("error %v; listings (-want +got):\n%s", err, diff)
	}
}

func changedSince(t testing.TB, b *backend, position string) store.Changed {
	return must(b.Changed(t.Context(), store.ChangedRequest{After: position}))
}

// foreign returns the text of a journal that lists one key.
func foreign(key string) []byte {
	return must((&line.Line{Seq: 1, ID: "c", Body: []byte("{}"), Records: []store.Record{{Key: key, Value: []byte("1"), Listed: true}}}).Encode())
}

// nextTick returns once a change to a folder would give it a later time than it has.
func nextTick(t testing.TB) {
	b := &backend{dir: t.TempDir()}
	for start := b.folderStamp(""); b.folderStamp("") == start; {
		check(os.Remove(must(os.MkdirTemp(b.dir, ""))))
	}
}

func TestAFreshProcessReadsOnlyThePage(t *testing.T) {
	dir := indexed(t)
	writer := openLarge(t, dir)
	put(t, writer, named(999), "due")
	check(writer.Delete(t.Context(), must(writer.Acquire(t.Context(), store.AcquireRequest{Ref: named(0)}))))
	put(t, writer, store.Ref{Namespace: "new", Name: "x"}, "idle")
	// Only a look at every file would find this.
	check(os.WriteFile(filepath.Join(dir, "s100.jsonl"), []byte("damage"), 0o600))

	b := openLarge(t, dir)
	page := must(b.List(t.Context(), store.ListRequest{Prefix: "idle", AfterKey: "idle", AfterRef: named(50), Limit: 5}))
	if len(page) != 5 || page[0].Ref != named(51) {
		t.Errorf("the page is %+v", page)
	}
	wantDue(t, b, "due /s999")
	if read := len(b.views.items); read != 5+2 {
		t.Errorf("it read %d journals for a page of 5, after 2 were added", read)
	}
}

func TestFilesThatAPersonMovesAreNoticedAtOnce(t *testing.T) {
	dir := indexed(t)
	running, writer := openLarge(t, dir), openLarge(t, dir)
	position := changedSince(t, running, "").Position
	both := func(want ...string) {
		t.Helper()
		wantDue(t, openLarge(t, dir), want...)
		wantDue(t, running, want...)
		nextTick(t)
	}
	nextTick(t)
	check(os.WriteFile(filepath.Join(dir, "copied.jsonl"), foreign("due"), 0o600))
	check(os.WriteFile(filepath.Join(dir, "Not a ~session.jsonl.txt"), nil, 0o600))
	put(t, writer, named(999), "idle") // which must not hide it
	both("due /copied")
	if names := changedSince(t, running, position).Names; !slices.Equal(names, []string{"copied", "s999"}) {
		t.Errorf("%q have changed", names)
	}

	check(os.Mkdir(filepath.Join(dir, "@moved"), 0o700))
	check(os.Rename(filepath.Join(dir, "copied.jsonl"), filepath.Join(dir, "@moved", "copied.jsonl")))
	both("due moved/copied")
	check(os.WriteFile(filepath.Join(dir, "@acme", "second.jsonl"), foreign("due"), 0o600))
	check(os.RemoveAll(filepath.Join(dir, "@moved")))
	both("due acme/second")

	check(os.WriteFile(filepath.Join(dir, "s001.jsonl"), foreign("due/later"), 0o600))
	check(os.Chtimes(dir, time.Now(), time.Now()))
	both("due acme/second", "due/later /s001")
}

func TestAFileThatIsOverwrittenIsNoticedInTime(t *testing.T) {
	dir := indexed(t)
	b := openLarge(t, dir)
	wantDue(t, b)
	check(os.WriteFile(filepath.Join(dir, "s001.jsonl"), foreign("due"), 0o600))
	if idle := must(list(t, b, "idle")); len(idle) != 2*minIndexed || slices.Contains(idle, "idle /s001") {
		t.Errorf("%d are listed", len(idle))
	}
	b.listings.swept = time.Now().Add(-2 * minIndexed * sweepPause)
	wantDue(t, b, "due /s001")

	check(os.WriteFile(filepath.Join(dir, "s002.jsonl"), foreign("due"), 0o600))
	wantDue(t, open(t, dir), "due /s001", "due /s002")
}

func TestDamagedJournalsAreNamedUntilTheyAreRestored(t *testing.T) {
	dir := indexed(t)
	long := store.Ref{Name: strings.Repeat("x", 200)}
	put(t, open(t, dir), long, "idle")
	b, whole := openLarge(t, dir), map[string][]byte{}
	nextTick(t)
	for _, ref := range []store.Ref{named(7), long} {
		whole[b.journalPath(ref)] = must(os.ReadFile(b.journalPath(ref)))
		check(os.Remove(b.journalPath(ref)))
		check(os.WriteFile(b.journalPath(ref), []byte("damage\n"), 0o600))
	}
	for _, reader := range []store.Backend{b, openLarge(t, dir)} {
		idle, err := list(t, reader, "idle")
		if damage, ok := errors.AsType[*store.DamageError](err); !ok || damage.Ref != named(7) || !strings.Contains(err.Error(), "xxx") || len(idle) != 2*minIndexed {
			t.Fatalf("%d are listed, with the error %v", len(idle), err)
		}
		if page := must(reader.List(t.Context(), store.ListRequest{Namespace: "acme", Limit: 9})); len(page) != 1 {
			t.Errorf("another namespace has %+v", page)
		}
	}
	for path, text := range whole {
		check(os.WriteFile(path, text, 0o600))
	}
	if idle := must(list(t, b, "idle")); len(idle) != 2*minIndexed+2 {
		t.Errorf("%d are listed", len(idle))
	}
}

func TestADamagedLetterHidesNoOtherMail(t *testing.T) {
	b := openLarge(t, t.TempDir())
	for i := range 2 {
		check(b.Post(t.Context(), named(i), store.Mail{ID: "m", Body: []byte("1")}))
	}
	check(os.WriteFile(must(filepath.Glob(filepath.Join(b.inboxDir(named(0)), "*")))[0], []byte("damage\n"), 0o600))
	if refs, err := b.Inboxes(t.Context()); !isDamage(err) || !slices.Equal(refs, []store.Ref{named(1)}) {
		t.Errorf("got %v and %v", refs, err)
	}
}

func TestACommitWhoseWriterDiedBeforeLoggingItsEnd(t *testing.T) {
	dir := indexed(t)
	b := openLarge(t, dir)
	b.log(logBegin, "/s001.jsonl")
	position := changedSince(t, b, "").Position
	check(os.WriteFile(filepath.Join(dir, "s001.jsonl"), foreign("due"), 0o600))
	wantDue(t, openLarge(t, dir), "due /s001")
	if names := changedSince(t, b, position).Names; !slices.Equal(names, []string{"s001"}) {
		t.Errorf("%q have changed", names)
	}
}

func TestALogFromBeforeARestartIsNotTrusted(t *testing.T) {
	dir := indexed(t)
	position := changedSince(t, openLarge(t, dir), "").Position
	check(os.WriteFile(filepath.Join(dir, "s001.jsonl"), foreign("due"), 0o600)) // the log's lines about it were lost
	original := bootID
	bootID = func() string { return "another" }
	defer func() { bootID = original }()
	b := openLarge(t, dir)
	if names := changedSince(t, b, position).Names; !slices.Contains(names, "s001") {
		t.Errorf("%q have changed", names)
	}
	wantDue(t, b, "due /s001")
}

func files(dir string) map[string]string {
	all := map[string]string{}
	check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		all[path] = string(text)
		return err
	}))
	return all
}

func TestStoresThatReadingMustLeaveAlone(t *testing.T) {
	source := indexed(t)
	for name, prepare := range map[string]func(private string){
		"read-only": func(private string) {
			check(os.Chmod(private, 0o500))
		},
		"format 1": func(private string) {
			identity := must(os.ReadFile("../../internal/formats/testdata/1/jsonl/.pawl/store.json"))
			check(os.WriteFile(filepath.Join(private, identityFile), identity, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(os.CopyFS(dir, os.DirFS(source)))
			prepare(filepath.Join(dir, privateDir))
			defer func() { check(os.Chmod(filepath.Join(dir, privateDir), 0o700)) }()
			before, b := files(dir), open(t, dir)
			if idle := must(list(t, b, "idle")); len(idle) != 2*minIndexed+1 || !maps.Equal(before, files(dir)) {
				t.Errorf("%d are listed, or the files have changed", len(idle))
			}
			// The first release takes a lock file, and logs nothing.
			check(os.WriteFile(filepath.Join(dir, privateDir, "locks", "x.lease"), nil, 0o600))
			check(os.WriteFile(filepath.Join(dir, "s001.jsonl"), foreign("due"), 0o600))
			wantDue(t, b, "due /s001")
		})
	}
}

// Three back ends write and read in turn, while the index's files are cut, changed,
// removed and put back as they once were.
func TestTheStoresIndexIsOnlyACache(t *testing.T) {
	dir, random := indexed(t), rand.New(rand.NewPCG(1, 2))
	backends := []*backend{openLarge(t, dir), openLarge(t, dir), openLarge(t, dir)}
	pick := func() *backend { return backends[random.IntN(len(backends))] }
	keys, model, position := []string{"k/1", "k/2", "k/3"}, map[store.Ref]string{}, ""
	tree, log := backends[0].private(indexFile), backends[0].private(logFile)
	older := must(os.ReadFile(tree))
	for step := range 150 {
		ref := store.Ref{Namespace: []string{"", "a", "a\x00"}[random.IntN(3)], Name: fmt.Sprint(random.IntN(8))}
		if b := pick(); random.IntN(5) == 0 {
			check(b.Delete(t.Context(), must(b.Acquire(t.Context(), store.AcquireRequest{Ref: ref}))))
			delete(model, ref)
		} else {
			model[ref] = keys[random.IntN(len(keys))]
			put(t, b, ref, model[ref], keys...)
		}
		path := []string{tree, log}[random.IntN(2)]
		switch text, err := os.ReadFile(path); {
		case err != nil || len(text) == 0 || step%3 != 0:
		case step%15 == 0:
			check(os.Remove(path))
		case step%15 == 3:
			check(os.WriteFile(tree, older, 0o600))
		case step%15 == 6:
			check(os.WriteFile(tree, text[:random.IntN(len(text))], 0o600))
		case step%15 == 9:
			text[len(text)-2-random.IntN(min(len(text)-1, 5000))] ^= 1
			check(os.WriteFile(path, text, 0o600))
		default:
			check(pick().withIndex(t.Context(), scope{}, (*update).save))
			older, _ = os.ReadFile(tree)
		}
		var want []string
		for ref, key := range model {
			want = append(want, key+" "+ref.Namespace+"/"+ref.Name)
		}
		if got := must(list(t, pick(), "k/")); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("step %d: got %q, want %q", step, got, want)
		}
		changed := changedSince(t, pick(), position)
		if position = changed.Position; ref.Namespace == "" && model[ref] != "" && !slices.Contains(changed.Names, ref.Name) {
			t.Fatalf("step %d: %q have changed, and not %q", step, changed.Names, ref.Name)
		}
	}
}

func TestEachListHasWhatWasAcknowledgedBeforeIt(t *testing.T) {
	dir := indexed(t)
	var group sync.WaitGroup
	for w := range 4 {
		writer, reader := openLarge(t, dir), openLarge(t, dir)
		group.Go(func() {
			for i := range 100 {
				key := fmt.Sprintf("k/%d/%03d", w, i)
				put(t, writer, store.Ref{Name: fmt.Sprint(w, "-", i%50)}, key)
				if got := must(list(t, reader, key)); len(got) != 1 {
					t.Errorf("%s is listed as %q", key, got)
				}
			}
		})
	}
	group.Wait()
	if all := must(list(t, openLarge(t, dir), "k/")); len(all) != 400 {
		t.Errorf("%d are listed", len(all))
	}
}

func TestScrubbingLeavesNoDeletedName(t *testing.T) {
	dir := indexed(t)
	running, b := openLarge(t, dir), openLarge(t, dir)
	var want []string
	for i := range 300 { // names that differ only at their end are whole in the tree's branches
		put(t, b, store.Ref{Name: fmt.Sprintf("annette%03d", i)}, "due")
		if i%100 == 0 {
			put(t, b, named(i), "due")
			want = append(want, "due /"+named(i).Name)
		}
	}
	b.log(logBegin, "/annette-killed.jsonl")
	check(running.withIndex(t.Context(), scope{all: true}, (*update).save))
	for i := range 300 {
		check(b.Delete(t.Context(), must(b.Acquire(t.Context(), store.AcquireRequest{Ref: store.Ref{Name: fmt.Sprintf("annette%03d", i)}}))))
	}
	for _, lost := range []string{"nothing", logFile, indexFile} {
		_ = os.Remove(b.private(lost))
		check(b.Scrub(t.Context()))
		wantDue(t, running, want...)
		wantDue(t, openLarge(t, dir), want...)
		check(running.withIndex(t.Context(), scope{all: true}, (*update).save))
		for path, text := range files(dir) {
			if strings.Contains(text, "annette") {
				t.Errorf("after losing %s, a deleted name is in %s", lost, path)
			}
		}
	}
}
