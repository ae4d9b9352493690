package jsonl

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/internal/btree"
	"github.com/pawl/pawl/store/storetest"
)

var chat = store.Ref{Name: "chat"}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func open(t testing.TB, dir string) store.Backend {
	b := must(Open(dir))
	t.Cleanup(func() { check(b.Close()) })
	return b
}

// watchSyncs puts sync in the place of the system call.
func watchSyncs(t testing.TB, sync func(*os.File) error) {
	original := syncFile
	syncFile = sync
	t.Cleanup(func() { syncFile = original })
}

func skipSyncs(t testing.TB) { watchSyncs(t, func(*os.File) error { return nil }) }

func sample(seq int64, padding int) store.Commit {
	return store.Commit{Seq: seq, ID: fmt.Sprint("c", seq), Body: []byte(`{"say":"é \"}\\"}`), Records: []store.Record{
		{Key: "head", Value: fmt.Append(nil, seq), Listed: true, Seq: seq},
		{Key: fmt.Sprintf("turn/%06d", seq), Value: fmt.Appendf(nil, `["%s"]`, strings.Repeat("x", padding)), Seq: seq},
	}}
}

func appendTo(t testing.TB, b store.Backend, lease store.Lease, c store.Commit) error {
	return b.Append(t.Context(), store.AppendRequest{Lease: lease, Seq: c.Seq, ID: c.ID, Content: c})
}

// extend adds n commits to chat under one lease, and returns them.
func extend(t testing.TB, b store.Backend, n int64, padding int) (added []store.Commit) {
	lease := must(b.Acquire(t.Context(), store.AcquireRequest{Ref: chat}))
	for i := range n {
		added = append(added, sample(lease.Seq+i+1, padding))
		check(appendTo(t, b, lease, added[i]))
	}
	check(b.Release(t.Context(), store.ReleaseRequest{Lease: lease}))
	return added
}

func readAll(t testing.TB, b store.Backend) ([]store.Commit, error) {
	return b.Commits(t.Context(), store.CommitsRequest{Ref: chat, Limit: math.MaxInt})
}

func wantCommits(t testing.TB, b store.Backend, want []store.Commit) {
	t.Helper()
	got, err := readAll(t, b)
	if err != nil || !bytes.Equal(must(json.Marshal(append([]store.Commit{}, got...))), must(json.Marshal(want))) {
		t.Fatalf("error %v; commits (-want +got):\n%s", err, cmp.Diff(want, got))
	}
}

// written returns a journal of three commits: its folder, its file, and the text.
func written(t testing.TB) (dir, path string, text []byte, commits []store.Commit) {
	dir = t.TempDir()
	commits = extend(t, open(t, dir), 3, 2)
	path = filepath.Join(dir, "chat.jsonl")
	return dir, path, must(os.ReadFile(path)), commits
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() (store.Backend, error) {
		dir := t.TempDir()
		return func() (store.Backend, error) { return Open(dir) }
	})
}

func TestTheFormatIsPinned(t *testing.T) {
	_, _, text, _ := written(t)
	first, _, _ := bytes.Cut(text, []byte("\n"))
	const want = `{"format":2,"seq":1,"id":"c1","body":{"say":"é \"}\\"},"records":[` +
		`{"key":"head","listed":true,"value":1},{"key":"turn/000001","value":["xx"]}],"crc":"1c1fa3c1"}`
	if string(first) != want || !json.Valid(first) {
		t.Errorf("the first line is\n%s\nwant\n%s", first, want)
	}
}

func TestCutAtEveryByte(t *testing.T) {
	skipSyncs(t)
	dir, path, text, commits := written(t)
	for size := range text {
		for _, zeros := range []int{0, 40} {
			cut := slices.Concat(text[:size], make([]byte, zeros))
			check(os.WriteFile(path, cut, 0o600))
			// A commit is whole even if only its newline is missing.
			whole := bytes.Count(text[:size+1], []byte("\n"))
			b := open(t, dir)
			wantCommits(t, b, commits[:whole])
			if !bytes.Equal(must(os.ReadFile(path)), cut) {
				t.Fatalf("reading a journal cut at %d changed it", size)
			}
			extend(t, b, int64(len(commits)-whole), 2)
			more := extend(t, b, 1, 0)
			wantCommits(t, open(t, dir), append(commits[:3:3], more...))
		}
	}
}

func TestAFlippedByteIsReportedWithItsLine(t *testing.T) {
	dir, path, text, _ := written(t)
	for at := range text {
		for _, mask := range []byte{0x01, 0x20, 0xff, text[at]} {
			if at == len(text)-1 && mask == text[at] {
				continue // a last newline that became zero is what a power cut leaves
			}
			flipped := bytes.Clone(text)
			flipped[at] ^= mask
			check(os.WriteFile(path, flipped, 0o600))
			b := open(t, dir)
			_, reading := readAll(t, b)
			_, leasing := b.Acquire(t.Context(), store.AcquireRequest{Ref: chat})
			want := fmt.Sprintf("%s line %d", path, 1+bytes.Count(text[:at], []byte("\n")))
			for _, err := range []error{reading, leasing} {
				if damage, ok := errors.AsType[*store.DamageError](err); !ok || damage.Place != want {
					t.Fatalf("byte %d ^ %#x: got %v, want damage at %s", at, mask, err, want)
				}
			}
			if !bytes.Equal(must(os.ReadFile(path)), flipped) {
				t.Fatalf("byte %d: the damaged file was changed", at)
			}
		}
	}
}

