package replay_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/pawl/pawl/internal/journal"
	"github.com/pawl/pawl/replay"
	"github.com/pawl/pawl/signal"
	"github.com/pawl/pawl/snapshot"
	"github.com/pawl/pawl/store"
	"github.com/pawl/pawl/store/inmem"
	"github.com/pawl/pawl/store/jsonl"
	"github.com/pawl/pawl/store/sqlite"
)

// recordsOf returns a session's records, but for those that make it due.
func recordsOf(t failer, backend store.Backend, ref store.Ref) []store.Record {
	records, err := backend.Scan(ctx, store.ScanRequest{Ref: ref, Limit: 1 << 20})
	check(t, err)
	for i := range records {
		records[i].Seq = 0
	}
	return slices.DeleteFunc(records, func(r store.Record) bool { return strings.HasPrefix(r.Key, journal.KeyDue) })
}

func sessionsOf(t failer, backend store.Backend) (names []string) {
	for l, err := range journal.List(ctx, backend, store.ListRequest{AllNamespaces: true, Prefix: journal.KeySession}) {
		check(t, err)
		names = append(names, l.Ref.Name)
	}
	return names
}

func TestImportIsTheSameSession(t *testing.T) {
	path := saved(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		w, to := generated(t), inmem.New()
		data := exported(t, w)
		got, err := replay.Import(ctx, bytes.NewReader(data), to, "other")
		check(t, err)
		source := w.s
		w.disarm()
		if diff := cmp.Diff(recordsOf(t, w.backend, ref), recordsOf(t, to, got)); diff != "" {
			t.Fatalf("the records differ:\n%s", diff)
		}
		if due, err := journal.Due(ctx, to, 1<<62); len(due) > 0 || err != nil {
			t.Fatalf("an imported session is due: %v, %v", due, err)
		}
		check(t, os.WriteFile(path, data, 0o600))
		for i, r := range []replay.Recording{replay.Stored(to, got), replay.File(path)} {
			report, err := r.Verify(ctx)
			want := []snapshot.Snapshot{w.s, source}[i]
			if check(t, err); !report.Last.Snapshot.Equal(want) || (report.Floor == 0) != (w.floor == 0) {
				t.Fatalf("%v; want floor %d and %v", report, w.floor, want)
			}
		}
		for line := range bytes.Lines(data) {
			if !json.Valid(line) {
				t.Fatalf("not JSON: %s", line)
			}
		}
	})
}

func TestAReplyThatWasPrunedInMidStreamImports(t *testing.T) {
	w := newScribe(t, inmem.New(), ref)
	w.submit("r1", "Talk.", weatherConfig)
	for range 6 {
		w.step(signal.Emission{Ticket: w.s.Tickets()[0], Delta: snapshot.Delta{Block: snapshot.Text("word ")}})
		w.commit()
	}
	w.trim()
	to := inmem.New()
	got, err := replay.Import(ctx, bytes.NewReader(exported(t, w)), to, "")
	check(t, err)
	report, err := replay.Stored(to, got).Verify(ctx)
	if check(t, err); report.Last.Snapshot.Reply().Text() != strings.Repeat("word ", 6) {
		t.Errorf("the reply is %q", report.Last.Snapshot.Reply().Text())
	}
}

// family writes a session, its sub-agent, that one's sub-agent, and a stranger.
func family(t failer, backend store.Backend) *scribe {
	for name, parent := range map[string]string{"child": ref.Name, "grandchild": "child", "stranger": "another"} {
		w := weather(t, backend, store.Ref{Name: name})
		w.step(signal.Configure{At: w.after(1), Parent: snapshot.Parent{Session: parent, Call: "c1", Nesting: 1}})
		w.commit()
	}
	return weather(t, backend, ref)
}

func TestBetweenBackEnds(t *testing.T) {
	w := family(t, inmem.New())
	w.trim()
	w.submit("r2", "NUL \x00, not UTF-8 \xff, and \r\n", weatherConfig)
	files, err := jsonl.Open(t.TempDir())
	check(t, err)
	defer files.Close()
	database, err := sqlite.Open(ctx, filepath.Join(t.TempDir(), "pawl.db"))
	check(t, err)
	defer database.Close()

	from := w.backend
	for _, to := range []store.Backend{files, database, inmem.New()} {
		var pipe bytes.Buffer // which cannot seek
		check(t, replay.Export(ctx, &pipe, from, ref))
		_, err := replay.Import(ctx, &pipe, to, "")
		check(t, err)
		report, err := replay.Stored(to, ref).Verify(ctx)
		if check(t, err); !report.Last.Snapshot.Equal(w.s) {
			t.Errorf("%T: %v", to, report)
		}
		if got := sessionsOf(t, to); !slices.Equal(got, []string{"child", "grandchild", ref.Name}) {
			t.Errorf("%T has %v", to, got)
		}
		from = to
	}
}

func TestExportWhileTheSessionRuns(t *testing.T) {
	w := weather(t, inmem.New(), ref)
	w.trim()
	var writing sync.WaitGroup
	writing.Go(func() {
		for _, run := range strings.Split("abcdefghijklmnopqrstuvwxyz", "") {
			w.submit(run, "Again?", weatherConfig)
			w.reply(snapshot.Text("Yes."))
		}
	})
	defer writing.Wait()
	for range 20 {
		to := inmem.New()
		_, err := replay.Import(ctx, bytes.NewReader(exported(t, w)), to, "")
		check(t, err)
		_, err = replay.Stored(to, ref).Verify(ctx)
		check(t, err)
	}
}

func TestWhatEditorsMakeOfAnExport(t *testing.T) {
	text := string(exported(t, weather(t, inmem.New(), ref)))
	windows := "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")
	wide := func(order binary.ByteOrder) string {
		data, _ := binary.Append(nil, order, utf16.Encode([]rune(windows)))
		return string(data)
	}
	for name, text := range map[string]string{
		"BOM and CRLF": windows, "UTF-16LE": wide(binary.LittleEndian), "UTF-16BE": wide(binary.BigEndian),
		"blank lines": "\n" + strings.ReplaceAll(text, "\n", " \n\t\n"), "no last line end": strings.TrimSpace(text),
	} {
		_, err1 := replay.Import(ctx, strings.NewReader(text), inmem.New(), "")
		_, err2 := replay.File(saved(t, []byte(text))).Verify(ctx)
		if err := errors.Join(err1, err2); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// untouchable fails the test if anything is written.
type untouchable struct {
	store.Backend
	t *rapid.T
}

func (u untouchable) Acquire(context.Context, store.AcquireRequest) (store.Lease, error) {
	u.t.Fatalf("the store was touched")
	return store.Lease{}, nil
}

func TestAHarmedExportIsRefusedBeforeAnyWrite(t *testing.T) {
	whole, path := exported(t, family(t, inmem.New())), saved(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		data, lines := slices.Clone(whole), slices.Collect(bytes.Lines(whole))
		at, line := rapid.IntRange(0, len(data)-2).Draw(t, "byte"), rapid.IntRange(0, len(lines)-2).Draw(t, "line")
		switch rapid.SampledFrom([]string{"cut", "flip", "lose", "swap", "twice"}).Draw(t, "harm") {
		case "cut":
			data = data[:at]
		case "flip":
			data[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		case "lose":
			data = bytes.Join(slices.Delete(lines, line+1, line+2), nil)
		case "swap":
			lines[line], lines[line+1] = lines[line+1], lines[line]
			data = bytes.Join(lines, nil)
		case "twice":
			data = append(data, whole...)
		}
		check(t, os.WriteFile(path, data, 0o600))
		_, err1 := replay.Import(ctx, bytes.NewReader(data), untouchable{t: t}, "")
		if _, err2 := replay.File(path).Verify(ctx); err1 == nil || err2 == nil {
			t.Fatalf("import: %v; replay: %v", err1, err2)
		}
	})
}

func TestImportSaysWhatIsWrong(t *testing.T) {
	text := string(exported(t, weather(t, inmem.New(), ref)))
	for input, want := range map[string]string{
		"":                  "not a Pawl export",
		`{"hello":"world"}`: "not a Pawl export",
		strings.Replace(text, `"format":`, `"format":9`, 1): "has format 9",
		strings.Replace(text, "rain", "snow", 1):            "line 4 of the export: the checksum is wrong",
		strings.Split(text, `{"type":"end"`)[0]:             "cut short",
	} {
		if _, err := replay.Import(ctx, strings.NewReader(input), inmem.New(), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestImportRefusesASessionThatExists(t *testing.T) {
	data := exported(t, family(t, inmem.New()))
	for _, released := range []bool{false, true} {
		there := weather(t, inmem.New(), store.Ref{Name: "grandchild"})
		if released {
			check(t, there.backend.Release(ctx, store.ReleaseRequest{Lease: there.lease}))
		}
		before := exported(t, there)
		if _, err := replay.Import(ctx, bytes.NewReader(data), there.backend, ""); !errors.Is(err, replay.ErrExists) {
			t.Errorf("got %v, want ErrExists", err)
		}
		if got := sessionsOf(t, there.backend); len(got) != 1 || !bytes.Equal(before, exported(t, there)) {
			t.Errorf("the store changed, and has %v", got)
		}
	}
}

// filling is a store with room for some commits.
type filling struct {
	store.Backend
	room *int
}

func (f filling) Append(ctx context.Context, req store.AppendRequest) error {
	if *f.room--; *f.room < 0 {
		return io.ErrShortWrite
	}
	return f.Backend.Append(ctx, req)
}

func TestAFailedImportLeavesNothing(t *testing.T) {
	data, backend := exported(t, family(t, inmem.New())), inmem.New()
	const commits = 4 + 5 + 5
	for room := range commits {
		if _, err := replay.Import(ctx, bytes.NewReader(data), filling{backend, &room}, ""); !errors.Is(err, io.ErrShortWrite) {
			t.Fatalf("got %v, want the store's error", err)
		}
		if got := sessionsOf(t, backend); len(got) > 0 {
			t.Fatalf("left behind: %v", got)
		}
	}
	_, err := replay.Import(ctx, bytes.NewReader(data), backend, "")
	check(t, err)
}