func TestEditedFiles(t *testing.T) {
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	for name, edit := range map[string]func(string) string{
		"CRLF":        crlf,
		"BOM":         func(s string) string { return byteOrderMark + s },
		"blank lines": func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n \t\n\n") },
		"all":         func(s string) string { return byteOrderMark + crlf("\n"+s+"\n") },
	} {
		for _, padding := range []int{1, maxTail / 2} { // without an index and with one
			t.Run(fmt.Sprint(name, padding), func(t *testing.T) {
				dir := t.TempDir()
				b, path := open(t, dir), filepath.Join(dir, "chat.jsonl")
				want := extend(t, b, 3, padding)
				wantCommits(t, b, want)
				check(os.WriteFile(path, []byte(edit(string(must(os.ReadFile(path))))), 0o600))
				wantCommits(t, b, want)
				want = append(want, extend(t, b, 1, 0)...)
				wantCommits(t, open(t, dir), want)
			})
		}
	}
}

func TestMissingAndNewerLines(t *testing.T) {
	dir, path, text, _ := written(t)
	lines := strings.SplitAfter(string(text), "\n")
	for want, content := range map[string]string{
		"line 2: it holds commit 3 where 2 belongs": lines[0] + lines[2],
		"line 2: it holds commit 1 where 2 belongs": lines[0] + lines[0],
		"line 2 has format 7":                       lines[0] + `{"format":7,"anything":[]}` + "\n",
		"UTF-16":                                    "\xff\xfe{\x00",
		"line 1: the line is not one":               "my own notes",
	} {
		check(os.WriteFile(path, []byte(content), 0o600))
		if _, err := readAll(t, open(t, dir)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzJournal(f *testing.F) {
	skipSyncs(f)
	dir, path, text, _ := written(f)
	for _, seed := range []string{string(text), string(text[:200]), byteOrderMark + "\r\n", `{"format":9}`, "\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		check(os.WriteFile(path, text, 0o600))
		b := open(t, dir)
		commits, err := readAll(t, b)
		_, damaged := errors.AsType[*store.DamageError](err)
		if _, newer := errors.AsType[*store.FormatError](err); damaged || newer {
			return
		}
		check(err)
		wantCommits(t, open(t, dir), append(commits, extend(t, b, 1, 0)...))
	})
}

func TestOneSyncAnAppendAndNoneForALease(t *testing.T) {
	b := open(t, t.TempDir())
	extend(t, b, 2, 0)
	syncs := 0
	watchSyncs(t, func(*os.File) error { syncs++; return nil })
	for range 50 {
		extend(t, b, 2, maxTail/20)
	}
	if syncs != 100 {
		t.Errorf("100 appends under 50 leases made %d syncs", syncs)
	}
}

func TestAFailedSyncLeavesNoCommit(t *testing.T) {
	dir, _, _, commits := written(t)
	b := open(t, dir)
	lease := must(b.Acquire(t.Context(), store.AcquireRequest{Ref: chat}))
	failure := errors.New("no space left on device")
	watchSyncs(t, func(*os.File) error { return failure })
	if err := appendTo(t, b, lease, sample(4, 100)); !errors.Is(err, failure) || !strings.Contains(err.Error(), "chat.jsonl") {
		t.Fatalf("got %v", err)
	}
	wantCommits(t, b, commits)
	failure = nil
	check(appendTo(t, b, lease, sample(4, 0)))
	wantCommits(t, open(t, dir), append(commits, sample(4, 0)))
}

func TestTheIndexIsOnlyACache(t *testing.T) {
	skipSyncs(t)
	dir := t.TempDir()
	commits, path := extend(t, open(t, dir), 300, 2000), filepath.Join(dir, "chat.index")
	index := must(os.ReadFile(path))
	commits = append(commits, extend(t, open(t, dir), 20, 2000)...) // so that index is out of date
	want := []store.Record{commits[len(commits)-1].Records[0]}
	for _, c := range commits {
		want = append(want, c.Records[1])
	}
	variants := [][]byte{index, nil, index[:len(index)/2]}
	for at := 0; at < len(index); at += len(index) / 20 {
		variants = append(variants, bytes.Clone(index))
		variants[len(variants)-1][at] ^= 1
	}
	for i, variant := range variants {
		check(os.WriteFile(path, variant, 0o600))
		got := must(open(t, dir).Scan(t.Context(), store.ScanRequest{Ref: chat, Limit: 1000}))
		if !bytes.Equal(must(json.Marshal(got)), must(json.Marshal(want))) {
			t.Fatalf("index %d changed what is read", i)
		}
	}
}

func TestAnIndexIsUsedUnlessItIsNewer(t *testing.T) {
	skipSyncs(t)
	dir := t.TempDir()
	extend(t, open(t, dir), 300, 2000)
	path := filepath.Join(dir, "chat.index")
	markAfter := func(text any) (mark, bool) {
		tree := must(btree.Open(path))
		defer tree.Close()
		if text == nil {
			return markOf(tree)
		}
		check(btree.Write(path, tree, nil, must(json.Marshal(text))))
		rewritten := must(btree.Open(path))
		defer rewritten.Close()
		return markOf(rewritten)
	}
	want, ok := markAfter(nil)
	if !ok || want.Seq != 300 {
		t.Fatalf("the index reaches %+v", want)
	}
	if got, ok := markAfter(want); !ok || !cmp.Equal(got, want) {
		t.Errorf("an index of format 1 reaches %+v", got)
	}
	if _, ok := markAfter(note{store.Format + 1, want}); ok {
		t.Error("an index of a newer format is used")
	}
}

func TestAMigrationByANewerReleaseIsNoticed(t *testing.T) {
	dir := t.TempDir()
	b := open(t, dir)
	extend(t, b, 1, 2)
	check(os.WriteFile(filepath.Join(dir, privateDir, identityFile), []byte(`{"format":7}`+"\n"), 0o600))
	_, leasing := b.Acquire(t.Context(), store.AcquireRequest{Ref: chat})
	for _, err := range []error{leasing, b.Post(t.Context(), chat, store.Mail{ID: "m", Body: []byte("1")})} {
		if newer, ok := errors.AsType[*store.FormatError](err); !ok || newer.Format != 7 {
			t.Errorf("got %v", err)
		}
	}
}

func TestDamageUnderTheIndexIsReportedWhenRead(t *testing.T) {
	dir := t.TempDir()
	extend(t, open(t, dir), 4, maxTail/2)
	path := filepath.Join(dir, "chat.jsonl")
	check(os.WriteFile(path, bytes.Replace(must(os.ReadFile(path)), []byte("xxx"), []byte("xyx"), 1), 0o600))
	_, reading := readAll(t, open(t, dir))
	_, getting := open(t, dir).Get(t.Context(), store.GetRequest{Ref: chat, Keys: []string{"turn/000001"}})
	for _, err := range []error{reading, getting} {
		if damage, ok := errors.AsType[*store.DamageError](err); !ok || damage.Place != path+" line 1" {
			t.Errorf("got %v", err)
		}
	}
}

func TestMemoryDoesNotGrowWithTheJournal(t *testing.T) {
	skipSyncs(t)
	b := open(t, t.TempDir())
	heap := func() int64 {
		extend(t, b, 10_000, 100)
		must(b.Get(t.Context(), store.GetRequest{Ref: chat, Keys: []string{"head"}}))
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	if before, after := heap(), heap(); after-before > 200<<10 {
		t.Errorf("10,000 more commits took the heap from %d to %d bytes", before, after)
	}
}

func TestDeleteLeavesOnlyTheIdentity(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	b, ref := open(t, dir), store.Ref{Namespace: "../up", Name: "../../chat"}
	check(b.Release(ctx, store.ReleaseRequest{Lease: must(b.Acquire(ctx, store.AcquireRequest{Ref: chat}))}))
	lease := must(b.Acquire(ctx, store.AcquireRequest{Ref: ref}))
	check(appendTo(t, b, lease, sample(1, maxTail)))
	check(b.Post(ctx, ref, store.Mail{ID: "m", Body: []byte("1")}))
	check(b.Delete(ctx, lease))
	var left []string
	check(fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		left = append(left, path)
		return err
	}))
	if diff := cmp.Diff([]string{".", ".pawl", ".pawl/locks", ".pawl/mail", ".pawl/store.json"}, left); diff != "" {
		t.Error(diff)
	}
}

func TestAnyNameIsOneSafeFileName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := string(rapid.SliceOfN(rapid.Byte(), 0, 255).Draw(t, "name"))
		if back, ok := unescape(escape(name)); !ok || back != name {
			t.Fatalf("came back as %q", back)
		}
		if s := stem(name); !filepath.IsLocal(s) || s != filepath.Base(s) || s != strings.ToLower(s) || len(s) > maxStem {
			t.Fatalf("the stem is %q", s)
		}
	})
}

func TestALongLineIsHeldOnce(t *testing.T) {
	dir := t.TempDir()
	want := extend(t, open(t, dir), 2, 1<<20)
	src := must(openSource(chat, (&backend{dir: dir}).journalPath(chat)))
	defer src.close()
	var before, after runtime.MemStats
	var seq int64
	runtime.ReadMemStats(&before)
	for l, err := range src.lines(position{}) {
		check(err)
		if seq++; !bytes.Equal(l.Records[1].Value, want[seq-1].Records[1].Value) {
			t.Errorf("commit %d came back changed", seq)
		}
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; seq != 2 || used > 3<<20 {
		t.Errorf("reading %d lines of 1 MiB allocated %d bytes", seq, used)
	}
}
